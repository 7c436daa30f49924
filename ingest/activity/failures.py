"""The lines of a command's output that say why it failed."""

import re
from collections.abc import Callable

from ingest.activity import shell
from ingest.masking import redact

MAX_EXCERPT = 300
MISUSE = re.compile(
    r"(?:[\w./()\[\]-]+:(?: line \d+:|\d+:|cd:\d+:)? ){0,3}(?:"
    r"(?i:(?:unknown|unrecognized|invalid|illegal|unexpected|no such) (?:shorthand |sub|json )?"
    r"(?:flag|option|switch|command|argument|field)s?(?::| -| ?[\"'`]))"
    r"|flag provided but not defined|flag needs an argument|required flag|accepts (?:at most )?\d+ arg"
    r"|the following (?:required )?arguments|command not found|no matches found:|no such file or directory: "
    r"|'\S+' is not (?:a git command|recognized as)|not a git repository|cannot find main module"
    r"|(?:npm (?:ERR!|error) )?Missing script|(?:\*\*\* )?No rule to make target)"
)
_WRONG_USE = re.compile(
    r"(?:[\w./()-]+:(?: line \d+:|\d+:|cd:\d+:)? ){0,3}(?:"
    r"(?:command )?not found$|cd: .*No such file or directory|Script not found|no task \S+ found"
    r"|.*Command \"[^\"]+\" not found|No version is set for|pathspec '.*' did not match|ambiguous argument"
    r"|The current branch \S+ has no upstream|The following paths are ignored|go\.mod file not found"
    r"|could not find `Cargo\.toml`|No module named|externally-managed-environment|read-only variable"
    r"|bad substitution|parse error near|.*ERR_PNPM_NO_(?:SCRIPT|IMPORTER|PKG))"
    r"|usage: ",
    re.IGNORECASE,
)
# Progress, advice, quoted source code, and a wrapper's word that what it ran has failed.
_NOISE = re.compile(
    r"Exit code:? \d+$|[=_-]{3,} [A-Z]+S |=== [A-Z]+ |--- (?:PASS|SKIP)|ok\s|PASS|FAIL$|\(pass\)|[✓✔]|hint: |\(use \"|at \S.*:\d"
    r"|\[(?:STARTED|SKIPPED|COMPLETED)\]|--?[a-z][\w-]*,? .*  |\$ |> |//|\d+ +\||.*(?: := |[{(]$|\bt\.(?:Fatal|Error)f?\()"
    r"|ERROR task failed|error: script \".*\" exited|ELIFECYCLE|make\S* \*\*\* \[|exit status \d+$|.*too many errors$"
)
_DIAGNOSTIC = r"\S+\.[a-zA-Z]\w*(?::\d+:\d+|\(\d+,\d+\)):? (?!warning|note)"
_VERDICT = re.compile(
    rf"(?:FAILED|ERROR) \S+(?:::| - )|--- FAIL|\(fail\)|● |.*panicked at|panic: |E {{2,}}\w|{_DIAGNOSTIC}"
    r"|[\w.]*(?:Error|Exception)(?: \[\w+\])?: |(?:error|fatal)(?:\[\w+\])?: |.*\berror (?:TS|CS)\d+|CONFLICT "
)
# These two read a line in lower case, which is several times faster than ignoring case.
_COMPLAINT = re.compile(
    r"\b(?:(?:error|fatal|panic)\b.{0,12}:|err[!_])|not found|no such|denied|refused|timed out|cannot|can't"
    r"|not permitted|not allowed|could not|already exists|are ignored by|^[✗✖×❌]"
)
_HINT = re.compile(r"fail|error|invalid|unable")
_REASONS: tuple[Callable[[str], object], ...] = (
    MISUSE.match,
    _VERDICT.match,
    lambda line: _COMPLAINT.search(line.lower()),
    lambda line: _HINT.search(line.lower()),
)


def is_misuse(line: str) -> bool:
    """Whether the line says that a program was called wrongly, is missing, or ran in the wrong folder."""
    return bool(MISUSE.match(line) or _WRONG_USE.match(line))


def _lines(output: str) -> list[str]:
    # The whole output is masked, since a private span or a key may begin in the part that is not read.
    text = shell.without_task_labels(shell.ends(redact(output)))
    return [line.strip()[: 2 * MAX_EXCERPT] for line in text.split("\n") if re.search(r"\w", line)]


def _joined(lines: list[str]) -> str:
    text = "\n".join(dict.fromkeys(lines))
    return text if len(text) <= MAX_EXCERPT else text[: MAX_EXCERPT - 1] + "…"


def excerpt(output: str) -> str:
    """The masked lines that best say why a command failed."""
    everything = _lines(output)
    lines = [line for line in everything if MISUSE.match(line) or not _NOISE.match(line)]
    for reason in _REASONS:
        if found := [at for at, line in enumerate(lines) if reason(line)]:
            # A line that ends in a colon goes on in the next.
            return _joined([line for at in found for line in lines[at : at + (2 if lines[at].endswith(":") else 1)]])
    usage = next((at for at, line in enumerate(lines) if line.lower().startswith("usage:")), None)
    if usage is not None:
        return _joined(lines[max(usage - 2, 0) : usage + 1])
    return _joined((lines or [line for line in everything if not line.startswith("Exit code")])[-3:])


def hidden_misuse(command: str, output: str) -> str | None:
    """The complaint of a program that was called wrongly, in a line that still ended well, as `x --bad | tail` does."""
    if not any(operator in command for operator in "|;\n"):
        return None
    edges = output[:500].split("\n", 3)[:3] + output[-500:].rstrip().rsplit("\n", 3)[-3:]
    if not any(MISUSE.match(line) for line in edges):
        return None
    # Output may only show such a line, from a log. A complaint names a word of the command that it is about.
    steps = shell.commands(command)
    words = {word.partition("=")[0].lstrip("-") for step in steps for word in step.given}
    words |= {part for word in words for part in word.split(",")}
    quoted = [word for step in steps for word in step.words[1:] if " " in word]
    complaints = [
        line
        for line in _lines(output)
        if MISUSE.match(line) and not any(word in line for word in quoted)
        if words.intersection(filter(None, (word.lstrip("-") for word in re.findall(r"[\w./*-]+", line))))
    ]
    return _joined(complaints) or None
