"""Which tests a shell command runs."""

import re
import shlex
from collections.abc import Iterable
from itertools import filterfalse, pairwise

from ingest.activity import shell
from ingest.masking import redact
from ingest.records import Run

_MAY_TEST = re.compile(r"test|jest|mocha|tox|nox|ava\b|check|verify|pm t\b|mvn|gradle|rspec|phpunit")
_TARGET = r"(?:[\w:-]*[:_-])?tests?(?:[:_-][\w:-]*)?"
_RUNNER = re.compile(
    rf"""(?: pytest|unittest|nosetests|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|ctest|gotestsum|cargo[ ]nextest[ ]run|node[ ]--test
    | (?:go|cargo|deno|bun|playwright|manage\.py|django-admin|hatch|ng|dotnet|mix|swift|flutter|dart|bazel|sbt|rails)[ ]test
    | (?:npm|pnpm|yarn|bun|turbo|nx|make|just|task|poe|mise|rake|composer)[ ]{_TARGET} | make[ ]check | (?P<build>mvn|gradle) )(?=[ ]|$)""",
    re.X,
)
_BUILD_GOAL = re.compile(
    r"(?:[\w:-]*:)?(?:test|verify|check|build|package|install|integration-test|(?!compile)[a-z]\w*Test)"
)
_NO_RUN = re.compile(
    r"--(?:version|help|collect-?only|co|fixtures|markers|no-run|list\w*|list-tests|dry-run|init|notest|showConfig)"
    r"|-h|-V|-list|-DskipTests(?:=true)?|-Dmaven.test.skip=true"
)
_NOISE = re.compile(
    r"-[qvsx]+|-r[fEsxXpPaAN]+|-n(?:\d+|auto)|-j\d+|-B|-count=\d+|-cover|--|--(?:quiet|verbose|silent|no-header|no-summary"
    r"|(?:no-)?colou?rs?|disable-warnings|showlocals|full-trace|exitfirst|no-?capture|show-output|runInBand|ci|run|bail"
    r"|no-cov|coverage|no-coverage|no-fail-fast|no-daemon|stacktrace|info|batch-mode|watch(?:All)?=false)(?:=.*)?"
)
_NOISE_WITH_VALUE = re.compile(
    r"(-[njpW]|-count|-parallel|-?-timeout|--(?:tb|capture|durations|maxfail|numprocesses|dist|jobs|reporter|workers"
    r"|maxWorkers|test-threads|cov|cov-report|junit-?xml|log-cli-level|console|verbosity))(=.*)?"
)
_PREPARATION = {"cd", "pushd", "source", ".", "export", "unset", "set", "echo", "conda", "nvm"}
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun", "turbo", "make", "just", "mise")
_BEFORE_SCRIPT = re.compile(r"-|\d+$|\w+=|(?:run|run-script|workspace|exec)$")
_SCOPES = {"-C", "-f", "--prefix", "--filter", "-F", "-w", "--workspace", "--dir", "--cwd", "workspace"}
_TASK_RUNNERS = {
    *_SCRIPT_RUNNERS,
    "task",
    "poe",
    "rake",
    "nx",
    "lerna",
    "moon",
    "mage",
    "invoke",
    "composer",
    "earthly",
}
_INTERPRETERS = {"bash", "sh", "zsh", "node", "tsx", "ruby", "pwsh"}
_SCRIPT = re.compile(r"\.(?:sh|bash|py|ps1)$|^(?:\./|(?:scripts?|bin|tools|ci)/)")
_SHOWS = re.compile(r"\b(?:logs?|show|view|cat|tail|print|report|status|capture)\b|\.log$")
_MAX_WRAPPER = 6
_CHORE = re.compile(r"\b(?:fmt|format|lint|build|install|typecheck)\b")
_DISPLAYS = {"cat", "tail", "head", "less", "grep", "rg", "sed", "awk", "jq", "gh", "glab", "curl", "tmux", "ssh"}


def find_runs(command: str, cwd: str = "") -> list[Run]:
    """Each test run in `command`, as its runner and what selects tests."""
    if not _MAY_TEST.search(command):
        return []
    runs, stashed, ran_stashed = [], False, False
    for step in shell.commands(command, cwd):
        if suite := _suite(step.words):
            # A suite is the same whether its path was given in full or from the working directory.
            runs.append(Run(suite.replace(f" {step.folder}/", " ") if step.folder else suite, redact(step.folder)))
            ran_stashed |= stashed
        elif (git := shell.git_words(step.words))[:1] == ["stash"]:
            stashed = git[1:2] not in (["pop"], ["apply"])
            if ran_stashed and not stashed:
                return []  # The tests ran while the changes were stashed, so they say nothing of the current code.
    return runs


def scripted_runs(command: str, cwd: str) -> list[Run]:
    """The task or script that ran the tests which a command's output reports, unless that report may only be displayed."""
    steps = shell.commands(command, cwd)
    if any(_suite(step.words) for step in steps):
        return []  # `find_runs` has judged it.
    written = {name for step in steps for name in (step.words[1:] if step.words[0] == "tee" else step.writes)}
    for at, step in enumerate(steps):
        piped = at > 0 and steps[at - 1].then == "|"
        if step.words[0] in _DISPLAYS and not piped and not step.writes and written.isdisjoint(step.words):
            return []
    if wrapped := [Run(suite, redact(step.folder)) for step in steps if (suite := _wrapped_suite(step.words))]:
        return wrapped
    scripts = [step for step in steps if _is_script(step)]
    likeliest = [step for step in scripts if not _CHORE.search(" ".join(step.words))] or scripts
    return [
        Run(redact(shlex.join(filterfalse(_NOISE.fullmatch, _runner_first(step.words)))), redact(step.folder))
        for step in likeliest[-1:]
    ]


