"""Which files a shell command changes, as far as its words say."""

import re
from collections.abc import Iterable

from msgspec import Struct

from ingest.activity import shell
from ingest.masking import redact
from ingest.records import Rename

_MAY_CHANGE = re.compile(
    r">(?<![2&=-]>)(?!&| ?/dev/)| -w |--write|checkout .{0,80}-- "
    r"|\b(?:(?:sed|perl) [^|\n]{0,200}?-\w*i|(?:tee|rm|mv|cp|ln|touch|unlink|truncate|restore)\s)"
)
# A variable, a pattern or a device names no file that we can know, and nobody's work is kept in these folders.
_NO_FILE = re.compile(r"[$`*?{\n]|^/dev/|(?:^|/)(?:\.git|node_modules|__pycache__|\.venv|\.\w*_?cache)(?:/|$)|\.log$")
_IN_PLACE = re.compile(r"-[Ernpsuzlaw0-9]*i|--in-place")
_SCRIPT_OPTION = re.compile(r"-[Ernpsuzlaw0-9]*[ef]|--expression|--file")
_FORMATTERS = {"gofmt": "-w", "goimports": "-w", "gofumpt": "-w", "prettier": "--write"}
_MAX_FILES = 200


class Changes(Struct):
    paths: list[str] = []
    renames: list[Rename] = []


def may_change(command: str) -> bool:
    """A quick look that spares most commands the parsing."""
    return bool(_MAY_CHANGE.search(command))


def find_changes(steps: Iterable[shell.Command]) -> Changes:
    """The masked paths that the steps write, move or delete. A renamed file is there under both names."""
    found = Changes()
    for step in steps:
        words, folder = step.words, step.folder
        written = [_path(word, folder) for word in step.writes]
        if git := shell.git_words(words):
            words, folder = _as_plain_command(git), shell.git_folder(step)
        if any(word.startswith("docker") for word in step.given[: -len(step.words)]):
            words = []  # Its paths are a container's.
        if words and words[0] in ("mv", "cp", "ln"):
            for source, target in _transfers(words):
                old, new = _path(source, folder), _path(target, folder)
                written += [old, new] if words[0] == "mv" else [new]
                if words[0] == "mv" and old and new:
                    found.renames.append(Rename(old, new))
        elif words:
            written += [_path(word, folder) for word in _rewritten(words)]
        found.paths += filter(None, written)
    return Changes(list(dict.fromkeys(found.paths))[:_MAX_FILES], found.renames[:_MAX_FILES])


def _path(word: str, folder: str) -> str | None:
    if word.rstrip("/") in ("", ".", "..", "-"):
        return None
    path = shell.resolve(word, folder)
    return None if _NO_FILE.search(path) else redact(path)


def _as_plain_command(git: list[str]) -> list[str]:
    """The command that does to the files what git does, if it touches any."""
    if {"--cached", "--dry-run", "-n"}.intersection(git) or ("--staged" in git and "--worktree" not in git):
        return []
    if git[0] in ("checkout", "restore") and "--" in git:
        return ["touch", *git[git.index("--") :]]
    if git[0] == "restore":
        return ["touch", *git[1:]]
    return git if git[0] in ("rm", "mv") else []


def _operands(words: list[str], with_value: tuple[str, ...] = ()) -> list[str]:
    operands: list[str] = []
    rest = iter(words[1:])
    for word in rest:
        if word == "--":
            operands += rest
        elif word in with_value:
            next(rest, None)
        elif not word.startswith("-"):
            operands.append(word)
    return operands


def _rewritten(words: list[str]) -> list[str]:
    program = words[0]
    if program in ("rm", "unlink", "tee"):
        return _operands(words)
    if program in ("touch", "truncate"):
        return _operands(words, ("-s", "-t", "-d", "-r", "--source"))
    if program in ("sed", "gsed", "perl") and any(map(_IN_PLACE.match, words)):
        scripts = tuple(filter(_SCRIPT_OPTION.fullmatch, words))
        # BSD's sed takes the backup's suffix as a word of its own.
        operands = [word for word in _operands(words, scripts) if word not in ("", ".bak", ".orig")]
        return operands if scripts else operands[1:]
    if _FORMATTERS.get(program) in words:
        return [word for word in _operands(words, ("--config",)) if _has_extension(word)]
    return []


def _transfers(words: list[str]) -> list[tuple[str, str]]:
    """Each source of a move or copy, with the name that it gets."""
    operands = _operands(words, ("-t",))
    if "-t" in words[:-1]:
        operands.append(words[words.index("-t") + 1] + "/")
    if len(operands) < 2:
        return []
    sources, target = operands[:-1], operands[-1]
    looks_like_folder = (
        _has_extension(sources[0]) and "." not in _name(target) and _name(target) not in _name(sources[0])
    )
    if len(sources) > 1 or target.endswith(("/", ".")) or looks_like_folder:
        return [(source, f"{target}/{_name(source)}") for source in sources]
    return [(sources[0], target)]


def _name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _has_extension(path: str) -> bool:
    return bool(re.search(r"[^./]\.\w+$", path))
