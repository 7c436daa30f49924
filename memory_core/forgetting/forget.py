"""Forgets a turn, session, note, memory, candidate or project."""

from msgspec import Struct, structs

from memory_core.candidates import model as candidates
from memory_core.core import Core
from memory_core.errors import MemcoreError, NotFound
from memory_core.forgetting import erasure
from memory_core.forgetting.erasure import REWRITE_DUE, Doomed
from memory_core.memories import queries
from memory_core.notes import store as notes
from memory_core.projects import identity
from memory_core.store import archive, tombstones
from memory_core.store.transaction import Tx, ints
from memory_core.text import count, line, listing, parse_id, parse_reference
from memory_core.turns import reading
from memory_core.turns.capture import catch_up

KINDS = ("turn", "session", "note", "memory", "candidate", "project")
_SHORTEST_PREFIX = 6
_SINGULAR = dict(
    zip(Doomed.__struct_fields__, ("project", "session", "turn", "note", "memory", "candidate"), strict=True)
)


class Plan(Struct):
    reference: str
    glimpse: str
    doomed: Doomed
    kept_memories: list[int]
    """Confirmed memories that came from the doomed turns. They are the user's own statements, and stay."""

    @property
    def extent(self) -> str:
        return listing(
            [count(len(ids), _SINGULAR[table], table) for table, ids in structs.asdict(self.doomed).items() if ids]
        )


def preview(core: Core, reference: str, folder: str | None) -> Plan:
    catch_up(core)
    with core.db.begin() as tx:
        return _plan(tx, core, reference, folder)


def forget(core: Core, reference: str, folder: str | None) -> Plan:
    catch_up(core)
    with core.lock("ingest"), core.db.begin() as tx:
        tx.lock("history", "memories")
        plan = _plan(tx, core, reference, folder)
        keys = erasure.keys_of(tx, plan.doomed)
        erasure.erase(tx, plan.doomed, keys)
    tombstones.write_journal(core.settings.home, keys)
    return plan


def _plan(tx: Tx, core: Core, reference: str, folder: str | None) -> Plan:
    kind, name = parse_reference(reference, KINDS)
    match kind:
        case "turn":
            reading.place_of(tx, number := parse_id(name))
            glimpse, doomed = (
                tx.value("SELECT left(text, 800) FROM turns WHERE id = %(id)s", id=number),
                Doomed(turns=[number]),
            )
        case "session":
            session = reading.find(tx, name)
            if len(name) < min(_SHORTEST_PREFIX, len(session.name)):
                raise MemcoreError(f"{name!r} is too short a start to erase by. Give the whole id: {session.name}.")
            name, glimpse, doomed = session.name, session.title, Doomed(sessions=[session.id])
        case "note":
            glimpse, doomed = notes.get(tx, parse_id(name)).content, Doomed(notes=[int(name)])
        case "memory":
            glimpse, doomed = queries.get(tx, parse_id(name)).content, Doomed(memories=[int(name)])
        case "candidate":
            glimpse, doomed = candidates.get(tx, parse_id(name)).description, Doomed(candidates=[int(name)])
        case _:
            if not (project := identity.named(tx, core, name, folder)):
                raise NotFound(f"{name[:80]!r} is no known project. `memcore projects list` gives the names.")
            name, glimpse, doomed = project.name, project.remote or project.name, Doomed(projects=[project.id])
    doomed = erasure.with_dependants(tx, doomed)
    sourced = tx.values("SELECT id FROM memories WHERE source_turn = ANY(%(ids)s::int[])", ids=ints(doomed.turns))
    return Plan(f"{kind} {name}", glimpse, doomed, sorted(set(sourced) - set(doomed.memories)))


def outcome_text(plan: Plan) -> str:
    """It does not repeat what was forgotten, which would only put it in another transcript."""
    rows = [
        f"Forgot {line(plan.reference)}: {plan.extent}, with every derived copy. "
        "The client's own transcript is not touched, and backups keep the text until they expire."
    ]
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
