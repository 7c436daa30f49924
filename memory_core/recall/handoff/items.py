"""The statements that a pack is made of, each with its source, date, citation and label."""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice
from pathlib import PureWindowsPath

from msgspec import Struct

from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import MAX_STATEMENT, line, quote
from memory_core.history import outcomes, work
from memory_core.history.exchanges import GAP_NOTICE, awaits_answer
from memory_core.history.rows import CallRow
from memory_core.memories.model import Memory
from memory_core.memories.render import overridden_by
from memory_core.projects.notes import mentions
from memory_core.projects.notes.render import author
from memory_core.projects.notes.store import Note
from memory_core.projects.workspace import Workspace
from memory_core.recall.handoff import labels, recent, runs
from memory_core.recall.handoff.labels import Label
from memory_core.recall.handoff.recent import RecentSession, Said

# In the order shown: each section's title, its first item's priority, and how much each further item gives up.
SECTIONS = {
    "objective": ("Objective", 100, 10),
    "request": ("Where work stopped", 98, 15),
    "step": ("Open plan items", 90, 4),
    "test": ("Last test results", 92, 20),
    "failure": ("Commands that failed and never passed", 80, 12),
    "commit": ("Commits", 76, 8),
    "file": ("Files touched", 76, 5),
    "constraint": ("Constraints", 96, 2),
    "decision": ("Decisions", 88, 2),
    "task": ("Open tasks", 88, 2),
    "blocker": ("Blockers", 94, 3),
    "failed_attempt": ("Failed attempts", 86, 3),
    "fact": ("Facts", 78, 2),
    "assumption": ("Assumptions", 76, 3),
    "memory": ("Standing preferences", 86, 3),
    "message": ("Last messages", 84, 4),
}
_LIMITS = {"request": 6, "step": 20, "test": 20, "failure": 3, "commit": 6, "file": 12}


class Item(Struct):
    section: str
    text: str
    citation: str | None
    source: str
    day: date
    label: str
    reason: str

    def __str__(self) -> str:
        cited = f" [{self.citation}]" if self.citation else ""
        return f"- {self.text}{cited} ({self.source}, {self.day}; {self.label}: {self.reason})"


