"""The schema, declared once. Only the migrations change a database, and a test holds that they yield exactly this.

Each table comes after those that it refers to: backups, exports and merges go through them in this order.
"""

from functools import partial
from typing import Any

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    REAL,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Sequence,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, DOMAIN, JSONB

metadata = MetaData()
Timestamp = DateTime(timezone=True)
Embedding = DOMAIN("embedding", HALFVEC())
"""Over `vector` instead where pgvector is older than 0.7."""

required = partial(Column[Any], nullable=False, autoincrement=False)
optional = Column[Any]

USER_TEXT = {"user_text": True}
"""Holds what a user or an agent wrote. Its revision sets STATISTICS 0, or the planner would keep samples of forgotten text."""
CITING_TEXT = USER_TEXT | {"cites": True}
"""A JSON array whose items also cite, by `"ref": "turn 12"` or by `"turns": [12]`."""


def ids_of(table: str) -> dict[str, str]:
    """Marks an id, or an array of ids, that has no foreign key."""
    return {"ids_of": table}


def merged(*same: str, progress: str | None = None) -> dict[str, Any]:
    """Marks a table whose rows a restore keeps. Any other is derived, and is taken from the backup as it is.

    `same` says when the store's row `h` and the backup's row `b` are one thing: the first condition that finds a row counts.
    `progress` grows whenever row `{r}` changes, so that the later version wins. `{held}` prefixes the other tables of its side.
    """
    return {"same": same, "progress": progress}


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _serial(table: str) -> Column[int]:
    """An id that is not the table's primary key."""
    sequence = Sequence(f"{table}_id_seq", data_type=Integer, metadata=metadata)
    return required("id", Integer, server_default=sequence.next_value())


_SAME_KEY = "h.key = b.key"

Table("facts", metadata, required("name", Text, primary_key=True), required("value", Text))

Table(
    "projects",
    metadata,
    _id(),
    required("name", Text),
    optional("remote", Text),
    optional("root_commit", Text),
    required("is_whole", Boolean),  # A repository, or declared a project: its subfolders belong to it.
    required("listed", Boolean, server_default=text("true")),
    required("key", BigInteger, server_default=text("hashtextextended(gen_random_uuid()::text, 0)")),
    UniqueConstraint("name", name="one_project_per_name"),
    UniqueConstraint("remote", name="one_project_per_remote"),
    # Each store draws a project's key at random, so another store's project is known by what it has in common.
    info=merged(
        _SAME_KEY,
        "h.remote = b.remote",
        """(h.remote IS NULL OR b.remote IS NULL) AND (h.id, b.id) IN (
               SELECT x.project_id, y.project_id FROM held_folders x JOIN folders y USING (machine, path))""",
        "(h.id, b.id) IN (SELECT x.project_id, y.project_id FROM held_sessions x JOIN sessions y USING (key))",
    ),
)

Table(
    "folders",
    metadata,
    required("machine", Text, primary_key=True),
    required("path", Text, primary_key=True),
    required("project_id", Integer, ForeignKey("projects.id", ondelete="CASCADE")),
    info=merged("(h.machine, h.path) = (b.machine, b.path)"),
)

# Not merged: a backup's cursors are never ahead of its rows, and what they have not reached is read again.
Table(
    "cursors",
    metadata,
    required("key", BigInteger, primary_key=True),
    required("machine", Text),
    required("source", Text),
    required("path", Text),
    required("edition", Text),
    required("signature", BigInteger),
    required("position", LargeBinary),
    required("read_at", Timestamp),
    required("unknown_records", Integer),
    required("puzzled", Integer),
)

Table(
    "damage",
    metadata,
    required("cursor_key", BigInteger, ForeignKey("cursors.key", ondelete="CASCADE"), primary_key=True),
    required("byte_offset", BigInteger, primary_key=True),
    required("reason", Text),
)

