"""Reads a shell line into its commands, and tidies its output."""

import ntpath
import os
import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from ingest.masking import strip_controls

_TOKEN = re.compile(
    r"""(?P<heredoc><<-?[ ]*\\?["']?(?P<tag>[A-Za-z_][\w-]*)["']?)
    | [\d&]?(?:>>?|<<<|<)(?:&[\d-]|(?P<target>)) | (?P<end>&&|\|\||[\n;|&()]) | \#[^\n]* | \\\r?\n
    | (?P<word>(?: "\$\(cat[ ]*<<-?[ ]*["']?(?P<inner>\w+)(?:.*?\n[ \t]*(?P=inner)\s*\)[^"]*"?|.*)
        | \$\((?:[^()]++|\([^()]*+\))*+\) | \$ | [^\s"'\\;|&()<>$]++
        | "(?:[^"\\]++|\\.)*+"? | '[^']*+'? | \\[^\n] )+)""",
    re.X | re.S,
)
_QUOTING = re.compile(r"""'([^']*)'?|"((?:[^"\\]++|\\.)*+)"?|\\([^\w.])""", re.S)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_CAPTURE = re.compile(r"\w+=\$\((.*)\)", re.S)
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "}", "fi", "done"}
# Each wrapper, with those of its options that take a value.
_WRAPPERS = {
    name: set(options.split())
    for names, options in {
        "uv run,uvx": "--with --extra --group --python -p --project --directory --package --env-file --from",
        "poetry run,pipenv run,pdm run,hatch run,rye run,pixi run,pipx run,conda run,micromamba run": "-n -p -e",
        "npx,bunx,npm exec,pnpm exec,pnpm dlx,yarn exec,yarn dlx,bundle exec": "-p --package",
        "python,py,coverage run": "-W -X --source --rcfile",
        "rtk,time,nohup,exec,xvfb-run,cross-env,env,sudo,nice,xargs": "-u -n -I -P",
        "mise exec,mise x": "-C -j",
        "timeout": "-k -s",
        "docker exec,docker compose exec,docker compose run,docker-compose exec,docker-compose run": "-e -w -u -v",
    }.items()
    for name in names.split(",")
}
_WRAPPER_PROGRAMS = {name.split()[0] for name in _WRAPPERS}
_ALIASES = {"py.test": "pytest", "gradlew": "gradle", "mvnw": "mvn", "gmake": "make", "gtimeout": "timeout"}
_MAX_FOLDER = 1024
"""Without a bound, each `cd` of a long chain would cost more than the one before."""
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_HERE = re.compile(r"^\$(?:PWD|\{PWD\}|\(pwd\))(?=/|$)")
_ROOT = re.compile(r"\$(?:\(git rev-parse --show-toplevel\)|\{?CLAUDE_PROJECT_DIR\}?)/?")


class Command(Struct, gc=False):
    """A simple command, without wrappers, redirections, comments or heredoc bodies."""

    words: list[str]
    folder: str
    """Where it runs. A relative folder starts at the project's root."""
    then: str
    """The operator that follows it."""
    given: list[str] = []
    """Its words with their wrappers."""
    writes: list[str] = []
    """The files that its output is redirected to."""


def commands(line: str, cwd: str = "", depth: int = 0) -> list[Command]:
    found: list[Command] = []
    subshells: list[str] = []
    left: list[str] = []
    for given, writes, end in _split(line):
        words = _unwrap(given)
        if not words and given and depth < 2 and (captured := _CAPTURE.fullmatch(given[-1])):
            found += commands(captured[1], cwd, depth + 1)
        if len(words) > 2 and words[0] in ("bash", "sh", "zsh") and words[1] in ("-c", "-lc", "-ec") and depth < 2:
            found += commands(words[2], cwd, depth + 1)
        elif words:
            found.append(Command(words, cwd, "", given, writes))
            cwd = _moved(words, cwd, left)
        if found and (words or found[-1].then in ("", ")")):
            found[-1].then = end
        if end == "(":
            subshells.append(cwd)
        elif end == ")" and subshells:
            cwd = subshells.pop()
    return found


def _moved(words: list[str], cwd: str, left: list[str]) -> str:
    """The working folder after a command. `left` is the stack of earlier folders, for `popd` and `cd -`."""
    if words[0] == "popd" or words == ["cd", "-"]:
        return left.pop() if left else cwd
    if words[0] not in ("cd", "pushd", "Set-Location"):
        return cwd
    left.append(cwd)
    target = resolve(next((word for word in words[1:] if not word.startswith("-") and word != "/d"), "~"), cwd)
    return target if len(target) <= _MAX_FOLDER else cwd


def resolve(word: str, cwd: str) -> str:
    """The path that a command's argument names."""
    if root := _ROOT.match(word):
        return join(word[root.end() :], "")
    return join(_HOME.sub(lambda _: os.path.expanduser("~"), _HERE.sub(".", word)), cwd)


def join(path: str, cwd: str) -> str:
    """The path as the transcript's machine meant it, which may be another system than this one."""
    flavour = ntpath if _WINDOWS_PATH.match(cwd) or _WINDOWS_PATH.match(path) else posixpath
    return str(flavour.normpath(flavour.join(cwd, path)))


def places(line: str, cwd: str) -> set[str]:
    """The folders that a line works in, and the paths that it names."""
    found = set()
    for command in commands(line, cwd):
        found.add(command.folder)
        for before, word in zip(command.words, command.words[1:], strict=False):
            if before in ("-C", "cd", "pushd") or (("/" in word or "\\" in word) and "\n" not in word):
                found.add(resolve(word.partition("=")[2] if word.startswith("-") else word, command.folder))
    return found


