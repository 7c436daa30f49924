"""A plain reading of raw transcripts: what the human said, and which commands ran. It shares no code with the product."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from eval.staged import History

Record = dict[str, Any]

_MACHINE = re.compile(
    r"<(task-notification|agent-notification|local-command-|bash-std|teammate-message|heartbeat)"
    r"|\{\"task_id\"|\[Request interrupted|Implement the following plan:|Operation stopped by hook:"
)
_WRAPPER = re.compile(r"<(system[-_]\w+|ide_\w+)>.*?</\1>", re.DOTALL)
_REFUSAL = "The user doesn't want to proceed with this tool use"
_CANNED_REASON = "The user wants to clarify these questions"


@dataclass(frozen=True)
class Said:
    file: Path
    at: datetime
    kind: str
    text: str
    required: bool = True
    """False for a bare `/clear`, a `!` command, a withdrawn prompt, and the description of an option that was chosen."""


@dataclass
class Call:
    file: Path
    at: datetime
    command: str
    required: bool = True
    """False for the user's own `!` command, and for a subagent's call that its parent's transcript only echoes."""
    output: str = ""
    ended: datetime | None = None
    failed: bool = False
    refused: bool = False
    running: bool = False


@dataclass
class Reading:
    said: list[Said] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    shapes: Counter[str] = field(default_factory=Counter)
    fruitful: set[str] = field(default_factory=set)
    seen: set[str] = field(default_factory=set)
    """Record ids, since a resumed session's file repeats the records of the one before."""

    def count(self, shape: str, *, fruitful: bool) -> None:
        self.shapes[shape] += 1
        if fruitful:
            self.fruitful.add(shape)


def read(history: History) -> Reading:
    reading = Reading()
    for path in history.transcripts["claude"]:
        _Claude(path, reading).read()
    for path in history.transcripts["codex"]:
        _Codex(path, reading).read()
    return reading


def _records(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                yield json.loads(line)


def _time(record: Record) -> datetime:
    return datetime.fromisoformat(record["timestamp"])


def _blocks(content: str | list[Record] | None) -> list[Record]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content: str | list[Record] | None) -> str:
    return "\n".join(block["text"] for block in _blocks(content) if "text" in block)


def _tag(name: str, text: str) -> str:
    found = re.search(rf"<{name}>(.*?)</{name}>", text, re.DOTALL)
    return found[1].strip() if found else ""


def _shape(*names: str | None, text: str = "") -> str:
    opening = re.match(r"\s*(<[\w-]+)", text)
    return " ".join(filter(None, (*names, opening and f"{opening[1]}>")))


class _Claude:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.queue: list[Said] = []
        self.calls: dict[str, Call] = {}

    def read(self) -> None:
        for record in _records(self.path):
            identity = record.get("uuid") or json.dumps(record)
            if identity not in self.reading.seen:
                self.reading.seen.add(identity)
                self._record(record)
        # A queued prompt that is handed over in the middle of a turn may leave no other record.
        self.reading.said += self.queue

    def _record(self, record: Record) -> None:
        kind, attachment, data = record["type"], record.get("attachment", {}), record.get("data", {})
        text, fruitful = "", False
        if kind in ("user", "assistant"):
            fruitful = self._tools(record, required=True)
        if kind == "user":
            text = _text(record["message"]["content"])
            # Text beside a tool's result was typed when allowing that tool.
            fruitful |= self._typed(record, text, "approval" if fruitful else "prompt")
        elif kind == "queue-operation":
            text = _text(record.get("content"))
            fruitful = self._queued(record, text)
        elif attachment.get("type") == "queued_command":
            text = _text(attachment["prompt"])
            fruitful = self._typed(record, text, "queued")
        elif record.get("subtype") == "local_command":
            text = record["content"]
            fruitful = self._typed(record, text, "prompt")
        elif data.get("type") == "agent_progress":
            fruitful = self._tools(data["message"], required=False)
        detail = record.get("subtype") or record.get("operation") or attachment.get("type") or data.get("type")
        flags = [flag for flag in ("isMeta", "isCompactSummary", "isSidechain") if record.get(flag)]
        self.reading.count(_shape("claude", kind, detail, *flags, text=text), fruitful=fruitful)

    def _human(self, record: Record, text: str, kind: str) -> Said | None:
        text = _WRAPPER.sub("", text).strip()
        if not text or _MACHINE.match(text) or record.get("entrypoint", "").startswith("sdk"):
            return None
        if record.get("isMeta") or record.get("isCompactSummary") or record.get("isSidechain"):
            return None
        if text.startswith("<command-"):
            arguments = _tag("command-args", text)
            typed = f"{_tag('command-name', text)} {arguments}".strip()
            return Said(self.path, _time(record), "command", typed, required=bool(arguments))
        if text.startswith("<bash-input>"):
            return Said(self.path, _time(record), "shell", _tag("bash-input", text), required=False)
        return Said(self.path, _time(record), kind, text, required=not re.fullmatch(r"/[\w:-]+", text))

    def _typed(self, record: Record, text: str, kind: str) -> bool:
        if said := self._human(record, text, kind):
            self.queue = [waiting for waiting in self.queue if f"\n{waiting.text}\n" not in f"\n{said.text}\n"]
            self.reading.said.append(said)
            if said.kind == "shell":
                self.reading.calls[said.at.isoformat()] = Call(self.path, said.at, said.text, required=False)
        return said is not None

    def _queued(self, record: Record, text: str) -> bool:
        if not (said := self._human(record, text, "queued")):
            return False
        if record["operation"] == "enqueue":
            self.queue.append(said)
        elif record["operation"] == "popAll":
            self.queue = [waiting for waiting in self.queue if waiting.text != said.text]
            self.reading.said.append(Said(self.path, said.at, "withdrawn", said.text, required=False))
        return True

    def _tools(self, record: Record, *, required: bool) -> bool:
        blocks = _blocks(record["message"]["content"])
        for block in blocks:
            if block["type"] == "tool_use" and block["name"] == "Bash":
                call = Call(self.path, _time(record), block["input"].get("command", ""), required)
                identity = f"{block['id']} {call.at}"  # Publishers redact some ids, which then repeat.
                self.calls[block["id"]] = self.reading.calls.setdefault(identity, call)
            elif block["type"] == "tool_result":
                self._result(record, block)
        return any(block["type"] in ("tool_use", "tool_result") for block in blocks)

    def _result(self, record: Record, block: Record) -> None:
        output, result = _text(block.get("content")), record.get("toolUseResult")
        call = self.calls.pop(block["tool_use_id"], None)
        if output.startswith(_REFUSAL):
            if call:
                call.refused = True
            reason = _WRAPPER.sub("", output.partition("the user said:")[2]).strip()
            if reason.startswith(_CANNED_REASON):
                for answer in re.findall(r"(?m)^ +Answer: (.+)", reason):
                    self.reading.said.append(Said(self.path, _time(record), "answer", answer))
            elif reason:
                self.reading.said.append(Said(self.path, _time(record), "refusal", reason))
        elif call:
            call.output, call.ended, call.failed = output, _time(record), bool(block.get("is_error"))
            call.running = output.startswith("Command running in background")
        elif isinstance(result, dict) and "answers" in result:
            self._answers(record, result)

    def _answers(self, record: Record, result: Record) -> None:
        options = {asked["question"]: asked.get("options", []) for asked in result.get("questions", [])}
        for question, answer in result["answers"].items():
            note = result.get("annotations", {}).get(question, {}).get("notes", "")
            for text in filter(None, dict.fromkeys((answer.strip(), note.strip()))):
                self.reading.said.append(Said(self.path, _time(record), "answer", text))
            for option in options.get(question, []):
                if f", {option['label']}, " in f", {answer}, ":
                    chosen = Said(self.path, _time(record), "option", option.get("description", ""), required=False)
                    self.reading.said.append(chosen)


