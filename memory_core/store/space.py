"""Keeps the embedded Postgres readable on a full disk.

Postgres stops when it cannot write its log, and needs room to start again. So a file holds some space in reserve.
When the disk is nearly full that file is deleted, and writes are refused until there is room for it again.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from memory_core.store.cluster import Cluster

_RESERVE, _NEARLY_FULL = 32 << 20, 8 << 20


def has_room(home: Path) -> bool:
    """Whether writes may go on. This gives up the reserve, or takes it again, as needed."""
    reserve, free = Cluster(home).folder / "reserve", shutil.disk_usage(home).free
    if free < _NEARLY_FULL:
        reserve.unlink(missing_ok=True)
        return False
    if reserve.exists():
        return True
    if free < _RESERVE + 2 * _NEARLY_FULL:
        return False
    with suppress(OSError), reserve.open("xb") as file:  # Another process may be at it, or there is no server yet.
        # Random, since some file systems compress; repeated, since they do so in blocks smaller than this.
        file.writelines([os.urandom(1 << 20)] * (_RESERVE >> 20))
    return True
