"""Pairs what the plain reading found with what the product stored. Nothing stored is counted twice."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from eval.audit.deeds import Deed
from eval.audit.transcripts import Said

_PLACEHOLDER = re.compile(r"\[(redacted[^\]]*|image)\]", re.IGNORECASE)
"""What the product writes for a secret or a picture."""


def words(text: str) -> Counter[str]:
    text = _PLACEHOLDER.sub(" ", text)
    return Counter(re.findall(r"\w+", text) or text.split())


@dataclass
class UserTurn:
    session: str
    at: datetime
    text: str
    unclaimed: Counter[str]
    """Its words that nothing the user said has accounted for."""


@dataclass(frozen=True)
class Heard:
    said: Said
    words: int
    lost: Counter[str]


@dataclass(frozen=True)
class Fact:
    names: frozenset[str]
    at: datetime
    command: str = ""


def claim_words(said: Iterable[Said], turns: list[UserTurn]) -> list[Heard]:
    """Each message takes its words from the one turn that holds most of them: of its session, or of a copy of it."""
    heard, moments = [], {turn.at for turn in turns}
    for message in sorted(
        said, key=lambda message: (not message.required, message.at not in moments, -len(message.text))
    ):
        wanted, session = words(message.text), message.file.stem
        near = [turn for turn in turns if turn.at == message.at or session.endswith(turn.session)]
        holding = [turn for turn in near if 2 * (wanted & turn.unclaimed).total() > wanted.total()]
        holding.sort(key=lambda turn: abs(turn.at - message.at))
        turn = min(holding, key=lambda turn: (turn.at != message.at, (wanted - turn.unclaimed).total()), default=None)
        lost = wanted
        if turn:
            lost = wanted - turn.unclaimed
            turn.unclaimed -= wanted
        if message.required:
            heard.append(Heard(message, wanted.total(), lost))
    return heard


@dataclass(frozen=True)
class Tally:
    expected: int
    missed: list[Deed]
    stored: int
    invented: list[Fact]


def claim_facts(deeds: Iterable[Deed], facts: list[Fact]) -> Tally:
    left, missed, expected = list(facts), [], 0
    for deed in sorted(deeds, key=lambda deed: not deed.required):
        fitting = [fact for fact in left if fact.names & deed.names]
        if fitting:
            left.remove(max(fitting, key=lambda fact: (len(fact.names & deed.names), fact.at == deed.call.at)))
        if deed.required:
            expected += 1
            if not fitting:
                missed.append(deed)
    return Tally(expected, missed, len(facts), left)
