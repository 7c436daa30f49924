"""Asks the user directly, where the client can, before a reflective memory is written.

Each resolver runs again on every round of a call, so it writes nothing and always asks the same question.
"""

import secrets
from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.elicitation import AcceptedElicitation, ElicitationResult
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.resolve import Elicit
from mcp.server.request_state import RequestStateSecurity
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ConfigDict, Field

from memory_core.base.errors import MemcoreError
from memory_core.base.text import printable, statement
from memory_core.doors.caller import core
from memory_core.doors.mcp.toolkit import in_time
from memory_core.memories import browsing
from memory_core.memories.candidates import decisions
from memory_core.memories.candidates.model import Choice
from memory_core.memories.model import ANSWERED, CLIENT_APPROVAL, REPORTED, Consent

_DAYS_TO_ANSWER = 30


def sealing(secret: str | None) -> RequestStateSecurity:
    """The client holds an open question, sealed. With a secret that lasts, the next service can take its answer."""
    return RequestStateSecurity(keys=[f"questions of {secret or secrets.token_hex()}"], ttl=_DAYS_TO_ANSWER * 86_400)


async def explain_lapse(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    try:
        return await call_next(ctx)
    except MCPError as error:
        if error.data != {"reason": "invalid_request_state"}:
            raise
        text = (
            f"Nothing was stored: that answer is to another question, or to one over {_DAYS_TO_ANSWER} days old. "
            "Call again to ask the user again."
        )
        raise MCPError(error.code, text, error.data) from error


def _as_form(schema: dict[str, Any]) -> None:
    """Older Codex shows no form that has a title or a description, and a client may send a default back unasked."""
    del schema["title"], schema["description"]
    for field in schema["properties"].values():
        del field["default"]
    schema["required"] = list(schema["properties"])


class Notice(BaseModel):
    """A form with no field."""

    model_config = ConfigDict(json_schema_extra=_as_form)


class Agreement(Notice):
    """A form whose field someone has to set."""

    remember: bool = Field(False, title="Remember this")


class NotAsked(BaseModel):
    """The SDK reports any plain value as accepted; this one never counts as the user's answer."""


Question = Elicit[BaseModel] | NotAsked
Answer = ElicitationResult[BaseModel]


def _ask(context: Context, content: str) -> Question:
    elicitation = context.client_capabilities.elicitation if context.client_capabilities else None
    if elicitation is None or (elicitation.url is not None and elicitation.form is None):
        return NotAsked()
    question = f"Remember this about you, for future chats?\n\n{printable(statement(content, 'memory'))}"
    # With full access and approvals off, Codex itself declines a form that has a field, just as a user would, and
    # accepts one that has none. So there a refusal of the empty form is respected, and its acceptance proves nothing.
    return Elicit(question, Notice if _is_codex_with_full_access(context) else Agreement)


def _is_codex_with_full_access(context: Context) -> bool:
    match context.request_context.meta:
        case {"x-codex-turn-metadata": {"sandbox": "none" | "external"}}:
            return True
    return False


def about_statement(context: Context, content: str, namespace: str, confirmed_by_user: bool) -> Question:
    return _ask(context, content) if namespace == "reflective" and confirmed_by_user else NotAsked()


@in_time
def about_edit(context: Context, memory_id: int, content: str | None, confirmed_by_user: bool) -> Question:
    memory = browsing.record(core(), memory_id).memory
    return about_statement(context, content or memory.content, memory.namespace, confirmed_by_user)


@in_time
def about_candidate(context: Context, candidate_id: int, decision: Choice, confirmed_content: str | None) -> Question:
    wording = decisions.wording_to_confirm(core(), candidate_id, decision, confirmed_content)
    return NotAsked() if wording is None else _ask(context, wording)


def consent_from(answer: Answer, *, reported: bool) -> Consent:
    if not isinstance(answer, AcceptedElicitation):
        raise MemcoreError(
            "Nothing was stored: our question was declined or dismissed, by the user or by a client that is set never "
            "to ask. Do not call again unless they ask. They can store it themselves with `memcore memory` or "
            "`memcore candidates`; do not run those for them."
        )
    if isinstance(answer.data, Agreement) and "remember" in answer.data.model_fields_set:
        if not answer.data.remember:
            raise MemcoreError("Nothing was stored: the user answered no. Do not call again unless they ask.")
        return ANSWERED
    return REPORTED if reported else CLIENT_APPROVAL
