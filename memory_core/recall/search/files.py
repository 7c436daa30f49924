"""What was done to a file and why: one entry for each exchange that changed it, newest first."""

import os
import posixpath
import re
from datetime import datetime
from functools import lru_cache

from msgspec import Struct

from memory_core.base.days import Calendar
from memory_core.base.errors import MemcoreError
from memory_core.base.text import HISTORY_NOTICE, MAX_QUERY, count, first_few, line, quote, statement
from memory_core.core import Core
from memory_core.history import outcomes, work
from memory_core.history.capture import catch_up
from memory_core.history.outcomes import MadeCommit
from memory_core.history.render import SPEAKERS
from memory_core.history.threads import answers
from memory_core.index.analysis import query_terms, terms
from memory_core.projects import identity
from memory_core.projects.git import git
from memory_core.recall.search import file_names
from memory_core.recall.search.file_names import Name
from memory_core.recall.search.scope import IN_SCOPE, Filters, SearchScope, resolve
from memory_core.store.transaction import Tx, ints

_PAGE = 7
"""So many entries make about 4,000 characters."""
_SHORT = 40
"""A request this short, such as "do it", is shown with what it answered."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`*])|\n")
_SAYS_NOTHING = re.compile(r"#|(?:Now )?[Ll]et me (?:read|look|check|see)")
_WHO_CHANGED = re.compile(
    r"(?:who|what|when)(?: was| were)?(?: last)?(?: (?:changed|edited|modified|touched))? `?([\w./-]+\.\w+)`?"
    r"(?: last)?(?: (?:changed|edited|modified|touched))?(?:,? and why)?\??",
    re.IGNORECASE,
)


class Said(Struct):
    turn: int
    speaker: str
    text: str
    answering: str | None = None


class Change(Struct):
    at: datetime
    project: str | None
    source: str
    session_id: str
    turn: int
    """The turn of the last edit."""
    paths: list[str]
    why: Said | None = None
    account: Said | None = None
    commit: MadeCommit | None = None
    commit_checked: bool = False
    """Git shows the file in the commit. Otherwise it is only the session's next one."""
    pull_request: outcomes.TicketEvent | None = None


class FileHistory(Struct):
    file: str
    matches: list[str]
    other_names: list[str]
    changes: list[Change]
    total: int
    page: int
    pages: int


class _Exchange(Struct):
    session: int
    project: int | None
    first_seq: int
    edit_seq: int
    change: Change


class _Turn(Struct):
    id: int
    seq: int
    role: str
    kind: str | None
    context: str | None
    text: str


def asked(core: Core, file: str | None, query: str, filters: Filters, page: int = 1) -> FileHistory | None:
    """The history of `file`, or of the one that the query asks who last changed. None for any other search."""
    if file and file.strip():
        return history(core, file, query, filters, page)
    question = _WHO_CHANGED.fullmatch(query.strip())
    if question and re.search(r" (?:changed|edited|modified|touched)\b", query, re.IGNORECASE):
        found = history(core, question[1], "", filters, page)
        return found if found.total else None
    return None


