"""Plans a retag, a restore or a reindex."""

import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from memory_core.base.errors import MemcoreError
from memory_core.clients.rescue import locks, rollouts, rows, threads
from memory_core.clients.rescue.databases import CodexRow, RowChange
from memory_core.clients.rescue.homes import Home, Refusal
from memory_core.clients.rescue.rollouts import NoRoom, Rewrite, Survey
from memory_core.clients.rescue.steps import FileChange, Plan, ThreadStep, signature
from memory_core.clients.rescue.threads import Inventory, Thread

ACTIVE_SECONDS = 60
_REASONING = (
    "Encrypted reasoning from the old provider may be rejected by the new one (invalid_encrypted_content). If it is, "
    "retag with --strip-encrypted, which drops that reasoning and keeps the conversation, or use `memcore codex bridge`."
)
_LONGER_ELSEWHERE = (
    "The index points to a longer file outside this home, which may hold later turns. They stay there, but leave this "
    "home's thread. To keep them here, first copy that file over this home's."
)
_BRIDGE = "`memcore codex bridge` continues it."
_SUMMARY = "An encrypted summary is all that the model has of the earlier turns. If it is rejected, use `memcore codex bridge`."


@dataclass(frozen=True)
class Options:
    ids: Sequence[str] = ()
    """With none, every thread."""
    provider: str | None = None
    model: str | None = None
    strip_encrypted: bool = False
    force_active: bool = False


