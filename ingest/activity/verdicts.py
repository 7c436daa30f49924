"""How a test run went, from its runner's output."""

import re
from collections import Counter

from ingest.activity import failures, shell
from ingest.masking import redact

NONE_RAN = "no tests ran"
REFUSED = "stopped by the sandbox"
_COUNT = re.compile(r"\b(\d{1,9}) (fail|error|pass|skip|ignored|pending)")
_NAMED_COUNT = re.compile(r"(run|fail|error|pass|skip)[a-z]*[:=]? ?(\d{1,9})", re.I)
_SUMMARY = re.compile(
    r"""\n[ =]*+(?:
      (?P<counts>(?:Tests:?[ ]++|test[ ]result:[ ]\w+\.[ ]|Summary[ ]\[[^\]\n]*\][^:\n]*:[ ]|(?:ok|FAILED)[ ]\|[ ])?
        \d+[ ](?:(?:fail|pass)(?:ed|ing)?|skipped|pending|errors?(?=[ ]in[ ]\d)|tests[ ]completed
          |(?:warnings?|deselected|xfailed)(?=,)) (?:[,;].*|[ ](?:in[ ]\d|[(|]).*|[ =]*)$)
    | (?P<named>(?:\[\w+\][ ])?Tests[ ]run:[ \w:,]+Skipped:[ ]\d+$|[#ℹ][ ](?:pass|fail)[ ]\d+$)
    | (?:DONE[ ](?=\d+[ ]tests)|(?=\d+[ ](?:examples?|tests?|runs),[ ].*\d[ ]failure))(?P<total>\d+)(?P<of_total>.*)
    | Ran[ ](?P<ran>\d+)[ ]tests?[ ]in[ ].*\n\s*+(?P<unittest>OK.*|FAILED.*)
    | (?P<package>ok|FAIL)[ \t]++\S++[ \t]++(?:[\d.]+s|\(cached\)|\[\w+[ ]failed\])(?!.*no[ ]tests[ ]to[ ]run)
    | (?P<suites>Test[ ](?:Suites:|Files)[ ]++\d+[ ]failed) )""",
    re.M | re.X,
)
_BROKEN = re.compile(
    r"^(?:\[\w+\] )?(?:BUILD FAIL|error: could not compile|error: test failed|FAILED \S+::|--- FAIL"
    r"|ImportError while load|make(?:\[\d\])?: \*\*\* \[|npm (?:ERR!|error) Test failed).*",
    re.M,
)
# A runner's own word that the run failed, though every test that it counted passed.
_FAILED_ANYWAY = re.compile(
    r"^ *(?:\[\w+\] )?(?:BUILD FAIL|error: test failed|FAIL Required test coverage|evaluation failed|Errors +\d+ error).*",
    re.M,
)
_NOT_RUN = re.compile(
    r"no tests (?:ran|found|to run|collected)|no test files|command not found|: not found$|not recognized as"
    r"|no module named '?pytest|missing script|no task \S+ found|no rule to make target|failed to spawn|file or directory not found"
    r"|unrecognized arguments|\d deselected in |(?:test|python3?): no such file|^enoent: .*posix_spawn",
    re.M,
)
# The tests were kept from a port, a cache or the network, which says nothing of the code.
_REFUSED = re.compile(
    r"(?:bind|listen|connect|socket|(?:open|mkdir|remove) \S+): operation not permitted|(?:listen|connect) eperm"
    r"|eperm: operation not permitted|\[errno 1\] operation not permitted|not permitted \(os error 1\)"
    r"|(?:denied|blocked) by (?:the )?sandbox|sandbox(?:-exec: | denied)|lookup proxy\.golang\.org"
)
_ASSERTION = re.compile(r"assert|expect|\bwant")
_OPENING = 5
"""A command that cannot start says so within this many lines. Later ones may be a test's own output."""
_REPORT_WORDS = (" pass", " fail", "ok  ", "FAIL", "\nOK", "DONE ", "Tests run")


def reports_tests(output: str) -> bool:
    """Whether the output holds a test runner's own summary. Linters and installers count errors and skips too."""
    if not any(word in output for word in _REPORT_WORDS):
        return False
    text = shell.without_task_labels(shell.ends(output))
    counts = _counts(text)
    return any(counts[kind] for kind in ("pass", "fail", "ok", "FAIL", "suite")) or "--- FAIL: Test" in text


def judge_tests(output: str, exit_ok: bool | None) -> tuple[bool | None, str]:
    """Whether the tests passed (None if nothing is known about them), and a one-line summary."""
    text = shell.without_task_labels(shell.ends(output))
    passed, summary = _judge(text, exit_ok)
    if not passed and any(_REFUSED.search(line) and not _ASSERTION.search(line) for line in text.lower().split("\n")):
        return None, REFUSED
    return passed, summary


def _judge(text: str, exit_ok: bool | None) -> tuple[bool | None, str]:
    counts = _counts(text)
    words = {"fail": "failed", "error": "errors", "suite": "test files failed", "pass": "passed", "skip": "skipped"}
    words |= {"FAIL": "packages failed", "ok": "packages passed"}
    parts = [f"{counts[kind]} {word}" for kind, word in words.items() if counts[kind] > 0]
    summary = re.sub(r"\b(1 (?:error|package|test file))s", r"\1", ", ".join(parts))
    if counts["fail"] or counts["error"] or counts["suite"] or counts["FAIL"]:
        return False, summary
    if counts["pass"] or counts["ok"]:
        if "! KeyboardInterrupt !" in text:
            return None, f"{summary}, then interrupted"
        failed = exit_ok is False or _FAILED_ANYWAY.search(text)
        return (False, f"{summary}, but the run ended in an error") if failed else (True, summary)
    if counts or _NOT_RUN.search(text.lower()):
        return None, summary or NONE_RAN
    if broken := _BROKEN.search(redact(text)):
        return False, broken[0][:120].strip()
    if not exit_ok and _never_started(text):
        return None, ""
    if "BUILD SUCCESS" in text:
        return True, "build successful"
    return True if exit_ok is None and re.search(r"^PASS$", text, re.M) else exit_ok, ""


def _never_started(text: str) -> bool:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    return any(failures.is_misuse(line[: failures.MAX_EXCERPT]) for line in lines[:_OPENING])


def _counts(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in _SUMMARY.finditer("\n" + text):
        if line["counts"]:
            for number, kind in _COUNT.findall(line["counts"]):
                counts["skip" if kind in ("ignored", "pending") else kind] += int(number)
        elif line["total"]:
            others = Counter[str]()
            for number, kind in _COUNT.findall(line["of_total"]):
                others["skip" if kind == "pending" else kind] += int(number)
            counts.update({**others, "pass": max(0, int(line["total"][:9]) - others.total())})
        elif line["package"]:
            counts[line["package"]] += 1
        elif line["suites"]:
            counts["suite"] += int(line["suites"].split()[-2][:9])
        else:
            report = re.sub(r"expected failures=\d+", "", line["named"] or line["unittest"])
            found = Counter({kind.lower(): int(number) for kind, number in _NAMED_COUNT.findall(report)})
            if total := found.pop("run", 0) or int((line["ran"] or "0")[:9]):
                found["pass"] = max(0, total - found.total())
            counts.update({"pass": 0, **found})
    if counts.get("fail"):
        del counts["suite"]
    return counts
