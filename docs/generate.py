"""Writes the reference pages and the plugin from the code, and the figures from eval/results.json.

With --check, fails if any differs.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from memory_core.base.settings import Config
from memory_core.clients import plugin_files
from memory_core.doors.cli import app
from memory_core.doors.mcp import context_tools, memory_tools

DOCS = Path(__file__).parent
GENERATED = re.compile(r"(<!-- generated: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
FIGURE = re.compile(r"^(?P<label>\|.* <!-- (?P<part>\w+): (?P<name>.+) -->).*", re.MULTILINE)
RESULTS = json.loads((DOCS.parent / "eval/results.json").read_bytes())


def table(heads: list[str], rows: list[list[object]]) -> Iterator[str]:
    for row in [heads, ["---"] * len(heads), *rows]:
        yield "| " + " | ".join(" ".join(str(cell).split()).replace("|", r"\|") for cell in row) + " |"


def tools() -> Iterator[str]:
    for title, toolset in [("Memory toolset", memory_tools.tools), ("Context toolset", context_tools.tools)]:
        yield f"## {title}"
        for tool in toolset:
            hints = tool.annotations
            assert hints
            effect = "Reads." if hints.read_only_hint else "Clients ask first." if hints.destructive_hint else "Adds."
            yield f"\n### `{tool.name}`\n\n{tool.description} *{effect}*\n"
            if rows := [
                _parameter(name, schema, tool.parameters) for name, schema in tool.parameters["properties"].items()
            ]:
                yield from table(["Parameter", "Type", "Default", "Meaning"], rows)
        yield ""


def _parameter(name: str, schema: dict[str, Any], whole: dict[str, Any]) -> list[object]:
    default = (
        "required"
        if name in whole.get("required", ())
        else f"`{json.dumps(schema['default'])}`"
        if "default" in schema
        else ""
    )
    return [
        f"`{name}`",
        ", ".join(schema.get("enum", ())) or schema.get("type", ""),
        default,
        schema.get("description", ""),
    ]


def commands(command: Any = None, path: str = "memcore") -> Iterator[str]:
    command = command or app.command()
    for name, child in getattr(command, "commands", {}).items():
        if getattr(child, "commands", None):
            yield from commands(child, f"{path} {name}")
            continue
        arguments = [(p.metavar or p.name.upper(), p) for p in child.params if p.param_type_name == "argument"]
        usage = " ".join([path, name, *((a if p.required else f"[{a}]") + "…" * (p.nargs < 0) for a, p in arguments)])
        yield f"### `{usage}`\n\n{' '.join((child.help or '').split())}\n"
        named = arguments + [
            (", ".join(p.opts), p) for p in child.params if p.param_type_name == "option" and not p.hidden
        ]
        for label, parameter in named:
            kind = parameter.type_descriptor.annotation
            choices = ", ".join(get_args(kind)) if get_origin(kind) is Literal else ""
            notes = [
                parameter.help,
                choices and f"One of: {choices}.",
                parameter.default and f"Default: `{parameter.default}`.",
            ]
            if any(notes) or label.startswith("-"):
                yield f"- `{label}` {' '.join(filter(None, notes))}".rstrip()
        yield ""


def config() -> Iterator[str]:
    rows: list[list[object]] = []
    for name, default in Config().model_dump(mode="json").items():
        shown = "unset" if default is None or name in ("narrator", "reminders") else f"`{json.dumps(default)}`"
        rows.append([f"`{name}`", shown, Config.model_fields[name].description])
    yield from table(["Key", "Default", "Meaning"], rows)


def hardware() -> Iterator[str]:
    yield "Measured on {system} {architecture} with {cores} cores, {memory_gb} GB and Python {python}.".format(
        **RESULTS["hardware"]
    )


def figure(row: re.Match[str]) -> str:
    """A table's row, from the label and the comment that names its figure."""
    found = RESULTS["parts"][row["part"]][row["name"]]
    goal = found.get("target", {})
    target = f"≥ {goal['at_least']}" if "at_least" in goal else f"≤ {goal['at_most']}" if goal else ""
    if goal and not goal["met"]:
        target += " **missed**"
    beside = "; ".join(
        f"{re.sub(r' (dev )?[(].*', '', method)}: {value}" for method, value in found["baseline"].items()
    )
    return f"{row['label']} | {found['value']} {found['unit']} | {found['n']} | {target} | {beside} |"


def generated(text: str) -> str:
    return FIGURE.sub(figure, GENERATED.sub(fill, text))


def fill(found: re.Match[str]) -> str:
    lines = {"tools": tools, "commands": commands, "config": config, "hardware": hardware}[found[2]]()  # type: ignore[operator]
    return found[1] + re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n" + found[3]


if __name__ == "__main__":
    wanted = {page: generated(page.read_text(encoding="utf-8")) for page in sorted(DOCS.glob("*.md"))}
    wanted |= {DOCS.parent / name: json.dumps(data, indent=2) + "\n" for name, data in plugin_files.files().items()}
    outdated = [path for path, text in wanted.items() if not path.exists() or path.read_text(encoding="utf-8") != text]
    if "--check" in sys.argv and outdated:
        names = ", ".join(str(path.relative_to(DOCS.parent)) for path in outdated)
        sys.exit(f"Out of date: {names}. Run: python docs/generate.py")
    for path in outdated:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(wanted[path], encoding="utf-8")
