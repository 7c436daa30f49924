"""Audits what the product stored of staged histories against a plain reading of their files and of git.

The lists that it prints quote the histories, so only the figures go into the results file.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from eval.audit import deeds, stored, transcripts
from eval.audit.matching import Heard, Tally, UserTurn, claim_facts, claim_words
from eval.inputs import Inputs
from eval.results import Figure
from eval.staged import History, histories

DEEDS = {
    "commits": "Commits and merges that a command's output or git's log shows, an amended one counted once",
    "pull_requests": "Pull requests that were opened, merged or reviewed",
    "test_runs": "Commands that name a test runner or task, or whose task printed a runner's verdict",
}


@dataclass(frozen=True)
class Audit:
    name: str
    heard: list[Heard]
    turns: list[UserTurn]
    tallies: dict[str, Tally]
    barren_shapes: Counter[str]


def audit(history: History) -> Audit:
    reading = transcripts.read(history)
    calls = list(reading.calls.values())
    done = {
        "commits": deeds.commits(calls, deeds.git_log(history.checkout)),
        "pull_requests": list(deeds.pull_requests(calls)),
        "test_runs": list(deeds.test_runs(calls)),
    }
    with history.ingested() as box:
        turns, facts = stored.user_turns(box), stored.facts(box)
    tallies = {kind: claim_facts(done[kind], facts[kind]) for kind in DEEDS}
    barren = Counter({shape: n for shape, n in reading.shapes.items() if shape not in reading.fruitful})
    return Audit(history.name, claim_words(reading.said, turns), turns, tallies, barren)


def run(inputs: Inputs) -> Iterator[Figure]:
    audits = [audit(history) for history in histories(inputs)]
    for each in audits:
        _show(f"Misses in {each.name}", _misses(each))
    openings = Counter(" ".join(turn.text.split()[:3])[:40] for each in audits for turn in each.turns)
    _show("Openings of user turns", (f"{n:6} {opening!r}" for opening, n in sorted(openings.items())))
    shapes = sum((each.barren_shapes for each in audits), Counter[str]())
    _show("Record shapes that yield no words or deeds", (f"{n:6} {shape!r}" for shape, n in sorted(shapes.items())))
    yield from _word_figures(audits)
    for kind, about in DEEDS.items():
        tallies = {each.name: each.tallies[kind] for each in audits}
        found = {name: (tally.expected - len(tally.missed), tally.expected) for name, tally in tallies.items()}
        yield from _share(f"{kind}.found", found, f"{about}.", at_least=98)
        invented = sum(len(tally.invented) for tally in tallies.values())
        about = "Stored, but not shown by the plain reading, or stored twice."
        yield Figure(
            f"{kind}.invented", invented, "facts", sum(t.stored for t in tallies.values()), {}, about, model=None
        )


def _word_figures(audits: list[Audit]) -> Iterator[Figure]:
    counts = {
        each.name: (sum(h.words - h.lost.total() for h in each.heard), sum(h.words for h in each.heard))
        for each in audits
    }
    yield from _share("words", counts, "The user's words that are in a `user` turn. A masked one is lost.", at_least=99)
    for kind in sorted({heard.said.kind for each in audits for heard in each.heard}):
        whole = [not heard.lost for each in audits for heard in each.heard if heard.said.kind == kind]
        about = "Messages of this kind with every word in one `user` turn."
        yield from _share(f"whole.{kind}", {"all": (sum(whole), len(whole))}, about)
    turns = [turn for each in audits for turn in each.turns]
    foreign = sum(1 for turn in turns if turn.unclaimed)
    about = "`user` turns with any word that the user did not type or choose."
    yield Figure("machine_text", foreign, "turns", len(turns), {}, about, at_most=0, model=None)


def _share(name: str, counts: dict[str, tuple[int, int]], about: str, at_least: int | None = None) -> Iterator[Figure]:
    """Over all histories, from each one's found and expected. No figure if nothing is expected."""
    shares = [round(100 * found / expected, 2) for found, expected in counts.values() if expected]
    if shares:
        found, expected = map(sum, zip(*counts.values(), strict=True))
        beside = {"the worst history": min(shares)} if len(shares) > 1 else {}
        yield Figure(name, round(100 * found / expected, 2), "%", expected, beside, about, at_least, model=None)


def _misses(audit: Audit) -> Iterator[str]:
    for heard in audit.heard:
        if heard.lost:
            said = heard.said
            lost = f"{heard.lost.total()} of {heard.words} words"
            yield f"lost {said.kind}, {lost}: {said.file.stem} {said.at:%FT%T} {' '.join(heard.lost)[:120]!r}"
    for turn in audit.turns:
        if turn.unclaimed:
            yield f"machine text: {turn.session} {turn.at:%FT%T} {' '.join(turn.unclaimed)[:120]!r}"
    for kind, tally in audit.tallies.items():
        for deed in tally.missed:
            call = deed.call
            yield f"missed {kind}: {call.file.stem} {call.at:%FT%T} {sorted(deed.names)} {call.command[:160]!r}"
        for fact in tally.invented:
            yield f"invented {kind}: {fact.at:%FT%T} {sorted(fact.names)} {fact.command[:160]!r}"


def _show(heading: str, lines: Iterable[str]) -> None:
    print(f"{heading}:", *(f"  {line}" for line in lines), sep="\n", flush=True)