def history(core: Core, file: str, query: str, filters: Filters, page: int = 1) -> FileHistory:
    file = statement(file, "file", MAX_QUERY)
    wanted = set(query_terms(statement(query, "query", MAX_QUERY))) if query.strip() else set()
    catch_up(core)
    with core.db.begin() as tx:
        scope = resolve(tx, core, filters)
        meant = file_names.meant(tx, file, scope.reach.project_id, filters.folder)
        checkouts = _checkouts(tx, core, meant)
        names = file_names.with_renames(tx, meant, checkouts)
        exchanges = _exchanges(tx, names, scope)
        changed = {path for exchange in exchanges for path in exchange.change.paths}
        if wanted:
            exchanges = _narrowed(tx, exchanges, wanted)
        pages = max(-(-len(exchanges) // _PAGE), 1)
        if not 1 <= page <= pages:
            raise MemcoreError(f"There is no page {page}: the reply has {count(pages, 'page')}.")
        shown = exchanges[(page - 1) * _PAGE : page * _PAGE]
        for exchange, turns in zip(shown, _turns(tx, shown), strict=True):
            exchange.change.why, exchange.change.account = _why(exchange, turns), _account(exchange, turns)
        _add_commits(tx, shown, checkouts)
    matches = [name.path for name in meant]
    others = sorted(changed.difference(matches))
    return FileHistory(file, matches, others, [exchange.change for exchange in shown], len(exchanges), page, pages)


def _checkouts(tx: Tx, core: Core, names: list[Name]) -> dict[int | None, str]:
    found: dict[int | None, str] = {}
    for project in {name.project for name in names if name.project}:
        if folder := next(filter(os.path.isdir, identity.folders_of(tx, core.machine, project)), None):
            found[project] = folder
    return found


def _exchanges(tx: Tx, names: list[Name], scope: SearchScope) -> list[_Exchange]:
    until = {(name.project, name.path): name.until for name in sorted(names, key=lambda name: name.until)}
    # Release 0.1 stored whole paths, and they remain where the transcript is gone.
    rows = tx.tuples(
        f"""SELECT r.at, r.paths, t.id, t.seq, s.id, s.name, s.source, s.checkout, p.id, p.name, coalesce(
                (SELECT seq FROM turns WHERE session_id = s.id AND seq <= t.seq AND role <> 'assistant'
                 AND kind IS DISTINCT FROM 'answer' AND (%(undone)s OR NOT undone) ORDER BY seq DESC LIMIT 1), 1)
            FROM calls r JOIN turns t ON t.id = r.turn_id JOIN sessions s ON s.id = t.session_id
            LEFT JOIN projects p ON p.id = s.project_id
            WHERE {work.CHANGED} AND {IN_SCOPE} AND r.paths && (%(paths)s::text[] || ARRAY(
                SELECT checkout || '/' || path FROM unnest(%(paths)s::text[]) path,
                (SELECT DISTINCT checkout FROM sessions WHERE reader = 1) old))
            ORDER BY r.at DESC, r.id DESC""",
        paths=[path for _, path in until],
        **scope.params,
    )
    found: dict[tuple[int, int], _Exchange] = {}
    for at, stored, turn, seq, session, name, source, checkout, project, project_name, first in rows:
        paths = [work.relative(path, checkout) for path in stored]
        if paths := [path for path in paths if (project, path) in until and at <= until[project, path]]:
            new = _Exchange(session, project, first, seq, Change(at, project_name, source, name, turn, []))
            change = found.setdefault((session, first), new).change
            change.paths = list(dict.fromkeys(change.paths + paths))
    return list(found.values())


def _turns(tx: Tx, exchanges: list[_Exchange]) -> list[list[_Turn]]:
    """Each exchange's turns, after the one before it, as far as no forgotten turn parts them from the edit."""
    rows = tx.tuples(
        """SELECT number, t.id, t.seq, t.role, t.kind, t.context, left(t.text, 20000)
           FROM unnest(%(sessions)s::int[], %(firsts)s::int[], %(edits)s::int[]) WITH ORDINALITY e (session, first, edit, number)
           JOIN turns t ON t.session_id = session AND t.seq >= first - 1 AND t.seq < coalesce(
               (SELECT seq FROM turns WHERE session_id = session AND seq > edit AND role <> 'assistant'
                AND kind IS DISTINCT FROM 'answer' ORDER BY seq LIMIT 1), 2147483647)
           ORDER BY number, t.seq""",
        sessions=ints(exchange.session for exchange in exchanges),
        firsts=ints(exchange.first_seq for exchange in exchanges),
        edits=ints(exchange.edit_seq for exchange in exchanges),
    )
    found: list[list[_Turn]] = [[] for _ in exchanges]
    for number, turn_id, seq, role, kind, context, text in rows:
        turns = found[number - 1]
        if turns and seq > turns[-1].seq + 1:
            if seq > exchanges[number - 1].edit_seq:
                continue
            turns.clear()
        turns.append(_Turn(turn_id, seq, role, kind, context, text))
    return found


def _narrowed(tx: Tx, exchanges: list[_Exchange], wanted: set[str]) -> list[_Exchange]:
    """Those that have the most of the query's words."""
    shared = [
        len(wanted.intersection(terms("\n".join(turn.text for turn in turns if turn.seq >= exchange.first_seq))))
        for exchange, turns in zip(exchanges, _turns(tx, exchanges), strict=True)
    ]
    most = max([1, *shared])
    return [exchange for exchange, words in zip(exchanges, shared, strict=True) if words == most]


def _why(exchange: _Exchange, turns: list[_Turn]) -> Said | None:
    """The last thing asked or decided before the edit, or else the plan that the session began with."""
    before = [turn for turn in turns if exchange.first_seq <= turn.seq <= exchange.edit_seq]
    asking = [turn for turn in before if turn.role != "assistant"] or [turn for turn in before if turn.kind == "plan"]
    if not asking:
        return None
    turn = asking[-1]
    answering = turn.context
    terse = turn.role == "user" and len(turn.text) <= _SHORT
    if not answering and terse and turns[0].seq == turn.seq - 1 and turns[0].role == "assistant":
        answering = turns[0].text.strip().rpartition("\n\n")[2]
    speaker = "the plan" if turn.kind == "plan" else SPEAKERS[turn.role]
    return Said(turn.id, speaker, line(turn.text, 180), answering and line(answering, 120))


def _account(exchange: _Exchange, turns: list[_Turn]) -> Said | None:
    """The agent's fullest sentence that names the file, or else how it began its last reply."""
    replies = [t for t in turns if t.role == "assistant" and t.seq >= exchange.first_seq and t.kind != "summary"]
    names = "|".join(re.escape(posixpath.basename(path)) for path in exchange.change.paths)
    named = re.compile(rf"(?<![\w-])(?:{names})(?!\w)")
    sentences = [
        (turn, answers.gist(sentence))
        for turn in replies
        for sentence in _SENTENCE_END.split("\n".join(turn.text.split("```")[::2]))
        if named.search(sentence) and not _SAYS_NOTHING.match(sentence)
    ]
    if sentences:
        turn, text = max(sentences, key=lambda pair: (pair[0].seq >= exchange.edit_seq, len(pair[1])))
    elif replies:
        turn, text = replies[-1], answers.gist(replies[-1].text)
    else:
        return None
    return Said(turn.id, SPEAKERS["assistant"], line(text, 220))


def _add_commits(tx: Tx, exchanges: list[_Exchange], checkouts: dict[int | None, str]) -> None:
    sessions = ints({exchange.session for exchange in exchanges})
    calls = work.live_calls(tx, f"r.session_id = ANY(%(ids)s::int[]) AND {outcomes.RELEVANT}", ids=sessions)
    made = [commit for commit in outcomes.commits(calls) if not (commit.reset or commit.merges or commit.repository)]
    pulls = [event for event in outcomes.tickets(calls) if event.kind == "pull request" and event.action != "reviewed"]
    hashes = "".join(f"{commit.sha}\n" for commit in made if re.fullmatch(r"[0-9a-f]+", commit.sha or ""))
    files = {project: _files_of(checkout, hashes) for project, checkout in checkouts.items()}
    for exchange in exchanges:
        change, known = exchange.change, files.get(exchange.project, {})
        for commit in made:
            took = known.get((commit.sha or "")[:7])
            later = commit.session == exchange.session and commit.at >= change.at
            if later and (took is None or not took.isdisjoint(change.paths)):
                change.commit, change.commit_checked = commit, took is not None
                change.pull_request = next((pull for pull in pulls if _carries(pull, commit)), None)
                break


def _carries(pull: outcomes.TicketEvent, commit: MadeCommit) -> bool:
    if pull.branch and commit.branch:
        return pull.session == commit.session and pull.branch == commit.branch
    return pull.session == commit.session and pull.action == "opened" and pull.at >= commit.at


@lru_cache(maxsize=64)
def _files_of(checkout: str, hashes: str) -> dict[str, set[str]]:
    """The files of each of these commits that the repository still has, by short hash."""
    options = ("--no-walk", "--ignore-missing", "--no-renames", "--name-only", "-z", "--format=%x01%H", "--stdin")
    log = git(checkout, "log", *options, stdin=hashes) if hashes else None
    return {entry[:7]: {name.strip("\n") for name in entry.split("\0")[1:]} for entry in (log or "").split("\x01")[1:]}


def history_text(found: FileHistory, calendar: Calendar) -> str:
    file = line(found.matches[0] if len(found.matches) == 1 else found.file)
    if not found.changes:
        return f"No recorded change to {file} matches. Try the file's name alone, fewer filters, or project=all."
    rows = [f"{file}: changed in {count(found.total, 'exchange')}, newest first."]
    if len(found.matches) > 1:
        rows.append(f"{len(found.matches)} files match: {first_few(found.matches, 5, 400)}. A longer path picks one.")
    if found.other_names:
        rows.append(f"Through renames, also: {first_few(found.other_names, 5, 400)}.")
    for change in found.changes:
        paths = "" if change.paths == found.matches else f", {first_few(change.paths, 3)}"
        rows += [
            "",
            f"{calendar.stamp(change.at)}, {line(change.project or 'no folder', 60)}{paths} [turn {change.turn}]",
        ]
        for said in filter(None, (change.why, change.account)):
            answering = f", answering {quote(said.answering)}" if said.answering else ""
            rows.append(f"  {said.speaker.capitalize()}{answering}: {quote(said.text, 230)} [turn {said.turn}]")
        if change.commit:
            rows.append(f"  {commit_text(change)}" + (f" [turn {change.commit.turn}]" if change.commit.turn else ""))
    if found.page < found.pages:
        rows += ["", f"Page {found.page} of {found.pages}. Ask for page {found.page + 1} for older changes."]
    return "\n".join([*rows, HISTORY_NOTICE])


def commit_text(change: Change) -> str:
    if not (commit := change.commit):
        return ""
    label = "Commit" if change.commit_checked else "Next commit"
    pull = change.pull_request
    taken = f", pull request #{pull.number}" if pull and pull.number else ""
    return " ".join(filter(None, [label, (commit.sha or "")[:7], quote(commit.subject, 80)])) + taken
