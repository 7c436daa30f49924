"""A model that follows a script, behind Anthropic's Messages API, OpenAI's Responses API and the Gemini API."""

import json
import threading
import uuid
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _new_id():
    return uuid.uuid4().hex


@dataclass
class Call:
    """A step that calls a tool. Text as arguments makes a free-form call. Any other step is the text of an answer."""

    name: str
    arguments: dict | str
    namespace: str | None = None
    id: str = field(default_factory=_new_id)


@dataclass
class Delegation(Call):
    """A call that starts a subagent, which answers at once. The script goes on when it has."""

    opening: str = ""
    """The conversation in the subagent's request, as text."""
    asked: threading.Event = field(default_factory=threading.Event)


@dataclass
class Reasoned:
    """An answer of the Responses API that follows encrypted reasoning."""

    text: str
    encrypted: str


@dataclass
class Exchange:
    """What a client sent while the model played one script."""

    steps: deque
    requests: list[dict] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    session: str | None = None
    turn: str | None = None
    delegation: Delegation | None = None

    @property
    def opening(self):
        return self.conversation(0)

    def conversation(self, number):
        """The conversation in one request, as text."""
        return "\n".join(_texts(_conversation(self.requests[number])))

    def result(self, call):
        """The text that the model got back for a call."""
        for item in _conversation(self.requests[-1]):
            for part in item["content"] if isinstance(item.get("content"), list) else [item]:
                if part.get("tool_use_id") == call.id or (part.get("call_id") == call.id and "output" in part):
                    return "\n".join(_texts(part))
        raise AssertionError(f"The client sent no result for {call}")


def _conversation(request):
    return request.get("messages") or request.get("contents") or request["input"]


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, dict):
        yield from _texts(
            [value.get(key) for key in ("text", "content", "output", "parts", "functionResponse", "response")]
        )


def _messages_events(request, step):
    if isinstance(step, Call):
        name = f"{step.namespace}__{step.name}" if step.namespace else step.name
        block = {"type": "tool_use", "id": step.id, "name": name, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}, "tool_use"
    else:
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    message = {"id": f"msg_{_new_id()}", "type": "message", "role": "assistant", "model": request["model"]}
    yield "message_start", {"message": message | {"content": [], "usage": {"input_tokens": 100, "output_tokens": 1}}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}
    yield "message_stop", {}


def _responses_item(step):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        return {
            "type": "message",
            "id": f"msg_{_new_id()}",
            "role": "assistant",
            "phase": "final_answer",
            "content": content,
        }
    call = {"call_id": step.id, "name": step.name}
    if isinstance(step.arguments, str):
        return call | {"type": "custom_tool_call", "input": step.arguments}
    return call | {"type": "function_call", "namespace": step.namespace, "arguments": json.dumps(step.arguments)}


def _responses_events(request, step):
    response = {"id": f"resp_{_new_id()}"}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield "response.created", {"response": response}
    if isinstance(step, Reasoned):
        reasoning = {"type": "reasoning", "id": f"rs_{_new_id()}", "summary": [], "encrypted_content": step.encrypted}
        yield "response.output_item.done", {"item": reasoning}
        step = step.text
    yield "response.output_item.done", {"item": _responses_item(step)}
    yield "response.completed", {"response": response | {"usage": usage}}


def _gemini_events(request, step):
    part = {"functionCall": {"name": step.name, "args": step.arguments}} if isinstance(step, Call) else {"text": step}
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 30, "candidatesTokenCount": 10}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield None, {"candidates": [candidate], "usageMetadata": usage}


_ENDPOINTS = {"messages": _messages_events, "responses": _responses_events, "streamGenerateContent": _gemini_events}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        events = _ENDPOINTS.get(self.path.partition("?")[0].replace(":", "/").rpartition("/")[2])
        if events is None:
            self.send_error(404)
            return
        request = json.loads(body)
        step = self.server.next_step(self.path, request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, data in events(request, step):
            name = f"event: {kind}\n" if kind else ""
            self.wfile.write(f"{name}data: {json.dumps({'type': kind} | data)}\n\n".encode())

    def log_message(self, *_):
        pass


class ScriptedApi(ThreadingHTTPServer):
    """Serves on a socket that already listens. As a proxy, it refuses everything."""

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = "http://{}:{}".format(*listener.getsockname())
        self._exchange = Exchange(deque())

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()

    @contextmanager
    def playing(self, steps):
        """Answer each request with the next step, and fail unless the client asked for exactly those."""
        self._exchange = exchange = Exchange(deque(steps))
        yield exchange
        assert len(exchange.requests) == len(steps), f"{len(exchange.requests)} requests for {len(steps)} steps"

    def next_step(self, path, request):
        # A request that offers no tools is a client's own errand, such as naming the session.
        if not request.get("tools"):
            return "Untitled"
        exchange = self._exchange
        if delegation := exchange.delegation:
            if delegation.id not in json.dumps(request):
                delegation.opening = "\n".join(_texts(_conversation(request)))
                delegation.asked.set()
                return "The errand is done."
            delegation.asked.wait(30)
            # Codex asks once more if its subagent ends during the last answer.
            if not exchange.steps and "<subagent_notification>" in json.dumps(_conversation(request)[-1]):
                return "Noted."
        exchange.requests.append(request)
        exchange.paths.append(path)
        step = exchange.steps.popleft() if exchange.steps else "The script has ended."
        if isinstance(step, Delegation):
            exchange.delegation = step
        return step