class Planner:
    def __init__(self, command: str, options: Options) -> None:
        if options.provider is not None and not re.fullmatch(r"[^\s\"\\]{1,200}", options.provider):
            raise MemcoreError(
                "That is no provider's name. Give the key of a [model_providers.NAME] table in config.toml."
            )
        self.options, self.plan = options, Plan(command)
        self._planned: set[tuple[str, Path]] = set()

    @cached_property
    def _open(self) -> set[str]:
        return locks.open_rollouts()

    def attempt(self, thread: Thread, planner: Callable[[Thread], list[ThreadStep]]) -> None:
        self.plan.threads[thread.id] = thread
        try:
            steps = [step for step in planner(thread) if step.files or step.rows]
        except Refusal as refusal:
            # Codex never lists a subagent's thread, so skipping one is only a warning, unless a restore fails to copy it.
            harmless = self.plan.command != "restore" or isinstance(refusal, NoRoom)
            if thread.is_subagent and harmless and not self.options.ids:
                self.plan.warn(thread.id, f"A subagent's thread stays as it is. {refusal}")
            else:
                self.plan.refused[thread.id] = str(refusal)
        else:
            for step in steps:  # Several threads may share an ancestor.
                if (step.thread.id, step.home.path) not in self._planned:
                    self._planned.add((step.thread.id, step.home.path))
                    self.plan.steps.append(step)
            if not steps:
                self.plan.unchanged += 1

    def require_idle(self, thread: Thread) -> None:
        locks.require_free(thread.home, thread.id)
        if any(str(segment.path) in self._open for segment in thread.segments):
            raise Refusal("A running program has its file open. Close Codex, and try again.")
        if not self.options.force_active and abs(time.time() - thread.modified) < ACTIVE_SECONDS:
            raise Refusal(
                f"It was written in the last {ACTIVE_SECONDS} s and may be active. Wait, or use --force-active."
            )

    def _files(self, thread: Thread, home: Home, provider: str) -> list[FileChange]:
        """The thread's files as they should be in that home, if they are not so already."""
        if thread.current.bare:
            raise Refusal("Its format is too old for Codex to list or resume. `memcore codex bridge` continues it.")
        changes = []
        for segment in thread.segments:
            edit = Rewrite(provider, self.options.model, self.options.strip_encrypted, segment is thread.current)
            seen, target = signature(segment.path), home.path / segment.path.relative_to(thread.home.path)
            survey = rollouts.dry_run(segment, edit)
            if survey.changes or home != thread.home:
                changes.append(FileChange(segment, home.require_inside(target), edit, seen))
            if provider != thread.provider:
                self._warn(thread, home, provider, survey)
        return changes

    def _warn(self, thread: Thread, home: Home, provider: str, survey: Survey) -> None:
        model = thread.row and thread.row.get("model")
        warn = partial(self.plan.warn, thread.id)
        if survey.encrypted_reasoning and not self.options.strip_encrypted:
            warn(_REASONING)
        if survey.encrypted_summary:
            warn(_SUMMARY)
        if model and home.model and model != home.model and not self.options.model:
            warn(f"They go on asking for the model {model}. To change that, give {home.model} as --model.")
        if provider not in home.providers:
            warn(f"The provider {provider} is not in {home.path / 'config.toml'}; define it before resuming.")

    def _tags(self, home: Home) -> dict[str, str]:
        tags = {"model_provider": self.options.provider or home.provider}
        if self.options.model:
            tags["model"] = self.options.model
        return tags

    def _warn_if_unlisted(self, thread: Thread, home: Home, provider: str) -> None:
        if reason := _why_unlisted(thread, home, provider):
            self.plan.unlisted.add(thread.id)
            self.plan.warn(thread.id, reason)

    def _repairs(self, thread: Thread, tags: CodexRow) -> list[RowChange]:
        for row in filter(None, thread.rows.values()):
            indexed, ours = Path(row["rollout_path"]), thread.current.path
            if indexed.name == ours.name and os.path.isfile(indexed) and indexed.stat().st_size > ours.stat().st_size:
                self.plan.warn(thread.id, _LONGER_ELSEWHERE)
        return rows.repairs(thread, tags)

    def retag(self, thread: Thread) -> list[ThreadStep]:
        tags = self._tags(thread.home)
        summary = f"{thread.provider or 'no provider'} -> {', '.join(tags.values())}"
        files = self._files(thread, thread.home, tags["model_provider"])
        step = ThreadStep(thread, thread.home, "retag", summary, files, self._repairs(thread, tags), thread.size)
        if step.files or step.rows:
            self.require_idle(thread)
        self._warn_if_unlisted(thread, thread.home, tags["model_provider"])
        return [step]

    def reindex(self, thread: Thread) -> list[ThreadStep]:
        if thread.current.bare:
            return []
        provider = thread.provider or thread.home.provider
        changes = self._repairs(thread, {"model_provider": provider})
        repaired = sorted({name for change in changes for name in change.before or ()})
        if changes:
            self.require_idle(thread)
            self._warn_if_unlisted(thread, thread.home, provider)
        summary = f"repair {', '.join(repaired)}" if repaired else "add its missing row"
        return [ThreadStep(thread, thread.home, "reindex", summary, rows=changes, size=thread.size)]

    def restore(self, thread: Thread, source: Inventory, target: Inventory) -> list[ThreadStep]:
        """Copy the thread after its ancestors, or retag it if the target has it already."""
        there = target.threads.get(thread.id)
        if there is None:
            return [*self._ancestors(thread, source, target), self._copy(thread, target)]
        if there is not thread:
            ours, theirs = (
                [line for s in t.segments for line in rollouts.line_digests(s.path)] for t in (thread, there)
            )
            if ours[: len(theirs)] != theirs[: len(ours)]:
                raise Refusal(
                    f"It has diverged from its copy in {target.home.path}, which is never overwritten. "
                    "Retag that copy, or continue this one with `memcore codex bridge`."
                )
            if len(ours) > len(theirs):
                behind = f"The copy in {target.home.path} is behind, and was not overwritten."
                self.plan.warn(thread.id, f"{behind} `memcore codex bridge` has all turns.")
        return self.retag(there)

    def _ancestors(self, thread: Thread, source: Inventory, target: Inventory, depth: int = 0) -> list[ThreadStep]:
        steps = []
        for base in thread.bases:
            if base.rollout in thread.segment_ids:
                continue
            ours, theirs = source.owner_of(base.rollout), target.owner_of(base.rollout)
            if depth > 100 or not (ours or theirs):
                raise Refusal(f"Its earlier history is in the rollout {base.rollout}, which is missing. {_BRIDGE}")
            if not ours:
                continue
            where = f"in {target.home.path}, and is never overwritten"
            if theirs:
                if ours.digests_up_to(base) != theirs.digests_up_to(base):
                    raise Refusal(f"Its ancestor {ours.id} has diverged {where}. {_BRIDGE}")
            elif ours.id in target.threads:
                raise Refusal(f"Its ancestor {ours.id} is behind {where}. {_BRIDGE}")
            else:
                steps += [*self._ancestors(ours, source, target, depth + 1), self._copy(ours, target)]
        return steps

    def _copy(self, thread: Thread, target: Inventory) -> ThreadStep:
        home = target.home
        self.plan.threads[thread.id] = thread
        self.require_idle(thread)
        tags = self._tags(home)
        try:
            files = self._files(thread, home, tags["model_provider"])
        except NoRoom:
            if not (thread.is_subagent and thread.provider):
                raise
            tags["model_provider"], files = thread.provider, self._files(thread, home, thread.provider)
        step = ThreadStep(thread, home, "copy", f"from {thread.home.path}, as {tags['model_provider']}", files)
        if taken := [change.target for change in step.files if change.target.exists()]:
            raise Refusal(f"{taken[0]} exists, and is never overwritten. Move it away first.")
        place = {"rollout_path": str(home.path / thread.current.plain_path.relative_to(thread.home.path))}
        named = bool(thread.row and thread.row.get("name"))
        # From files alone, Codex indexes a reverted thread wrongly, loses a name, and displays a fork without its ancestors' turns.
        for database in self._databases(step, thread, "state", create=len(thread.segments) > 1 or named):
            step.rows += rows.arrival(thread, database, tags | place)
        for shown in thread.home.databases("thread_history")[:1]:
            for database in self._databases(step, thread, "thread_history", create=thread.current.paginated):
                step.rows += rows.displayed_history(thread, shown, home.require_inside(database))
        self._warn_if_unlisted(thread, home, tags["model_provider"])
        return step

    def _databases(self, step: ThreadStep, thread: Thread, stem: str, *, create: bool) -> list[Path]:
        """The target's databases or, if it has none, one to be created like the source's."""
        present, models = step.home.databases(stem), thread.home.databases(stem)
        if present or not create or not models:
            return present
        new = step.home.require_inside(step.home.database_folders[0] / models[0].name)
        step.new_databases[str(new)] = str(models[0])
        return [new]


