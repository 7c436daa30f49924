"""Edits TOML, keeping comments and layout.

tomlkit counts the comments above a table as part of the table before it. So a whole table is added at the end of the
text, and taken out statement by statement.
"""

import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit

from memory_core.clients.json_text import Keys

_MARK = "# Managed by `memcore setup`; `memcore uninstall` removes this table.\n"

loads = tomllib.loads


def put(text: str, keys: Keys, value: object) -> str:
    *parents, name = map(str, keys)
    if isinstance(value, dict):
        rows = "".join(f"{key} = {_inline(item).as_string()}\n" for key, item in value.items())
        ended = text.removesuffix("\n") + "\n\n" if text else ""
        appended = f"{ended}[{'.'.join([*parents, name])}]\n{_MARK}{rows}"
        # A parent that was written inline can take no table from outside.
        if _parsed(appended) is not None:
            return appended
    document = tomlkit.parse(text)
    _descend(document, parents)[name] = _inline(value)
    return document.as_string()


def remove(text: str, keys: Keys) -> str:
    *parents, name = names = list(map(str, keys))
    kept, inside = "", False
    for statement, data in _statements(text):
        if statement.lstrip().startswith("["):
            inside = _descend(data, names) is not None
            if inside and kept.endswith("\n\n"):
                kept = kept[:-1]
        if not (inside and (data or statement == _MARK)):
            kept += statement
    if _descend(loads(kept), names) is None:
        return kept
    document = tomlkit.parse(kept)
    del _descend(document, parents)[name]
    return document.as_string()


def _inline(value: Any) -> tomlkit.items.Item:
    if not isinstance(value, dict):
        return tomlkit.item(value)  # type: ignore[no-any-return]
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _descend(table: Any, names: list[str]) -> Any:
    for name in names:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _statements(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each header, assignment, comment or blank line. A statement ends at the first line end where it parses."""
    statement = ""
    for line in text.splitlines(keepends=True):
        statement += line
        if statement.endswith("\n") and (data := _parsed(statement)) is not None:
            yield statement, data
            statement = ""
    yield statement, loads(statement)
