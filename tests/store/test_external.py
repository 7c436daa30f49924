"""A Postgres that someone else set up: other schemas, other owners, poolers."""

import os
import shutil
import socket
import stat
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memory_core.store.programs import program
from tests.support.serving import eventually
from tests.support.stores import fill, tables

APART = 'CREATE SCHEMA "Exten sions"; CREATE EXTENSION vector SCHEMA "Exten sions";'


def administer(url, statements):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(statements)


@pytest.fixture
def role(new_database):
    """A database's address for its administrator, and for one who has the rights of the role `guest`."""
    url = new_database("template0")
    administer(url, "DO $$ BEGIN CREATE ROLE guest; EXCEPTION WHEN duplicate_object THEN END $$")
    return url, make_conninfo(url, options="-c role=guest")


def test_pgvector_may_be_in_a_schema_off_the_search_path(new_user, new_database, models):
    administer(url := new_database("template0"), APART)
    user = new_user(url).configure(MEMCORE_MODEL_DIR=models)
    user.cli("memory", "add", "Indent with spaces")
    user.cli("db", "backup", user.root / "backup.zip")
    user.cli("db", "restore", user.root / "backup.zip", "--replace", "--yes")
    assert "[memory 1]" in user.cli("memory", "search", "tabs or not?")
    assert user.sql("SELECT count(*) FROM public.vectors") == [(1,)]


def test_each_right_that_is_missing_is_named_with_its_remedy(new_user, role):
    admin, guest = role
    user, name = new_user(guest), conninfo_to_dict(admin)["dbname"]
    error = user.fails("status")
    assert ("permission denied for schema public" in error, "OWNER TO" in error) == (True, True)
    assert "running" not in error
    administer(admin, f"ALTER DATABASE {name} OWNER TO guest")
    assert "run: CREATE EXTENSION vector" in user.fails("status")
    administer(admin, APART)
    user.close()
    assert 'GRANT USAGE ON SCHEMA "Exten sions" TO guest' in user.fails("status")
    administer(admin, 'GRANT USAGE ON SCHEMA "Exten sions" TO guest')
    assert "[memory 1]" in user.cli("memory", "add", "Indent with spaces")


def test_a_read_only_server_is_named(new_user, new_database):
    user = new_user(make_conninfo(new_database(), options="-c default_transaction_read_only=on"))
    assert "is read-only" in user.fails("memory", "add", "Indent with spaces")


@pytest.mark.parametrize(
    ("query", "wanted"),
    [("sslmode=require&pgbouncer=true", "session mode"), ("connection_limit=1", "“connection_limit”")],
)
def test_another_drivers_parameter_is_named(new_user, tmp_path, query, wanted):
    error = new_user(f"postgresql://me:hunter2@/x?host={tmp_path}&{query}").fails("status")
    assert (wanted in error, "hunter2" in error) == (True, False)


@pytest.fixture
def other_server():
    """Another Postgres, over TCP with a password: the one in MEMCORE_TEST_PG_BIN, else the bundled version 16."""
    programs = Path(os.environ.get("MEMCORE_TEST_PG_BIN") or program("pg_ctl", 16).parent)
    if os.geteuid() == 0 and not all(parent.stat().st_mode & stat.S_IXOTH for parent in programs.parents):
        pytest.skip("Postgres does not run as root, and no other user can reach these programs")
    as_nobody = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        (Path(folder) / "password").write_text("p@ss word", encoding="utf-8")
        if as_nobody:
            shutil.chown(folder, "nobody")

        def run(name, *arguments):
            subprocess.run(
                [programs / name, "-D", f"{folder}/data", *arguments],
                check=True,
                stdout=subprocess.DEVNULL,
                **as_nobody,
            )

        run(
            "initdb",
            "-U",
            "me",
            "-A",
            "scram-sha-256",
            "--pwfile",
            f"{folder}/password",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        )
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}")
        yield f"postgresql+psycopg://me:p%40ss%20word@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "-m", "immediate")


def test_a_store_moves_from_embedded_to_external_postgres(new_user, other_server, models):
    user = new_user("embedded").configure(MEMCORE_MODEL_DIR=models)
    fill(user)
    user.cli("index")
    before = tables(user)
    user.cli("db", "backup", user.root / "move.zip")
    moved = user.configure(MEMCORE_DATABASE_URL=other_server).attempt("db", "restore", user.root / "move.zip")
    assert (moved.code, moved.err, user.attempt("status").err) == (0, "", "")
    assert tables(user) == before
    assert user.json("status")["database"] == "external"
    user.codex().ask("More work").save()
    assert "More work" in user.tool("get_daily_review")
    assert "[memory 2]" in user.tool("temporal_query", query_string="spaces or tabs?")
    user.close()


@contextmanager
def pooled(url, mode, round_robin):
    if not (pgbouncer := shutil.which("pgbouncer")):
        pytest.skip("pgbouncer is not installed")
    server = make_conninfo(**conninfo_to_dict(url.replace("+psycopg", "")))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        (config := Path(folder) / "pgbouncer.ini").write_text(
            f"[databases]\nstore = {server}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = {mode}\nserver_round_robin = {round_robin}\n",
            encoding="utf-8",
        )
        Path(folder).chmod(0o755)
        with subprocess.Popen([pgbouncer, "-q", config], user="nobody" if os.geteuid() == 0 else None) as child:
            try:
                eventually(lambda: accepts(port))
                yield f"postgresql://me@127.0.0.1:{port}/store"
            finally:
                child.kill()


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_pooler_works_in_session_mode_and_is_refused_otherwise(new_user, other_server):
    for mode, round_robin in (("transaction", 0), ("transaction", 1), ("session", 0)):
        with pooled(other_server, mode, round_robin) as url:
            with psycopg.connect(url) as one, psycopg.connect(url) as two, psycopg.connect(url) as three:
                for connection in (one, two, three):  # So that the pool has several to choose from.
                    connection.execute("SELECT 1")
            user = new_user(url)
            result = user.attempt("memory", "add", "Indent with spaces")
            user.close()
        assert ("[memory 1]" in result.out, "session mode" in result.err) == (mode == "session", mode != "session")
