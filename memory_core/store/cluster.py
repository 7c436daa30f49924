"""The embedded Postgres's files: where they are, how they are made, and the settings written into them."""

import os
import secrets
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from memory_core.base.errors import DatabaseUnavailable
from memory_core.base.paths import ensure_home, socket_dir
from memory_core.store.programs import MAJOR, OTHER_SERVER, SHIPPED, Runner, ascii_name, program, short_name

USER = "postgres"
# Python has no Unix sockets on Windows, and every local user can reach a port, so a password guards it.
USE_TCP = sys.platform == "win32"

_SETTINGS = {
    "fsync": "on",
    "max_connections": "100",
    "shared_buffers": "256MB",
    "work_mem": "32MB",
    "maintenance_work_mem": "128MB",
    "jit": "off",
    "random_page_cost": "1.1",
    "max_parallel_workers_per_gather": "0",
    "max_parallel_maintenance_workers": "0",
    # /dev/shm is small in containers, and systemd empties it when the user logs out.
    "dynamic_shared_memory_type": "windows" if sys.platform == "win32" else "mmap",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_logical_replication_workers": "0",
    "wal_recycle": "off",  # A recycled log file would keep forgotten text until it happened to be overwritten.
    "wal_init_zero": "off",
    "wal_buffers": "16MB",
    "max_wal_size": "512MB",
    "timezone": "UTC",
    # Even the first line of an ERROR can quote a value. In this setting, LOG ranks above ERROR.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
    "log_autovacuum_min_duration": "-1",
    "checkpoint_warning": "0",
}


@dataclass(frozen=True)
class Cluster:
    """The embedded database of one home."""

    home: Path

    @property
    def folder(self) -> Path:
        return short_name(self.home.resolve()) / "postgres"

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    def lock(self, name: str = "server") -> FileLock:
        """Return a lock that excludes other processes and threads."""
        ensure_home(self.home)
        return FileLock(ensure_home(self.folder) / f"{name}.lock")

    def address(self) -> dict[str, str]:
        """Return the host and port, with a password if the port is a TCP one."""
        if not USE_TCP:
            return {"host": str(socket_dir(self.home)), "port": "5432"}
        password = self._kept("password", secrets.token_urlsafe(32))
        return {"host": "127.0.0.1", "port": self._kept("port", _free_port()), "password": password}

    def major(self) -> int:
        """Return the major version that wrote the data, if this release can open it."""
        found = (self.data / "PG_VERSION").read_text(encoding="utf-8").strip()
        if found not in map(str, SHIPPED):
            raise DatabaseUnavailable(
                f"{self.data} holds data of Postgres {found}, and this release of memcore runs Postgres {MAJOR}. "
                f"Nothing was changed. Install the release that wrote it, or {OTHER_SERVER}."
            )
        return int(found)

    def draft(self, runner: Runner, *options: str, major: int = MAJOR) -> Path:
        """Make an empty data directory under a temporary name, not yet synced to disk."""
        for abandoned in self.folder.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A new name each time, because the initdb of a killed process can still be writing to the last one.
        draft = self.folder / f"draft-{secrets.token_hex(4)}"
        if USE_TCP:
            self.address()
            options += ("--auth=scram-sha-256", f"--pwfile={self.folder / 'password'}")
        else:
            options += ("--auth-local=trust", "--auth-host=reject")
        if major >= 17:
            options += ("--locale-provider=builtin", "--builtin-locale=C.UTF-8")
        options += ("--encoding=UTF8", "--locale=C", "--no-sync", "--no-instructions")
        # initdb puts the path of its input files into SQL, which has to be UTF-8.
        with ascii_name(program("initdb", major).parents[1] / "share" / "postgresql") as inputs:
            runner.run("initdb", "-D", draft, "-L", inputs, "-U", USER, *options, major=major)
        return draft

    def publish(self, runner: Runner, draft: Path) -> None:
        """Make `draft` the data directory, in one step that survives a power cut."""
        runner.run("initdb", "--sync-only", "-D", draft)
        draft.rename(self.data)
        if sys.platform != "win32":
            descriptor = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def configure(self, major: int) -> None:
        """Write this release's settings. Those made with ALTER SYSTEM are in another file, and override them."""
        if USE_TCP and not _is_free(self.address()["port"]):
            (self.folder / "port").unlink()
        address = self.address()
        settings = _SETTINGS | {
            "port": address["port"],
            "listen_addresses": address["host"] if USE_TCP else "",
            "unix_socket_directories": "" if USE_TCP else address["host"],
            "unix_socket_permissions": "0700",
        }
        if sys.platform == "darwin":
            settings["wal_sync_method"] = "fsync_writethrough"  # Only this empties the drive's own cache.
        if major >= 18:
            settings["io_method"] = "sync"  # The default keeps three idle workers.
        lines = ["# memcore rewrites this file at each start. Change a setting with ALTER SYSTEM."]
        for name, value in settings.items():
            lines.append("{} = '{}'".format(name, value.replace("\\", "\\\\").replace("'", "''")))
        (self.data / "postgresql.conf").write_bytes(os.fsencode("\n".join(lines) + "\n"))

    def _kept(self, name: str, first_value: str) -> str:
        path = self.folder / name
        with self.lock("address"):
            if not path.exists():
                with path.with_suffix(".new").open("w", encoding="utf-8") as file:
                    file.write(first_value)
                    file.flush()
                    os.fsync(file.fileno())
                path.with_suffix(".new").replace(path)
            return path.read_text(encoding="utf-8")


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def _is_free(port: str) -> bool:
    try:
        socket.create_server(("127.0.0.1", int(port))).close()
    except OSError:
        return False
    return True
