"""What a store holds, in a form that two stores can be compared by."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from eval.results import Figure
from eval.sandbox import Sandbox
from memory_core.index.documents import TABLE_OF, Kind
from memory_core.index.packing import ENTRY

Snapshot = dict[str, Counter[str]]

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


def take(box: Sandbox, parts: Mapping[str, str] = HISTORY) -> Snapshot:
    box.cli("ingest")
    rows = {part: Counter(map(str, map(tuple, box.rows(query)))) for part, query in parts.items()}
    return rows | {"word index": _word_index(box)}


def _word_index(box: Sandbox) -> Counter[str]:
    """Each turn and call, with a digest of its entries. Searches would not do, as they break ties by id."""
    sessions, digests = dict(box.rows("SELECT id, key FROM sessions")), Counter[str]()
    for kind in (Kind.TURN, Kind.ACTIVITY):
        keys, sums = dict(box.rows(f"SELECT id, key FROM {TABLE_OF[kind]}")), Counter[int]()
        for term, entries in box.rows(f"SELECT term, entries FROM postings WHERE term >> 32 = {kind.value}"):
            for ref, session, *place in np.frombuffer(entries, ENTRY).tolist():
                sums[ref] += hash((term, sessions.get(session), *place))
        digests.update(f"{kind.name} {keys.get(ref)} {digest}" for ref, digest in sums.items())
    return digests


def figure(name: str, pairs: Sequence[tuple[Snapshot, Snapshot]]) -> Figure:
    """Each pair is a clean run's store and one that suffered."""
    differing: Counter[str] = Counter()
    for clean, found in pairs:
        differing.update({part: ((clean[part] - found[part]) + (found[part] - clean[part])).total() for part in clean})
    size = sum(rows.total() for clean, _ in pairs for rows in clean.values())
    about = "Rows, and documents in the word index, that only the clean store or only the other has"
    return Figure(name, differing.total(), "rows", size, dict(differing), about, at_most=0, model=None)
