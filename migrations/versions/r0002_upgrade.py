"""What changes with release 0.2."""

from alembic import op

revision = "0002"
down_revision = "0001"

CHANGES = """
-- Where a prompt was forgotten, cards and narratives may give its answer to the request before it.
UPDATE cards SET facts = NULL WHERE EXISTS (TABLE forgotten);
UPDATE narratives SET stamp = '' WHERE EXISTS (TABLE forgotten) AND turn_ids && ARRAY(
    SELECT id FROM turns WHERE role = 'assistant' AND session_id IN (
        SELECT session_id FROM turns GROUP BY session_id HAVING max(seq) - min(seq) >= count(*)));
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(CHANGES)
