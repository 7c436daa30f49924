"""A pack as text, within a budget."""

from collections import Counter
from collections.abc import Callable

from memory_core.base.text import HISTORY_NOTICE, aside, count
from memory_core.recall.handoff.items import SECTIONS, Item, Pack

_STALE_PENALTY = 6


def fit(pack: Pack, budget: int, size: Callable[[str], int] = len) -> tuple[Pack, str]:
    """The pack with the whole items that fit, by priority, and its text. One unit is left for a closing newline."""
    if size(text := _text(pack, [])) < budget:
        return pack, text
    for header in (pack.header, pack.header[:2], pack.header[:1]):
        if (room := budget - 1 - size(_text(Pack(pack.project, header, []), pack.items))) >= 0:
            break
    else:
        return Pack(pack.project, [], []), "Budget too small; raise it."[: budget - 1]
    chosen, titled = set[int](), set[str]()
    for number in _by_priority(pack.items):
        item = pack.items[number]
        title = item.heading or SECTIONS[item.section].title
        cost = size(f"{_row(item)}{aside(item.remark)}\n") + (0 if title in titled else size(f"## {title}\n"))
        if cost <= room:
            room -= cost
            chosen.add(number)
            titled.add(title)
    fitted = Pack(pack.project, header, [pack.items[number] for number in sorted(chosen)])
    return fitted, _text(fitted, [item for number, item in enumerate(pack.items) if number not in chosen])


def _by_priority(items: list[Item]) -> list[int]:
    places: Counter[str] = Counter()
    priorities = {}
    for number, item in sorted(enumerate(items), key=lambda pair: -pair[0] if _is_latest_last(pair[1]) else pair[0]):
        section = SECTIONS[item.section]
        penalty = _STALE_PENALTY if item.label == "stale" else 0
        priorities[number] = section.priority - section.step * places[item.section] - penalty
        places[item.section] += 1
    return sorted(priorities, key=lambda number: -priorities[number])


def _is_latest_last(item: Item) -> bool:
    return item.section in ("message", "ruling")


def _row(item: Item) -> str:
    return f"- {item.text} [{item.citation}]" if item.citation else f"- {item.text}"


def _text(pack: Pack, left_out: list[Item]) -> str:
    rows = list(pack.header)
    for title, items in pack.groups().items():
        if len(items) > 1 and len({item.remark for item in items}) == 1:
            rows += [f"## {title}{aside(items[0].remark)}", *map(_row, items)]
        else:
            rows += [f"## {title}", *(_row(item) + aside(item.remark) for item in items)]
    if left := Counter(SECTIONS[item.section].noun for item in left_out):
        nouns = ", ".join(count(number, noun) for noun, number in left.items())
        rows.append(f"Left out: {nouns}. Raise the budget of context_resume (memcore resume --budget) for them.")
    return "\n".join([*rows, HISTORY_NOTICE])