def _wrapped_suite(words: list[str]) -> str | None:
    """The suite behind a wrapper that we do not know, as in `dotenv -e .env jest`."""
    if words[0] in _DISPLAYS or words[0] in ("echo", "git", "which") or any(map(_SHOWS.search, words[:_MAX_WRAPPER])):
        return None
    return next(filter(None, (_suite(words[at:]) for at in range(1, min(len(words), _MAX_WRAPPER)))), None)


def _is_script(step: shell.Command) -> bool:
    words = step.words
    if any(_SHOWS.search(word) or _NO_RUN.fullmatch(word) for word in words):
        return False
    if words[0] in _INTERPRETERS:
        return any("." in word for word in words[1:]) and {"-e", "-p", "-c"}.isdisjoint(words)
    return words[0] in _TASK_RUNNERS or bool(_SCRIPT.search(step.given[-len(words)]))


def before_tests(command: str, cwd: str) -> list[shell.Command]:
    """The steps that had run by the time that the tests did."""
    steps = shell.commands(command, cwd)
    tests = [at for at, step in enumerate(steps) if _suite(step.words)]
    scripts = [at for at, step in enumerate(steps) if _is_script(step)]
    return steps[: (tests or scripts or [0])[0]]


def runners_exit(command: str, ok: bool | None) -> bool | None:
    """What a line's exit status shows of its tests. A pipe, `|| true` or another step may have set it instead."""
    steps = shell.commands(command)
    tests = [at for at, step in enumerate(steps) if _suite(step.words)]
    if ok is None or not tests:
        return None
    if ok:
        strict = any(step.words[0] == "set" and "pipefail" in step.words for step in steps)
        carried = all(step.then == "&&" or (strict and step.then == "|") for step in steps[tests[0] : -1])
        may_be_skipped = any(step.then == "||" for step in steps[: tests[0]])
        return True if carried and steps[-1].then != "&" and not may_be_skipped else None
    others = (step for at, step in enumerate(steps) if at not in tests and step.then == "&&")
    return False if tests[-1] == len(steps) - 1 and all(step.words[0] in _PREPARATION for step in others) else None


def suite_name(runs: Iterable[Run]) -> str | None:
    """Such as `pytest && mvn test (in api)`, for runs whose folders are given from the project's root."""
    return " && ".join(dict.fromkeys(map(_name, runs))) or None


def _name(run: Run) -> str:
    if run.folder in ("", "."):
        return run.suite
    # Test files say where they are, wherever pytest was started.
    if re.fullmatch(r"pytest(?: \w[\w/.-]*\.py(?:::[\w:]+)?)+", run.suite) and re.fullmatch(r"\w[\w/.-]*", run.folder):
        return run.suite.replace(" ", f" {run.folder}/")
    return f"{run.suite} (in {shlex.quote(run.folder)})"


def runs_tests(command: str) -> str | None:
    """The name of the suite that `command` runs from the project's root."""
    return suite_name(find_runs(command))


def _suite(words: list[str]) -> str | None:
    words = _runner_first(words)
    runner = _RUNNER.match(" ".join(words[:3])[:200])
    if not runner or any(map(_NO_RUN.fullmatch, words)) or (words[0] in ("make", "just") and "-n" in words):
        return None
    if runner["build"] and not any(_BUILD_GOAL.fullmatch(w) and words[at] != "-x" for at, w in enumerate(words[1:])):
        return None
    if runner["build"] and ("-x", "test") in pairwise(words) and not any(word.endswith("Test") for word in words):
        return None
    size = runner[0].count(" ") + 1
    kept, is_value = words[:size], False
    for word in words[size:]:
        if is_value and not word.startswith("-"):
            is_value = False
            continue
        noise = _NOISE_WITH_VALUE.fullmatch(word) if (words[0], word) != ("cargo", "-p") else None
        is_value = bool(noise and not noise[2]) or (word == "--color" and words[0] in ("pytest", "cargo"))
        if not noise and not _NOISE.fullmatch(word) and (words[0], word) not in _DEFAULT_VERBS:
            kept.append(word if words[0] in ("go", "gotestsum") else word.removeprefix("./") or ".")
    return redact(shlex.join(kept))


_DEFAULT_VERBS = {("vitest", "run"), ("unittest", "discover"), ("mvn", "clean"), ("gradle", "clean")}


def _runner_first(words: list[str]) -> list[str]:
    """Spell `npm --prefix web run test` as `npm test --prefix web`, and `yarn jest` as `jest`."""
    if words[0] == "cargo":
        return [word for word in words if not word.startswith("+")]
    if words[:2] == ["go", "-C"]:
        return ["go", *words[3:], *words[1:3]]
    if words[0] not in _SCRIPT_RUNNERS:
        return words
    at = 1
    while at < len(words) and _BEFORE_SCRIPT.match(words[at]):
        at += 2 if words[at] in _SCOPES else 1
    options = [word for word in words[1:at] if word not in ("run", "run-script", "exec")]
    if words[0] in ("make", "just"):  # These take several targets.
        at = next((n for n in range(at, len(words)) if re.fullmatch(_TARGET, words[n][:200])), at)
    script = "".join(words[at : at + 1])
    runner = [script] if script in ("jest", "vitest", "mocha", "playwright") else [words[0], script]
    return [*(["npm", "test"] if runner == ["npm", "t"] else runner), *words[at + 1 :], *options]


def runner_of(words: list[str]) -> str:
    match = _RUNNER.match(" ".join(words[:3])[:200])
    return match[0] if match else words[0]
