"""The files and commits that a sentence names."""

import os
import re
from collections.abc import Iterator, Sequence

from ingest.masking import redact
from memory_core.base.errors import MemcoreError
from memory_core.projects.repository import within
from memory_core.projects.workspace import Workspace

MAX_FILES = 50

_URL = re.compile(r"(?:\w{1,20}://|(?<![\w./-])(?:[\w-]{1,63}\.){1,5}(?:com|org|net|io|dev|ai)/)\S+")
_WORD = re.compile(r"`([^`\n]{1,300})`|([A-Za-z0-9_./\\@~+-]+|[^\W\x00-\x7f][\w./-]*)")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_SOURCE_FILE = re.compile(
    r"[^.].*\.(?:py|pyi|rs|go|java|kt|rb|php|cs|cpp|hpp|swift|[cm]?[jt]sx?|vue|svelte|s?css|html|sql|sh|md|rst|txt|toml|ya?ml|json|ini|cfg|lock|proto|tf)"
)
_PRODUCT = re.compile(
    r"(?i)(?:node|next|nuxt|vue|react|express|nest|three|d3|chart|alpine|ember|angular|moment|day|solid)\.js"
)
_SHA = re.compile(r"(?<![\w/.-])(?=[0-9a-f]*\d)(?:(?=\d*[a-f])|(?<=commit ))[0-9a-f]{7,40}(?![\w/-])")


def files_in(text: str, given: Sequence[str], workspace: Workspace | None, folder: str | None) -> dict[str, str | None]:
    """Each file that is given or named, with its fingerprint. A word counts if it is a file here, or plainly a path."""
    if len(given) > MAX_FILES or any(len(path) > 1000 for path in given):
        raise MemcoreError(
            f"A note takes at most {MAX_FILES} files, each path within 1,000 characters. Name a folder instead."
        )
    names = [_from_root(path.strip(), workspace, folder) for path in given if path.strip()]
    for written in _words(text, workspace, folder) if workspace else ():
        assert workspace
        word = re.sub(r":\d+(?::\d+)?$|::.*", "", written).lstrip("@").rstrip(".")
        name = _from_root(word, workspace, folder) if re.search(r"\w[./\\]|[./]\w|^[A-Z][a-z]+file$", word) else ""
        if not name or name == "." or os.path.isabs(name):
            continue
        found = workspace.resolve(name)
        plainly_a_path = (
            _SOURCE_FILE.fullmatch(name) and " " not in name and not _PRODUCT.fullmatch(name.rpartition("/")[2])
        )
        if found or (plainly_a_path and not workspace.has_namesake(name)):
            names.append(found or name)
    return {redact(name): workspace.fingerprint(name) if workspace else None for name in names[:MAX_FILES]}


def _words(text: str, workspace: Workspace, folder: str | None) -> Iterator[str]:
    """Chinese and Japanese put no space around a path. Such a run is taken whole only if it names a file."""
    text = _URL.sub(" ", text)
    for odd in _odd_paths(text):
        if odd in text and workspace.resolve(_from_root(odd, workspace, folder)):
            text = text.replace(odd, " ")
            yield odd
    for quoted, bare in _WORD.findall(text):
        if _UNSPACED.search(bare) and not workspace.resolve(_from_root(bare.rstrip("."), workspace, folder)):
            yield from _UNSPACED.split(bare)
        else:
            yield quoted or bare


def _odd_paths(text: str) -> Iterator[str]:
    """What may be a path with brackets, a `$` or spaces in it, the longest first."""
    words = text.split()
    for size in (3, 2, 1):
        for end in range(size, len(words) + 1):
            path = " ".join(words[end - size : end]).lstrip("\"'“`").rstrip("\"'”`.,;:!?")
            if len(path) < 300 and re.search(r"\w\.\w+$", path) and re.search(r"[ ()\[\]$]", path):
                yield path


def _from_root(path: str, workspace: Workspace | None, folder: str | None) -> str:
    """A path from the project's root, whether it was written from there, from the caller's folder or in full."""
    path = os.path.expanduser(path.replace("\\", "/").replace("\0", ""))
    if workspace is None:
        return path
    nearby = os.path.join(folder or workspace.root, path)
    full = os.path.normpath(nearby if os.path.lexists(nearby) else workspace.path(path))
    inside = within(os.path.join(os.path.realpath(os.path.dirname(full)), os.path.basename(full)), workspace.root)
    return full if inside is None else inside.replace(os.sep, "/") or "."


def commits_in(text: str) -> list[str]:
    return list(dict.fromkeys(_SHA.findall(text)))[:5]
