"""Makes every form safe to submit twice: each carries a mark, and a repeat gets the first submission's answer."""

import asyncio
import hashlib
import re
import secrets

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FORM = re.compile(r'<form\b[^>]* method="post"[^>]*>')
_MARK = re.compile(rb"(?:^|&)once=")
_REMEMBERED = 100


def marked(html: str) -> str:
    """A rendered page, with a mark of its own in each form that writes. Users' text is escaped, so it holds no form."""
    return _FORM.sub(lambda form: f'{form[0]}<input type="hidden" name="once" value="{secrets.token_hex(8)}">', html)


class Once:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._answers: dict[tuple[str, bytes], asyncio.Task[list[Message]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            return await self._app(scope, receive, send)
        try:
            body = await request.body()
        except HTTPException as refusal:
            return await PlainTextResponse(refusal.detail, refusal.status_code)(scope, receive, send)
        key = scope["path"], hashlib.sha256(body).digest()
        # A task, so that a repeat that arrives while the first is still at work waits for it.
        answer = self._answers.get(key) or asyncio.create_task(self._answer(request, key))
        if _MARK.search(body):
            self._answers[key] = answer
            if len(self._answers) > _REMEMBERED:
                del self._answers[next(iter(self._answers))]
        for message in await asyncio.shield(answer):
            await send(dict(message))

    async def _answer(self, request: Request, key: tuple[str, bytes]) -> list[Message]:
        messages: list[Message] = []
        unread = [{"type": "http.request", "body": await request.body()}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        async def keep(message: Message) -> None:
            messages.append(message)

        try:
            await self._app(request.scope, receive, keep)
        finally:
            if not messages or messages[0]["status"] >= 400:  # What failed may be tried again.
                self._answers.pop(key, None)
        return messages