class Items:
    """Each method yields one section's items, the most useful first."""

    def __init__(self, sessions: list[RecentSession], workspace: Workspace | None, calendar: Calendar) -> None:
        self.sessions, self.workspace, self.calendar = sessions, workspace, calendar
        self._by_id = {session.id: session for session in sessions}
        self._calls = sorted((call for session in sessions for call in session.calls), key=lambda call: call.at)
        self._branch = workspace.status.branch if workspace and workspace.status else None
        # A quick question in a new chat must not push the real work out.
        active = [session for session in sessions if session.calls][: recent.DETAILED]
        worked = [session for session in sessions if session.worked][: recent.DETAILED]
        self._working = [session for session in sessions if session in active or session in worked]

    def of_activity(self, recorded_tests: list[Note]) -> list[Item]:
        sections = {
            "request": self._requests(),
            "step": self._steps(),
            "test": self._tests(recorded_tests),
            "failure": self._failures(),
            "commit": self._commits(),
            "file": self._files(),
        }
        return [item for section, items in sections.items() for item in islice(items, _LIMITS[section])]

    def of_note(self, note: Note) -> Item:
        source = author(note) + self._other_branch(note.branch)
        label = labels.of_note(note, self.workspace)
        return Item(
            note.type,
            quote(note.content, MAX_STATEMENT),
            f"note {note.id}",
            source,
            self.calendar.day(note.created_at),
            *label,
        )

    def of_memory(self, memory: Memory, newer: int | None) -> Item:
        source = "the user" if memory.source == "user" else "the user, through an agent"
        day = self.calendar.day(memory.affirmed_at)
        return Item(
            "memory",
            quote(memory.content, 600),
            f"memory {memory.id}",
            source,
            day,
            "unverified",
            f"a stated preference; {overridden_by(newer)}" if newer else "a stated preference",
        )

    def messages(self) -> Iterator[Item]:
        for session in self.sessions[:2]:
            for said in reversed(session.said):
                speaker = "the agent" if said.role == "assistant" else "the user"
                text = quote(said.text, 1200)
                if said.after_gap:
                    text += f" ({GAP_NOTICE})"
                yield self._item("message", text, said.id, said.at, session, Label("unverified", "chat"), speaker)

    def _other_branch(self, branch: str | None) -> str:
        return f" on {line(branch, 50)}" if branch and self._branch and branch not in (self._branch, "HEAD") else ""

    def _item(
        self,
        section: str,
        text: str,
        turn: int | None,
        at: datetime,
        session: RecentSession,
        label: Label,
        who: str = "observed",
    ) -> Item:
        source = f"{who} in {SOURCES[session.source].label}{self._other_branch(session.branch)}"
        return Item(section, text, f"turn {turn}" if turn else None, source, self.calendar.day(at), *label)

    def _requests(self) -> Iterator[Item]:
        for number, session in enumerate(self.sessions):
            answers = {said.request: said for said in session.said}
            exchanges = [(said, answers.get(said.id)) for said in session.said if said.role != "assistant"]
            asked = [
                (prompt, answer)
                for prompt, answer in reversed(exchanges)
                if awaits_answer(prompt.role, prompt.text) or answer
            ]
            for place, (prompt, answer) in enumerate(asked[: max(3 - number, 1)]):
                size = 420 if number == place == 0 else 220
                outcome = (
                    f"Answer: {quote(work.gist(answer.text), size)} [turn {answer.id}]"
                    if answer
                    else "No final answer."
                )
                text = f"Asked {quote(prompt.text, size)} [turn {prompt.id}]. {outcome}"
                yield self._item(
                    "request",
                    text,
                    None,
                    prompt.at,
                    session,
                    self._of_answer(answer),
                    "the user and the agent" if answer else "the user",
                )

    def _of_answer(self, answer: Said | None) -> Label:
        """What an agent says that it did is never verified, but it can be seen to be out of date."""
        for sha in mentions.commits_in(answer.text) if answer and self.workspace else ():
            if self.workspace and self.workspace.standing(sha) == "reverted":
                return Label("stale", f"commit {sha[:7]} was reverted")
        return Label("unverified", "as said in the chat")

    def _steps(self) -> Iterator[Item]:
        """The latest plan, and that of each other branch."""
        planned = [session for session in self._working if any(call.plan is not None for call in session.calls)]
        for session in sorted({s.branch: s for s in reversed(planned)}.values(), key=planned.index):
            for step in work.open_steps(session.calls):
                text = quote(step.text) + (" (under way)" if step.started else "")
                yield self._item(
                    "step",
                    text,
                    step.turn,
                    step.at,
                    session,
                    Label("unverified", "as the plan last stood"),
                    "the agent",
                )

    def _tests(self, notes: list[Note]) -> Iterator[Item]:
        """The last run, then what is still red; this branch and worktree first."""
        root = self.workspace.root if self.workspace else None
        found = [*runs.seen(self.sessions, self._working), *(runs.recorded(note, root) for note in notes)]
        found.sort(key=lambda run: (not (run.elsewhere or self._other_branch(run.branch)), run.ended), reverse=True)
        calls = [call for call in self._calls if not self._by_id[call.session_id].elsewhere]
        for run in runs.worth_telling(found):
            before = self._edited([call for call in calls if call.at <= run.ended])
            after = self._edited([call for call in calls if call.at > run.ended])
            source, day = run.source + self._other_branch(run.branch), self.calendar.day(run.ended)
            yield Item("test", run.text, run.citation, source, day, *labels.of_test(run, before, after, self.workspace))

    def _edited(self, calls: list[CallRow]) -> list[str]:
        """Only the project's files: agents also write plans and scratch files outside it."""
        files = work.changed_files(calls, {session.id: session.checkout for session in self.sessions})
        return [file.path for file in files if not PureWindowsPath(file.path).root]

    def _failures(self) -> Iterator[Item]:
        for call in recent.unresolved_failures(self._calls):
            if (session := self._by_id[call.session_id]) in self._working:
                text = f"`{line(call.command or '', 140)}`: {quote(call.summary or f'exit code {call.exit_code}', 180)}"
                yield self._item(
                    "failure", text, call.turn_id, call.at, session, Label("unverified", "no later run passed")
                )

    def _commits(self) -> Iterator[Item]:
        for session in self._working:
            for commit in reversed(outcomes.commits(session.calls)):
                text = f"{(commit.sha or '')[:7]} {quote(commit.subject, 120)}".strip()
                yield self._item(
                    "commit", text, commit.turn, commit.at, session, labels.of_commit(commit, self.workspace)
                )

    def _files(self) -> Iterator[Item]:
        seen = set()
        for session in self._working:
            for call in reversed(session.calls):
                for path in (work.relative(full, session.checkout) for full in call.changed):
                    if path not in seen:
                        seen.add(path)
                        label = labels.of_edit(path, call.ended_at or call.at, self.workspace)
                        if (session.elsewhere or self._other_branch(session.branch)) and label.name == "verified":
                            label = Label("unverified", "edited on another branch or worktree")
                        yield self._item("file", line(path, 160), call.turn_id, call.at, session, label)
