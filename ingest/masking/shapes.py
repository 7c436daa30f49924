"""Secrets known by their shape: providers' keys, JWTs and PEM blocks."""

import re

from ingest.masking.labels import Span, labelled

# The prefixes, and what follows one.
_MIXED = r"(?=[\w-]{0,80}[A-Z0-9])"
_SHAPES = {
    "sk-": r"(?=[\w-]{0,60}?[A-Za-z0-9]{12})" + _MIXED + r"[\w-]{16,}|(?:ant-[a-z]+\d\d|proj)-" + _MIXED + r"[\w-]{8,}",
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": r"[A-Za-z0-9+/=]{10,}",
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"\w{20,}",
    "glpat- glrt- gldt- glptt- GOCSPX- pypi-AgE ya29. dp.pt. dp.st. hvs. SG. 1//0": _MIXED + r"[\w-]{20,}(?:\.[\w-]+)*",
    "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-": r"\d[\w-]{9,}",
    "AKIA ASIA": r"[A-Z0-9]{16}\b",
    "LTAI AKID": r"[A-Za-z0-9]{12,32}\b",
    "AIza": r"[\w-]{30,}",
    "hf_ npm_ gsk_ r8_ xai- pplx- sbp_ shpat_ shpss_ dop_v1_ doo_v1_ lin_api_ ntn_ sk_": _MIXED + r"[A-Za-z0-9]{30,}",
    "dckr_pat_ nvapi- tvly- sb_secret_ lsv2_ glsa_ figd_ PMAK- tskey- pcsk_ y0_": _MIXED + r"[\w-]{24,}",
    "sntrys_ sntryu_ ATATT3 AGE-SECRET-KEY-1": r"[\w+/=-]{30,}",
    "dapi": r"[0-9a-f]{32}\b",
    "eyJ": r"[\w-]{8,2000}+\.[\w-]{8,}(?:\.[\w-]*){0,3}(?<!\.)",
}
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

PATTERNS = {
    prefixes.lower(): f"{_WORD_START}(?:{'|'.join(map(re.escape, prefixes.split()))})(?:{rest})"
    for prefixes, rest in _SHAPES.items()
}

_KEY_HEADER = re.compile(r"PRIVATE KEY(?: BLOCK)?-----")
_KEY_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}\Z")
_KEY_BREAK = r"(?:[\s\"',+>#]|\\+[nr\"]?|(?<=\s)\d{1,6}[→\t])"
_KEY_BODY = re.compile(
    rf"(?:{_KEY_BREAK}*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}|[A-Za-z0-9+/=]{{16,}}+))++"
    rf"(?:(?:{_KEY_BREAK}|[A-Za-z0-9/=.…]){{0,80}}-----END [A-Z0-9 ]{{0,40}}-----|(?:\n|\\+n)[A-Za-z0-9+/=]+$)?"
)
_KEY_END = re.compile(r"(?:[^-]|-(?!----)){16,8000}+-----END [A-Z0-9 ]{0,40}-----")
# Read backwards from an END line whose BEGIN was cut off.
_KEY_TAIL = re.compile(
    r"[A-Z0-9 ]{0,20} DNE-----(?:(?:\s|[nr]\\+)++[A-Za-z0-9+/=]{1,15}(?=\s|n\\))?"
    r"(?:(?:\s|[nr]\\+)++[A-Za-z0-9+/=]{16,}(?!\\))+"
)


def private_key(text: str, at: int) -> list[Span]:
    """A whole PEM block, or what is left of one that was cut off at either end."""
    header = _KEY_HEADER.match(text, at)
    if not header:
        return labelled(text, at + len("private "))
    if begin := _KEY_BEGIN.search(text, max(0, at - 31), at):
        body = _KEY_END.match(text, header.end())
        if not (body and re.search(r"[A-Za-z0-9+/]{16}", body[0])):
            body = _KEY_BODY.match(text, header.end())
        return [(begin.start(), body.end())] if body else []
    before = text[max(0, at - 4000) : at][::-1]
    tail = _KEY_TAIL.match(before)
    return [(at - tail.end(), header.end())] if tail else []
