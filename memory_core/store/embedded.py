"""Start, find and stop the embedded Postgres: one server for each home, shared by all of the user's processes."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from memory_core.base import spawning
from memory_core.base.errors import DatabaseUnavailable
from memory_core.store import upgrade
from memory_core.store.cluster import USER, Cluster
from memory_core.store.programs import MAJOR, OTHER_SERVER, Runner, environment, failure, known_cause, program

_PATIENCE_SECONDS = 120
_CLEAN_STOP_SECONDS = 10
# libpq fills each keyword that is left out from a PG* variable or from the service that PGSERVICE names.
_FIXED_PARAMS = {
    "user": USER,
    "dbname": "postgres",
    "hostaddr": "",
    "sslmode": "disable",
    "sslnegotiation": "postgres",
    "sslcertmode": "disable",
    "sslrootcert": "",
    "gssencmode": "disable",
    "channel_binding": "disable",
    "requirepeer": "",
    "target_session_attrs": "any",
    "client_encoding": "UTF8",
    # Sessions get their own errors. Keeping them out of the log stops it growing with use.
    "options": "-c log_min_messages=panic",
}


def connection_params(home: Path) -> dict[str, str]:
    """Return keyword arguments for psycopg, and start nothing. On Windows, `start` can change the port."""
    address = Cluster(home).address()
    return _FIXED_PARAMS | address | {"require_auth": "scram-sha-256" if "password" in address else "none"}


def start(home: Path) -> None:
    """Return once the server accepts connections, after creating, upgrading or starting it as needed."""
    cluster = Cluster(home)
    require_awake(home)
    with _exclusive(cluster):
        if _is_serving(cluster) and cluster.major() >= MAJOR:
            return
        runner = Runner.for_folder(cluster.folder)
        upgrade.recover(cluster)
        if not cluster.data.exists():
            cluster.publish(runner, cluster.draft(runner))
        if cluster.major() < MAJOR:
            # pg_upgrade needs a clean shutdown, so the old server first recovers from any crash.
            _launch(cluster, runner)
            _shut_down(cluster)
            upgrade.upgrade(cluster, runner)
        _launch(cluster, runner)
        upgrade.finish(cluster)


def stop(home: Path) -> bool:
    """Shut the server down cleanly. Return False if it was not running."""
    cluster = Cluster(home)
    if not cluster.folder.exists():
        return False
    for process in _suspended(home):
        process.resume()
    with _exclusive(cluster):
        return _shut_down(cluster)


def require_awake(home: Path) -> None:
    """A suspended server accepts connections, and never answers them."""
    if processes := _suspended(home):
        raise DatabaseUnavailable(
            f"The embedded Postgres is suspended (process {processes[0].pid}). "
            "Run `memcore stop`, which loses nothing, and try again."
        )


def crash(home: Path) -> DatabaseUnavailable | None:
    """Explain a connection that has just been lost, if trying again would not help."""
    cluster = Cluster(home)
    with suppress(OSError):
        time.sleep(0.3)  # The connection closes a moment before the server learns how the session ended.
        _accepts_connections(cluster)  # Once it has answered, it has logged that.
        _, ended, how = cluster.log.read_bytes().rpartition(b"terminated by")
        if cause := known_cause(ended + how):
            return DatabaseUnavailable(f"The embedded Postgres crashed. {cause}, or {OTHER_SERVER}.")
    return None


def _suspended(home: Path) -> list[psutil.Process]:
    with suppress(psutil.Error):
        if pid := server_pid(home):
            family = [server := psutil.Process(pid), *server.children()]
            return [process for process in family if process.status() == psutil.STATUS_STOPPED]
    return []


def server_pid(home: Path) -> int | None:
    """Return the server's process id, or None if it is not running."""
    data = Cluster(home).data
    try:
        pid = int((data / "postmaster.pid").read_bytes().partition(b"\n")[0])
    except (OSError, ValueError):
        return None
    return pid if _is_server(pid, data) else None


def _is_server(pid: int, data: Path) -> bool:
    """After a crash or a reboot, the recorded id can belong to any process, even another Postgres."""
    try:
        executable, flag, folder = psutil.Process(pid).cmdline()
        return Path(executable).stem == "postgres" and flag == "-D" and data.samefile(folder)
    except (psutil.Error, OSError, ValueError):
        return False


@contextmanager
def _exclusive(cluster: Cluster) -> Iterator[None]:
    try:
        with cluster.lock():
            yield
    except OSError as error:
        raise DatabaseUnavailable(
            f"Cannot run the embedded Postgres: {error}. Check the permissions of {cluster.folder} "
            f"and the free space there, or {OTHER_SERVER}."
        ) from error


