"""The turns that hold a query's quoted phrases. The index narrows them down, and their text decides."""

import numpy as np

from memory_core.index import postings
from memory_core.index.documents import Kind
from memory_core.recall.search.matching import Matches
from memory_core.recall.search.query import Query, phrase_pattern, phrase_terms
from memory_core.recall.search.scope import IN_SCOPE, SearchScope
from memory_core.store.transaction import Tx, ints

_HOLDS = f"""JOIN sessions s ON s.id = t.session_id
             WHERE {IN_SCOPE} AND coalesce(t.text || chr(10) || t.context, t.text) ~ ALL(%(patterns)s::text[])"""
_BATCH = 500


def candidates(tx: Tx, kind: Kind, query: Query, scope: SearchScope, matches: Matches) -> list[int] | None:
    """The documents that have the phrases' words, best first. None if those are all stop words."""
    needed = [term for phrase in query.phrases for term in phrase_terms(phrase)][:20]
    if not needed:
        return None
    rarest, *others = sorted(postings.fetch(tx, kind, needed), key=len)
    refs = np.unique(rarest["ref"][scope.keep(rarest)])
    for entries in others:
        refs = refs[np.isin(refs, entries["ref"])]
    return matches.best_of(refs, len(refs))


def turns_with(tx: Tx, query: Query, scope: SearchScope, matches: Matches, count: int) -> list[int]:
    """The best `count` of them. A phrase of stop words alone takes a scan, newest first."""
    params = {"patterns": list(map(phrase_pattern, query.phrases)), "count": count, **scope.params}
    ordered, found = candidates(tx, Kind.TURN, query, scope, matches), list[int]()
    if ordered is None:
        return tx.values(f"SELECT t.id FROM turns t {_HOLDS} ORDER BY t.at DESC LIMIT %(count)s", **params)
    for start in range(0, len(ordered), _BATCH):
        found += tx.values(
            f"SELECT t.id FROM unnest(%(ids)s::int[]) WITH ORDINALITY c (id, n) JOIN turns t USING (id) {_HOLDS} ORDER BY n",
            ids=ints(ordered[start : start + _BATCH]),
            **params,
        )
        if len(found) >= count:
            break
    return found[:count]
