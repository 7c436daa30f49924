"""Which failing suites count as fixed once another suite passes, as `pytest` covers `pytest tests/a.py`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ingest.activity import shell
from ingest.activity.suites import runner_of

_FILTERS = {
    "-k",
    "-t",
    "-run",
    "-g",
    "--grep",
    "--test",
    "--tests",
    "--lib",
    "-Dtest",
    "--deselect",
    "--ignore",
    "--lf",
}
_WHOLE_WORKSPACE = (("cargo", "test", "--workspace"), ("cargo", "test", "--all"))


class _Tests(NamedTuple):
    """Some tests that a run can show to pass."""

    folder: str
    command: tuple[str, ...]
    options: frozenset[tuple[str, str]] = frozenset()
    reach: Literal["as run", "at", "under"] = "as run"
    path: str = ""


class Unsettled:
    """Failing suites, indexed so that a passing run is compared only with those that it may cover."""

    def __init__(self, green: Iterable[str]) -> None:
        """`green` lists every suite that will later be passed to `settle`."""
        runs = Counter(green)
        self._shown = {suite: _shown(suite) for suite in runs}
        self._times_shown = Counter[_Tests]()
        for suite, shown in self._shown.items():
            self._times_shown.update(dict.fromkeys(shown, runs[suite]))
        self._needs: dict[str, list[set[_Tests]]] = {}
        self._waiting: dict[_Tests, set[str]] = defaultdict(set)

    def add(self, suite: str) -> None:
        if suite not in self._needs:
            self._needs[suite] = [{tests for tests in need if tests in self._times_shown} for need in _needed(suite)]
            for tests in self._rarest_need(suite):
                self._waiting[tests].add(suite)

    def settle(self, green: str) -> list[str]:
        """Take out the suites that this one covers."""
        shown = self._shown[green]
        met = {suite for tests in shown for suite in self._waiting[tests]}
        covered = [suite for suite in met if not any(map(shown.isdisjoint, self._needs[suite]))]
        for suite in covered:
            for tests in self._rarest_need(suite):
                self._waiting[tests].remove(suite)
            del self._needs[suite]
        return covered

    def _rarest_need(self, suite: str) -> set[_Tests]:
        return min(self._needs[suite], key=lambda need: sum(self._times_shown[tests] for tests in need), default=set())


def _shown(suite: str) -> set[_Tests]:
    """The tests that pass if the suite does."""
    shown = set()
    for words, folder in _parts(suite):
        shown.add(_Tests(folder, tuple(words)))
        runner, roots, options = _selection(words)
        if any(name in _FILTERS for name, _ in options):
            continue
        for root in roots or ["."]:
            if runner == "go test" and not root.endswith("/..."):
                shown.add(_Tests(folder, (runner,), options, "at", root.rstrip("/")))
            else:
                shown.add(_Tests(folder, (runner,), options, "under", root.removesuffix("...").rstrip("/")))
    return shown


def _needed(suite: str) -> list[set[_Tests]]:
    """For each path of each of the suite's runs, the tests that include it."""
    needs = []
    for words, folder in _parts(suite):
        runner, paths, options = _selection(words)
        whole = {_Tests(folder, tuple(words))}
        # Any option but a filter, such as a marker or a feature, may switch on tests that a wide run leaves out.
        options = frozenset((name, value) for name, value in options if name not in _FILTERS)
        if runner == "cargo test":
            switches = {word for word in words if word.startswith("-")} - _FILTERS - {"-p", "--package"}
            whole |= {_Tests(folder, wide) for wide in _WHOLE_WORKSPACE if switches.issubset(wide)}
        for path in paths or ["."]:
            wider = {_Tests(folder, (runner,), options, "under", root) for root in _roots(runner, path)}
            needs.append({*whole, *wider, _Tests(folder, (runner,), options, "at", path.rstrip("/"))})
    return needs


def _roots(runner: str, path: str) -> Iterator[str]:
    separators = "/." if runner in ("unittest", "manage.py test") else "/:["
    yield from (".", path.rstrip("/"))
    yield from (path[:at] for at, character in enumerate(path) if character in separators)


def _parts(suite: str) -> list[tuple[list[str], str]]:
    """The words and the folder of each run in a suite's name."""
    parts: list[tuple[list[str], str]] = []
    for words, end in shell.split(suite):
        if parts and end == ")" and words[:1] == ["in"]:
            parts[-1] = parts[-1][0], words[-1]
        elif words:
            parts.append((words, ""))
    return parts


def _selection(words: list[str]) -> tuple[str, list[str], frozenset[tuple[str, str]]]:
    """A run's runner, paths and options."""
    runner = runner_of(words)
    paths, options, rest = [], set(), iter(words[runner.count(" ") + 1 :])
    for word in rest:
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            options.add((name, value if equals else next(rest, "")))
        else:
            paths.append(word)
    return runner, paths, frozenset(options)