def split(line: str) -> Iterator[tuple[list[str], str]]:
    """Each run of words, with the operator that ends it."""
    return ((words, end) for words, _, end in _split(line))


def as_typed(line: str) -> Iterator[list[str]]:
    """The words of each simple command, with their quotes."""
    return (words for words, _, _ in _split(line, keep_quotes=True) if words)


def _split(line: str, *, keep_quotes: bool = False) -> Iterator[tuple[list[str], list[str], str]]:
    # shlex knows no heredocs, raises on an unclosed quote, and is several times slower.
    words: list[str] = []
    tags: list[str] = []
    writes: list[str] = []
    position, redirection = 0, ""
    while token := _TOKEN.search(line, position):
        position = token.end()
        if word := token["word"]:
            if ">" in redirection:
                writes.append(_QUOTING.sub(_unquoted, word))
            elif not redirection and keep_quotes:
                words.append(word)
            elif not redirection:
                words.append(word.replace('"$(', "$(", 1) if token["inner"] else _QUOTING.sub(_unquoted, word))
        elif token["tag"]:
            tags.append(token["tag"])
        elif token["end"]:
            yield words, writes, token["end"]
            words, writes = [], []
            if token["end"] == "\n":
                position, tags = _after_heredocs(line, position, tags), []
        redirection = "" if token["target"] is None else token[0]
    yield words, writes, ""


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
        names = [" ".join(head[:size]) for size in (1, 2, 3)] if head[0] in _WRAPPER_PROGRAMS else ()
        if not (wrapper := next(filter(_WRAPPERS.__contains__, names), None)):
            return [head[0], *words[at + 1 :]]
        at += wrapper.count(" ") + 1
        if wrapper.startswith("mise") and "--" in words[at:]:
            at = words.index("--", at)  # The tools to use come first.
        while at < len(words) and words[at].startswith("-"):
            if wrapper == "python" and words[at] in ("-", "-c"):
                return ["python", *words[at:]]
            at += 2 if words[at] in _WRAPPERS[wrapper] else 1
        if wrapper.startswith(("timeout", "docker")):
            at += 1  # Skip the duration or the container.
    return words[-1:] if words and _program(words[-1]) == "python" else []


@lru_cache(maxsize=1024)
def _program(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd").removesuffix(".bat")
    return "python" if re.fullmatch(r"python[\d.]*", name) else _ALIASES.get(name, name)


# Output

_WINDOW = 16_000
_TASK_LABEL = re.compile(r"\n(?:\[[a-z][\w:.-]*\]|[@\w/.-]++[ :](?:test|build|lint|typecheck)[\w:-]*:) ")
"""`re` skips ahead to a newline, but would try `^` at every character."""


def ends(output: str) -> str:
    """The head and tail of `output`, cut between lines so that no part of a secret loses its prefix."""
    if len(output) > 2 * _WINDOW:
        head, tail = output[:_WINDOW], output[-_WINDOW:]
        output = (head.rpartition("\n")[0] or head) + "\n" + tail.partition("\n")[2]
    return strip_controls(output).replace("\r\n", "\n").replace("\r", "\n")


def without_task_labels(output: str) -> str:
    """Task runners put the task's name before each line, as in `[test] ok`."""
    return _TASK_LABEL.sub("\n", "\n" + output)[1:]


def git_words(words: list[str]) -> list[str]:
    """A git command from its verb on; empty for any other program."""
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in ("-C", "-c", "--git-dir", "--work-tree") else 1
    return words[at:] if words[0] == "git" else []


def git_folder(step: Command) -> str:
    """Where a git command works. Each `-C` goes on from the one before."""
    folder = step.folder
    for option, value in pairwise(step.words[: -len(git_words(step.words))]):
        if option == "-C":
            folder = resolve(value, folder)
    return folder


# Commands that only read

_PROBE = re.compile(
    r"(?:[ef]?grep|rg|ag|ls|cat|find|fd|which|type|whereis|test|\[\[?|diff|cmp|head|tail|wc|stat|file|tree|pwd|echo|cd"
    r"|printf|sort|uniq|cut|tr|nl|awk|sed|jq|du|df|ps|pgrep|lsof|readlink|realpath|printenv|date|true|for|command -v"
    r"|git (?:status|diff|log|show|grep|blame|ls-files|ls-tree|rev-parse|check-ignore|describe|reflog))(?: |$)"
    r"|git (?:branch|remote|tag|stash list)(?: -[avr]+| --list| --show-current)?$|(?:\S+ ){1,4}--(?:version|help)$"
)
_PRINTS_TO_FILE = re.compile(r"\b(?:cat|echo|printf)\b[^\n|;&]{0,200}?(?<![2=-])>>? ?+(?!/dev/null|&)")
_WRITES = re.compile(r"sed.* (?:-[a-zA-Z]{0,3}i|--in-place)|find.* -(?:delete|exec(?:dir)? (?!grep|ls|wc|cat|head))")


def tasks(line: str) -> list[list[str]]:
    """The words of each step that does more than read."""
    return [step.words for step in commands(line) if not is_probe(" ".join(step.words))]


def is_probe(command: str) -> bool:
    """Whether `command` only reads, like `grep` or `git status`, so that its failure does not count as failed work."""
    if ">" in command and _PRINTS_TO_FILE.search(command):
        return False
    steps = [step.words for step in commands(command)]
    lines = [" ".join(["git", *(git_words(words) or words[1:])] if words[0] == "git" else words) for words in steps]
    return bool(lines) and all(_PROBE.match(line) and not _WRITES.match(line) for line in lines)
