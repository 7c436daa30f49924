"""The `memcore` command. What an agent's session starts, and what a running service can answer, skips the heavy imports."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

from memory_core.base.paths import default_home, ensure_home

_EVERYDAY: dict[tuple[str, ...], str] = {
    **{(name,): "daily" for name in ("search", "review", "card", "read")},
    **{(name,): "handoff" for name in ("resume", "remember")},
    ("status",): "running",
    **{(group, "list"): group for group in ("memory", "candidates", "sessions", "notes", "projects")},
    **{("memory", name): "memory" for name in ("search", "show", "twins", "add")},
}
"""The commands that the service answers, each with its module."""
_HOOKS = [["hook", name] for name in ("session-start", "prompt", "tool", "subagent")]
_GREETING_WAIT, _ANSWER_WAIT = 1, 7
_TOOLSETS = {
    (): "all",
    **{form: name for name in ("all", "memory") for form in [("--toolset", name), (f"--toolset={name}",)]},
}


def _search_pythonpath_last() -> None:
    """The user's PYTHONPATH may lead to their own project, whose `ingest` package must not be imported for ours."""
    theirs = {os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    theirs.discard(str(Path(__file__).parent.parent))
    sys.path.sort(key=lambda path: path in theirs)


def _home() -> Path:
    from memory_core.base import environment

    environment.fall_back_on_saved(home := default_home())
    return home


def _ask_service(arguments: list[str]) -> bool:
    """These commands store nothing twice, so after any trouble they run here instead, and report it."""
    from memory_core.doors import link

    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    hello = {
        "kind": "command",
        "arguments": arguments,
        "folder": link.project_folder(),
        "colour": colour,
        "passing": True,
    }
    try:
        connection = link.connect(_home(), hello, _GREETING_WAIT)
        answer = connection.answer(_ANSWER_WAIT) if connection else {}
        for name, stream in (("err", sys.stderr), ("out", sys.stdout)) if answer else ():
            stream.buffer.write(answer[name].encode(errors="replace"))
            stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return True
    except (OSError, ValueError):
        return False
    return bool(answer)


def _run(arguments: list[str], module: str | None = None) -> int:
    gc.set_threshold(50_000)  # A command makes many records and few cycles.
    from memory_core.doors.cli import app

    app.command(module)
    gc.freeze()  # Nor need the collector walk the imported modules, then or at exit.
    return app.run(arguments, module)


def _run_and_leave_service(arguments: list[str], module: str) -> int:
    """The service starts only afterwards, so as to take neither a core nor the transcripts from this command."""
    from memory_core.base.errors import MemcoreError
    from memory_core.doors import control, daemon

    with suppress(MemcoreError):  # The command reports a home that cannot be used.
        daemon.start_postgres_meanwhile(ensure_home(_home()))
    if not (code := _run(arguments, module)):
        with suppress(OSError):
            control.order(_home())
    return code


def main() -> None:
    _search_pythonpath_last()
    arguments = [os.fsencode(argument).decode(errors="replace") for argument in sys.argv[1:]]
    if arguments[:1] == ["--plugin"] and len(arguments) > 2:
        from memory_core.base import registration
        from memory_core.doors import standby

        if arguments[1] in registration.FILES:
            if registration.exists(arguments[1]):
                return standby.serve() if arguments[2] == "mcp" else None
            del arguments[:2], sys.argv[1:3]
    # For schedulers and hooks, which cannot set a variable.
    at = 2 if arguments[:2] in _HOOKS else 0
    if arguments[at : at + 1] == ["--home"] and len(arguments) > at + 1:
        os.environ["MEMCORE_HOME"] = sys.argv[at + 2]
        del arguments[at : at + 2]
    if arguments in _HOOKS:
        from memory_core.doors import hook

        return hook.run(arguments[1], _home)
    if arguments[:1] == ["mcp"] and (toolset := _TOOLSETS.get(tuple(arguments[1:]))):
        from memory_core.doors.forwarder import Forwarder

        return Forwarder(_home(), toolset).run()
    module = _EVERYDAY.get(tuple(arguments[:1])) or _EVERYDAY.get(tuple(arguments[:2]))
    if not module or any(word in ("-h", "--help") or word.startswith(("-o", "--output")) for word in arguments):
        raise SystemExit(_run(arguments))
    raise SystemExit(0 if _ask_service(arguments) else _run_and_leave_service(arguments, module))


if __name__ == "__main__":
    main()
