"""Each tool, page and everyday command, with 200,000 turns stored."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import httpx2

from eval import memory_corpus, standins
from eval.corpus import PROJECTS, Author, generate
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import cited, sandbox
from eval.speed.timing import Tool, command, latency, seconds, tools

_TURNS = 200_000
_ROUNDS = 7
_HERE = {"project": "project-0"}
_PAGES = """/ /week/2025-06-10 /month/2025-06-10 /memory /inbox /search /search?q=return+the+list /turn/5000 /projects
/projects/1 /rescue /rescue?q=file /status /api/cards/latest /api/search?q=return+the+list /api/memories"""
_COMMANDS = [
    *("review", "card", "search 'return the list'", "read turn 5000", "resume --project project-0", "status", "ingest"),
    *("remember -t decision 'Keep it' --project project-0", "memory list", "candidates list", "sessions list"),
    *("notes list --project project-0", "projects list", "codex doctor", "codex list", "hook session-start"),
]


def _repeated(name: str, work: Callable[[], object], at_most: float | None = None, rounds: int = _ROUNDS) -> Figure:
    return latency(name, [seconds(work) for _ in range(rounds)], f"With {_TURNS:,} turns and {standins.NOTE}.", at_most)


def run(inputs: Inputs) -> Iterator[Figure]:
    with sandbox() as box:
        generate(box.claude_home, box.codex_home, turns=_TURNS)
        command("ingest")
        standins.fill(box.core)
        for text in memory_corpus.memories()[:100]:
            box.remember(text)
        with tools(box) as tool:
            for project in ("all", _HERE["project"]):
                author = Author(seed=7)
                times = [seconds(tool, "context_search", query=author.query(), project=project) for _ in range(200)]
                yield latency(f"tool context_search in {project}", times, standins.NOTE, 30)
                yield latency(f"tool context_search in {project}, p95", times, standins.NOTE, 80)
            rounds = [dict(_each_tool(tool, number)) for number in range(_ROUNDS)]
            yield from (latency(f"tool {name}", [r[name] for r in rounds], standins.NOTE) for name in rounds[0])
            yield from _hooks(tool)
            base, token = command("diary", "--no-open").strip().split("/?token=")
            headers = {"authorization": f"Bearer {token}"}
            with httpx2.Client(base_url=base, headers=headers, follow_redirects=True, trust_env=False) as web:
                for path in _PAGES.split():
                    yield _repeated(f"page {path}", partial(lambda p: web.get(p).raise_for_status(), path), 150)
            for line in _COMMANDS:
                yield _repeated(f"memcore {line}", partial(command, *shlex.split(line)), rounds=3)


def _hooks(tool: Tool) -> Iterator[Figure]:
    """As `mcp_tool` hooks. The limits are twice those for a real history."""
    author, call = Author(seed=8), partial(tool, "hook", cwd=PROJECTS[0], session_id="timed")
    shell = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": {"stdout": "done"}}
    read = {"hook_event_name": "PostToolUse", "tool_name": "Read"}
    events: dict[str, tuple[Callable[[int], dict[str, Any]], int]] = {
        "a prompt": (lambda _: {"hook_event_name": "UserPromptSubmit", "prompt": author.query()}, 40),
        "a command": (lambda number: shell | {"tool_input": {"command": f"make part-{number}"}}, 10),
        "a file": (lambda number: read | {"tool_input": {"file_path": f"src/part_{number}.py"}}, 10),
    }
    for name, (event, at_most) in events.items():
        times = [seconds(partial(call, **event(number))) for number in range(200)]
        yield latency(f"hook at {name}", times, f"With {_TURNS:,} turns and {standins.NOTE}.", at_most)


def _each_tool(tool: Tool, number: int) -> list[tuple[str, float]]:
    times, texts = [], []

    def call(name: str, /, **arguments: Any) -> str:
        times.append((name, seconds(lambda: texts.append(tool(name, **arguments)))))
        return texts[-1]

    for name in ("get_daily_card", "get_daily_review", "review_long_term_memory", "review_pattern_candidates"):
        call(name)
    memory = cited("memory", call("upsert_preference", content=f"Use port {number}."))[0]
    call("temporal_query", query_string="Which port do I use?")
    call("get_memory_record", memory_id=memory)
    call(
        "archive_memory", memory_id=cited("memory", call("edit_memory", memory_id=memory, content=f"Port {number}."))[0]
    )
    evidence = [{"source_date": f"2025-03-0{day}", "summary": "Tested first"} for day in (1, 2, 3)]
    proposed = call("propose_pattern", description=f"Habit {number}", supporting_evidence=evidence)
    call("resolve_pattern", candidate_id=cited("candidate", proposed)[0], decision="confirm")
    call("context_read", ref=f"turn {5000 + number}")
    note = cited("note", call("context_remember", type="decision", content=f"Use queue {number}.", **_HERE))[0]
    call("context_record_test", command="pytest", passed=True, **_HERE)
    for name in ("context_checkpoint", "context_checkpoint_resume"):
        call(name, name=f"step-{number}", **_HERE)
    call("context_checkpoint_diff", before=f"step-{number}", **_HERE)
    for name in ("context_checkpoints", "context_resume"):
        call(name, **_HERE)
    call("context_forget", ref=f"note {note}")
    call("context_doctor")
    return times
