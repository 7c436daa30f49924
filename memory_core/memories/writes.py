"""Writes memories. Similarity only finds neighbours: the same wording, the agent or the user merges them."""

import secrets
from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.text import statement, wording
from memory_core.core import Core
from memory_core.index import upkeep, vectors
from memory_core.index.documents import MEMORY_RANK, Document, Kind
from memory_core.index.vectors import Meaning
from memory_core.memories import queries, scope
from memory_core.memories.model import Consent, Memory, Namespace, category_for
from memory_core.memories.queries import Selection
from memory_core.memories.relevance import Match, matches
from memory_core.projects import reach
from memory_core.store.transaction import Tx

NEIGHBOUR = 0.5
"""The relevance from which a memory is shown beside a new statement."""
CLEAR_COSINE = 0.6
"""The cosine from which a memory is clearly about the same thing as a statement."""


class Draft(Struct, frozen=True):
    content: str
    namespace: Namespace
    category: str
    project_id: int | None
    source_turn: int | None
    meaning: Meaning | None


class Saved(Struct):
    memory: Memory
    action: Literal["stored", "refreshed", "reopened"]
    embedded: bool
    closed: list[Memory] = field(default_factory=list)
    neighbours: list[Memory] = field(default_factory=list)
    no_clear_match: bool = False
    kept_elsewhere: Memory | None = None
    excepted: Memory | None = None
    """The user-wide memory that this one replaces in its own project, and that stays open for the others."""


def draft(
    core: Core,
    content: str,
    *,
    namespace: Namespace = "operational",
    category: str = "other",
    project_id: int | None = None,
    source_turn: int | None = None,
) -> Draft:
    """A checked, masked and embedded statement, made before any transaction opens."""
    content, category = statement(content, "memory"), category_for(namespace, category)
    return Draft(
        content, namespace, category, project_id, source_turn, vectors.embed(core.embedder, content, english=True)
    )


def remember(
    core: Core,
    content: str,
    consent: Consent,
    *,
    namespace: Namespace = "operational",
    category: str = "other",
    project: str | None = None,
    folder: str | None = None,
    source_turn: int | None = None,
    supersedes: int | None = None,
    same_as: int | None = None,
    supersedes_conflicting: bool = False,
) -> Saved:
    """Add a memory, for all projects unless `project` names one. Similar ones of the caller's `folder` are named too.

    A correction holds where the corrected memory held, unless `project` is given.
    `supersedes_conflicting` closes nothing, since similarity cannot show a conflict. The reply asks for the memory's id.
    """
    project_id = reach.for_memory(core, project, folder)
    if supersedes is not None and not reach.given(project):
        with core.db.begin() as tx:
            project_id = queries.get(tx, supersedes).project_id
    new = draft(core, content, namespace=namespace, category=category, project_id=project_id, source_turn=source_turn)
    if same_as is not None and (supersedes is not None or supersedes_conflicting):
        raise MemcoreError("A statement either is the same as a memory or replaces it. Give same_as or supersedes.")
    with core.db.begin() as tx:
        if same_as is not None:
            return _affirm_as(tx, core, new, consent, same_as)
        here = reach.one_project(tx, core, None, folder)
        saved = save(tx, core, new, consent, supersedes=supersedes, here=here.id if here else None)
    saved.no_clear_match = supersedes_conflicting and supersedes is None
    return saved


def save(
    tx: Tx,
    core: Core,
    new: Draft,
    consent: Consent,
    *,
    supersedes: int | None = None,
    here: int | None = None,
) -> Saved:
    begin_write(tx, new.namespace, consent)
    old = open_memory(tx, supersedes, new.namespace) if supersedes is not None else None
    reach.refuse_excluded(tx, core, new.project_id)
    if same := same_wording(tx, new):
        if new.category != category_for(new.namespace, "other"):
            tx.run("UPDATE memories SET category = %(category)s WHERE id = %(id)s", category=new.category, id=same.id)
        saved = Saved(affirm(tx, core, same, consent), "refreshed", new.meaning is not None)
    else:
        saved = Saved(_insert(tx, core, new, consent), "stored", new.meaning is not None)
    nearby = _nearby(tx, core, new, new.project_id or here, but={saved.memory.id, old.id if old else None})
    if old and saved.memory.covers(old):
        if old.id != saved.memory.id:
            step = "superseded" if saved.action == "stored" else "yielded"
            saved.closed = [close(tx, core, old, "superseded", saved.memory.id, consent, step=step)]
    elif old and scope.can_except(saved.memory, old):
        scope.make_exception(tx, saved.memory, old, core.now())
        saved.excepted = old
    else:
        saved.kept_elsewhere = old
    saved.neighbours = [
        m.memory for m in nearby if max(m.fit.cosine, m.fit.relevance) >= NEIGHBOUR and m.memory != old
    ][:3]
    return saved


