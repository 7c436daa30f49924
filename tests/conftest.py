"""Every test gets scratch folders and, if it asks, a database cloned from a migrated template."""

import itertools
import shutil

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

from ingest.sources.known import variables
from memory_core.base.settings import DEFAULT_MODEL
from memory_core.index.embedding.model import Model
from memory_core.store import embedded
from memory_core.store.database import Database
from tests.support.harness import MODELS, User, shut_down

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
_numbers = itertools.count()


@pytest.fixture(autouse=True)
def scratch_homes(tmp_path, monkeypatch):
    for name in (*variables(), "MEMCORE_DATABASE_URL", "CODEX_SQLITE_HOME", "CLAUDE_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in (
        "HOME",
        "USERPROFILE",
        "MEMCORE_HOME",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "XDG_CONFIG_HOME",
        "APPDATA",
    ):
        monkeypatch.setenv(name, str(tmp_path / "scratch" / name))


@pytest.fixture(scope="session")
def shared_postgres(tmp_path_factory):
    """The connection parameters of a Postgres that holds the template `migrated`."""
    home = tmp_path_factory.mktemp("pg")
    embedded.start(home)
    params = embedded.connection_params(home)
    with psycopg.connect(**params, autocommit=True) as admin:
        admin.execute("ALTER SYSTEM SET fsync = off")  # Tests of durability start a server of their own.
        admin.execute("SELECT pg_reload_conf()")
        admin.execute("CREATE DATABASE migrated TEMPLATE template0")
    template = Database(home, make_conninfo(**params | {"dbname": "migrated"}))
    with template.begin() as tx:
        # pgvector's arithmetic crashes the embedded server without AVX-512. This makes its use fail on any processor.
        tx.run(
            "UPDATE pg_proc SET prosrc = 'not_portable' WHERE probin ~ 'vector' AND proname ~ 'distance|product|norm'"
        )
    template.close()
    yield params
    shut_down(home)
    shutil.rmtree(home)


@pytest.fixture
def new_database(shared_postgres):
    """Makes databases that last for one test: kept, a run's would take 4 GB."""
    names = []
    with psycopg.connect(**shared_postgres, autocommit=True) as admin:

        def create(template="migrated"):
            names.append(f"test_{next(_numbers)}")
            admin.execute(f"CREATE DATABASE {names[-1]} TEMPLATE {template} STRATEGY FILE_COPY")
            return make_conninfo(**shared_postgres | {"dbname": names[-1]})

        yield create
        for name in names:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def new_user(tmp_path, monkeypatch, new_database):
    """Makes users, each with a new database unless given one, or `embedded` for their own server."""
    users = []

    def make(database=None, name=None):
        url = None if database == "embedded" else database or new_database()
        users.append(User(tmp_path / (name or f"user{len(users)}"), url, monkeypatch))
        return users[-1]

    yield make
    for user in users:
        user.close()
        shut_down(user.home)


@pytest.fixture
def user(new_user):
    return new_user()


@pytest.fixture(scope="session")
def models():
    Model(DEFAULT_MODEL, MODELS).fetch()
    return MODELS


@pytest.fixture
def embedding_user(user, models):
    """A user who has the real model."""
    return user.configure(MEMCORE_MODEL_DIR=models)


def pytest_assertrepr_compare(op, left, right):
    """Shows which rows differ between two snapshots of a store."""
    if isinstance(left, dict) and isinstance(right, dict) and "turns" in left and left.keys() == right.keys():
        rows = [
            f"{table} {side}: {row}"
            for table in left
            for side, (a, b) in enumerate([(left, right), (right, left)])
            for row in a[table]
            if row not in b[table]
        ]
        return ["the stores differ", *rows[:12]] if rows else None
    return None
