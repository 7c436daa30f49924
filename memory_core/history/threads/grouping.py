"""Which rounds are one piece of work: those of a branch, else a run of requests on one subject."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from memory_core.history.threads import prompts
from memory_core.history.threads.rounds import Round

_SHARED_BRANCHES = (None, "main", "master", "trunk", "develop", "dev")
_BREAK = timedelta(hours=2)
_RESUMED_WITHIN = timedelta(days=1)


def is_own(branch: str | None) -> bool:
    return branch not in _SHARED_BRANCHES


@dataclass(eq=False)
class _Run:
    """Rounds that follow each other in one session, on one branch and subject."""

    rounds: list[Round] = field(default_factory=list)
    subject: set[str] = field(default_factory=set)
    uncommitted: set[str] = field(default_factory=set)
    committed: bool = False

    def add(self, each: Round) -> None:
        self.rounds.append(each)
        if not is_own(each.branch):
            for turn in filter(None, [each.request, *each.answers[-1:]]):
                self.subject |= prompts.subject(turn.text)
        for call in each.calls:
            self.uncommitted.update(call.changed)
            if call.commits:
                self.uncommitted, self.committed = set(), True

    def goes_on_with(self, each: Round) -> bool:
        last = self.rounds[-1]
        paused = each.started - last.ended > _BREAK
        settled = self.committed and not self.uncommitted
        if each.branch != last.branch:
            # Work often begins on `main`, and gets its branch when there is something to commit.
            return is_own(each.branch) and not (is_own(last.branch) or self.committed or paused)
        if is_own(each.branch) or not (paused or settled) or not each.request:
            return True
        if not prompts.is_request(each.request.text):
            return True
        words = prompts.subject(each.request.text)
        return 2 * len(words & self.subject) >= len(words)


def pieces(rounds: list[Round]) -> list[list[Round]]:
    """Each piece's rounds, oldest first."""
    found: dict[object, list[Round]] = defaultdict(list)
    left_in: dict[str, tuple[object, Round]] = {}
    """For a file that a run on a shared branch left uncommitted, the run's piece and last round."""
    for run in _runs(rounds):
        first, last = run.rounds[0], run.rounds[-1]
        key: object = (last.session.project_id, last.branch)
        if not is_own(last.branch):
            edited = (path for each in run.rounds for call in each.calls for path in call.changed)
            earlier = (left_in.pop(path) for path in edited if path in left_in)
            resumed = [
                piece
                for piece, end in earlier
                if end.session != last.session
                and end.branch == last.branch
                and first.started - end.ended < _RESUMED_WITHIN
            ]
            key = resumed[0] if resumed else run
            left_in.update(dict.fromkeys(run.uncommitted, (key, last)))
        found[key] += run.rounds
    return [sorted(piece, key=lambda each: each.started) for piece in found.values()]


def _runs(rounds: list[Round]) -> list[_Run]:
    runs: list[_Run] = []
    latest: dict[int, _Run] = {}
    for each in rounds:
        run = latest.get(each.session.id)
        if run is None or not run.goes_on_with(each):
            run = latest[each.session.id] = _Run()
            runs.append(run)
        run.add(each)
    return runs
