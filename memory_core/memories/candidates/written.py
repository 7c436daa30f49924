"""Finds the prompts that the agent answered by editing its instruction files."""

from memory_core.memories.candidates.instructions import Gist
from memory_core.store.transaction import Tx

_FILES = r"(^|[/\\])((CLAUDE|AGENTS|GEMINI)(\.\w+)?\.md$|\.claude[/\\]rules[/\\])"


def prompts(tx: Tx, calls: str, **params: object) -> set[int]:
    """Those answered by the calls `c` that meet the condition. Only a first edit counts: a later one documents other work.

    A prompt that only points, such as "add that to AGENTS.md" or "yes please", stands for the one before it.
    """
    edits = tx.tuples(
        f"""SELECT ids, texts[1] FROM calls c, LATERAL (
                SELECT array_agg(id ORDER BY seq DESC) AS ids, array_agg(left(text, 200) ORDER BY seq DESC) AS texts,
                       max(at) AS asked_at
                FROM (SELECT * FROM turns WHERE session_id = c.session_id AND role = 'user' AND NOT undone AND at <= c.at
                      ORDER BY seq DESC LIMIT 2) last_two) prompts
            WHERE {calls} AND paths IS NOT NULL AND EXISTS (SELECT FROM unnest(paths) path WHERE path ~ %(files)s)
              AND ids IS NOT NULL AND NOT EXISTS (
                  SELECT FROM calls WHERE session_id = c.session_id AND paths IS NOT NULL AND at >= asked_at AND at < c.at)""",
        files=_FILES,
        **params,
    )
    return {ids[0] if Gist.of(text).size else ids[-1] for ids, text in edits}
