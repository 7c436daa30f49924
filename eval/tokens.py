"""Token counts of transcripts that the real clients wrote, against what their scripted model billed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zstandard

from eval.inputs import ROOT, Inputs, json_lines
from eval.results import PRODUCT, Figure, share
from eval.sandbox import sandbox

RECORDED = ROOT / "tests/fixtures/recorded"
_ABOUT = "Sessions whose input, cache and output tokens in `memcore sessions show` all equal what was billed."
_CLAUDE_NAMES = {
    "input_tokens": "input_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "output_tokens": "output_tokens",
}
_CODEX_NAMES = ("input_tokens", "cached_input_tokens", "output_tokens")


def run(inputs: Inputs) -> Iterator[Figure]:
    claude = _expected("claude")
    codex = {name: session for name, session in _expected("codex").items() if session["cli_version"] != "0.29.0"}
    with sandbox(model=False) as box:
        box.copy_transcripts(RECORDED / "claude", box.claude_home)
        box.copy_transcripts(RECORDED / "codex", box.codex_home)
        counted = {name: box.json("sessions", "show", name)["tokens"] for name in claude | codex}
    yield share("exact.claude", [_claude(want, counted[name]) for name, want in claude.items()], _ABOUT, model=None)
    about = f"{_ABOUT} Codex 0.29.0 records no tokens, and is left out."
    yield share("exact.codex", [_codex(name, want, counted[name]) for name, want in codex.items()], about, model=None)


def _expected(client: str) -> dict[str, Any]:
    return dict(json.loads((RECORDED / f"{client}-expected.json").read_bytes())["sessions"])


def _records(path: Path) -> list[dict[str, Any]]:
    with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
        return json_lines(file.read())


def _claude(want: dict[str, Any], got: dict[str, int]) -> dict[str, float]:
    usages = [
        r["message"]["usage"] for r in _records(RECORDED / "claude/projects" / want["file"]) if r["type"] == "assistant"
    ]
    billed = [want["tokens"][name] for name in _CLAUDE_NAMES]
    return {
        PRODUCT: [got[name] for name in _CLAUDE_NAMES.values()] == billed,
        "sum of every line's usage": [sum(usage.get(name, 0) for usage in usages) for name in _CLAUDE_NAMES] == billed,
    }


def _codex(name: str, want: dict[str, Any], got: dict[str, int]) -> dict[str, float]:
    payloads = [r["payload"] for path in sorted((RECORDED / "codex").rglob(f"*{name}*")) for r in _records(path)]
    totals = [p["info"]["total_token_usage"] for p in payloads if p.get("type") == "token_count" and p["info"]]
    billed = [want["tokens"][key] for key in _CODEX_NAMES]
    cached = got["cache_read_tokens"]
    return {
        PRODUCT: [got["input_tokens"] + cached, cached, got["output_tokens"]] == billed,
        "the file's last running total": bool(totals) and [totals[-1][key] for key in _CODEX_NAMES] == billed,
    }
