"""Reads one session on from its mark."""

import re
from pathlib import PurePath

from msgspec.structs import replace

from ingest.masking import redact
from ingest.records import Record, Retraction, SessionFacts, Title
from ingest.sources.fields import identifier, redact_name
from ingest.sources.opencode import SOURCE
from ingest.sources.opencode.rows import START, Chats, Message, Session, moment
from ingest.sources.opencode.state import Mark
from ingest.sources.opencode.turns import Turns

_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-")


def read(chats: Chats, session: Session, mark: Mark) -> tuple[list[Record], int]:
    """Moves the mark. Returns the records, and how many rows were not understood."""
    turns, ancestors = Turns(session, replace(mark.state)), _ancestors(chats, session)
    messages = chats.messages(session.id, mark.state.place)
    if not messages and mark.seen == START:
        return [], 0
    for name in ancestors + ([session.id] if mark.state.has_private else []):
        for message in chats.private_messages(name):
            if name != session.id or message.place <= mark.state.place:
                turns.learn_private(message)
    turns.records += [_facts(chats, session, ancestors, messages), *_retractions(chats, session, mark)]
    _take(turns, messages, mark)
    if session.title and not _UNTITLED.match(session.title):
        turns.records.append(Title(turns.echoes.hide(redact(session.title)), turns.name))
    return turns.records, turns.unknown


def _take(turns: Turns, messages: list[Message], mark: Mark) -> None:
    """A crash leaves a reply open for good, so a later one ends it too."""
    replies = [each.place for each in messages if each.role != "user" and (each.parts or each.time.completed)]
    for message in messages:
        finished = bool(message.time.completed) or message.place < max(replies[-1:], default=START)
        turns.take(message, finished=finished)
        mark.seen, mark.seen_until = message.place, max(mark.seen_until, message.ended)
        if finished:
            mark.state = replace(turns.state, place=message.place)
        elif message.role != "user":  # Prompts that are queued behind it wait, to be stored in their order.
            break


def _ancestors(chats: Chats, session: Session) -> list[str]:
    found: list[str] = []
    below: Session | None = session
    while below and below.parent and below.parent not in found:
        found.append(below.parent)
        below = chats.session(below.parent)
    return found


def _facts(chats: Chats, session: Session, ancestors: list[str], messages: list[Message]) -> SessionFacts:
    facts = SessionFacts(SOURCE.name, identifier(session.id), redact_name(session.directory))
    facts.parent = identifier(ancestors[-1]) if ancestors else None
    if session.repository and not PurePath(session.directory).is_relative_to(session.repository):
        facts.worktree_of = redact_name(session.repository)
    facts.in_git = bool(session.repository)
    copies = [message for message in messages if message.time.created < session.time.created]
    if copies and (original := chats.original(copies[-1])):
        facts.copied_from = identifier(original)
    return facts


def _retractions(chats: Chats, session: Session, mark: Mark) -> list[Retraction]:
    """The first prompt after `/undo` deletes the messages that were undone. Until then, `/redo` brings them back."""
    if mark.seen == START:
        return []
    kept = chats.latest(session.id, mark.seen)
    if kept and kept.place == mark.seen:
        return []
    mark.seen = kept.place if kept else START
    return [Retraction(identifier(session.id), moment(kept.ended if kept else 0), moment(mark.seen_until))]
