"""Each tool, hook, page and everyday command, on the staged histories together or on 200,000 generated turns."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import httpx2

from eval import memory_corpus, questions, standins
from eval.corpus import Author, generate
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import Sandbox, cited, sandbox
from eval.speed.timing import Tool, command, latency, seconds, tools
from eval.staged import histories

_TURNS = 200_000
_QUERIES = 200
_ROUNDS = 7
_PAGES = """/ /week/{day} /month/{day} /memory /inbox /search /search?q=return+the+list /turn/100 /projects
/projects/{id} /rescue /rescue?q=file /status /api/cards/latest /api/search?q=return+the+list /api/memories"""
_COMMANDS = [
    *(
        "review",
        "card",
        "card month",
        "search 'return the list'",
        "read turn 100",
        "resume --project {name}",
        "status",
    ),
    *("ingest", "remember -t decision 'Keep it' --project {name}", "memory list", "candidates list", "sessions list"),
    *("notes list --project {name}", "lessons --project {name}", "projects list", "codex doctor", "codex list"),
    "hook session-start",
]
_LARGEST_PROJECT = """SELECT p.id, p.name, mode() WITHIN GROUP (ORDER BY cwd) AS folder, max(at)::date AS day
    FROM turns t JOIN sessions s ON s.id = session_id JOIN projects p ON p.id = project_id
    GROUP BY p.id ORDER BY count(*) DESC LIMIT 1"""


def run(inputs: Inputs) -> Iterator[Figure]:
    with sandbox() as box:
        generate(box.claude_home, box.codex_home, turns=_TURNS)
        author = Author(seed=7)
        yield from _measure(box, [author.query() for _ in range(_QUERIES)], slack=2)


def run_on_histories(inputs: Inputs) -> Iterator[Figure]:
    staged = histories(inputs)
    with sandbox() as box:
        for history in staged:
            box.copy_transcripts(history.home / ".claude", box.claude_home)
            box.copy_transcripts(history.home / ".codex", box.codex_home)
        yield from _measure(box, questions.spread(staged, _QUERIES), slack=1)


def _measure(box: Sandbox, queries: list[str], slack: int) -> Iterator[Figure]:
    """`slack` multiplies the limits of searches and hooks."""
    command("ingest")
    standins.fill(box.core)
    for text in memory_corpus.memories()[:100]:
        box.remember(text)
    [project] = box.rows(_LARGEST_PROJECT)
    about = f"With {box.json('status')['turns']:,} turns and {standins.NOTE}."
    with tools(box) as tool:
        for scope, name in (("all projects", "all"), ("one project", project.name)):
            times = [seconds(tool, "context_search", query=query, project=name) for query in queries]
            yield latency(f"tool context_search in {scope}", times, about, 15 * slack)
            yield latency(f"tool context_search in {scope}, p95", times, about, 40 * slack)
        rounds = [dict(_each_tool(tool, number, project.name)) for number in range(_ROUNDS)]
        yield from (latency(f"tool {name}", [r[name] for r in rounds], about) for name in rounds[0])
        for name, times, limit in _hooks(tool, project.folder, queries):
            yield latency(f"hook at {name}", times, about, limit * slack)
        for path, times in _pages(project):
            yield latency(f"page {path}", times, about, 150)
        for line in _COMMANDS:
            arguments = [word.format(name=project.name) for word in shlex.split(line)]
            yield latency(f"memcore {line}", [seconds(command, *arguments) for _ in range(3)], about)


def _pages(project: Any) -> Iterator[tuple[str, list[float]]]:
    base, token = command("diary", "--no-open").strip().split("/?token=")
    headers = {"authorization": f"Bearer {token}"}
    with httpx2.Client(base_url=base, headers=headers, follow_redirects=True, trust_env=False) as web:

        def fetch(path: str) -> None:
            web.get(path.format(id=project.id, day=project.day)).raise_for_status()

        for path in _PAGES.split():
            yield path, [seconds(fetch, path) for _ in range(_ROUNDS)]


def _hooks(tool: Tool, folder: str, prompts: list[str]) -> Iterator[tuple[str, list[float], int]]:
    """As `mcp_tool` hooks: each moment with its times, and its limit on a real history."""
    call = partial(tool, "hook", cwd=folder, session_id="timed")
    shell = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": {"stdout": "done"}}
    read = {"hook_event_name": "PostToolUse", "tool_name": "Read"}
    events: dict[str, tuple[Callable[[int], dict[str, Any]], int]] = {
        "a prompt": (lambda number: {"hook_event_name": "UserPromptSubmit", "prompt": prompts[number]}, 20),
        "a command": (lambda number: shell | {"tool_input": {"command": f"make part-{number}"}}, 5),
        "a file": (lambda number: read | {"tool_input": {"file_path": f"src/part_{number}.py"}}, 5),
    }
    for name, (event, limit) in events.items():
        yield name, [seconds(partial(call, **event(number))) for number in range(len(prompts))], limit


def _each_tool(tool: Tool, number: int, project: str) -> list[tuple[str, float]]:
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
    call("context_read", ref=f"turn {100 + number}")
    note = cited("note", call("context_remember", type="decision", content=f"Use queue {number}.", project=project))[0]
    call("context_record_test", command="pytest", passed=True, project=project)
    for name in ("context_checkpoint", "context_checkpoint_resume"):
        call(name, name=f"step-{number}", project=project)
    call("context_checkpoint_diff", before=f"step-{number}", project=project)
    for name in ("context_checkpoints", "context_resume"):
        call(name, project=project)
    call("context_forget", ref=f"note {note}")
    call("context_doctor")
    return times
