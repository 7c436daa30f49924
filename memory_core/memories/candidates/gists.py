"""Finds, among many instructions, those that one repeats, without comparing it with each."""

from collections import defaultdict

from memory_core.memories.candidates.instructions import EXTRA_TERMS, Gist

Terms = tuple[str, ...]


class Gists:
    """Numbered gists. Two are compared on the sides that both have, so they are filed by which sides they have."""

    def __init__(self) -> None:
        self._by_number: dict[int, Gist] = {}
        self._shapes: dict[tuple[bool, ...], tuple[_Side, _Side]] = defaultdict(lambda: (_Side(), _Side()))

    def add(self, number: int, gist: Gist) -> None:
        self._by_number[number] = gist
        for side, terms in zip(self._shapes[tuple(map(bool, gist))], gist, strict=True):
            if terms:
                side.add(number, terms)

    def repeated_by(self, gist: Gist) -> list[int]:
        """The lowest number first."""
        near = set[int]()
        for shape, sides in self._shapes.items():
            shared = [side.near(terms) for has, side, terms in zip(shape, sides, gist, strict=True) if has and terms]
            near.update(*min(shared, key=lambda groups: sum(map(len, groups)), default=[]))
        return [number for number in sorted(near) if gist.repeats(self._by_number[number])]


class _Side:
    """What gists are for, or what they are against."""

    def __init__(self) -> None:
        self._equal: dict[Terms, list[int]] = defaultdict(list)
        # By length and term: under each of their terms, and under the one that was rarest when they came.
        self._by_any: dict[tuple[int, str], list[int]] = defaultdict(list)
        self._by_rarest: dict[tuple[int, str], list[int]] = defaultdict(list)

    def add(self, number: int, terms: Terms) -> None:
        keys = [(len(terms), term) for term in terms]
        self._equal[terms].append(number)
        self._by_rarest[min(keys, key=lambda key: len(self._by_any[key]))].append(number)
        for key in keys:
            self._by_any[key].append(number)

    def near(self, terms: Terms) -> list[list[int]]:
        """Groups that include all with these terms, a few more or a few fewer."""
        groups = [self._equal.get(terms, [])]
        for extra in range(1, EXTRA_TERMS + 1):
            groups.append(min((self._by_any.get((len(terms) + extra, term), []) for term in terms), key=len))
            groups += [self._by_rarest.get((len(terms) - extra, term), []) for term in terms]
        return groups
