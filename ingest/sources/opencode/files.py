"""The chats of versions before 1.2: a JSON file for each session, message and part, under `storage/`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ingest.sources.files import describe, walk
from ingest.sources.opencode import SOURCE
from ingest.sources.opencode.rows import START, Message, Place, Session, Time, message_of, part_of
from ingest.sources.reader import Transcript


def find(home: Path, unreadable: list[OSError]) -> Iterator[Transcript]:
    """Each session's file, oldest first: ids count down. Its last message is written again when a reply ends."""
    messages = f"{home}/storage/message"
    for path in sorted(walk(home / "storage" / "session", (".json",), unreadable), key=os.path.basename, reverse=True):
        name = os.path.basename(path).removesuffix(".json")
        with suppress(FileNotFoundError):
            if transcript := describe(SOURCE.name, home, path, name):
                if last := max(_names(f"{messages}/{name}"), default=None):
                    transcript.signature += f" {last} {os.stat(f'{messages}/{name}/{last}').st_mtime_ns}"
                yield transcript


def _names(folder: Path | str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.endswith(".json")]
    except FileNotFoundError:
        return []


class Files:
    def __init__(self, transcript: Transcript) -> None:
        self._storage, self._sessions = transcript.home / "storage", Path(transcript.path).parent
        self.size = 0
        """How much was read."""

    def session(self, name: str) -> Session | None:
        try:
            session = msgspec.json.decode(self._read(self._sessions / f"{name}.json"), type=Session)
        except FileNotFoundError:
            return None
        with suppress(FileNotFoundError, msgspec.DecodeError):
            match msgspec.json.decode(self._read(self._storage / "project" / f"{self._sessions.name}.json")):
                case {"vcs": "git", "worktree": str(folder)}:
                    session.repository = folder
        return session

    def messages(self, session: str, after: Place) -> list[Message]:
        return [self._whole(message) for message in self._listed(session) if message.place > after]

    def private_messages(self, session: str) -> list[Message]:
        return self.messages(session, START)

    def latest(self, session: str, until: Place) -> Message | None:
        if (self._storage / "message" / session / f"{until[1]}.json").exists():  # It is empty while it is rewritten.
            return Message("", Time(until[0]), until[1])
        return next((message for message in reversed(self._listed(session)) if message.place <= until), None)

    def original(self, copy: Message) -> str | None:
        return None  # Only reading every session would tell.

    def _listed(self, session: str) -> list[Message]:
        folder = self._storage / "message" / session
        found = [message_of(name.removesuffix(".json"), self._read(folder / name), ()) for name in _names(folder)]
        return sorted(found, key=lambda message: message.place)

    def _whole(self, message: Message) -> Message:
        folder = self._storage / "part" / message.id
        message.parts = [part_of(self._read(folder / name)) for name in sorted(_names(folder))]
        return message

    def _read(self, path: Path) -> bytes:
        content = path.read_bytes()
        self.size += len(content)
        return content
