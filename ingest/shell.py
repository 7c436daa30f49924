"""What a shell command and its output mean: test runs, commits, failures and mere look-arounds."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from ingest.redaction import redact, strip_controls

_TOKEN = re.compile(
    r"""(?P<heredoc><<-?[ ]*\\?["']?(?P<tag>[A-Za-z_][\w-]*)["']?)
    | [\d&]?(?:>>?|<<<|<)(?:&[\d-]|(?P<target>)) | (?P<end>[\n;|&()]) | \#[^\n]* | \\\r?\n
    | (?P<word>(?: "\$\(cat[ ]*<<-?[ ]*["']?(?P<inner>\w+)(?:.*?\n[ \t]*(?P=inner)\s*\)[^"]*"?|.*)
        | \$\([^()]*+\) | [^\s"'\\;|&()<>]++ | "(?:[^"\\]++|\\.)*+"? | '[^']*+'? | \\[^\n] )+)""",
    re.X | re.S,
)
_QUOTING = re.compile(r"""'([^']*)'?|"((?:[^"\\]++|\\.)*+)"?|\\([^\w.])""", re.S)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "}", "fi", "done"}
# Each wrapper, with those of its options that take a value.
_WRAPPERS = {
    name: set(options.split())
    for names, options in {
        "uv run,uvx": "--with --extra --group --python -p --project --directory --package --env-file --from",
        "poetry run,pipenv run,pdm run,hatch run,rye run,pixi run,pipx run,conda run,micromamba run": "-n -p -e",
        "npx,bunx,npm exec,pnpm exec,pnpm dlx,yarn exec,yarn dlx,bundle exec": "-p --package",
        "python,py,coverage run": "-W -X --source --rcfile",
        "time,nohup,exec,xvfb-run,cross-env,env,sudo,nice,xargs": "-u -n -I -P",
        "timeout": "-k -s",
        "docker exec,docker compose exec,docker compose run,docker-compose exec,docker-compose run": "-e -w -u -v",
    }.items()
    for name in names.split(",")
}
_ALIASES = {"py.test": "pytest", "gradlew": "gradle", "mvnw": "mvn", "gmake": "make", "gtimeout": "timeout"}


def _commands(line: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each simple command, without wrappers, redirections, comments or heredoc bodies."""
    for words in _split(line):
        words = _unwrap(words)
        if len(words) > 2 and words[0] in ("bash", "sh", "zsh") and words[1] in ("-c", "-lc", "-ec") and depth < 2:
            yield from _commands(words[2], depth + 1)
        elif words:
            yield words


def _split(line: str) -> Iterator[list[str]]:
    # shlex knows no heredocs, raises on an unclosed quote, and is several times slower.
    words: list[str] = []
    tags: list[str] = []
    position, is_target = 0, False
    while token := _TOKEN.search(line, position):
        position = token.end()
        if word := token["word"]:
            if not is_target:
                words.append(word.replace('"$(', "$(", 1) if token["inner"] else _QUOTING.sub(_unquoted, word))
        elif token["tag"]:
            tags.append(token["tag"])
        elif token["end"]:
            yield words
            words = []
            if token["end"] == "\n":
                position, tags = _after_heredocs(line, position, tags), []
        is_target = token["target"] is not None
    yield words


def _unquoted(part: re.Match[str]) -> str:
    return re.sub(r'\\(["$`\\])', r"\1", part[2]) if part[2] else part[1] or part[3] or ""


def _after_heredocs(line: str, position: int, tags: list[str]) -> int:
    for tag in tags:
        end = re.compile(rf"^[ \t]*+{tag}\r?$", re.M).search(line, position)
        position = end.end() if end else len(line)
    return position


def _unwrap(words: list[str]) -> list[str]:
    at = 0
    while at < len(words):
        if words[at] in _KEYWORDS or _ASSIGNMENT.match(words[at]):
            at += 1
            continue
        head = [_program(words[at]), *words[at + 1 : at + 3]]
        wrapper = next((name for size in (1, 2, 3) if (name := " ".join(head[:size])) in _WRAPPERS), None)
        if wrapper is None:
            return [head[0], *words[at + 1 :]]
        at += wrapper.count(" ") + 1
        while at < len(words) and words[at].startswith("-"):
            if wrapper == "python" and words[at] in ("-", "-c"):
                return ["python", *words[at:]]
            at += 2 if words[at] in _WRAPPERS[wrapper] else 1
        at += wrapper.startswith(("timeout", "docker"))  # The duration, or the container.
    return words[-1:] if words and _program(words[-1]) == "python" else []


@lru_cache(maxsize=1024)
def _program(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd").removesuffix(".bat")
    return "python" if re.fullmatch(r"python[\d.]*", name) else _ALIASES.get(name, name)


# Test runs

_MAY_TEST = re.compile(r"test|jest|mocha|tox|nox|ava\b|check|verify|pm t\b")
_TARGET = r"(?:[\w:-]*[:_-])?tests?(?:[:_-][\w:-]*)?"
_RUNNER = re.compile(
    rf"""(?: pytest|unittest|nosetests|tox|nox|jest|vitest|mocha|ava|cargo[ ]nextest[ ]run|node[ ]--test
    | (?:go|cargo|deno|bun|playwright|manage\.py|django-admin|hatch|ng|dotnet)[ ]test
    | (?:npm|pnpm|yarn|bun|make|just|task|poe)[ ]{_TARGET} | make[ ]check | (?P<build>mvn|gradle) )(?=[ ]|$)""",
    re.X,
)
_BUILD_GOAL = re.compile(r"(?:[\w:-]*:)?(?:test|verify|check|integration-test|(?!compile)[a-z]\w*Test)")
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
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun", "make", "just")
_BEFORE_SCRIPT = re.compile(r"-|\d+$|\w+=|(?:run|run-script|workspace)$")
_SCOPES = {"-C", "-f", "--prefix", "--filter", "-F", "-w", "--workspace", "--dir", "--cwd", "workspace"}


def runs_tests(command: str) -> str | None:
    """The suite that `command` runs, as its runner and what selects tests; several are joined by ` && `."""
    if not _MAY_TEST.search(command):
        return None
    suites = dict.fromkeys(suite for words in _commands(command) if (suite := _suite(words)))
    return " && ".join(suites) or None


def _suite(words: list[str]) -> str | None:
    words = _runner_first(words)
    runner = _RUNNER.match(" ".join(words[:3])[:200])
    if not runner or any(map(_NO_RUN.fullmatch, words)) or (words[0] in ("make", "just") and "-n" in words):
        return None
    if runner["build"] and not any(_BUILD_GOAL.fullmatch(w) and words[at] != "-x" for at, w in enumerate(words[1:])):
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
            kept.append(word if words[0] == "go" else word.removeprefix("./") or ".")
    return redact(shlex.join(kept))


_DEFAULT_VERBS = {("vitest", "run"), ("unittest", "discover"), ("mvn", "clean"), ("gradle", "clean")}


def _runner_first(words: list[str]) -> list[str]:
    """Spell `npm --prefix web run test` as `npm test --prefix web`, and `yarn jest` as `jest`."""
    if words[0] == "cargo":
        return [word for word in words if not word.startswith("+")]
    if words[0] not in _SCRIPT_RUNNERS:
        return words
    at = 1
    while at < len(words) and _BEFORE_SCRIPT.match(words[at]):
        at += 2 if words[at] in _SCOPES else 1
    options = [word for word in words[1:at] if word not in ("run", "run-script")]
    if words[0] in ("make", "just"):  # These take several targets.
        at = next((n for n in range(at, len(words)) if re.fullmatch(_TARGET, words[n][:200])), at)
    script = "".join(words[at : at + 1])
    runner = [script] if script in ("jest", "vitest", "mocha", "playwright") else [words[0], script]
    return [*(["npm", "test"] if runner == ["npm", "t"] else runner), *words[at + 1 :], *options]


def covers(wide: str, narrow: str) -> bool:
    """Whether a green run of the suite `wide` shows that the suite `narrow` passes too."""
    return wide == narrow or all(any(_covers(a, b) for a in _split(wide) if a) for b in _split(narrow) if b)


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


def _covers(wide: list[str], narrow: list[str]) -> bool:
    if wide == narrow:
        return True
    (runner, roots, options), (other_runner, paths, other_options) = _selection(wide), _selection(narrow)
    # Any other option, such as a marker or a feature, may switch on tests that the wide run leaves out.
    added = other_options - options
    if runner != other_runner or options - other_options or any(name not in _FILTERS for name, _ in added):
        return False
    if any(name in _FILTERS for name, _ in options):
        return False
    if not roots:
        return runner != "go test" or set(paths) <= {"."}
    return all(any(_contains(runner, root, path) for root in roots) for path in paths or ["."])


def _selection(words: list[str]) -> tuple[str, list[str], set[tuple[str, str]]]:
    match = _RUNNER.match(" ".join(words[:3])[:200])
    runner = match[0] if match else words[0]
    paths, options, rest = [], set(), iter(words[runner.count(" ") + 1 :])
    for word in rest:
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            options.add((name, value if equals else next(rest, "")))
        else:
            paths.append(word)
    return runner, paths, options


def _contains(runner: str, root: str, path: str) -> bool:
    if runner == "go test" and not root.endswith("/..."):
        return root.rstrip("/") == path.rstrip("/")
    root = root.removesuffix("...").rstrip("/")
    separators = "/." if runner in ("unittest", "manage.py test") else "/:["
    return root in (".", path.rstrip("/")) or path.startswith(tuple(root + mark for mark in separators))


# Test results

_COUNT = re.compile(r"\b(\d{1,9}) (fail|error|pass|skip|ignored|pending)")
_NAMED_COUNT = re.compile(r"(run|fail|error|pass|skip)[a-z]*[:=]? ?(\d{1,9})", re.I)
_SUMMARY = re.compile(
    r"""^[ =]*+(?:
      (?P<counts>(?:Tests:?[ ]++|test[ ]result:[ ]\w+\.[ ]|Summary[ ]\[[^\]\n]*\][^:\n]*:[ ]|(?:ok|FAILED)[ ]\|[ ])?
        \d+[ ](?:(?:fail|pass)(?:ed|ing)?|skipped|pending|errors?(?=[ ]in[ ]\d)|tests[ ]completed
          |(?:warnings?|deselected|xfailed)(?=,)) (?:[,;].*|[ ](?:in[ ]\d|[(|]).*|[ =]*)$)
    | (?P<named>(?:\[\w+\][ ])?Tests[ ]run:[ \w:,]+Skipped:[ ]\d+$|[#ℹ][ ](?:pass|fail)[ ]\d+$)
    | Ran[ ](?P<ran>\d+)[ ]tests?[ ]in[ ].*\n\s*+(?P<unittest>OK.*|FAILED.*)
    | (?P<package>ok|FAIL)[ \t]++\S++[ \t]++(?:[\d.]+s|\(cached\)|\[\w+[ ]failed\])(?!.*no[ ]tests[ ]to[ ]run)
    | (?P<suites>Test[ ](?:Suites:|Files)[ ]++\d+[ ]failed) )""",
    re.M | re.X,
)
_BROKEN = re.compile(
    r"^(?:\[\w+\] )?(?:BUILD FAIL|error: could not compile|error: test failed|FAILED \S+::|--- FAIL"
    r"|ImportError while load|make(?:\[\d\])?: \*\*\* \[|npm (?:ERR!|error) Test failed).*",
    re.M,
)
_NOT_RUN = re.compile(
    r"no tests (?:ran|found|to run|collected)|no test files|command not found|: not found$|not recognized as"
    r"|no module named '?pytest|missing script|no rule to make target|failed to spawn|file or directory not found"
    r"|unrecognized arguments|\d deselected in |(?:test|python3?): no such file",
    re.M,
)
_WINDOW, _LINE = 16_000, 300


def judge_tests(output: str, exit_ok: bool | None) -> tuple[bool | None, str]:
    """Whether the tests passed (None if nothing is known about them), and a one-line summary."""
    text = _ends(output)
    counts = _counts(text)
    words = {"fail": "failed", "error": "errors", "suite": "test files failed", "pass": "passed", "skip": "skipped"}
    words |= {"FAIL": "packages failed", "ok": "packages passed"}
    parts = [f"{counts[kind]} {word}" for kind, word in words.items() if counts[kind] > 0]
    summary = re.sub(r"\b(1 (?:error|package|test file))s", r"\1", ", ".join(parts))
    if counts["fail"] or counts["error"] or counts["suite"] or counts["FAIL"]:
        return False, summary
    if counts["pass"] or counts["ok"]:
        return True, summary
    if counts or _NOT_RUN.search(text.lower()):
        return None, summary or "no tests ran"
    if broken := _BROKEN.search(redact(text)):
        return False, broken[0][:120].strip()
    if "BUILD SUCCESS" in text:
        return True, "build successful"
    return exit_ok, ""


def _counts(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in _SUMMARY.finditer(text):
        if line["counts"]:
            for number, kind in _COUNT.findall(line["counts"]):
                counts["skip" if kind in ("ignored", "pending") else kind] += int(number)
        elif line["package"]:
            counts[line["package"]] += 1
        elif line["suites"]:
            counts["suite"] += int(line["suites"].split()[-2][:9])
        else:
            report = re.sub(r"expected failures=\d+", "", line["named"] or line["unittest"])
            found = Counter({kind.lower(): int(number) for kind, number in _NAMED_COUNT.findall(report)})
            if total := found.pop("run", 0) or int((line["ran"] or "0")[:9]):
                found["pass"] = max(0, total - found.total())
            counts.update({"pass": 0, **found})
    if counts.get("fail"):
        del counts["suite"]
    return counts


def _ends(output: str) -> str:
    """The head and tail of `output`, cut between lines so that no part of a secret loses its prefix."""
    if len(output) > 2 * _WINDOW:
        head, tail = output[:_WINDOW], output[-_WINDOW:]
        output = (head.rpartition("\n")[0] or head) + "\n" + tail.partition("\n")[2]
    return strip_controls(output).replace("\r\n", "\n").replace("\r", "\n")


_REASONS = (
    re.compile(r"^(?:FAILED|ERROR) \S+(?:::| - )|^--- FAIL|^● |panicked at|^[\w.]*(?:Error|Exception)\b.*: |^E {2,}\w"),
    re.compile(r"(?i)\b(?:error|fatal|panic)\b.{0,12}:|\bERR!|not found|no such|denied|refused|timed out|cannot|can't"),
    re.compile(r"(?i)fail|error|invalid|unable"),
)


def failure_excerpt(output: str) -> str:
    """The masked lines that best say why a command failed, in at most 300 characters."""
    # The whole output is masked, since a private span or a key may begin in the part that is not read.
    lines = [line.strip()[: 2 * _LINE] for line in _ends(redact(output)).split("\n")]
    lines = [
        line for line in lines if re.search(r"\w", line) and not re.match(r"Exit code:? \d+$|[=_-]{3,} [A-Z]+S ", line)
    ]
    best = next((found for reason in _REASONS if (found := list(filter(reason.search, lines)))), lines[-3:])
    excerpt = "\n".join(dict.fromkeys(best))
    return excerpt if len(excerpt) <= _LINE else excerpt[: _LINE - 1] + "…"


# Commits

_COMMIT_LINE = re.compile(r"^\[[^\s\]]{1,200}(?: [^\]\n]{1,60}?)? ([0-9a-f]{7,64})\] (.*)", re.M)
_LOG_LINE = re.compile(r"^(?:\* )?([0-9a-f]{7,64}) (.*)", re.M)
_NO_COMMIT = re.compile(
    r"^(?:nothing (?:added )?to commit|no changes added to commit|Aborting commit|Author identity unknown"
    r"|fatal: not a git repo|无文件要提交|нечего коммитить)",
    re.M,
)


def _git(words: list[str]) -> list[str]:
    """A git command from its verb on; empty for any other program."""
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in ("-C", "-c", "--git-dir", "--work-tree") else 1
    return words[at:] if words[0] == "git" else []


def _committing(command: str) -> Iterator[list[str]]:
    if "git" not in command or not ("commit" in command or "revert" in command or "cherry-pick" in command):
        return
    for words in filter(None, map(_git, _commands(command))):
        verb_commits = words[0] == "commit" or (words[0] in ("revert", "cherry-pick") and "-n" not in words)
        if verb_commits and {"--dry-run", "--help", "-h", "--abort", "--quit", "--no-commit"}.isdisjoint(words):
            yield words


def makes_commit(command: str) -> bool:
    """Whether `command` asks git for a new commit."""
    return any(_committing(command))


def commit_subject(command: str) -> str | None:
    """The first line of the message that `command` gives to `git commit`."""
    words = next((words for words in _committing(command) if words[0] == "commit"), [])
    for word, following in pairwise([*words, ""]):
        if option := re.fullmatch(r"(?:-[aqsnv]*m|--message=?)(.*)", word, re.S):
            message = option[1] or following
            if message.startswith("$(cat") and "<<" in message:
                message = message.partition("\n")[2]
            elif re.fullmatch(r"\$(?:\w+|[({].*[)}])", message):
                return None
        elif re.fullmatch(r"-[aqsnv]*F-|--file=?-", word + following * (not word.endswith("-"))):
            message = command.partition("commit")[2].partition("<<")[2].partition("\n")[2]
        else:
            continue
        return redact(message).strip().partition("\n")[0].strip() or None
    return None


def find_commits(command: str, output: str) -> list[tuple[str | None, str]]:
    """The (sha, subject) of each commit that a successful `command` made."""
    text = _ends(output)
    if commits := _COMMIT_LINE.findall(text):
        return [(sha, redact(subject).strip()) for sha, subject in commits]
    if not makes_commit(command):
        return []
    subject = commit_subject(command) or ""
    # A later `git status` prints a refusal's words too, but after `&&` it runs only if the commit worked.
    refusal = None if re.search(r"&&\s*git status", command.partition("commit")[2]) else _NO_COMMIT.search(text)
    for line in _LOG_LINE.finditer(text, 0, refusal.start() if refusal else len(text)):
        if subject and redact(line[2]).strip().endswith(subject):
            return [(line[1], subject)]
    return [] if refusal else [(None, subject)]


# Look-arounds

_PROBE = re.compile(
    r"(?:[ef]?grep|rg|ag|ls|cat|find|fd|which|type|whereis|test|\[\[?|diff|cmp|head|tail|wc|stat|file|tree|pwd|echo|cd"
    r"|printf|sort|uniq|cut|tr|nl|awk|sed|jq|du|df|ps|pgrep|lsof|readlink|realpath|printenv|date|true|for|command -v"
    r"|git (?:status|diff|log|show|grep|blame|ls-files|ls-tree|rev-parse|check-ignore|describe|reflog))(?: |$)"
    r"|git (?:branch|remote|tag|stash list)(?: -[avr]+| --list| --show-current)?$|(?:\S+ ){1,4}--(?:version|help)$"
)
_WRITES = re.compile(r"sed.* (?:-[a-zA-Z]{0,3}i|--in-place)|find.* -(?:delete|exec(?:dir)? (?!grep|ls|wc|cat|head))")


def is_probe(command: str) -> bool:
    """Whether `command` only looks around, so that its failure is no failure of the work."""
    if re.search(r"\b(?:cat|echo|printf)\b[^\n|;&]{0,200}?(?<![2=-])>>? ?+(?!/dev/null|&)", command):
        return False
    seen = False
    for words in _commands(command):
        line = " ".join(["git", *(_git(words) or words[1:])] if words[0] == "git" else words)
        if not _PROBE.match(line) or _WRITES.match(line):
            return False
        seen = True
    return seen
