"""The candidates, brought up to date with the transcripts."""

from memory_core.base import deadlines
from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.memories.candidates import model, suggestions
from memory_core.memories.candidates.model import Candidate, Status
from memory_core.projects import reach


def listed(
    core: Core, status: Status, limit: int, offset: int = 0, project: str | None = None, folder: str | None = None
) -> tuple[list[Candidate], int]:
    catch_up(core)
    deadlines.before_reading(lambda: suggestions.refresh(core))
    with core.db.begin() as tx:
        return model.listed(tx, status, limit, offset, reach.for_reading(tx, core, project, folder).project_id)
