"""Tells a misuse or a trouble of the machine from ordinary failures, such as red tests and lint."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ingest.activity import failures
from ingest.records import key_of
from memory_core.history.lessons import steps
from memory_core.history.lessons.steps import Step

_TROUBLE = re.compile(
    r"\.lock': File exists|failed to sign|signing failed|agent refused operation|failed to write commit object"
    r"|Permission denied \(publickey|Host key verification failed|Authentication failed|Bad credentials"
    r"|required scopes|Cannot connect to the Docker daemon|[Aa]ddress already in use|No space left on device"
    r"|x509: |[Oo]peration not permitted|Could not resolve host|are not trusted"
)
_NOT_HERE = re.compile(
    r"Script not found|Missing script|no task \S+ found|Command \"[^\"]+\" not found|No rule to make target|ERR_PNPM_NO_"
    r"|no such file or directory|pathspec|not a git repository|go\.mod file|main module|Cargo\.toml",
    re.IGNORECASE,
)
_EMPTY_SEARCH = re.compile(r"no matches found: [^-][^\[?]*$")
"""A pattern that was meant as one, unlike an option's value, a URL or a path with brackets."""
_SHELL = re.compile(r"^(?:\(eval\)|(?:/\S+/)?(?:z|ba|da)?sh):(?:cd:)?(?:\d+:| line \d+:| \d+:)? ")
_VARYING = re.compile(r"(?<=')/\S+(?=/[\w.]+\.lock')|(?<==)\S+|\d+")


@dataclass(frozen=True)
class Mistake:
    step: Step
    complaint: str

    @property
    def id(self) -> str:
        """Equal wherever the same program draws the same complaint."""
        return f"{key_of(self.step.program + ' ' + _VARYING.sub('', self.complaint)) % 16**8:08x}"

    @property
    def is_trouble(self) -> bool:
        """The machine was at fault rather than the command."""
        return bool(_TROUBLE.search(self.complaint))

    @property
    def depends_on_folder(self) -> bool:
        """Whether what was missing is looked for in the folder where the command runs."""
        return bool(_NOT_HERE.search(self.complaint))


def complaint_in(text: str) -> str | None:
    lines = text.split("\n")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        is_known = failures.is_misuse(line) or _TROUBLE.search(line)
        if is_known and not _EMPTY_SEARCH.search(line):
            return f"{line} {following}".strip() if line.endswith(":") else line
    return None


@lru_cache(maxsize=1_000)
def find(command: str, error: str) -> Mistake | None:
    """The complaint is about the step whose words it names, or else about the first that does more than read."""
    if not (line := complaint_in(error)):
        return None
    complaint = _SHELL.sub("", line)
    named, candidates = _words(complaint), steps.of(command)
    blamed = [step for step in candidates if named & _words(step.text, quoted=False)]
    if blamed:
        return Mistake(max(blamed, key=lambda step: len(named & _words(step.text, quoted=False))), complaint)
    return next((Mistake(step, complaint) for step in candidates if not step.only_reads), None)


def _words(text: str, *, quoted: bool = True) -> set[str]:
    """A command's quoted text, such as a commit's message, shares words with any complaint by chance."""
    if not quoted:
        text = re.sub(r"\"[^\"]*\"|'[^']*'", "", text)
    return {word.lstrip("-") for word in re.findall(r"[\w*./-]*[\w*]", text)}