def edit(
    core: Core,
    memory_id: int,
    content: str | None,
    consent: Consent,
    *,
    project: str | None = None,
    folder: str | None = None,
) -> Saved:
    """Make a new version, in other words or for another `project`, and close the old one."""
    if content is None and not reach.given(project):
        raise MemcoreError("Give the new wording, or the project where the memory is to hold: a name, or `all`.")
    with core.db.begin() as tx:
        old = open_memory(tx, memory_id)
    new = draft(
        core,
        old.content if content is None else content,
        namespace=old.namespace,
        category=old.category,
        project_id=reach.for_memory(core, project, folder) if reach.given(project) else old.project_id,
    )
    with core.db.begin() as tx:
        begin_write(tx, old.namespace, consent)
        old, same = open_memory(tx, memory_id), same_wording(tx, new)
        reach.refuse_excluded(tx, core, new.project_id)
        if same and same.id != old.id:
            closed = close(tx, core, old, "merged", same.id, consent)
            return Saved(affirm(tx, core, same, consent), "refreshed", True, [closed])
        if same and new.content == old.content:
            return Saved(affirm(tx, core, old, consent), "refreshed", True)
        # The old version makes way first, since the new may differ from it in spelling alone.
        step = "edited" if new.project_id == old.project_id else "moved"
        close(tx, core, old, "superseded", None, consent, step=step, said=new.content)
        saved = save(tx, core, new, consent)
        tx.run(
            """WITH linked AS (UPDATE memories SET superseded_by = %(new)s WHERE id = %(id)s)
               UPDATE memories SET source_turn = %(turn)s WHERE id = %(new)s""",
            new=saved.memory.id,
            id=old.id,
            turn=old.source_turn if new.content == old.content else None,
        )
        scope.hand_on(tx, old, saved.memory, core.now())
        saved.memory, saved.closed = queries.get(tx, saved.memory.id), [queries.get(tx, old.id)]
        return saved


def archive(core: Core, memory_id: int, consent: Consent) -> Memory:
    with core.db.begin() as tx:
        tx.lock("memories")
        memory = queries.get(tx, memory_id)
        if memory.closed_as == "archived":
            return memory
        return close(tx, core, open_memory(tx, memory_id), "archived", None, consent)


def begin_write(tx: Tx, namespace: Namespace, consent: Consent) -> None:
    if namespace == "reflective" and not consent.confirmed:
        raise MemcoreError(
            "Nothing was stored: a reflective memory needs the user's own yes. Ask them, then call again with "
            "confirmed_by_user=true. For a pattern that you only noticed, use propose_pattern."
        )
    tx.lock("memories")


def open_memory(tx: Tx, memory_id: int, namespace: Namespace | None = None) -> Memory:
    memory = queries.get(tx, memory_id)
    if memory.valid_at:
        current = queries.last_version(tx, memory)
        if current.valid_at is None:
            raise MemcoreError(f"Memory {memory_id} was replaced by memory {current.id}; use that one.")
        raise MemcoreError(
            f"Memory {memory_id} is closed.", for_callers=f"`memcore memory reopen {memory_id}` brings it back."
        )
    if namespace and memory.namespace != namespace:
        raise MemcoreError(
            f"Memory {memory_id} is {memory.namespace}.", for_callers=f"Call again with namespace={memory.namespace}."
        )
    return memory


