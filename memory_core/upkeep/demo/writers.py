"""Writes transcripts as the clients do, so that invented history goes through the real readers."""

import json
import re
import uuid
from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self


class Writer(ABC):
    """One session. Each line is `pace` seconds after the last, and reaches the file with `save`."""

    def __init__(
        self, home: Path, cwd: str, at: datetime, *, branch: str = "main", pace: float = 20, name: str = ""
    ) -> None:
        self.home, self.cwd, self.at, self.branch, self.pace = home, cwd, at, branch, pace
        self.id = name or str(uuid.uuid5(uuid.NAMESPACE_URL, f"{type(self).__name__} {cwd} {at}"))
        self.lines: list[str] = []
        self._count = 0
        self.path = self._begin()

    @abstractmethod
    def _begin(self) -> Path: ...

    @abstractmethod
    def ask(self, text: str) -> Self: ...

    @abstractmethod
    def say(self, text: str, *, final: bool = True) -> Self: ...

    @abstractmethod
    def run(self, command: str, output: str = "", exit_code: int = 0) -> Self: ...

    @abstractmethod
    def edit(self, path: str, diff: str = "") -> Self: ...

    @abstractmethod
    def plan(self, steps: dict[str, str]) -> Self: ...

    def commit(self, sha: str, subject: str) -> Self:
        return self.run(f'git commit -am "{subject}"', f"[{self.branch} {sha}] {subject}\n 1 file changed")

    def save(self) -> Self:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.writelines(self.lines)
        self.lines.clear()
        return self

    def write(self, **record: Any) -> None:
        self.at += timedelta(seconds=self.pace)
        stamp = self.at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self.lines.append(json.dumps({"timestamp": stamp, **record}, ensure_ascii=False, separators=(",", ":")) + "\n")

    def _next_id(self) -> str:
        self._count += 1
        return f"{self.id}-{self._count}"


class ClaudeWriter(Writer):
    _open_reply: str | None = None

    def _begin(self) -> Path:
        return self.home / "projects" / re.sub(r"[^A-Za-z0-9]", "-", self.cwd)[:200] / f"{self.id}.jsonl"

    def record(self, kind: str, **more: Any) -> None:
        envelope = {"uuid": self._next_id(), "sessionId": self.id, "cwd": self.cwd, "gitBranch": self.branch}
        self.write(**{"type": kind, "isSidechain": False, "version": "2.1.358", **envelope, **more})

    def _reply(self, block: dict[str, Any]) -> None:
        usage = {"input_tokens": 12, "cache_read_input_tokens": 9_000, "output_tokens": 20 + len(str(block)) // 4}
        self._last_reply, self._open_reply = self._open_reply or "msg_" + self._next_id(), None
        message = {"id": self._last_reply, "role": "assistant", "model": "demo-model", "usage": usage}
        self.record("assistant", message=message | {"content": [block]})

    def tool(self, name: str, given: dict[str, Any], output: str, *, failed: bool = False, details: Any = None) -> Self:
        call = "toolu_" + self._next_id()
        self._reply({"type": "tool_use", "id": call, "name": name, "input": given})
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        self.record("user", message={"role": "user", "content": [result]}, toolUseResult=details)
        return self

    def ask(self, text: str) -> Self:
        self.record("user", message={"role": "user", "content": text})
        return self

    def say(self, text: str, *, final: bool = True) -> Self:
        self._reply({"type": "text", "text": text})
        self._open_reply = None if final else self._last_reply  # The tool call that follows is part of this reply.
        return self

    def run(self, command: str, output: str = "", exit_code: int = 0) -> Self:
        shown = f"Exit code {exit_code}\n{output}" if exit_code else output
        details = f"Error: {shown}" if exit_code else {"stdout": output, "stderr": "", "interrupted": False}
        return self.tool("Bash", {"command": command}, shown, failed=bool(exit_code), details=details)

    def edit(self, path: str, diff: str = "") -> Self:
        given = {"file_path": f"{self.cwd}/{path}", "old_string": "", "new_string": diff}
        return self.tool("Edit", given, "The file has been updated.", details={"originalFile": diff})

    def plan(self, steps: dict[str, str]) -> Self:
        return self.tool("TodoWrite", {"todos": [{"content": c, "status": s} for c, s in steps.items()]}, "Updated.")


class CodexWriter(Writer):
    def _begin(self) -> Path:
        self._ordinal = 0
        meta = {
            "id": self.id,
            "cwd": self.cwd,
            "source": "cli",
            "model_provider": "openai",
            "history_mode": "paginated",
        }
        self.record("session_meta", **meta, git={"branch": self.branch})
        self.record("turn_context", cwd=self.cwd, model="demo-model")
        return self.home / f"sessions/{self.at:%Y/%m/%d}/rollout-{self.at:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"

    def record(self, kind: str, /, **payload: Any) -> None:
        self.write(ordinal=self._ordinal, type=kind, payload=payload)
        self._ordinal += 1

    def _item(self, kind: str, item_id: str, **item: Any) -> None:
        self.record("event_msg", type="item_completed", item={"type": kind, "id": item_id, **item})

    def _usage(self, written: object) -> None:
        usage = {"input_tokens": 9_000, "cached_input_tokens": 8_000, "output_tokens": 20 + len(str(written)) // 4}
        self.record("token_usage_record", thread_id=self.id, response_id=self._next_id(), usage=usage)

    def _call(self, name: str, given: dict[str, Any]) -> str:
        call = "call_" + self._next_id()
        self.record("response_item", type="function_call", name=name, arguments=json.dumps(given), call_id=call)
        self._usage(given)
        return call

    def ask(self, text: str) -> Self:
        self.record("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])
        self._item("UserMessage", self._next_id(), content=[{"type": "text", "text": text}])
        return self

    def say(self, text: str, *, final: bool = True) -> Self:
        phase = "final_answer" if final else "commentary"
        self._item("AgentMessage", self._next_id(), content=[{"type": "Text", "text": text}], phase=phase)
        self.record("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": text}])
        self._usage(text)
        return self

    def run(self, command: str, output: str = "", exit_code: int = 0) -> Self:
        call = self._call("exec_command", {"cmd": command})
        self._item(
            "CommandExecution", call, command=["bash", "-c", command], aggregated_output=output, exit_code=exit_code
        )
        shown = f"Process exited with code {exit_code}\nOutput:\n{output}"
        self.record("response_item", type="function_call_output", call_id=call, output=shown)
        return self

    def edit(self, path: str, diff: str = "") -> Self:
        call = self._call("apply_patch", {"input": f"*** Begin Patch\n*** Update File: {path}\n{diff}\n*** End Patch"})
        self._item("FileChange", call, changes={f"{self.cwd}/{path}": {"unified_diff": diff}}, status="completed")
        return self

    def plan(self, steps: dict[str, str]) -> Self:
        self._call("update_plan", {"plan": [{"step": step, "status": status} for step, status in steps.items()]})
        return self
