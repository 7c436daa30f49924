"""A model's folder in the cache. The model is present only if every file matches the manifest."""

import hashlib
import json
import re
import zlib
from contextlib import suppress
from pathlib import Path

LAYOUT = 1  # Raise when the files change, so that two versions can share a cache.
MANIFEST = "manifest.json"
MEAN = "mean.npy"
GRAPH = "graph.onnx"
TABLE = "tokens.npy"
VOCABULARY = "vocabulary.msgpack"
TOKENIZER = "tokenizer.json"
ENGLISH = "english"  # The subfolder of the default model's English companion.


def folder_for(name: str, cache: Path) -> Path:
    label = re.sub(r"[^A-Za-z0-9]+", "-", Path(name).name)[:60]
    return cache.absolute() / f"{label}-{hashlib.sha256(name.encode()).hexdigest()[:8]}-v{LAYOUT}"


def seal(folder: Path) -> None:
    manifest = {
        path.relative_to(folder).as_posix(): {"size": path.stat().st_size, "crc32": _crc32(path)}
        for path in folder.rglob("*")
        if path.is_file()
    }
    (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def complete(folder: Path) -> bool:
    """Every file is there at its full size. Reads only the manifest."""
    try:
        manifest = _manifest(folder)
        return MEAN in manifest and all((folder / name).stat().st_size == f["size"] for name, f in manifest.items())
    except (OSError, ValueError, LookupError, TypeError):
        return False


def intact(folder: Path) -> bool:
    """Every byte is as it was built. A damaged folder loses its manifest, and so stops being complete."""
    if not complete(folder):
        return False
    with suppress(OSError):
        if all(_crc32(folder / name) == f.get("crc32") for name, f in _manifest(folder).items()):
            return True
        (folder / MANIFEST).unlink()
    return False


def _manifest(folder: Path) -> dict[str, dict[str, int]]:
    return dict(json.loads((folder / MANIFEST).read_bytes()))


def _crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return checksum
