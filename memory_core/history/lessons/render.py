"""A lesson in words."""

from difflib import SequenceMatcher

from memory_core.base.days import Calendar
from memory_core.base.text import count, line, quote
from memory_core.history.lessons.observed import Lesson

_SHORT = 60


def lesson_text(lesson: Lesson, calendar: Calendar) -> str:
    command, remedy = _contrasted(lesson.command, lesson.remedy)
    return (
        f"`{line(command, 90)}` failed{_place(lesson.folder)} with {quote(lesson.error, 90)} "
        f"({count(lesson.times, 'time')}, last on {calendar.day(lesson.last_at)}). "
        f"What worked: `{line(remedy, 120)}`{_place(lesson.remedy_folder)}"
    )


def lesson_line(lesson: Lesson, calendar: Calendar) -> str:
    return lesson_text(lesson, calendar) + (f" [turn {lesson.turn}]" if lesson.turn else "")


def lesson_rule(lesson: Lesson) -> str:
    """For an instruction file: with no count or date, which would change, and without the error, which a program wrote."""
    right = f"`{line(lesson.remedy, 500)}`{_place(lesson.remedy_folder, 200)}"
    return f"Run {right}, not `{line(lesson.command, 500)}`{_place(lesson.folder, 200)}, which fails."


def _place(folder: str | None, limit: int = 40) -> str:
    if folder == ".":
        return " in the project's root"
    return f" in {line(folder, limit)}" if folder else ""


def _contrasted(command: str, remedy: str) -> tuple[str, str]:
    """Without the long stretches that both have, which would push their difference off the line."""
    old, new = command.split(), remedy.split()
    wrong: list[str] = []
    right: list[str] = []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        shorten = _shortened if change == "equal" else list
        wrong += shorten(old[old_start:old_end])
        right += shorten(new[new_start:new_end])
    return " ".join(wrong), " ".join(right)


def _shortened(words: list[str]) -> list[str]:
    """The longest words go first: they are paths and messages, rather than programs and options."""
    text = " ".join(words)
    kept = list(words)
    for place in sorted(range(len(words)), key=lambda place: -len(words[place])):
        if len(text) <= _SHORT:
            break
        kept[place] = "…"
        text = " ".join(word for word in kept if word != "…")
    return [word for place, word in enumerate(kept) if word != "…" or kept[place - 1 : place] != ["…"]]