def same_wording(tx: Tx, new: Draft | Memory) -> Memory | None:
    found = queries.where(
        tx,
        """wording = %(wording)s AND namespace = %(namespace)s AND valid_at IS NULL
           AND project_id IS NOT DISTINCT FROM %(project)s""",
        wording=wording(new.content),
        namespace=new.namespace,
        project=new.project_id,
    )
    return found[0] if found else None


def _nearby(tx: Tx, core: Core, new: Draft, project_id: int | None, but: set[int | None]) -> list[Match]:
    selection = Selection(new.namespace, one_project=True, project_id=project_id)
    return [match for match in matches(tx, core, new.content, new.meaning, selection) if match.memory.id not in but]


def _insert(tx: Tx, core: Core, new: Draft, consent: Consent) -> Memory:
    if new.source_turn is not None and not tx.value("SELECT true FROM turns WHERE id = %(id)s", id=new.source_turn):
        raise NotFound(
            f"There is no turn {new.source_turn}. Give the number from a [turn N] citation, or leave it out."
        )
    now = core.now()
    memory_id = tx.value(
        """INSERT INTO memories (key, namespace, category, content, wording, project_id, source, source_turn, consent,
                                 created_at, affirmed_at)
           VALUES (%(key)s, %(namespace)s, %(category)s, %(content)s, %(wording)s, %(project)s, %(source)s, %(turn)s,
                   %(consent)s, %(now)s, %(now)s) RETURNING id""",
        key=secrets.randbits(63),
        namespace=new.namespace,
        category=new.category,
        content=new.content,
        wording=wording(new.content),
        project=new.project_id,
        source=consent.source,
        turn=new.source_turn,
        consent=consent.how,
        now=now,
    )
    upkeep.add_embedded(
        tx, core.embedder, Kind.MEMORY, Document(memory_id, 0, now, new.content, MEMORY_RANK), new.meaning
    )
    return queries.get(tx, memory_id)


def _affirm_as(tx: Tx, core: Core, new: Draft, consent: Consent, memory_id: int) -> Saved:
    """The statement says what that memory says. If it was stored meanwhile, that copy is folded in."""
    begin_write(tx, new.namespace, consent)
    memory, copy = open_memory(tx, memory_id, new.namespace), same_wording(tx, new)
    if new.project_id is not None and memory.project_id not in (None, new.project_id):
        raise MemcoreError(
            f"Nothing was changed: memory {memory_id} holds in another project only. Store this without same_as."
        )
    saved = Saved(affirm(tx, core, memory, consent, said=new.content), "refreshed", True)
    if copy and not memory.covers(copy):
        saved.kept_elsewhere = copy
    elif copy and copy.id != memory_id:
        saved.closed = [close(tx, core, copy, "merged", memory_id, consent)]
    return saved


def affirm(tx: Tx, core: Core, memory: Memory, consent: Consent, *, said: str | None = None) -> Memory:
    tx.run("UPDATE memories SET affirmed_at = %(now)s WHERE id = %(id)s", now=core.now(), id=memory.id)
    log(tx, core.now(), memory.id, "reaffirmed", consent.how, said)
    return queries.get(tx, memory.id)


def close(
    tx: Tx,
    core: Core,
    memory: Memory,
    how: str,
    successor: int | None,
    consent: Consent,
    *,
    step: str | None = None,
    said: str | None = None,
) -> Memory:
    """`step` names the event, for undoing: a memory has `yielded` if its successor held before."""
    tx.run(
        "UPDATE memories SET valid_at = %(now)s, closed_as = %(how)s, superseded_by = %(successor)s WHERE id = %(id)s",
        now=core.now(),
        how=how,
        successor=successor,
        id=memory.id,
    )
    log(tx, core.now(), memory.id, step or how, consent.how, said)
    if successor and step == "superseded":
        scope.hand_on(tx, memory, queries.get(tx, successor), core.now())
    return queries.get(tx, memory.id)


def log(tx: Tx, at: datetime, memory_id: int, action: str, consent: str, said: str | None = None) -> None:
    tx.run(
        """INSERT INTO memory_events (memory_id, at, action, consent, wording)
           VALUES (%(id)s, %(now)s, %(action)s, %(consent)s, %(said)s)""",
        id=memory_id,
        now=at,
        action=action,
        consent=consent,
        said=said,
    )
