"""The settings that come from the environment. Standard library only.

Clients pass few variables on to what they start, so `memcore setup` saves these in the home, and every process falls
back on them. That also keeps a database password out of the clients' own files.
"""

import json
import os
from pathlib import Path

from ingest.sources.known import variables

FOLDERS = ("MEMCORE_MODEL_DIR", *variables())
SAVED = ("MEMCORE_DATABASE_URL", *FOLDERS)


def file_in(home: Path) -> Path:
    return home / "environment.json"


def current() -> dict[str, str]:
    return {name: os.environ[name] for name in SAVED if os.environ.get(name)}


def fall_back_on_saved(home: Path) -> None:
    try:
        saved = dict(json.loads(file_in(home).read_bytes()))
    except FileNotFoundError:
        return
    for name in SAVED:
        if name in saved:
            os.environ.setdefault(name, str(saved[name]))
