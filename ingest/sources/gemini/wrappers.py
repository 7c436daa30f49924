"""Takes off what Gemini CLI puts around a prompt and a command's output. Standard library only: hooks use it too."""

import re

SHELL_TOOL = "run_shell_command"
_REFERENCED_FILES = "--- Content from referenced files ---"
_OPENING = re.compile(r"\A(?:<untrusted_context>\n)?(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.S)
_CLOSING = re.compile(
    r"(?:Exit Code: (?:(?P<code>-?\d{1,9})|\(none\))|Signal: (?:\(none\)|0|(?P<signal>\w+))|(?:Error|Stderr): \((?:none|empty)\)"
    r"|(?:Background PIDs|Process Group PGID): .*|</untrusted_context>|)"
)


def without_files(prompt: str) -> str:
    """Without the contents of the files that it names with `@`."""
    return prompt.partition(_REFERENCED_FILES)[0].strip()


def shell_output(report: str) -> tuple[str, int | None, bool]:
    """A command's own output, its exit code if that is told, and whether it failed."""
    lines, code, killed = _OPENING.sub("", report).split("\n"), None, False
    while lines and (field := _CLOSING.fullmatch(lines[-1])):
        code, killed = int(field["code"]) if field["code"] else code, killed or bool(field["signal"])
        lines.pop()
    return "\n".join(lines).removeprefix("(empty)").strip("\n"), code, killed or bool(code)
