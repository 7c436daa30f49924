"""What changes with release 0.2."""

from alembic import op

revision = "0002"
down_revision = "0001"

CHANGES = """
ALTER TABLE sessions ADD reader smallint NOT NULL DEFAULT 1, ADD read_until timestamptz;
ALTER TABLE turns ADD reader smallint NOT NULL DEFAULT 1;
ALTER TABLE calls ADD reader smallint NOT NULL DEFAULT 1;
ALTER TABLE calls ADD renames jsonb, ADD description text, ADD folder text, ADD error text;
ALTER TABLE calls ALTER renames SET STATISTICS 0, ALTER description SET STATISTICS 0, ALTER folder SET STATISTICS 0,
    ALTER error SET STATISTICS 0;
CREATE INDEX errors_of_session ON calls (session_id) WHERE error IS NOT NULL;
CREATE TABLE dismissals (
    project_id integer REFERENCES projects ON DELETE CASCADE, lesson text, PRIMARY KEY (project_id, lesson));
DROP INDEX findable_calls;
CREATE INDEX findable_calls ON calls (id);
CREATE INDEX calls_of_file ON calls USING gin (paths) WHERE paths IS NOT NULL;
ALTER TABLE calls ADD moves jsonb, ADD tickets jsonb, ADD intent jsonb;
ALTER TABLE calls ALTER moves SET STATISTICS 0, ALTER tickets SET STATISTICS 0, ALTER intent SET STATISTICS 0;
ALTER TABLE usage ADD reader smallint NOT NULL DEFAULT 1, ADD placeholder boolean NOT NULL DEFAULT false;
ALTER TABLE turns ADD kind text, ADD context text, ADD approved boolean;
ALTER TABLE turns ALTER context SET STATISTICS 0;

CREATE INDEX sessions_by_name ON sessions (name);
CREATE TABLE reminders (
    id serial PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    session text NOT NULL,
    agent text NOT NULL,
    at timestamptz NOT NULL,
    moment text NOT NULL,
    opens boolean NOT NULL,
    cited jsonb NOT NULL
);
CREATE INDEX reminders_of_session ON reminders (session, agent);

CREATE TABLE exceptions (
    general integer REFERENCES memories ON DELETE CASCADE,
    own integer REFERENCES memories ON DELETE CASCADE,
    starts_at timestamptz,
    ends_at timestamptz,
    PRIMARY KEY (general, own, starts_at)
);
ALTER TABLE candidates ADD undone jsonb;
ALTER TABLE candidates ALTER undone SET STATISTICS 0;
CREATE INDEX candidates_by_wording ON candidates USING hash (description);

-- What release 0.1 stored is of version 1. A new store gets no marks here, and so has nothing to redo.
INSERT INTO facts SELECT work || ' of ' || name, '1' FROM (VALUES
    ('masking', '{sessions,turns,calls,memories,memory_events,notes,candidates,receipts,narratives}'::text[]),
    ('words', '{memories,notes,turns,calls}'),
    ('vectors', '{memories,notes,turns}')) parts (work, names), unnest(names) name
WHERE EXISTS (TABLE sessions) OR EXISTS (TABLE memories) OR EXISTS (TABLE notes) OR EXISTS (TABLE candidates);

-- The cards of release 0.1 have no threads.
UPDATE cards SET facts = NULL;

-- Where a prompt was forgotten, narratives may give its answer to the request before it.
UPDATE narratives SET stamp = '' WHERE EXISTS (TABLE forgotten) AND turn_ids && ARRAY(
    SELECT id FROM turns WHERE role = 'assistant' AND session_id IN (
        SELECT session_id FROM turns GROUP BY session_id HAVING max(seq) - min(seq) >= count(*)));
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(CHANGES)
