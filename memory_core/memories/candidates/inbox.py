"""The candidates, brought up to date with the transcripts."""

from msgspec import Struct

from memory_core.base import deadlines
from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.memories import queries
from memory_core.memories.candidates import model, suggestions
from memory_core.memories.candidates.model import Candidate, Status
from memory_core.memories.model import Memory
from memory_core.projects import reach


class Inbox(Struct):
    candidates: list[Candidate]
    total: int
    decided: list[Candidate]
    behind: bool
    """Much history has yet to be searched for suggestions. The service does that, so the caller does not wait."""


def listed(
    core: Core, status: Status, limit: int, offset: int = 0, project: str | None = None, folder: str | None = None
) -> tuple[list[Candidate], int]:
    catch_up(core)
    deadlines.before_reading(lambda: suggestions.refresh(core))
    with core.db.begin() as tx:
        return model.listed(tx, status, limit, offset, reach.for_reading(tx, core, project, folder).project_id)


def overview(core: Core, limit: int, offset: int) -> Inbox:
    """A page of the pending candidates of all projects, and the latest decisions."""
    catch_up(core)
    with core.db.begin() as tx:
        behind = suggestions.is_far_behind(tx)
    if not behind:
        deadlines.before_reading(lambda: suggestions.refresh(core))
    with core.db.begin() as tx:
        candidates, total = model.listed(tx, "pending", limit, offset)
        return Inbox(candidates, total, model.decided(tx, limit), behind)


def get(core: Core, candidate_id: int) -> Candidate:
    with core.db.begin() as tx:
        return model.get(tx, candidate_id)


def receipts(core: Core, limit: int, offset: int) -> tuple[list[Candidate], int]:
    """A page of the decided candidates, the latest first, and how many there are in all."""
    with core.db.begin() as tx:
        return model.decided(tx, limit, offset), tx.value("SELECT count(*) FROM candidates WHERE status <> 'pending'")


def replaceable(core: Core, candidates: list[Candidate]) -> dict[int, Memory]:
    """By candidate, the memory that it could replace, as it is now worded. One that no longer holds is left out."""
    with core.db.begin() as tx:
        named = {c.id: queries.last_version(tx, queries.get(tx, c.memory_id)) for c in candidates if c.memory_id}
    return {candidate_id: memory for candidate_id, memory in named.items() if memory.valid_at is None}
