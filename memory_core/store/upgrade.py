"""Carry data from an older major version of Postgres to the current one."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from memory_core.store.cluster import USER, Cluster
from memory_core.store.programs import Runner, program


def upgrade(cluster: Cluster, runner: Runner) -> None:
    """Replace the data, which was shut down cleanly, by an upgraded copy. The old data stays until `finish`."""
    major = cluster.major()
    control = runner.run("pg_controldata", cluster.data, major=major)
    unchecked = re.search(rb"checksum version:\s+0", control)
    draft = cluster.draft(runner, "--no-data-checksums" if unchecked else "--data-checksums")
    with tempfile.TemporaryDirectory(dir=None if sys.platform == "win32" else "/tmp") as scratch:
        Runner(Path(scratch), runner.prefix).run(
            "pg_upgrade",
            f"--old-bindir={program('postgres', major).parent}",
            f"--old-datadir={_plain_name(cluster.data, Path(scratch))}",
            f"--new-datadir={_plain_name(draft, Path(scratch))}",
            f"--username={USER}",
            "--no-sync",
            PGPASSWORD=cluster.address().get("password", ""),
        )
    finish(cluster)
    cluster.data.rename(_old_copy(cluster))
    cluster.publish(runner, draft)


def recover(cluster: Cluster) -> None:
    """Put the old data back if an upgrade was cut off between moving it away and moving the new data in."""
    if _old_copy(cluster).exists() and not cluster.data.exists():
        _old_copy(cluster).rename(cluster.data)


def finish(cluster: Cluster) -> None:
    """Delete the old data, which would keep what the user later asks to forget."""
    shutil.rmtree(_old_copy(cluster), ignore_errors=True)


def _old_copy(cluster: Cluster) -> Path:
    return cluster.folder / "data-before-upgrade"


def _plain_name(folder: Path, scratch: Path) -> Path:
    """pg_upgrade puts paths into shell commands without escaping them, so it is given links."""
    if sys.platform == "win32":
        return folder
    link = scratch / folder.name
    link.symlink_to(folder)
    return link
