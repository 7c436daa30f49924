import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from memory_core.base import paths
from memory_core.base.errors import DatabaseUnavailable, MemcoreError
from memory_core.store import cluster, embedded, programs
from memory_core.store.cluster import Cluster
from memory_core.store.database import Database
from memory_core.store.programs import Runner
from tests.support.harness import shut_down

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses Unix signals, sockets and file modes")

AWKWARD = 'it\'s "记忆" $HOME `x` \\'
START = (
    "import sys, pathlib; from memory_core.store import embedded; home = pathlib.Path(sys.argv[1]);"
    "embedded.start(home); print(embedded.server_pid(home))"
)


@pytest.fixture
def new_home(tmp_path_factory):
    homes = []

    def make(name="home"):
        homes.append(tmp_path_factory.mktemp("h") / name)
        return homes[-1]

    yield make
    for home in homes:
        shut_down(home)
        shutil.rmtree(home)


@pytest.fixture
def home(new_home):
    """A running server that holds one row."""
    home = new_home()
    embedded.start(home)
    sql(home, "create table kept as select 'tea' as word")
    return home


def connect(home, **overrides):
    return psycopg.connect(**embedded.connection_params(home) | overrides, autocommit=True)


def sql(home, statement):
    with connect(home) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kill_server(home):
    server = psutil.Process(embedded.server_pid(home))
    for process in [server, *server.children()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: embedded.server_pid(home) is None)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_home_comes_from_the_environment_and_is_absolute(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for value in ("~/mine", "mine"):
        monkeypatch.setenv("MEMCORE_HOME", value)
        assert paths.default_home() == tmp_path / "mine"
    monkeypatch.delenv("MEMCORE_HOME")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    data = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    assert paths.default_home() == tmp_path / data / "memcore"


def test_socket_folder_is_the_same_through_a_link_and_under_any_tmpdir(new_home, monkeypatch, tmp_path):
    home = new_home("x" * 120)
    folder = paths.socket_dir(home)
    (tmp_path / "link").symlink_to(home)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    assert paths.socket_dir(tmp_path / "link") == folder != paths.socket_dir(new_home("x" * 120))


def test_socket_folder_that_others_can_open_is_refused(new_home):
    home = new_home()
    folder = paths.socket_dir(home)
    folder.chmod(0o755)
    with pytest.raises(MemcoreError, match="only you can open"):
        embedded.connection_params(home)
    folder.chmod(0o700)


def test_asking_starts_nothing(new_home):
    home = new_home()
    with pytest.raises(psycopg.OperationalError):
        connect(home)
    assert embedded.server_pid(home) is None
    assert embedded.stop(home) is False


def test_server_is_durable_private_and_restartable(home):
    assert sql(home, "show server_version").startswith("18.")
    assert sql(home, "show fsync") == "on"
    assert sql(home, "show listen_addresses") == ""
    assert sql(home, "select lower('ЧАЙ')") == "чай"
    assert mode(home) == mode(paths.socket_dir(home)) == mode(paths.socket_dir(home) / ".s.PGSQL.5432") == 0o700
    pid = embedded.server_pid(home)
    embedded.start(home)
    assert embedded.server_pid(home) == pid
    assert [embedded.stop(home), embedded.stop(home), embedded.server_pid(home)] == [True, False, None]
    embedded.start(home)
    assert sql(home, "table kept") == "tea"


@pytest.mark.parametrize("name", [AWKWARD, "a,b", "two\nlines", "长" * 80], ids=["quotes", "comma", "newline", "long"])
def test_any_path_can_be_a_home(new_home, name):
    home = new_home(name)
    embedded.start(home)
    assert Path(sql(home, "show data_directory")) == Cluster(home).data
    assert embedded.stop(home)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes")
def test_install_and_home_can_have_latin_1_names(new_home, monkeypatch, tmp_path):
    package, site = programs.program("initdb").parents[2], tmp_path / os.fsdecode(b"Jos\xe9")
    shutil.copytree(package, site / package.name, ignore=shutil.ignore_patterns("pginstall", "include"))
    for libraries in package.parent.glob(f"{package.name}.libs"):
        (site / libraries.name).symlink_to(libraries)
    monkeypatch.syspath_prepend(site)
    assert programs.program("initdb").is_relative_to(site)
    home = new_home(site.name)
    embedded.start(home)
    sql(home, "create extension vector")
    assert sql(home, "select '[1,2]'::halfvec::text") == "[1,2]"


def test_callers_locale_and_postgres_variables_change_nothing(new_home, monkeypatch, tmp_path):
    (tmp_path / "services").write_text(f"[work]\nhost={tmp_path}\ndbname=work\nsslmode=require\n", encoding="utf-8")
    variables = (
        f"LANG=xx_XX.UTF-8;LC_ALL=xx_XX.UTF-8;PGHOST={tmp_path};PGHOSTADDR=invalid;PGPORT=1;PGUSER=x;PGDATABASE=x;"
        f"PGDATA={tmp_path};PGSERVICE=work;PGSERVICEFILE={tmp_path / 'services'};PGSSLMODE=verify-full;"
        "PGSSLROOTCERT=system;PGSSLNEGOTIATION=direct;PGSSLCERTMODE=require;PGGSSENCMODE=require;PGREQUIREPEER=x;"
        "PGCHANNELBINDING=require;PGREQUIREAUTH=md5;PGTARGETSESSIONATTRS=standby;PGCLIENTENCODING=LATIN1;"
        "PGOPTIONS=-c search_path=x"
    )
    with monkeypatch.context() as patch:
        for variable in variables.split(";"):
            patch.setenv(*variable.split("=", 1))
        home = new_home()
        embedded.start(home)
        assert sql(home, "select current_schema || '记'") == "public记"


def test_processes_and_threads_that_start_at_once_share_one_detached_server(new_home):
    home = new_home()
    reader, writer = os.pipe()

    def in_process():
        # This returns only if the server holds neither output pipe.
        command = [sys.executable, "-c", START, home]
        return int(subprocess.run(command, capture_output=True, check=True, pass_fds=[writer], timeout=60).stdout)

    def in_thread():
        embedded.start(home)
        return embedded.server_pid(home)

    with ThreadPoolExecutor(5) as pool:
        pids = set(pool.map(lambda start: start(), [in_process] * 5))
        assert pids == {embedded.server_pid(home)}
        os.close(writer)
        os.set_blocking(reader, False)
        assert os.read(reader, 1) == b""
        os.close(reader)
        embedded.stop(home)
        (pid,) = set(pool.map(lambda start: start(), [in_thread] * 5))
    assert os.getsid(pid) != os.getsid(0)


def test_interrupted_creation_leaves_nothing_half_made(new_home):
    home = new_home()
    files = Cluster(home)
    with subprocess.Popen([sys.executable, "-c", START, home], start_new_session=True) as starter:
        wait_until(lambda: list(files.folder.glob("draft-*/PG_VERSION")))
        os.killpg(starter.pid, signal.SIGKILL)
    assert not files.data.exists()
    embedded.start(home)
    assert sql(home, "select 1") == 1
    assert not list(files.folder.glob("draft-*"))


def test_data_survives_a_crash_and_the_new_owner_of_the_pid_is_left_alone(home, new_home):
    other = new_home()
    embedded.start(other)
    other_pid = embedded.server_pid(other)
    kill_server(home)
    for stale in (Cluster(home).data / "postmaster.pid", paths.socket_dir(home) / ".s.PGSQL.5432.lock"):
        stale.write_bytes(b"%d\n%s" % (other_pid, stale.read_bytes().partition(b"\n")[2]))
    assert embedded.server_pid(home) is None
    assert embedded.stop(home) is False
    embedded.start(home)
    assert sql(home, "table kept") == "tea"
    assert embedded.server_pid(other) == other_pid


def test_start_waits_for_the_sessions_of_a_killed_server(home):
    with connect(home) as connection, ThreadPoolExecutor() as pool:
        session = connection.info.backend_pid
        os.kill(session, signal.SIGSTOP)
        try:
            os.kill(embedded.server_pid(home), signal.SIGKILL)
            wait_until(lambda: embedded.server_pid(home) is None)
            started = pool.submit(embedded.start, home)
            wait_until(lambda: any(b"still in use" in log.read_bytes() for log in Cluster(home).folder.glob("*.log")))
        finally:
            os.kill(session, signal.SIGCONT)
        started.result()
    assert sql(home, "table kept") == "tea"


def test_start_outlasts_a_shutdown_in_progress(home):
    pid = embedded.server_pid(home)
    with ThreadPoolExecutor() as pool:
        with connect(home):
            os.kill(pid, signal.SIGTERM)  # This kind of shutdown waits for open sessions.
            wait_until(lambda: b"stopping" in (Cluster(home).data / "postmaster.pid").read_bytes())
            started = pool.submit(embedded.start, home)
            wait_until(lambda: b"is shutting down" in Cluster(home).log.read_bytes())
        started.result()
    assert embedded.server_pid(home) != pid
    assert sql(home, "table kept") == "tea"


def test_stop_during_crash_recovery_ends_the_server_and_loses_nothing(home, monkeypatch):
    monkeypatch.setattr(embedded, "_CLEAN_STOP_SECONDS", 0.3)
    with connect(home) as connection:
        os.kill(connection.info.backend_pid, signal.SIGKILL)
    wait_until(lambda: b"reinitializing" in Cluster(home).log.read_bytes())
    assert embedded.stop(home)
    assert embedded.server_pid(home) is None
    embedded.start(home)
    assert sql(home, "table kept") == "tea"


def test_only_an_illegal_instruction_is_blamed_on_the_processor(home):
    database = Database(home, None)
    for number, message in [(signal.SIGILL, "processor lacks.*MEMCORE_DATABASE_URL"), (signal.SIGKILL, "Try again")]:
        with pytest.raises(DatabaseUnavailable, match=message), database.begin_unmigrated() as tx:
            pid = tx.value("select pg_backend_pid()")
            tx.value(f"copy (select 1) to program 'kill -{number.value} {pid}'")
        database.close()
        embedded.start(home)


def test_newer_data_is_opened_where_new_data_is_postgres_16(home, monkeypatch):
    embedded.stop(home)
    monkeypatch.setattr(embedded, "MAJOR", 16)
    embedded.start(home)
    assert sql(home, "show server_version").startswith("18.")
    assert sql(home, "table kept") == "tea"


def test_deleted_socket_comes_back(home):
    shutil.rmtree(paths.socket_dir(home))
    embedded.start(home)
    assert sql(home, "table kept") == "tea"


def test_log_holds_no_user_text_and_does_not_grow_with_errors(home):
    before = Cluster(home).log.read_bytes()
    for overrides in ({}, {"options": ""}):
        with connect(home, **overrides) as connection, pytest.raises(psycopg.DataError, match="my secret"):
            connection.execute("select 'my secret'::int")
    assert Cluster(home).log.read_bytes() == before
    with connect(home) as connection, pytest.raises(psycopg.OperationalError):
        connection.execute(f"copy (select 'my secret') to program 'kill -9 {connection.info.backend_pid}'")
    wait_until(lambda: b"terminated by signal" in Cluster(home).log.read_bytes())
    embedded.start(home)
    assert sql(home, "table kept") == "tea"
    assert b"my secret" not in Cluster(home).log.read_bytes()


def test_failure_quotes_the_log_and_gives_a_remedy(home):
    embedded.stop(home)
    (Cluster(home).data / "pg_hba.conf").write_text("nonsense\n", encoding="utf-8")
    with pytest.raises(DatabaseUnavailable, match=r"(?s)server\.log.*FATAL.*pg_hba\.conf.*MEMCORE_DATABASE_URL"):
        embedded.start(home)


@pytest.mark.parametrize("major", ["15", "19"])
def test_data_of_an_unknown_major_is_refused_untouched(new_home, major):
    home = new_home()
    data = Cluster(home).data
    data.mkdir(parents=True)
    (data / "PG_VERSION").write_text(f"{major}\n", encoding="utf-8")
    with pytest.raises(DatabaseUnavailable, match=f"data of Postgres {major}.*runs Postgres 18"):
        embedded.start(home)
    assert os.listdir(data) == ["PG_VERSION"]


def test_crashed_postgres_16_is_upgraded_and_kept_until_that_succeeds(new_home, monkeypatch):
    home = new_home(AWKWARD)
    files = Cluster(home)
    with files.lock():
        runner = Runner.for_folder(files.folder)
        files.draft(runner, major=16).rename(files.data)
    with monkeypatch.context() as patch:
        patch.setattr(embedded, "MAJOR", 16)
        embedded.start(home)
    # No pgvector: the build for Postgres 16 cannot even be created on a processor without AVX-512.
    sql(home, "create table kept as select 'tea' as word")
    assert sql(home, "show server_version").startswith("16.")
    kill_server(home)

    def disk_full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Cluster, "publish", disk_full)
        with pytest.raises(DatabaseUnavailable, match="No space left"):
            embedded.start(home)
    embedded.start(home)
    assert sql(home, "show server_version").startswith("18.")
    assert sql(home, "select word from kept") == "tea"
    assert [path.parent for path in files.folder.glob("*/PG_VERSION")] == [files.data]


