"""A lesson in words."""

import re
from difflib import SequenceMatcher

from memory_core.base.days import Calendar
from memory_core.base.text import count, line, quote
from memory_core.history.lessons.observed import Lesson

_SHORT, _SHORT_WORD, _OPENING = 60, 24, 3
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
"""Quoted text is one word."""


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
    old, new = _WORD.findall(command), _WORD.findall(remedy)
    wrong: list[str] = []
    right: list[str] = []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        shorten = _shortened if change == "equal" else list
        wrong += shorten(old[old_start:old_end])
        right += shorten(new[new_start:new_end])
    return " ".join(wrong), " ".join(right)


def _shortened(words: list[str]) -> list[str]:
    """Paths and messages are cut first, and then the middle, so that what is left still reads as a command."""
    if len(" ".join(words)) <= _SHORT:
        return words
    cut = [_cut(word) for word in words]
    is_short = len(" ".join(cut)) <= _SHORT or len(cut) <= _OPENING + 1
    return cut if is_short else [*cut[:_OPENING], "…", cut[-1]]


def _cut(word: str) -> str:
    if len(word) <= _SHORT_WORD:
        return word
    if word[-1] in "'\"":
        return line(word[:-1], _SHORT_WORD) + word[-1]
    return f"…/{word.rpartition('/')[2]}" if "/" in word and not word.startswith("-") else line(word, _SHORT_WORD)
