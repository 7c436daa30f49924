"""The candidates, brought up to date with the transcripts."""

from memory_core import deadlines
from memory_core.candidates import model, suggestions
from memory_core.candidates.model import Candidate, Status
from memory_core.core import Core
from memory_core.projects import reach
from memory_core.turns.capture import catch_up


def listed(
    core: Core, status: Status, limit: int, offset: int = 0, project: str | None = None, folder: str | None = None
) -> tuple[list[Candidate], int]:
    catch_up(core)
    deadlines.before_reading(lambda: suggestions.refresh(core))
    with core.db.begin() as tx:
        return model.listed(tx, status, limit, offset, reach.for_reading(tx, core, project, folder).project_id)
