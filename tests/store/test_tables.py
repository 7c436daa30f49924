"""The declared tables, and the SQL that depends on them."""

import re

import psycopg
import sqlalchemy

from memory_core.store.tables import TABLES, metadata, references, user_text
from tests.support.harness import ROOT

OURS = "relnamespace = 'public'::regnamespace AND relname NOT LIKE 'alembic%'"
CATALOGUE = [
    f"""SELECT relname, attname, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid)
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE {OURS} AND relkind = 'r' AND attnum > 0 AND NOT attisdropped""",
    f"""SELECT relname, conname, pg_get_constraintdef(k.oid) FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
        WHERE {OURS} AND contype <> 'n'""",
    f"SELECT pg_get_indexdef(oid) FROM pg_class WHERE {OURS} AND relkind = 'i'",
    "SELECT sequencename, data_type::text FROM pg_sequences",
    "SELECT domain_name, udt_name FROM information_schema.domains WHERE domain_schema = 'public'",
]


def catalogue(url):
    with psycopg.connect(url) as connection:
        return {row for query in CATALOGUE for row in connection.execute(query)}


def test_the_migrations_yield_exactly_the_declared_tables(new_database):
    declared = new_database("template0")
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(declared))
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE EXTENSION vector")
        metadata.create_all(connection)
    engine.dispose()
    assert catalogue(new_database()) == catalogue(declared)


def test_the_planner_keeps_no_samples_of_users_text(user):
    unsampled = user.sql(
        """SELECT relname::text, attname::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
           WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped AND attstattarget = 0"""
    )
    assert set(unsampled) == {(name, column.name) for name, table in TABLES.items() for column in user_text(table)}


def test_a_column_that_is_named_as_an_id_says_of_which_table():
    for table in TABLES.values():
        named = {column.name for column in table.columns if column.name.endswith(("_id", "_ids"))}
        assert named <= references(table).keys()


def test_every_insert_names_its_columns():
    positional = re.compile(r"INSERT INTO [\w{}.]+(?: AS \w+)?\s+(?:VALUES|SELECT|TABLE)\b")
    sources = (ROOT / "memory_core").rglob("*.py")
    assert [found for path in sources for found in positional.findall(path.read_text(encoding="utf-8"))] == []
