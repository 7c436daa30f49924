"""Ties what Claude Code later says of a background command to the call that started it."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ingest.activity import calls as activity
from ingest.records import Result, key_of
from ingest.sources.claude.lines import Block, Details, Line, decode_content, output_of, text_of

_STARTED = re.compile(r"Command running in background with ID: (\w+)")
_NOTICE = re.compile(
    r"<task-id>(\w+)</task-id>.{0,2000}?<summary>Background command [^\n]{0,4000}?exit code (\d{1,9})\)?</summary>",
    re.S,
)
_ASKED = re.compile(rb'/tasks/(\w+)\.output|"(?:task|bash|shell)_id": ?"(\w+)"')
_EXITED = re.compile(r"<exit_code>(\d{1,9})</exit_code>")
_WRAPPING = re.compile(r"^ *\d+[→\t]|^<(\w+)>[^\n]*</\1>$|</?(?:output|stdout|stderr)>", re.M)
_MAX_REMEMBERED = 50


class Background(Struct):
    tasks: dict[int, int] = {}
    """The key of the call that started each task, by the task's hashed id."""
    looks: dict[int, int] = {}
    """The same, by the key of a call that asks for the task's output."""

    def called(self, key: int, block: Block) -> None:
        asked = _ASKED.search(bytes(block.input)) if self.tasks else None
        if asked and (started := self.tasks.get(key_of((asked[1] or asked[2]).decode()))):
            _remember(self.looks, key, started)

    def answered(self, key: int, record: Line, block: Block) -> Iterator[Result]:
        details = record.tool_use_result
        task = details.background_task_id if isinstance(details, Details) else None
        if not task and isinstance(block.content, str) and (said := _STARTED.match(block.content)):
            task = said[1]
        if task:
            _remember(self.tasks, key_of(str(task)), key)
        if (started := self.looks.pop(key, None)) and not block.is_error:
            text = output_of(block)
            code = int(exited[1]) if (exited := _EXITED.search(text, 0, 500)) else None
            output = _WRAPPING.sub("", activity.trim_output(text))
            yield Result(started, None if code is None else code == 0, output, code, follow_up=True)

    def notified(self, record: Line) -> Iterator[Result]:
        if record.attachment:
            text = text_of(decode_content(record.attachment.prompt))
        else:
            text = text_of(record.message.content) if record.message and record.type == "user" else ""
        for task, code in _NOTICE.findall(text) if text.lstrip().startswith("<task-notification>") else ():
            if started := self.tasks.get(key_of(task)):
                yield Result(started, int(code) == 0, "", int(code))


def _remember(known: dict[int, int], name: int, key: int) -> None:
    known[name] = key
    if len(known) > _MAX_REMEMBERED:
        del known[next(iter(known))]
