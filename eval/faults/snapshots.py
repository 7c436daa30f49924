"""What a store holds, in a form that two stores can be compared by."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

from eval import corpus
from eval.results import Figure
from eval.sandbox import Sandbox

Snapshot = dict[str, Counter[str]]

_QUERIES = 30
_OF_A_TURN = """SELECT (to_jsonb(x) - '{{id,session_id,turn_id}}'::text[])::text, s.name, t.key
                FROM {} x LEFT JOIN sessions s ON s.id = x.session_id LEFT JOIN turns t ON t.id = x.turn_id"""
HISTORY = {
    "sessions": """SELECT (to_jsonb(x) - '{id,project_id}'::text[])::text, p.name
                   FROM sessions x LEFT JOIN projects p ON p.id = x.project_id""",
    "turns": """SELECT (to_jsonb(x) - '{id,session_id}'::text[])::text, s.name
                FROM turns x LEFT JOIN sessions s ON s.id = x.session_id""",
    "calls": _OF_A_TURN.format("calls"),
    "usage": _OF_A_TURN.format("usage"),
}
"""Without the ids, which depend on the order of reading."""


def take(box: Sandbox, seed: int, parts: Mapping[str, str] = HISTORY) -> Snapshot:
    box.cli("ingest")
    author = corpus.Author(seed)
    searches = Counter(
        f"{query}: {hit['session_id']} {hit['at']} {hit['score']:.5f}"
        for query in (author.query() for _ in range(_QUERIES))
        for hit in json.loads(box.cli("search", "--json", "--project=all", "--", query))
        if hit["kind"] == "turn"
    )
    rows = {part: Counter(map(str, map(tuple, box.rows(query)))) for part, query in parts.items()}
    return rows | {"search hits": searches}


def figure(name: str, pairs: Sequence[tuple[Snapshot, Snapshot]]) -> Figure:
    """Each pair is a clean run's store and one that suffered."""
    differing: Counter[str] = Counter()
    for clean, found in pairs:
        differing.update({part: ((clean[part] - found[part]) + (found[part] - clean[part])).total() for part in clean})
    size = sum(rows.total() for clean, _ in pairs for rows in clean.values())
    about = f"Rows, and scored hits of {_QUERIES} word searches, that only the clean store or only the other has"
    return Figure(name, differing.total(), "rows", size, dict(differing), about, at_most=0, model=None)