def test_root_needs_no_user_namespace_and_loosens_nothing(home, monkeypatch):
    if os.geteuid() != 0 or not shutil.which("setpriv") or subprocess.call([*programs._AS_NOBODY, "true"]):
        pytest.skip("needs root with its usual capabilities")
    embedded.stop(home)
    with monkeypatch.context() as patch:
        patch.setattr(programs, "_IN_NAMESPACE", ("false",))
        embedded.start(home)
        assert psutil.Process(embedded.server_pid(home)).uids().real == 65534
        sql(home, "update kept set word = 'coffee'")
        assert mode(home.parent) == mode(home) == mode(Cluster(home).data) == 0o700
        embedded.stop(home)
        patch.setattr(programs, "_AS_NOBODY", ("false",))
        with pytest.raises(DatabaseUnavailable, match="as an ordinary user"):
            embedded.start(home)
    embedded.start(home)
    assert sql(home, "table kept") == "coffee"


def test_without_unix_sockets_a_password_guards_a_free_loopback_port(new_home, monkeypatch):
    monkeypatch.setattr(cluster, "USE_TCP", True)
    home = new_home()
    with socket.create_server(("127.0.0.1", int(embedded.connection_params(home)["port"]))):
        embedded.start(home)
    assert sql(home, "show listen_addresses") == "127.0.0.1"
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        connect(home, password="wrong")
