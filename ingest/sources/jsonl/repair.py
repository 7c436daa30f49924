"""Salvages the whole records from a line that does not decode.

Clients leave zero bytes after a crash, glue records together, cut one off and write the next on the same line,
and write half a surrogate pair as an escape.
"""

import json
import re

_PADDING = re.compile(r"[\0\s]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
# In reversed JSON, an escaped quote is a quote followed by a backslash.
_REVERSED_TOKEN = re.compile(r'"(?:[^"]++|"(?=\\))*+"|[{}]')
_MAX_GLUED = 16
_decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def salvage(line: bytes) -> tuple[list[bytes], bool]:
    """The line's whole records as clean JSON, and whether anything else on it was lost."""
    text = line.decode("utf-8-sig", errors="replace")
    records, rest = _from_the_start(text)
    if not rest:
        return records, not records and "\0" in text
    at_the_end: list[bytes] = []
    while len(at_the_end) < _MAX_GLUED and (start := _last_object(rest)) is not None:
        whole, _ = _from_the_start(rest[start:])
        if not whole:
            break
        at_the_end, rest = whole + at_the_end, rest[:start]
    return records + at_the_end, True


def _from_the_start(text: str) -> tuple[list[bytes], str]:
    records, position = [], 0
    while padding := _PADDING.match(text, position):
        position = padding.end()
        if not text.startswith("{", position):
            break
        try:
            record, position = _decoder.raw_decode(text, position)
            records.append(_SURROGATE.sub("\ufffd", json.dumps(record, ensure_ascii=False)).encode())
        except (ValueError, RecursionError):
            break
    return records, text[position:]


def _last_object(text: str) -> int | None:
    """Where the object that ends the text begins."""
    text = text.rstrip("\0 \t\r\n")
    if not text.endswith("}"):
        return None
    depth = 0
    for token in _REVERSED_TOKEN.finditer(text[::-1]):
        depth += {"}": 1, "{": -1}.get(token.group(), 0)
        if depth == 0:
            return len(text) - token.end()
    return None
