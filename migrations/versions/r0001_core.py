"""Projects, turns, cards, memories, candidates and their indexes."""

from alembic import op

revision = "0001"
down_revision = None

SCHEMA = """
CREATE EXTENSION IF NOT EXISTS vector;

-- Half precision halves the disk used, where pgvector is new enough (0.7) to have it.
DO $$ BEGIN
    EXECUTE 'CREATE DOMAIN embedding AS ' || coalesce(to_regtype('halfvec'), 'vector');
END $$;

CREATE TABLE facts (name text PRIMARY KEY, value text NOT NULL);

CREATE TABLE projects (
    id serial PRIMARY KEY,
    name text NOT NULL CONSTRAINT one_project_per_name UNIQUE,
    remote text CONSTRAINT one_project_per_remote UNIQUE,
    root_commit text,
    is_whole boolean NOT NULL,  -- A repository, or declared a project: its subfolders belong to it.
    listed boolean NOT NULL DEFAULT true,
    key bigint NOT NULL DEFAULT hashtextextended(gen_random_uuid()::text, 0)
);

CREATE TABLE folders (
    machine text,
    path text,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    PRIMARY KEY (machine, path)
);

CREATE TABLE cursors (
    key bigint PRIMARY KEY,
    machine text NOT NULL,
    source text NOT NULL,
    path text NOT NULL,
    edition text NOT NULL,
    signature bigint NOT NULL,
    position bytea NOT NULL,
    read_at timestamptz NOT NULL,
    unknown_records integer NOT NULL,
    puzzled integer NOT NULL
);

CREATE TABLE damage (
    cursor_key bigint REFERENCES cursors ON DELETE CASCADE,
    byte_offset bigint,
    reason text NOT NULL,
    PRIMARY KEY (cursor_key, byte_offset)
);

CREATE TABLE sessions (
    id serial PRIMARY KEY,
    key bigint NOT NULL CONSTRAINT one_row_per_session UNIQUE,
    source text NOT NULL,
    name text NOT NULL,
    parent text,
    copied_from text[] NOT NULL,
    project_id integer REFERENCES projects,
    cwd text NOT NULL,
    checkout text NOT NULL,
    title text,
    last_seq integer NOT NULL,
    first_at timestamptz,
    last_at timestamptz
);
CREATE INDEX sessions_of_project ON sessions (project_id);
CREATE INDEX subagents_of_session ON sessions (parent) WHERE parent IS NOT NULL;

-- Turns, calls and usage have no foreign keys: a trigger for each row would double the cost of an ingest.
CREATE TABLE turns (
    id serial PRIMARY KEY,
    key bigint NOT NULL CONSTRAINT one_row_per_turn UNIQUE,
    session_id integer NOT NULL,
    seq integer NOT NULL,
    at timestamptz NOT NULL,
    role text NOT NULL,
    final boolean NOT NULL,
    undone boolean NOT NULL,
    model text,
    branch text,
    segment bigint,
    ordinal bigint,
    parts bigint[] NOT NULL,
    text text NOT NULL
);
CREATE INDEX turns_of_session ON turns (session_id, seq);
CREATE INDEX turns_of_day ON turns (at);

CREATE TABLE calls (
    id serial,
    key bigint PRIMARY KEY,
    session_id integer NOT NULL,
    turn_id integer,
    at timestamptz NOT NULL,
    tool text NOT NULL,
    origin text NOT NULL,
    command text,
    suite text,
    paths text[],
    plan jsonb,
    ok boolean,
    exit_code integer,
    passed boolean,
    summary text,
    commits jsonb,
    ended_at timestamptz
);
CREATE INDEX calls_of_session ON calls (session_id);
CREATE INDEX calls_of_day ON calls (at);
CREATE INDEX findable_calls ON calls (id) WHERE paths IS NOT NULL OR commits IS NOT NULL OR summary IS NOT NULL;
CREATE INDEX plans_of_session ON calls (session_id) WHERE plan IS NOT NULL;

CREATE TABLE usage (
    key bigint PRIMARY KEY,
    session_id integer NOT NULL,
    turn_id integer,
    at timestamptz NOT NULL,
    model text,
    input integer NOT NULL,
    cache_read integer NOT NULL,
    cache_write integer NOT NULL,
    output integer NOT NULL
);
CREATE INDEX usage_of_session ON usage (session_id);
CREATE INDEX usage_of_day ON usage (at);

-- Kept, because the segment that a revert undoes may be read after it.
CREATE TABLE reverts (
    session_id integer REFERENCES sessions ON DELETE CASCADE,
    segment bigint,
    ordinal bigint NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (session_id, segment)
);

-- Whatever changes a card's turns sets its facts to null in the same transaction.
CREATE TABLE cards (
    id serial PRIMARY KEY,
    day date CONSTRAINT one_card_per_day UNIQUE,
    session_id integer CONSTRAINT one_card_per_session UNIQUE REFERENCES sessions ON DELETE CASCADE,
    starts timestamptz,
    ends timestamptz,
    facts text,
    CONSTRAINT card_is_of_a_day_or_a_session CHECK ((day IS NULL) <> (session_id IS NULL))
);

CREATE TABLE memories (
    id serial PRIMARY KEY,
    key bigint NOT NULL UNIQUE,
    namespace text NOT NULL CONSTRAINT known_namespace CHECK (namespace IN ('operational', 'reflective')),
    category text NOT NULL,
    content text NOT NULL,
    wording bigint NOT NULL,
    project_id integer REFERENCES projects,
    source text NOT NULL,
    source_turn integer,
    consent text NOT NULL,
    created_at timestamptz NOT NULL,
    affirmed_at timestamptz NOT NULL,
    valid_at timestamptz,
    closed_as text,
    superseded_by integer REFERENCES memories ON DELETE SET NULL DEFERRABLE,
    CONSTRAINT closed_memory_says_how CHECK ((valid_at IS NULL) = (closed_as IS NULL)),
    CONSTRAINT only_closed_memory_has_successor CHECK (superseded_by IS NULL OR valid_at IS NOT NULL)
);
CREATE UNIQUE INDEX one_open_memory_per_wording ON memories (wording, namespace, coalesce(project_id, 0))
    WHERE valid_at IS NULL;
CREATE INDEX memories_of_day ON memories (created_at);
CREATE INDEX memories_newest_first ON memories (namespace, affirmed_at, id);
CREATE INDEX memories_replaced_by ON memories (superseded_by) WHERE superseded_by IS NOT NULL;

CREATE TABLE memory_events (
    id serial PRIMARY KEY,
    memory_id integer NOT NULL REFERENCES memories ON DELETE CASCADE,
    at timestamptz NOT NULL,
    action text NOT NULL,
    consent text NOT NULL,
    wording text
);
CREATE INDEX events_of_memory ON memory_events (memory_id);

-- Near twins that the user has said both hold.
CREATE TABLE coexisting (
    older integer REFERENCES memories ON DELETE CASCADE,
    newer integer REFERENCES memories ON DELETE CASCADE,
    PRIMARY KEY (older, newer),
    CONSTRAINT pair_is_in_order CHECK (older < newer)
);

CREATE TABLE candidates (
    id serial PRIMARY KEY,
    key bigint NOT NULL CONSTRAINT one_candidate_per_subject UNIQUE,
    kind text NOT NULL,
    description text NOT NULL,
    evidence jsonb NOT NULL,
    counter_evidence jsonb NOT NULL,
    contexts text[] NOT NULL,
    confidence real,
    source text NOT NULL,
    project_id integer REFERENCES projects,
    subject text,
    note_type text,
    memory_id integer REFERENCES memories ON DELETE SET NULL,
    rank double precision NOT NULL,
    status text NOT NULL CONSTRAINT known_status CHECK (status IN ('pending', 'confirmed', 'edited', 'rejected')),
    created_at timestamptz NOT NULL
);

CREATE TABLE receipts (
    candidate_id integer PRIMARY KEY REFERENCES candidates ON DELETE CASCADE,
    decision text NOT NULL,
    original text NOT NULL,
    confirmed text,
    note text,
    consent text NOT NULL,
    memory_id integer REFERENCES memories ON DELETE SET NULL,
    at timestamptz NOT NULL,
    note_id integer,
    CONSTRAINT rejection_makes_no_memory CHECK (decision <> 'reject' OR memory_id IS NULL)
);

-- Instructions that were not said to be standing ones, kept to see whether they are repeated. They hold no text.
CREATE TABLE remarks (subject bigint, turn_id integer, PRIMARY KEY (subject, turn_id));

-- A note's content never changes: it is closed, or superseded by a new one.
CREATE TABLE notes (
    id serial PRIMARY KEY,
    key bigint NOT NULL UNIQUE,
    project_id integer NOT NULL REFERENCES projects,
    type text NOT NULL,
    content text NOT NULL,
    wording bigint NOT NULL,
    source text NOT NULL,
    session text,
    branch text,
    files jsonb NOT NULL,
    test jsonb,
    created_at timestamptz NOT NULL,
    closed_at timestamptz,
    superseded_by integer REFERENCES notes ON DELETE SET NULL DEFERRABLE,
    CONSTRAINT test_note_has_a_result CHECK ((type = 'test') = (test IS NOT NULL)),
    CONSTRAINT superseded_note_is_closed CHECK (superseded_by IS NULL OR closed_at IS NOT NULL)
);
CREATE INDEX notes_of_project ON notes (project_id, wording);
CREATE INDEX notes_replaced_by ON notes (superseded_by) WHERE superseded_by IS NOT NULL;

-- A checkpoint holds no text of its own, so what is forgotten leaves no copy here.
CREATE TABLE checkpoints (
    id serial PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    name text NOT NULL,
    created_at timestamptz NOT NULL,
    branch text,
    commit text,
    note_ids integer[] NOT NULL,
    CONSTRAINT one_checkpoint_per_name UNIQUE (project_id, name)
);

-- A model's prose. The ids say what it was made from and what it proposed; the stamp, how its turns stood then.
CREATE TABLE narratives (
    id serial PRIMARY KEY,
    day date CONSTRAINT one_narrative_per_day UNIQUE,
    session_id integer CONSTRAINT one_narrative_per_session UNIQUE REFERENCES sessions ON DELETE CASCADE,
    model text NOT NULL,
    summary text NOT NULL,
    highlights jsonb NOT NULL,
    open_threads jsonb NOT NULL,
    written_at timestamptz NOT NULL,
    stamp text NOT NULL,
    turn_ids integer[] NOT NULL,
    candidate_ids integer[] NOT NULL,
    CONSTRAINT narrative_is_of_a_day_or_a_session CHECK ((day IS NULL) <> (session_id IS NULL))
);

-- Each time a model was asked for a narrative. It holds none of the text.
CREATE TABLE narrations (
    id serial PRIMARY KEY,
    model text NOT NULL,
    prompt_version integer NOT NULL,
    replies integer NOT NULL,
    valid boolean NOT NULL
);

-- The keys of what was forgotten, so that no transcript or backup brings it back.
CREATE TABLE forgotten (key bigint PRIMARY KEY);

-- The planner's statistics would keep samples of forgotten text.
ALTER TABLE turns ALTER text SET STATISTICS 0;
ALTER TABLE calls ALTER command SET STATISTICS 0, ALTER summary SET STATISTICS 0, ALTER paths SET STATISTICS 0,
    ALTER plan SET STATISTICS 0, ALTER commits SET STATISTICS 0, ALTER suite SET STATISTICS 0;
ALTER TABLE sessions ALTER title SET STATISTICS 0;
ALTER TABLE cards ALTER facts SET STATISTICS 0;
ALTER TABLE narratives ALTER summary SET STATISTICS 0, ALTER highlights SET STATISTICS 0, ALTER open_threads SET STATISTICS 0;
ALTER TABLE memories ALTER content SET STATISTICS 0;
ALTER TABLE memory_events ALTER wording SET STATISTICS 0;
ALTER TABLE notes ALTER content SET STATISTICS 0, ALTER test SET STATISTICS 0, ALTER files SET STATISTICS 0;
ALTER TABLE candidates ALTER description SET STATISTICS 0, ALTER evidence SET STATISTICS 0, ALTER counter_evidence SET STATISTICS 0;
ALTER TABLE receipts ALTER original SET STATISTICS 0, ALTER confirmed SET STATISTICS 0, ALTER note SET STATISTICS 0;

-- Posting lists: packed entries, laid out in memory_core/index/packing.py. They do not compress.
CREATE TABLE postings (term bigint NOT NULL, first_ref integer NOT NULL, last_ref integer NOT NULL, entries bytea NOT NULL);
ALTER TABLE postings ALTER entries SET STORAGE EXTERNAL;
CREATE INDEX postings_of_term ON postings (term);

CREATE TABLE vectors (
    id serial,
    kind smallint,
    ref integer,
    chunk smallint,
    sketch bytea NOT NULL,
    embedding embedding NOT NULL,
    english embedding,  -- The English model's, for a memory in English.
    PRIMARY KEY (kind, ref, chunk)
);
ALTER TABLE vectors ALTER embedding SET STORAGE MAIN, ALTER english SET STORAGE MAIN;
CREATE INDEX sketches_in_order ON vectors (kind, id) INCLUDE (sketch);

-- What waits to be embedded: the highest rank first, then the newest.
CREATE TABLE backlog (
    id serial,
    kind smallint NOT NULL,
    ref integer NOT NULL,
    rank smallint,
    at timestamptz,
    PRIMARY KEY (rank, at, id)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
