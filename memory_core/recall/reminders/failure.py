"""When a command fails: that it failed so before, and what worked then."""

from ingest.activity import failures, shell
from memory_core.history.lessons import mistakes, observed
from memory_core.history.lessons.observed import Lesson
from memory_core.history.lessons.render import lesson_line
from memory_core.recall.lessons import RECURRING
from memory_core.recall.reminders.model import Line, Listener
from memory_core.store.transaction import Tx

_EDGE = 400


def lines(tx: Tx, listener: Listener, command: str, output: str, failed: bool | None) -> list[Line]:
    """`failed` is None where the client gives no exit code."""
    mistake = mistakes.find(command, _error(command, output, failed))
    lesson = observed.about(tx, listener.project_id, mistake) if mistake else None
    if lesson is None:
        return []
    was_in_pack = lesson.times >= RECURRING and f"call {lesson.call}" in listener.told
    return [] if was_in_pack else [line_of(lesson, listener)]


def line_of(lesson: Lesson, listener: Listener) -> Line:
    return Line(f"lesson {lesson.id}", lesson_line(lesson, listener.calendar), lesson.call)


def may_speak(output: str, failed: bool | None) -> bool:
    """Rules out nearly every command that succeeded, without the store: a complaint opens or closes the output."""
    edges = output[:_EDGE] + "\n" + output[-_EDGE:]
    return bool(failed or mistakes.complaint_in(shell.without_task_labels(shell.ends(edges))))


def _error(command: str, output: str, failed: bool | None) -> str:
    """The lines that would be stored for this call."""
    if not may_speak(output, failed):
        return ""
    if failed is False:
        return failures.hidden_misuse(command, output) or ""
    return failures.excerpt(output)