def _why_unlisted(thread: Thread, home: Home, provider: str) -> str | None:
    """What keeps a thread out of Codex's list even when its files and rows are in order."""
    if thread.is_subagent:
        return "Codex never lists a subagent's thread."
    if thread.archived:
        return "Codex lists an archived thread only among the archived ones. Unarchive it there."
    if thread.is_headless:
        return "Codex's list leaves out a thread of `codex exec`. Continue it with `codex exec resume` and its id."
    if provider != home.provider:
        return f"Codex lists only the threads of {home.provider}. Retag to that, or switch Codex to {provider}."
    if not ((thread.row and thread.row.get("preview")) or rows.first_prompt(thread)):
        return "Codex may not list a thread that has no prompt of its own."
    return None


def _chosen(inventories: list[Inventory], ids: Sequence[str]) -> list[Thread]:
    """The threads that the ids name or, with no ids, all whose format Codex can resume."""
    everything = [thread for inventory in inventories for thread in inventory.threads.values()]
    return threads.choose(everything, ids) if ids else [thread for thread in everything if not thread.current.bare]


def in_place(command: str, homes: Sequence[Home], options: Options) -> Plan:
    """A `retag` or a `reindex`."""
    inventories, planner = [threads.scan(home) for home in homes], Planner(command, options)
    chosen = _chosen(inventories, options.ids)
    for inventory in inventories:
        if not options.ids or any(thread.home == inventory.home for thread in chosen):
            inventory.require_known_schema()
    for thread in chosen:
        planner.attempt(thread, planner.retag if command == "retag" else planner.reindex)
    return planner.plan


def restore(sources: Sequence[Home], target_home: Home, options: Options) -> Plan:
    """With no ids, it takes the threads of the sources, and leaves the target's others alone."""
    target, planner = threads.scan(target_home), Planner("restore", options)
    target.require_known_schema()
    inventories = {home: threads.scan(home) for home in sources if home.path != target_home.path}
    if options.ids or any(home.path == target_home.path for home in sources):
        inventories[target_home] = target
    # The last copy of a thread wins: the largest one from another home.
    copies = sorted(_chosen(list(inventories.values()), options.ids), key=lambda t: (t.home != target_home, t.size))
    for thread in {thread.id: thread for thread in copies}.values():
        planner.attempt(thread, lambda thread: planner.restore(thread, inventories[thread.home], target))
    return planner.plan