Table(
    "sessions",
    metadata,
    _id(),
    required("key", BigInteger),
    required("source", Text),
    required("name", Text),
    optional("parent", Text),
    required("copied_from", ARRAY(Text)),
    optional("project_id", Integer, ForeignKey("projects.id")),
    required("cwd", Text),
    required("checkout", Text),
    optional("title", Text, info=USER_TEXT),
    required("last_seq", Integer),
    optional("first_at", Timestamp),
    optional("last_at", Timestamp),
    required("reader", SmallInteger, server_default=text("1")),
    optional("read_until", Timestamp),
    UniqueConstraint("key", name="one_row_per_session"),
    Index("sessions_by_name", "name"),
    Index("sessions_of_project", "project_id"),
    Index("subagents_of_session", "parent", postgresql_where="parent IS NOT NULL"),
    info=merged(_SAME_KEY, progress="(coalesce({r}.last_at, '-infinity'), {r}.reader)"),
)

# Turns, calls and usage have no foreign keys: a trigger for each row would double the cost of an ingest.
Table(
    "turns",
    metadata,
    _id(),
    required("key", BigInteger),
    required("session_id", Integer, info=ids_of("sessions")),
    required("seq", Integer),
    required("at", Timestamp),
    required("role", Text),
    required("final", Boolean),
    required("undone", Boolean),
    optional("model", Text),
    optional("branch", Text),
    optional("segment", BigInteger),
    optional("ordinal", BigInteger),
    required("parts", ARRAY(BigInteger)),
    required("text", Text, info=USER_TEXT),
    required("reader", SmallInteger, server_default=text("1")),
    optional("kind", Text),
    optional("context", Text, info=USER_TEXT),
    optional("approved", Boolean),
    UniqueConstraint("key", name="one_row_per_turn"),
    Index("turns_of_session", "session_id", "seq"),
    Index("turns_of_day", "at"),
    info=merged(
        _SAME_KEY, progress="({r}.reader, cardinality({r}.parts), {r}.undone, NOT {r}.final, {r}.approved IS NOT NULL)"
    ),
)

Table(
    "calls",
    metadata,
    _serial("calls"),
    required("key", BigInteger, primary_key=True),
    required("session_id", Integer, info=ids_of("sessions")),
    optional("turn_id", Integer, info=ids_of("turns")),
    required("at", Timestamp),
    required("tool", Text),
    required("origin", Text),
    optional("command", Text, info=USER_TEXT),
    optional("suite", Text, info=USER_TEXT),
    optional("paths", ARRAY(Text), info=USER_TEXT),
    optional("plan", JSONB, info=USER_TEXT),
    optional("ok", Boolean),
    optional("exit_code", Integer),
    optional("passed", Boolean),
    optional("summary", Text, info=USER_TEXT),
    optional("commits", JSONB, info=USER_TEXT),
    optional("ended_at", Timestamp),
    required("reader", SmallInteger, server_default=text("1")),
    optional("moves", JSONB, info=USER_TEXT),
    optional("tickets", JSONB, info=USER_TEXT),
    optional("intent", JSONB, info=USER_TEXT),
    optional("renames", JSONB, info=USER_TEXT),
    optional("description", Text, info=USER_TEXT),
    optional("folder", Text, info=USER_TEXT),
    optional("error", Text, info=USER_TEXT),
    Index("calls_of_file", "paths", postgresql_using="gin", postgresql_where="paths IS NOT NULL"),
    Index("calls_of_session", "session_id"),
    Index("calls_of_day", "at"),
    Index("errors_of_session", "session_id", postgresql_where="error IS NOT NULL"),
    Index("findable_calls", "id"),
    Index("plans_of_session", "session_id", postgresql_where="plan IS NOT NULL"),
    info=merged(_SAME_KEY, progress="({r}.reader, coalesce({r}.ended_at, '-infinity'), {r}.ok IS NOT NULL)"),
)

Table(
    "usage",
    metadata,
    required("key", BigInteger, primary_key=True),
    required("session_id", Integer, info=ids_of("sessions")),
    optional("turn_id", Integer, info=ids_of("turns")),
    required("at", Timestamp),
    optional("model", Text),
    required("input", Integer),
    required("cache_read", Integer),
    required("cache_write", Integer),
    required("output", Integer),
    required("reader", SmallInteger, server_default=text("1")),
    required("placeholder", Boolean, server_default=text("false")),
    Index("usage_of_session", "session_id"),
    Index("usage_of_day", "at"),
    info=merged(_SAME_KEY, progress="({r}.reader, {r}.output)"),
)

