"""Figures, and the file that keeps them."""

import json
import os
import platform
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from eval.inputs import ROOT
from eval.metrics import percent
from memory_core.base.settings import DEFAULT_MODEL

PILOT_BELOW = 30
PRODUCT = "memcore"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    n: int
    baseline: Mapping[str, float]
    """What each plainer method is, and what it scored in the same run."""
    about: str
    at_least: float | None = None
    at_most: float | None = None
    model: str | None = DEFAULT_MODEL

    @property
    def target(self) -> dict[str, float] | None:
        if self.at_least is not None:
            return {"at_least": self.at_least, "met": self.value >= self.at_least}
        if self.at_most is not None:
            return {"at_most": self.at_most, "met": self.value <= self.at_most}
        return None

    def record(self, commit: str) -> dict[str, Any]:
        always = {"about": self.about, "value": self.value, "unit": self.unit, "n": self.n, "baseline": self.baseline}
        sometimes = {"target": self.target, "pilot": self.n < PILOT_BELOW}
        return always | {k: v for k, v in sometimes.items() if v} | {"model": self.model, "commit": commit}

    def __str__(self) -> str:
        verdict = "" if not self.target else ", target met" if self.target["met"] else ", TARGET MISSED"
        baselines = "; ".join(f"{method}: {value}" for method, value in self.baseline.items())
        pilot = ", pilot" if self.n < PILOT_BELOW else ""
        return f"{self.name} = {self.value} {self.unit} (n={self.n}{pilot}{verdict}) [{baselines}]"


def share(name: str, scores: Sequence[Mapping[str, float]], about: str, **more: Any) -> Figure:
    """The mean in percent, from each case's score by method: `PRODUCT` and the baselines."""
    means = {method: percent(case[method] for case in scores) for method in scores[0]}
    return Figure(name, means.pop(PRODUCT), "%", len(scores), means, about, **more)


def update(path: Path, part: str, figures: Sequence[Figure], commit: str) -> None:
    """Replace one part's figures, and keep the others."""
    parts = json.loads(path.read_bytes())["parts"] if path.exists() else {}
    parts[part] = {figure.name: figure.record(commit) for figure in figures}
    text = json.dumps({"hardware": _hardware(), "parts": parts}, indent=2, ensure_ascii=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")


def commit() -> str:
    """The checked-out commit, marked if the files differ from it."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8").stdout.strip()

    changed = git("status", "--porcelain", "--", ".", ":!eval/results.json")
    return (git("rev-parse", "--short", "HEAD") or "unknown") + ("-dirty" if changed else "")


def _hardware() -> dict[str, Any]:
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
    }
