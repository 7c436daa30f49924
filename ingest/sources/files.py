"""Finds and describes transcripts that are files."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ingest.sources.reader import Transcript


def describe(source: str, home: Path, path: str, name: str) -> Transcript | None:
    """None unless it is a regular file. The signature changes even if a rewrite puts the size and mtime back."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return None
    signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Transcript(source, home, path, f"{home}:{name}", status.st_size, status.st_mtime, signature)


def walk(folder: Path, suffixes: tuple[str, ...], unreadable: list[OSError]) -> Iterator[str]:
    """The files below a folder. Links are followed, each real folder once."""
    root = os.path.realpath(folder)
    pending, linked = [str(folder)], {root}
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.name.endswith(suffixes):
                        yield entry.path
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif entry.is_symlink() and os.path.isdir(entry.path):
                        target = Path(os.path.realpath(entry.path))
                        if not any(target.is_relative_to(seen) or Path(seen).is_relative_to(target) for seen in linked):
                            linked.add(str(target))
                            pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            unreadable.append(error)
