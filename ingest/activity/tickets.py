"""Which pull requests and issues a command or an MCP tool opened, merged or reviewed."""

import re
from itertools import pairwise
from typing import Any

from msgspec import structs

from ingest.activity import shell
from ingest.activity.commits import decides_status
from ingest.masking import redact
from ingest.records import Action, Submission, Ticket, TicketKind

PROGRAMS = re.compile(r"(?:gh|glab) (?:pr|mr|issue|api|-R|--repo)\b")
"""A line without this need not be parsed."""

_MAX_TEXT = 300
_KINDS: dict[str, TicketKind] = {"pr": "pull request", "mr": "pull request", "issue": "issue"}
_ACTIONS: dict[str, Action] = {
    "create": "opened",
    "new": "opened",
    "merge": "merged",
    "accept": "merged",
    "review": "reviewed",
    "approve": "reviewed",
}
_TOOLS: dict[str, tuple[TicketKind, Action]] = {
    "create_pull_request": ("pull request", "opened"),
    "create_merge_request": ("pull request", "opened"),
    "merge_pull_request": ("pull request", "merged"),
    "merge_merge_request": ("pull request", "merged"),
    "create_pull_request_review": ("pull request", "reviewed"),
    "create_and_submit_pull_request_review": ("pull request", "reviewed"),
    "submit_pending_pull_request_review": ("pull request", "reviewed"),
    "pull_request_review_write": ("pull request", "reviewed"),
    "add_review_to_pr": ("pull request", "reviewed"),
    "create_issue": ("issue", "opened"),
    "issue_write": ("issue", "opened"),
}
_ADDRESS = re.compile(r"https?://[\w.:-]{1,100}(?:/[\w.-]{1,100}){2,8}?/(pull|merge_requests|issues)/(\d{1,9})\b")
_ENDPOINT = re.compile(r"/?repos/([^/]+/[^/]+)/(pulls|issues)(?:/(\d{1,9})/(merge|reviews))?")
_CONFIRMED = {
    "merged": re.compile(
        r"(?:[Mm]erged pull request \S*#(\d{1,9})(?: \((.*)\))?|✓ Merged|failed to delete \w+ branch)"
    ),
    "reviewed": re.compile(r"(?:Approved|Reviewed|Requested changes to) pull request \S*#(\d{1,9})()"),
}
_REFUSED = re.compile(
    r'already exists|(?:was|is) already merged|not mergeable|will be automatically merged|"merged": ?false,\s*"message'
    r"|^(?:GraphQL: |HTTP 4|gh: |failed to create|pull request create failed)",
    re.M,
)
_DOES_NOTHING = {"--help", "-h", "--dry-run", "--web", "-w", "--disable-auto"}


def read_line(steps: list[shell.Command]) -> list[Submission]:
    """What a masked line asks of `gh` or `glab`."""
    found = []
    for at, step in enumerate(steps):
        if step.words[0] in ("gh", "glab") and _DOES_NOTHING.isdisjoint(step.words):
            ticket = _of_api(step.words) if step.words[1:2] == ["api"] else _of_command(step.words)
            if ticket:
                # `--auto` succeeds when it has only queued the merge.
                found.append(Submission(ticket, decides_status(steps, at) and "--auto" not in step.words))
    return found


def _option(words: list[str], *names: str) -> str:
    """An option's value, unless the shell was left to work it out."""
    for word, following in pairwise([*words, ""]):
        name, equals, value = word.partition("=")
        if name in names:
            value = value if equals else following
            return "" if value.startswith("$") else _text(value)
    return ""


def _text(value: object) -> str:
    return redact(value).strip().partition("\n")[0][:_MAX_TEXT] if isinstance(value, str) else ""


def _of_command(words: list[str]) -> Ticket | None:
    named = [word for before, word in pairwise(words) if "-" not in (word[:1], before[:1]) or word.isdecimal()]
    if len(named) < 2 or named[0] not in _KINDS or named[1] not in _ACTIONS:
        return None
    ticket = Ticket(_KINDS[named[0]], _ACTIONS[named[1]])
    if ticket.action == "opened":
        ticket.title = _option(words, "--title", "-t")
        ticket.branch = _option(words, "--head", "-H", "--source-branch") or None
    elif address := next(filter(None, map(_ADDRESS.match, words)), None):
        ticket.number, ticket.url = int(address[2]), address[0]
    elif named[2:] and re.fullmatch(r"[#!]?\d{1,9}", named[2]):
        ticket.number = int(named[2].lstrip("#!"))
        if words[0] == "gh":
            ticket.url = address_in(_option(words, "--repo", "-R"), ticket)
    elif named[2:] and not named[2].startswith("$"):
        ticket.branch = _text(named[2])
    return ticket


