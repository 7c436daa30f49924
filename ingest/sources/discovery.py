"""Finds transcripts. To add a client, write its reader and list it here."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from ingest.sources.claude.reader import ClaudeReader
from ingest.sources.codex.reader import CodexReader
from ingest.sources.jsonl.files import open_transcript
from ingest.sources.jsonl.reader import Reader

# Claude Code comes first, as Codex can hold imported copies of its sessions.
READERS: dict[str, type[Reader[Any]]] = {reader.source: reader for reader in (ClaudeReader, CodexReader)}


class Transcript(msgspec.Struct, gc=False):
    source: str
    home: Path
    path: str
    name: str
    """Names the cursor. It stays the same when the client moves, archives or compresses the file."""
    size: int
    modified: float
    signature: str
    """Changes whenever the file does, even if a rewrite puts its size and mtime back."""


def discover(homes: Mapping[str, Iterable[Path]], unreadable: list[OSError]) -> list[Transcript]:
    """Every transcript in each client's homes, in the order to read them."""
    transcripts = []
    for source, reader in READERS.items():
        for home in homes[source]:
            found: dict[str, Transcript] = {}
            for path, name in sorted(reader.find(home, unreadable)):
                try:
                    name = path if name in found else name
                    if transcript := _describe(source, home, path, name):
                        found[name] = transcript
                except FileNotFoundError:
                    pass
                except OSError as error:
                    unreadable.append(error)
            transcripts += [found[name] for name in sorted(found, key=lambda n: reader.order(n, found[n].modified))]
    return transcripts


def identify(path: Path) -> Transcript | None:
    """One file from anywhere, if its first lines show which client wrote it."""
    if not stat.S_ISREG(path.stat().st_mode):
        return None
    with open_transcript(str(path)) as file:
        for line in islice(iter(lambda: file.readline(1 << 24), b""), 100):
            with suppress(ValueError, RecursionError):
                record = msgspec.json.decode(line, type=dict[str, Any])
                for source, reader in READERS.items():
                    if reader.recognises(record):
                        return _describe(source, path.parent, str(path), str(path))
    return None


def _describe(source: str, home: Path, path: str, name: str) -> Transcript | None:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return None
    signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Transcript(source, home, path, f"{home}:{name}", status.st_size, status.st_mtime, signature)
