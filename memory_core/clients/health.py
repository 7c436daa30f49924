"""What doctor says about the clients."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from memory_core.base.checks import Check
from memory_core.base.errors import MemcoreError
from memory_core.base.paths import absolute
from memory_core.base.settings import Settings
from memory_core.clients import known
from memory_core.clients.client import Client
from memory_core.clients.document import Document
from memory_core.clients.edits import CommandHook, CursorHook, Hook, ReminderHook, Script, Server
from memory_core.clients.installation import Installation

Reminder = ReminderHook | CommandHook | CursorHook


def checks(settings: Settings) -> list[Check]:
    """For each installed client: its server, its hooks, and what else could keep them from working."""
    # Any `memcore` that exists will do, so this install's own path is not looked up.
    clients = known.choose(Installation(Path("memcore"), settings.home))
    return [check for client in clients for check in of_client(client)]


def of_client(client: Client) -> list[Check]:
    try:
        return [*_entries(client), *client.checks()]
    except (MemcoreError, OSError) as error:
        return [Check(client.label, "failed", str(error), f"Then run `memcore setup {client.name}`.")]


def _entries(client: Client) -> Iterator[Check]:
    for target in client.targets():
        document = Document(Path(target.path), target.syntax)
        reminders = [edit for edit in target.edits if isinstance(edit, Reminder) and edit.event != "sessionStart"]
        for edit in target.edits:
            if isinstance(edit, Server):
                yield _server(client, edit, document)
            elif isinstance(edit, Hook | CursorHook) and edit not in reminders:
                yield _hook(client, document, edit.find(document))
            elif isinstance(edit, Script):
                yield _script(client, edit, document)
        if reminders:
            yield _reminders(client, reminders, document)


def _reminders(client: Client, hooks: list[Reminder], document: Document) -> Check:
    name = f"{client.label} reminders"
    if missing := [hook.event for hook in hooks if not hook.find(document)]:
        return Check(name, "warning", f"{document.path} has no memcore hook for {', '.join(missing)}.", _fix(client))
    return Check(name, "ok", f"Registered in {document.path}.")


def _server(client: Client, server: Server, document: Document) -> Check:
    name = f"{client.label} server"
    if not (entry := server.find(document)):
        return Check(name, "warning", f"Not registered in {document.path}.", _fix(client))
    if entry.get("enabled") is False:
        return Check(name, "warning", "It is turned off.", f"Remove its `enabled` setting from {document.path}.")
    home = document.get([server.table, "memcore", server.environment, "MEMCORE_HOME"], str)
    return _command(client, name, document, server.program(entry), home)


def _hook(client: Client, document: Document, keys: list[str | int] | None) -> Check:
    name = f"{client.label} hook"
    if not keys:
        return Check(name, "warning", f"Not in {document.path}, so new chats start without a handoff.", _fix(client))
    command = document.get([*keys, "command"], str) or ""
    if command.startswith("& "):
        command = command[2:].replace("''", "'\"'\"'")
    args = document.get([*keys, "args"], list)
    try:
        words = [command, *map(str, args)] if args else shlex.split(command)
    except ValueError as error:
        return Check(name, "failed", f"Its command in {document.path} is malformed: {error}.", _fix(client))
    home = words[words.index("--home") + 1] if "--home" in words[:-1] else None
    return _command(client, name, document, words[0], home)


def _script(client: Client, script: Script, document: Document) -> Check:
    name = f"{client.label} hook"
    if not script.find(document):
        return Check(name, "warning", f"Not in {document.path}, so new chats start without a handoff.", _fix(client))
    if not (settings := script.installed_settings(document)):
        return Check(name, "warning", f"{document.path} was edited, or is of another version.", _fix(client))
    return _command(client, name, document, str(settings["program"]), str(settings["home"]))


def _command(client: Client, name: str, document: Document, program: str, home: str | None) -> Check:
    if not shutil.which(program):
        return Check(name, "failed", f"{document.path} runs {program}, which is not there.", _fix(client))
    if home and absolute(home).resolve() != client.installation.home.resolve():
        return Check(name, "warning", f"It uses another memory, in {home}.", _fix(client))
    return Check(name, "ok", f"Registered in {document.path}.")


def _fix(client: Client) -> str:
    return f"Run `memcore setup {client.name}`."
