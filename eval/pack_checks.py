"""Reads a pack as plain text, and holds its verdicts against git. It shares no code with the product."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from eval.past import Commit, Past

_VERDICT = re.compile(r"\b(?:stale|verified|unverified|assumption)\b", re.IGNORECASE)
_SOURCE_OR_DATE = re.compile(r"\b(?:Claude Code|Codex|an agent|the user|observed|reported|\d{4}-\d\d-\d\d)\b")
_ONLY_VERDICT = re.compile(rf"[-*\s]*(?:all )?{_VERDICT.pattern}", re.IGNORECASE)
_QUOTED = re.compile(r"“[^”]*”|`[^`]*`")
_ASIDE = re.compile(r" ?\((?:[^()]|\([^()]*\))*\)")
_SHA = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,40}\b")
_SHORTEST_SUBJECT = 15


def turns(text: str) -> list[int]:
    citations = re.findall(r"\[turns? ([^\]]+)\]", text)
    return [int(number) for citation in citations for number in re.findall(r"\d+", citation)]


def _labels(row: str) -> list[str]:
    """What stands in quotes is someone's words, and no label."""
    if _ONLY_VERDICT.match(row):
        return [row]
    asides = _ASIDE.finditer(_QUOTED.sub(lambda quoted: "_" * len(quoted[0]), row))
    found = (aside for aside in asides if _VERDICT.search(aside[0]) or _SOURCE_OR_DATE.search(aside[0]))
    return [row[aside.start() : aside.end()] for aside in found]


def label_characters(pack: str) -> int:
    return sum(len(label) for row in pack.splitlines() for label in _labels(row))


def _judged(pack: str) -> Iterator[tuple[str, str]]:
    """Each line without its labels, with its verdict: its own, else that of its group."""
    of_group = ""
    for row in pack.splitlines():
        labels = _labels(row)
        found = _VERDICT.search(_QUOTED.sub("", " ".join(labels)))
        verdict = found[0].lower() if found else ""
        if row.startswith("#") or labels == [row]:
            of_group = verdict
            continue
        for label in labels:
            row = row.replace(label, "")
        yield row, verdict or of_group


class _Line:
    """A line of development, which holds a commit itself or, once squashed or rebased, its subject."""

    def __init__(self, past: Past, tip: Commit) -> None:
        commits = past.ancestry(tip)
        self.files = past.files(tip)
        self.shas = {commit.sha[:7] for commit in commits}
        rows = (row for commit in commits for row in _subjects(commit))
        self.subjects = {row for row in rows if len(row) >= _SHORTEST_SUBJECT}

    def holds(self, sha: str, row: str, commits: Mapping[str, Commit]) -> bool:
        text = commits[sha].message.partition("\n")[0] if sha in commits else row
        return sha in self.shas or any(subject in text for subject in self.subjects)


def _subjects(commit: Commit) -> list[str]:
    first, _, body = commit.message.partition("\n")
    return [re.sub(r" \(#\d+\)$", "", first), *re.findall(r"(?m)^\* (.+)", body)]


@dataclass(frozen=True)
class Claim:
    verdict: str
    wrong: bool
    text: str


def claims(pack: str, past: Past, head: Commit, main: Commit, left: Mapping[int, Commit]) -> Iterator[Claim]:
    """The commits and files called stale or verified. `left` is where each turn's session left its branch."""
    here, merged = _Line(past, head), _Line(past, main)
    commits = {sha[:7]: commit for sha, commit in past.commits.items()}
    for row, verdict in _judged(pack):
        if verdict not in ("stale", "verified"):
            continue
        unquoted = _QUOTED.sub("", row)
        for sha in (found[:7] for found in _SHA.findall(unquoted)):
            wrong = merged.holds(sha, row, commits) if verdict == "stale" else not here.holds(sha, row, commits)
            yield Claim(verdict, wrong, row)
        then = next((past.files(left[turn]) for turn in turns(row) if turn in left), {})
        for name in re.findall(r"[\w./-]*\w", unquoted):
            if name in then and re.search(r"[./]", name):
                landed = then[name] == merged.files.get(name) == here.files.get(name)
                yield Claim(verdict, landed if verdict == "stale" else name not in here.files, row)