class _Codex:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.calls: dict[str, Call] = {}
        self.running: dict[str, Call] = {}

    def read(self) -> None:
        records = list(_records(self.path))
        source = records[0].get("payload", {}).get("source") if records else None
        attended = isinstance(source, str) and source != "exec"
        for record in records:
            payload = record.get("payload", {})
            item = payload.get("item", {})
            kind, text, fruitful = item.get("type") or payload.get("type"), "", False
            if kind in ("user_message", "UserMessage") and attended:
                self._typed(record, payload.get("message") or _text(item.get("content")))
                fruitful = True
            elif kind == "function_call":
                fruitful = self._call(record, payload)
            elif kind == "function_call_output":
                fruitful = self._output(record, payload)
            elif kind == "message":
                text = _text(payload["content"])
            shape = _shape("codex", record.get("type"), kind, payload.get("role") or payload.get("name"), text=text)
            self.reading.count(shape, fruitful=fruitful)

    def _typed(self, record: Record, message: str) -> None:
        """The app puts what it attaches, comments on a diff among it, under headings before the request."""
        *before, request = re.split(r"## My request(?: for Codex)?:", _WRAPPER.sub("", message), maxsplit=1)
        for comment in re.findall(r"(?ms)^Comment:\s*(.*?)(?=^#|\Z)", "".join(before)):
            self.reading.said.append(Said(self.path, _time(record), "comment", comment.strip()))
        if request.strip() and not _MACHINE.match(request.strip()):
            self.reading.said.append(Said(self.path, _time(record), "prompt", request.strip()))

    def _call(self, record: Record, payload: Record) -> bool:
        name, identity = payload["name"], payload["call_id"]
        if name == "write_stdin":
            if call := self.running.get(str(json.loads(payload["arguments"]).get("session_id"))):
                self.calls[identity] = call
            return True
        if name == "exec_command":
            command = json.loads(payload["arguments"]).get("cmd", "")
        elif name.endswith("create_pull_request"):
            command = "gh pr create"
        else:
            return False
        if identity not in self.reading.calls:  # A fork repeats its parent's calls, with new times.
            self.calls[identity] = self.reading.calls[identity] = Call(self.path, _time(record), command)
        return True

    def _output(self, record: Record, payload: Record) -> bool:
        if not (call := self.calls.get(payload["call_id"])):
            return False
        head, _, output = _text(payload["output"]).partition("Output:\n")
        call.output += output or head
        call.ended = _time(record)
        call.failed = bool(re.search(r"exited with code (?!0)", head))
        if process := re.search(r"running with session ID (\d+)", head):
            self.running[process[1]] = call
        call.running = process is not None
        return True