def _is_serving(cluster: Cluster) -> bool:
    """Wait until a server that is starting, recovering or stopping has done so, and say whether it is up."""
    for _ in _polls(cluster, "accept connections"):
        if _accepts_connections(cluster):
            return True
        if server_pid(cluster.home) is None:
            break
        if _lost_its_socket(cluster):
            _shut_down(cluster)
    return False


def _accepts_connections(cluster: Cluster) -> bool:
    if not (cluster.data / "postmaster.pid").exists():
        return False
    address = cluster.address()
    # Another Postgres can have taken a TCP port. A socket that answers is ours, even from another container.
    if "password" in address and server_pid(cluster.home) is None:
        return False
    ping = [str(program("pg_isready")), "-h", address["host"], "-p", address["port"], "-U", USER]
    return subprocess.run(ping, stdin=subprocess.DEVNULL, capture_output=True, env=environment()).returncode == 0


def _lost_its_socket(cluster: Cluster) -> bool:
    """A cleaner of temporary files can delete the socket, and Postgres makes one only when it starts."""
    with suppress(FileNotFoundError):
        ready = (cluster.data / "postmaster.pid").read_bytes().rstrip().endswith(b"ready")
        return ready and "password" not in cluster.address() and not _socket(cluster).exists()
    return False


def _socket(cluster: Cluster) -> Path:
    address = cluster.address()
    return Path(address["host"], f".s.PGSQL.{address['port']}")


def _launch(cluster: Cluster, runner: Runner) -> None:
    major = cluster.major()
    cluster.configure(major)
    runner.adopt(cluster.data)
    with suppress(OSError):
        cluster.log.replace(cluster.log.with_suffix(".previous.log"))
    for _ in _polls(cluster, "start"):
        if _is_serving(cluster):
            return
        # Postgres would take a reused process id in either file for a running server. Its shared memory
        # still keeps it from starting beside the sessions of a killed server, which end by themselves.
        (cluster.data / "postmaster.pid").unlink(missing_ok=True)
        Path(f"{_socket(cluster)}.lock").unlink(missing_ok=True)
        if _try_to_start(cluster, runner, major):
            return
        output = cluster.log.read_bytes()
        if b"pre-existing shared memory block" not in output:
            raise failure(f"The embedded Postgres did not start. Its log is {cluster.log}.", output)


def _try_to_start(cluster: Cluster, runner: Runner, major: int) -> bool:
    # pg_ctl hands its own -D to a shell unescaped, but passes -o on as it is.
    options = f'-D "{cluster.data}"' if sys.platform == "win32" else shlex.join(["-D", str(cluster.data)])
    command = runner.command(
        "pg_ctl", "start", "--silent", f"--timeout={2 * _PATIENCE_SECONDS}", "-o", options, major=major
    )
    with cluster.log.open("wb") as log:
        control = spawning.apart(command, cluster.data, environment(PGDATA=str(cluster.data)), log)
    try:
        # pg_ctl reports a server that dies, but looks for a ready one only ten times a second.
        for _ in _polls(cluster, "accept connections"):
            if control.poll() or _accepts_connections(cluster):
                break
        return not control.returncode
    finally:
        control.kill()
        control.wait()


def _shut_down(cluster: Cluster) -> bool:
    pid = server_pid(cluster.home)
    if pid is None:
        return False
    _signal(cluster, pid, "INT")
    deadline = time.monotonic() + _CLEAN_STOP_SECONDS
    for _ in _polls(cluster, "stop"):
        if not _is_server(pid, cluster.data):
            break
        # A fast shutdown that arrives during crash recovery can hang. An immediate one loses nothing committed.
        if time.monotonic() > deadline:
            _signal(cluster, pid, "QUIT")
    return True


def _signal(cluster: Cluster, pid: int, name: str) -> None:
    if sys.platform == "win32":
        with suppress(DatabaseUnavailable):  # It has just ended.
            Runner(cluster.folder).run("pg_ctl", "kill", name, str(pid))
    else:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.Signals[f"SIG{name}"])


def _polls(cluster: Cluster, goal: str) -> Iterator[None]:
    """Yield at growing intervals, and raise if the caller is still waiting at the deadline."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < _PATIENCE_SECONDS:
        yield
        time.sleep(min(0.005 + waited / 10, 0.5))
    raise failure(
        f"The embedded Postgres did not {goal} within {_PATIENCE_SECONDS} seconds. Its log is {cluster.log}.",
        cluster.log.read_bytes(),
    )
