"""Forgets a turn, session, note, memory, candidate or project."""

from msgspec import Struct

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.text import line, parse_id, parse_reference
from memory_core.core import Core
from memory_core.history import exchanges, reading
from memory_core.history.capture import catch_up
from memory_core.memories import queries
from memory_core.memories.candidates import model as candidates
from memory_core.projects import identity
from memory_core.projects.notes import store as notes
from memory_core.store import archive, tombstones
from memory_core.store.transaction import Tx, ints
from memory_core.upkeep.forgetting import erasure, extent, versions
from memory_core.upkeep.forgetting.erasure import REWRITE_DUE, Targets
from memory_core.upkeep.forgetting.extent import Extent

KINDS = ("turn", "session", "note", "memory", "candidate", "project")
_SHORTEST_PREFIX = 6


class Offer(Struct):
    """Turns that are likely to repeat what is forgotten. They go only if the user says so."""

    name: str
    turns: list[int]
    glimpse: str
    extent: Extent


class Plan(Struct):
    reference: str
    glimpse: str
    targets: Targets
    extent: Extent
    kept_memories: list[int]
    """Confirmed memories that came from the erased turns. They are the user's own statements, and stay."""
    offer: Offer | None


def preview(core: Core, reference: str, folder: str | None, *, with_related: bool = False) -> Plan:
    catch_up(core)
    with core.db.begin() as tx:
        return _plan(tx, core, reference, folder, with_related)


def forget(core: Core, reference: str, folder: str | None, *, with_related: bool = False) -> Plan:
    """`with_related` takes up the plan's offer."""
    catch_up(core)
    with core.lock("ingest"), core.db.begin() as tx:
        tx.lock("history", "memories")
        plan = _plan(tx, core, reference, folder, with_related)
        keys = erasure.keys_of(tx, plan.targets)
        erasure.erase(tx, plan.targets, keys)
    tombstones.write_journal(core.settings.home, keys)
    return plan


def _plan(tx: Tx, core: Core, reference: str, folder: str | None, with_related: bool) -> Plan:
    kind, name = parse_reference(reference, KINDS)
    match kind:
        case "turn":
            reading.place_of(tx, number := parse_id(name))
            glimpse, targets = _opening(tx, number), Targets(turns=[number])
        case "session":
            session = reading.find(tx, name)
            if len(name) < min(_SHORTEST_PREFIX, len(session.name)):
                raise MemcoreError(f"{name!r} is too short a start to erase by. Give the whole id: {session.name}.")
            name, glimpse, targets = session.name, session.title, Targets(sessions=[session.id])
        case "note":
            glimpse, targets = notes.get(tx, parse_id(name)).content, Targets(notes=[int(name)])
        case "memory":
            memory = queries.get(tx, parse_id(name))
            glimpse, targets = memory.content, Targets(memories=versions.of_memory(tx, memory.id))
        case "candidate":
            glimpse, targets = candidates.get(tx, parse_id(name)).description, Targets(candidates=[int(name)])
        case _:
            if not (project := identity.named(tx, core, name, folder)):
                raise NotFound(
                    f"{name[:80]!r} is no known project.", for_callers="`memcore projects list` gives the names."
                )
            name, glimpse, targets = project.name, project.remote or project.name, Targets(projects=[project.id])
    offer = _offer(tx, targets)
    if offer and with_related:
        targets.turns, offer = targets.turns + offer.turns, None
    targets = erasure.with_dependants(tx, targets)
    sourced = tx.values("SELECT id FROM memories WHERE source_turn = ANY(%(ids)s::int[])", ids=ints(targets.turns))
    kept = sorted(set(sourced) - set(targets.memories))
    return Plan(f"{kind} {name}", glimpse, targets, extent.measure(tx, targets), kept, offer)


def _offer(tx: Tx, named: Targets) -> Offer | None:
    sources = tx.values(
        """SELECT id FROM turns WHERE id IN (SELECT source_turn FROM memories WHERE id = ANY(%(ids)s::int[]))
           ORDER BY id""",
        ids=ints(named.memories),
    )
    replies = [reply for turn in named.turns + sources for reply in exchanges.reply_after(tx, turn)]
    if not (turns := list(dict.fromkeys(sources + replies))):
        return None
    if sources:
        name, shown = "The exchange that it came from", sources[0]
    else:
        name, shown = "The agent's reply after it", replies[-1]
    return Offer(
        name, turns, _opening(tx, shown), extent.measure(tx, erasure.with_dependants(tx, Targets(turns=turns)))
    )


def _opening(tx: Tx, turn_id: int) -> str:
    return str(tx.value("SELECT left(text, 800) FROM turns WHERE id = %(id)s", id=turn_id))


def outcome_text(plan: Plan) -> str:
    """It does not repeat what was forgotten, which would only put it in another transcript."""
    rows = [
        f"Forgot {line(plan.reference)}: {plan.extent.summary}, with every derived copy. "
        "The client's own transcript is not touched, and backups keep the text until they expire."
    ]
    if len(plan.targets.memories) > 1:
        rows.append(f"The memories were: {extent.some([f'memory {number}' for number in plan.targets.memories])}.")
    if offer := plan.offer:
        cited = extent.some([f"turn {turn}" for turn in offer.turns])
        rows.append(
            f"{offer.name} stays, and may repeat it: {cited}. If the user wants that erased too, forget "
            f"turn {offer.turns[0]} with with_related=true, or `memcore forget turn {offer.turns[0]} --with-related`."
        )
    if plan.kept_memories:
        rows.append(
            f"These came from it, and stay until you forget them too: {', '.join(f'[memory {m}]' for m in plan.kept_memories)}."
        )
    return "\n".join(rows)


def rewrite_tables(core: Core) -> bool:
    """After a forget, copy each table afresh, so that the text leaves freed pages and index entries too."""
    with core.db.begin() as tx:
        if not tx.run("UPDATE facts SET value = 'under way' WHERE name = %(name)s", name=REWRITE_DUE):
            return False
        tables = archive.tables(tx)
    core.db.maintain(*(f"VACUUM (FULL, ANALYZE) {table}" for table in tables))
    if not core.db.url:
        core.db.maintain("SELECT pg_switch_wal()", "CHECKPOINT")
    with core.db.begin() as tx:
        tx.run("DELETE FROM facts WHERE name = %(name)s AND value = 'under way'", name=REWRITE_DUE)
    return True
