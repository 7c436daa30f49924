"""Asks the user directly, where the client can, before a reflective memory is written.

Each resolver runs again on every round of a call, so it writes nothing and always asks the same question.
"""

from mcp.server.elicitation import AcceptedElicitation, ElicitationResult
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.resolve import Elicit
from pydantic import BaseModel

from memory_core.candidates import decisions
from memory_core.candidates.model import Decision
from memory_core.errors import MemcoreError
from memory_core.mcp.toolkit import core
from memory_core.memories import queries
from memory_core.memories.model import ANSWERED, CLIENT_APPROVAL, REPORTED, Consent
from memory_core.text import printable, statement


class Agreement(BaseModel):
    """Accept to store it."""


class NotAsked(BaseModel):
    """The SDK reports any plain value as accepted; this one never counts as the user's answer."""


Question = Elicit[Agreement] | NotAsked
Answer = ElicitationResult[Agreement]


def _ask(context: Context, content: str) -> Question:
    elicitation = context.client_capabilities.elicitation if context.client_capabilities else None
    if elicitation is None or (elicitation.url is not None and elicitation.form is None):
        return NotAsked()
    return Elicit(f"Remember this about you, for future chats?\n\n{printable(statement(content, 'memory'))}", Agreement)


def about_statement(context: Context, content: str, namespace: str, confirmed_by_user: bool) -> Question:
    return _ask(context, content) if namespace == "reflective" and confirmed_by_user else NotAsked()


def about_edit(context: Context, memory_id: int, content: str, confirmed_by_user: bool) -> Question:
    with core().db.begin() as tx:
        return about_statement(context, content, queries.get(tx, memory_id).namespace, confirmed_by_user)


def about_candidate(context: Context, candidate_id: int, decision: Decision, confirmed_content: str | None) -> Question:
    with core().db.begin() as tx:
        candidate = decisions.pending(tx, candidate_id)
    if decision == "reject" or candidate.kind in ("preference", "note"):
        return NotAsked()
    return _ask(context, decisions.final_wording(candidate, decision, confirmed_content))


def consent_from(answer: Answer, *, reported: bool) -> Consent:
    if not isinstance(answer, AcceptedElicitation):
        raise MemcoreError(
            "Nothing was stored: the user was asked directly and did not accept. Do not call again unless they ask. "
            "They can do it themselves with `memcore memory` or `memcore candidates`."
        )
    if isinstance(answer.data, Agreement):
        return ANSWERED
    return REPORTED if reported else CLIENT_APPROVAL