def _of_api(words: list[str]) -> Ticket | None:
    endpoint = next(filter(None, map(_ENDPOINT.fullmatch, words)), None)
    has_body = not {"-f", "-F", "--field", "--raw-field", "--input"}.isdisjoint(words)
    method = _option(words, "--method", "-X").upper() or ("POST" if has_body else "GET")
    if not endpoint or method not in ("POST", "PUT"):
        return None
    repository, collection, number, deed = endpoint.groups()
    kind: TicketKind = "issue" if collection == "issues" else "pull request"
    if not deed:
        return Ticket(kind, "opened", title=_option(words, "title"), branch=_option(words, "head") or None)
    ticket = Ticket(kind, "merged" if deed == "merge" else "reviewed", int(number))
    ticket.url = address_in(repository, ticket)
    return ticket


def address_in(repository: str, ticket: Ticket) -> str | None:
    """The ticket's address in a GitHub repository, which is given as `[HOST/]OWNER/NAME`."""
    if ticket.number is None or not re.fullmatch(r"(?:[\w.-]+/){1,2}[\w.-]+", repository):
        return None
    host = "github.com/" if repository.count("/") == 1 else ""
    return f"https://{host}{repository}/{'issues' if ticket.kind == 'issue' else 'pull'}/{ticket.number}"


def is_tracker_tool(tool: str) -> bool:
    return tool.startswith("mcp__") and "git" in tool.lower() and _tool_name(tool) in _TOOLS


def _tool_name(tool: str) -> str:
    return re.split(r"__+|\.", tool)[-1].removeprefix("github_")


def read_tool(tool: str, given: dict[str, Any]) -> list[Submission]:
    """What a call to a tracker's MCP tool asks for."""
    name, method = _tool_name(tool), given.get("method")
    if name == "issue_write" and method != "create":
        return []
    if name == "pull_request_review_write" and not given.get("event"):  # Without one, the review stays a draft.
        return []
    ticket = Ticket(*_TOOLS[name], title=_text(given.get("title")))
    ticket.branch = _text(given.get("head") or given.get("head_branch") or given.get("source_branch")) or None
    for field in ("pullNumber", "pull_number", "pr_number", "merge_request_iid"):
        if re.fullmatch(r"\d{1,9}", str(given.get(field))):
            ticket.number = int(given[field])
    repository = given.get("repository_full_name") or given.get("repo_full_name")
    ticket.url = address_in(_text(repository) or f"{_text(given.get('owner'))}/{_text(given.get('repo'))}", ticket)
    return [Submission(ticket, decides=True, by_tool=True)]


def linked(url: object) -> Ticket | None:
    """A pull request that the client tied to the session."""
    address = _ADDRESS.fullmatch(_text(url))
    return Ticket("pull request", "linked", int(address[2]), url=address[0]) if address else None


def outcome(submissions: list[Submission], output: str, exit_ok: bool | None) -> list[Ticket]:
    text = shell.ends(output)
    taken: set[str] = set()
    done = []
    for submission in submissions:
        ticket = submission.ticket
        if ticket.action == "opened":
            addresses = [found for found in _new_addresses(submission, text, exit_ok) if found[0] not in taken]
            if addresses:
                taken.add(addresses[0][0])
                done.append(structs.replace(ticket, number=int(addresses[0][2]), url=redact(addresses[0][0])))
        elif said := _CONFIRMED[ticket.action].search(text):
            number = ticket.number or (int(said[1]) if said[1] else None)
            title = _text(said[2]) if said[1] == str(number) else ""
            done.append(structs.replace(ticket, number=number, title=title))
        elif submission.decides and not _REFUSED.search(text) and (exit_ok or _tool_merged(submission, text)):
            done.append(ticket)
    return done


def _tool_merged(submission: Submission, text: str) -> bool:
    return submission.by_tool and bool(re.search(r'"merged": ?true', text))


def _new_addresses(submission: Submission, text: str, exit_ok: bool | None) -> list[re.Match[str]]:
    """A command prints the address on a line of its own; an API answers with it in a field."""
    if submission.by_tool and exit_ok is False:
        return []
    return [
        found
        for found in _ADDRESS.finditer(text)
        if (found[1] == "issues") == (submission.ticket.kind == "issue")
        if re.search(r'(?:(?:\A|\n) *|"(?:html_|web_)?url": ?")\Z', text[max(found.start() - 20, 0) : found.start()])
        if not text.endswith("already exists:\n", 0, found.start())
    ]