# Kept, because the segment that a revert undoes may be read after it.
Table(
    "reverts",
    metadata,
    required("session_id", Integer, ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    required("segment", BigInteger, primary_key=True),
    required("ordinal", BigInteger),
    required("at", Timestamp),
    info=merged("(h.session_id, h.segment) = (b.session_id, b.segment)"),
)

Table(
    "cards",
    metadata,
    _id(),
    optional("day", Date),
    optional("session_id", Integer, ForeignKey("sessions.id", ondelete="CASCADE")),
    optional("starts", Timestamp),
    optional("ends", Timestamp),
    optional("facts", Text, info=USER_TEXT),  # Set to null in the transaction that changes the card's turns.
    UniqueConstraint("day", name="one_card_per_day"),
    UniqueConstraint("session_id", name="one_card_per_session"),
    CheckConstraint("(day IS NULL) <> (session_id IS NULL)", name="card_is_of_a_day_or_a_session"),
    info=merged("h.day = b.day", "h.session_id = b.session_id"),
)

Table(
    "memories",
    metadata,
    _id(),
    required("key", BigInteger, unique=True),
    required("namespace", Text),
    required("category", Text),
    required("content", Text, info=USER_TEXT),
    required("wording", BigInteger),
    optional("project_id", Integer, ForeignKey("projects.id")),
    required("source", Text),
    optional("source_turn", Integer, info=ids_of("turns")),
    required("consent", Text),
    required("created_at", Timestamp),
    required("affirmed_at", Timestamp),
    optional("valid_at", Timestamp),
    optional("closed_as", Text),
    optional("superseded_by", Integer, ForeignKey("memories.id", ondelete="SET NULL", deferrable=True)),
    CheckConstraint("namespace IN ('operational', 'reflective')", name="known_namespace"),
    CheckConstraint("(valid_at IS NULL) = (closed_as IS NULL)", name="closed_memory_says_how"),
    CheckConstraint("superseded_by IS NULL OR valid_at IS NOT NULL", name="only_closed_memory_has_successor"),
    Index(
        "one_open_memory_per_wording",
        "wording",
        "namespace",
        text("coalesce(project_id, 0)"),
        unique=True,
        postgresql_where="valid_at IS NULL",
    ),
    Index("memories_of_day", "created_at"),
    Index("memories_newest_first", "namespace", "affirmed_at", "id"),
    Index("memories_replaced_by", "superseded_by", postgresql_where="superseded_by IS NOT NULL"),
    info=merged(
        _SAME_KEY,
        progress="""(greatest({r}.affirmed_at, {r}.valid_at,
                              (SELECT max(at) FROM {held}memory_events WHERE memory_id = {r}.id)),
                     {r}.valid_at IS NOT NULL)""",
    ),
)

Table(
    "memory_events",
    metadata,
    _id(),
    required("memory_id", Integer, ForeignKey("memories.id", ondelete="CASCADE")),
    required("at", Timestamp),
    required("action", Text),
    required("consent", Text),
    optional("wording", Text, info=USER_TEXT),
    Index("events_of_memory", "memory_id"),
    info=merged("(h.memory_id, h.at, h.action) = (b.memory_id, b.at, b.action)"),
)

# Near twins that the user has said both hold.
Table(
    "coexisting",
    metadata,
    required("older", Integer, ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True),
    required("newer", Integer, ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True),
    CheckConstraint("older < newer", name="pair_is_in_order"),
    info=merged("(least(h.older, h.newer), greatest(h.older, h.newer)) = (b.older, b.newer)"),
)

# While a project's own memory is open, the user-wide one does not hold in that project.
Table(
    "exceptions",
    metadata,
    required("general", Integer, ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True),
    required("own", Integer, ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True),
    required("starts_at", Timestamp, primary_key=True),
    optional("ends_at", Timestamp),
    info=merged(
        "(h.general, h.own, h.starts_at) = (b.general, b.own, b.starts_at)",
        progress="coalesce({r}.ends_at, '-infinity')",
    ),
)

# A note is never edited: it is closed, or superseded by a new one.
Table(
    "notes",
    metadata,
    _id(),
    required("key", BigInteger, unique=True),
    required("project_id", Integer, ForeignKey("projects.id")),
    required("type", Text),
    required("content", Text, info=USER_TEXT),
    required("wording", BigInteger),
    required("source", Text),
    optional("session", Text),
    optional("branch", Text),
    required("files", JSONB, info=USER_TEXT),
    optional("test", JSONB, info=USER_TEXT),
    required("created_at", Timestamp),
    optional("closed_at", Timestamp),
    optional("superseded_by", Integer, ForeignKey("notes.id", ondelete="SET NULL", deferrable=True)),
    CheckConstraint("(type = 'test') = (test IS NOT NULL)", name="test_note_has_a_result"),
    CheckConstraint("superseded_by IS NULL OR closed_at IS NOT NULL", name="superseded_note_is_closed"),
    Index("notes_of_project", "project_id", "wording"),
    Index("notes_replaced_by", "superseded_by", postgresql_where="superseded_by IS NOT NULL"),
    info=merged(_SAME_KEY, progress="coalesce({r}.closed_at, '-infinity')"),
)

Table(
    "candidates",
    metadata,
    _id(),
    required("key", BigInteger),
    required("kind", Text),
    required("description", Text, info=USER_TEXT),
    required("evidence", JSONB, info=CITING_TEXT),
    required("counter_evidence", JSONB, info=CITING_TEXT),
    required("contexts", ARRAY(Text)),
    optional("confidence", REAL),
    required("source", Text),
    optional("project_id", Integer, ForeignKey("projects.id")),
    optional("subject", Text),
    optional("note_type", Text),
    optional("memory_id", Integer, ForeignKey("memories.id", ondelete="SET NULL")),
    required("rank", Double),
    required("status", Text),
    required("created_at", Timestamp),
    optional("undone", JSONB, info=USER_TEXT),
    UniqueConstraint("key", name="one_candidate_per_subject"),
    Index("candidates_by_wording", "description", postgresql_using="hash"),
    CheckConstraint("status IN ('pending', 'confirmed', 'edited', 'rejected')", name="known_status"),
    info=merged(
        _SAME_KEY,
        progress="""(coalesce(jsonb_array_length({r}.undone), 0),
                     coalesce((SELECT at FROM {held}receipts WHERE candidate_id = {r}.id), '-infinity'),
                     jsonb_array_length({r}.evidence))""",
    ),
)

Table(
    "receipts",
    metadata,
    required("candidate_id", Integer, ForeignKey("candidates.id", ondelete="CASCADE"), primary_key=True),
    required("decision", Text),
    required("original", Text, info=USER_TEXT),
    optional("confirmed", Text, info=USER_TEXT),
    optional("note", Text, info=USER_TEXT),
    required("consent", Text),
    optional("memory_id", Integer, ForeignKey("memories.id", ondelete="SET NULL")),
    required("at", Timestamp),
    optional("note_id", Integer, info=ids_of("notes")),
    CheckConstraint("decision <> 'reject' OR memory_id IS NULL", name="rejection_makes_no_memory"),
    info=merged("h.candidate_id = b.candidate_id", progress="{r}.at"),
)

# Instructions that were not said to be standing ones, kept to see whether they are repeated.
Table(
    "remarks",
    metadata,
    required("subject", BigInteger, primary_key=True),
    required("turn_id", Integer, primary_key=True, info=ids_of("turns")),
    info=merged("(h.subject, h.turn_id) = (b.subject, b.turn_id)"),
)

Table(
    "checkpoints",
    metadata,
    _id(),
    required("project_id", Integer, ForeignKey("projects.id")),
    required("name", Text),
    required("created_at", Timestamp),
    optional("branch", Text),
    optional("commit", Text),
    required("note_ids", ARRAY(Integer), info=ids_of("notes")),  # Not their text, so a forgotten note leaves no copy.
    UniqueConstraint("project_id", "name", name="one_checkpoint_per_name"),
    info=merged("(h.project_id, h.name, h.created_at) = (b.project_id, b.name, b.created_at)"),
)

Table(
    "narratives",
    metadata,
    _id(),
    optional("day", Date),
    optional("session_id", Integer, ForeignKey("sessions.id", ondelete="CASCADE")),
    required("model", Text),
    required("summary", Text, info=USER_TEXT),
    required("highlights", JSONB, info=CITING_TEXT),
    required("open_threads", JSONB, info=CITING_TEXT),
    required("written_at", Timestamp),
    required("stamp", Text),  # How its turns stood when it was written.
    required("turn_ids", ARRAY(Integer), info=ids_of("turns")),  # What it was made from.
    required("candidate_ids", ARRAY(Integer), info=ids_of("candidates")),  # What it proposed.
    UniqueConstraint("day", name="one_narrative_per_day"),
    UniqueConstraint("session_id", name="one_narrative_per_session"),
    CheckConstraint("(day IS NULL) <> (session_id IS NULL)", name="narrative_is_of_a_day_or_a_session"),
    info=merged("h.day = b.day", "h.session_id = b.session_id", progress="{r}.written_at"),
)

# Each time a model was asked for a narrative.
Table(
    "narrations",
    metadata,
    _id(),
    required("model", Text),
    required("prompt_version", Integer),
    required("replies", Integer),
    required("valid", Boolean),
    info=merged("(h.id, h.model, h.replies, h.valid) = (b.id, b.model, b.replies, b.valid)"),
)

# What an agent was told unasked. The session goes by the client's id, as its transcript may not have been read yet.
Table(
    "reminders",
    metadata,
    _id(),
    required("project_id", Integer, ForeignKey("projects.id", ondelete="CASCADE")),
    required("session", Text),
    required("agent", Text),  # Empty unless it was a subagent.
    required("at", Timestamp),
    required("moment", Text),
    required("opens", Boolean),  # A new context began here.
    required("cited", JSONB, info={"cites": True}),
    Index("reminders_of_session", "session", "agent"),
    info=merged("(h.session, h.agent, h.at, h.moment) = (b.session, b.agent, b.at, b.moment)"),
)

# The lessons that the user does not want. A lesson's id is a hash, so no text is kept.
Table(
    "dismissals",
    metadata,
    required("project_id", Integer, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    required("lesson", Text, primary_key=True),
    info=merged("(h.project_id, h.lesson) = (b.project_id, b.lesson)"),
)

# The keys of what was forgotten, so that no transcript or backup brings it back.
Table("forgotten", metadata, required("key", BigInteger, primary_key=True))

Table(
    "postings",
    metadata,
    required("term", BigInteger),
    required("first_ref", Integer),
    required("last_ref", Integer),
    required("entries", LargeBinary),  # Laid out in index/packing.py.
    Index("postings_of_term", "term"),
)

Table(
    "vectors",
    metadata,
    _serial("vectors"),
    required("kind", SmallInteger, primary_key=True),
    required("ref", Integer, primary_key=True),
    required("chunk", SmallInteger, primary_key=True),
    required("sketch", LargeBinary),
    required("embedding", Embedding),
    optional("english", Embedding),  # The English model's, for a memory in English.
    Index("sketches_in_order", "kind", "id", postgresql_include=["sketch"]),
)

# What waits to be embedded: the highest rank first, then the newest.
Table(
    "backlog",
    metadata,
    _serial("backlog"),
    required("kind", SmallInteger),
    required("ref", Integer),
    required("rank", SmallInteger),
    required("at", Timestamp),
    PrimaryKeyConstraint("rank", "at", "id"),
)

TABLES = metadata.tables


def references(table: Table) -> dict[str, str]:
    """For each column that holds an id or an array of ids, the table that they are of."""
    found = {column.name: column.info["ids_of"] for column in table.columns if "ids_of" in column.info}
    return found | {key.parent.name: key.column.table.name for key in table.foreign_keys}


def user_text(table: Table) -> list[Column[Any]]:
    return [column for column in table.columns if column.info.get("user_text")]
