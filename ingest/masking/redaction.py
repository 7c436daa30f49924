"""Mask secrets, and drop private spans and control codes, in text that is about to be stored.

One scan finds every trigger word, and a rule then reads the text at that spot alone. A rule either gives up within
a bounded distance or consumes what it read, which keeps the time linear.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from ingest.masking import private
from ingest.masking.labels import KEYS, PASSWORDS, Span, is_placeholder, labelled

MASK = "[redacted]"

_Rule = Callable[[str, int], list[Span]]

_PASSES = 5
_SURROGATE = re.compile("[\ud800-\udfff]")
_ANSI = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()#][0-9A-Z]|[78=>DEMc])?")


def redact(text: str) -> str:
    """Return `text` as it may be stored. Text with nothing to hide comes back unchanged."""
    # A removal can join its neighbours into something new to hide, so repeat until nothing changes.
    for _ in range(_PASSES):
        folded = (text if text.isascii() else text.replace("İ", "i")).lower()  # Only İ lowers to two characters.
        try:
            hits = _TRIGGERS.find_matches_as_indexes(folded)
        except UnicodeEncodeError:
            text = _SURROGATE.sub("\ufffd", text)
            continue
        if not hits:
            return text
        cleaned = strip_controls(text)
        if "<private>" in folded:
            cleaned = private.drop(cleaned)
        if cleaned == text:
            cleaned = "".join(_masked(text, hits))
        if cleaned == text:
            return text
        text = cleaned
    return MASK


def strip_controls(text: str) -> str:
    """Remove NULs and ANSI escape sequences."""
    text = text.replace("\0", "")
    return _ANSI.sub("", text) if "\x1b" in text else text


def _masked(text: str, hits: list[tuple[int, int, int]]) -> Iterator[str]:
    spans: list[Span] = []
    hidden = bytearray(len(text))
    for trigger, start, _ in hits:
        for first, last in () if hidden[start] else _RULES[trigger](text, start):
            spans.append((first, last))
            skipped = max(0, last - first - 32)  # What ends a value may be the label of the next secret.
            hidden[first : first + skipped] = b"\1" * skipped
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            yield text[position:start] + MASK
        position = max(position, end)
    yield text[position:]


# Secrets known by their shape: the prefixes, and what follows one.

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

# Secrets known by their surroundings: the triggers, and a pattern whose last group is the secret.

_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?\s"
_ARGUMENT = r"""(?:"([^"\n]+)"|'([^'\n]+)'|\\?["']?+([^\s"'`\\;|)]+))"""
_READS_A_SECRET = (
    r"[^\n|;&]{0,200}?(?:\bsudo (?:-\w+ ){0,3}-[a-z]?S|--(?:password|passphrase)-(?:stdin|fd)|--with-(?:token|api-key)"
    r"|passwd\b|\bsecrets? (?:set|put|create)\b)"
)
_PLACES = {
    "://": r"://(?:((?<!ssh://)(?=[\w-]{0,60}\d)[\w-]{24,256}+)(?::|:x-oauth-basic)?"
    r"|[^\s/:\"'<>\[]{0,128}+:(?!\d{1,5}(?:[/,]|[?#][^\s@]{0,256}?[=/]))"
    r"([^\s/\"'<>]{1,256}|[^\s@\"'<>]{1,64}))@[\w\[$<{]",
    "hooks.slack.com/": r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/-]{16,})",
    "/api/webhooks/": r"/api/webhooks/(\d{6,}/[\w-]{16,})",
    ".office.com/webhook": r"\.office\.com/webhook(?:b2)?/([\w@/-]{16,})",
    "/bot/v2/hook/": r"/bot/v2/hook/([\w-]{16,})",
    "/webhook/send?key=": r"/webhook/send\?key=([\w-]{16,})",
    ":aa": r"(?<=\d{8}):(AA[\w-]{30,})",
    "sig=": r"(?<=[?&;])sig=([\w%+/=-]{20,})",
    "signature=": r"(?i:signature)=([\w%+/=-]{20,})",
    "bearer": r"(?i:bearer) +(?=[\w.~+/-]{0,60}\d)([\w.~+/-]{12,}(?<!\.)=*)",
    "authorization": r"(?i:authorization[\\\"'\]]{0,8} ?[:=,] ?[\\\"'`]{0,8}(?:bearer|basic|token|bot|api-?key) +)"
    r"(?![a-z]{1,14}(?![\w.~+/=-]))([\w.~+/:|-]{4,}(?<!\.)=*)",
    "mysql mariadb": r"\w{5,12}(?= )" + _ARGUMENTS + "-p" + _ARGUMENT,
    "sshpass": r"sshpass +-p *" + _ARGUMENT,
    "redis-cli": r"redis-cli" + _ARGUMENTS + "-a +" + _ARGUMENT,
    "login mongo": r"(?:(?:(?<=docker )|(?<=podman )|(?<=az )|(?<=oc )|(?<=registry ))login"
    r"|mongo[a-z]{0,7}(?= -| \S{0,9}:/))" + (_ARGUMENTS + "-p +" + _ARGUMENT),
    "curl": r"curl"
    + _ARGUMENTS
    + r"(?:-[a-zA-Z]{0,4}[uU] *|--(?:proxy-)?user[ =])\\?[\"']?[^\s:\"']{0,99}:"
    + _ARGUMENT,
    "echo printf": r"(?:echo(?: -[ne])?|printf(?: [\"']?%s(?:\\n)?[\"']?)?) +" + _ARGUMENT + r" *\|" + _READS_A_SECRET,
    "<<<": r"(?:(?<=-stdin )|(?<=--with-token ))<<< *" + _ARGUMENT,
    "identified": r"(?i:identified (?:with \w{1,40} )?by) +'([^'\n]+)'",
}


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.A)


def _by_pattern(pattern: str, text: str, at: int) -> list[Span]:
    match = _compiled(pattern).match(text, at)
    if not match or is_placeholder(match[match.lastindex or 0]):
        return []
    return [match.span(match.lastindex or 0)]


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


def _private_key(text: str, at: int) -> list[Span]:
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


_COOKIES = re.compile(r"cookie[\\\"']{0,8}(?:: ?| = | |=)[\\\"']{0,8}(?=[\w.-]{1,64}=)", re.I)
_COOKIE = re.compile(r"(?:; ?)?([\w.-]{1,64})=([^\s;\"'`\\]*)")


def _cookies(text: str, at: int) -> list[Span]:
    header = _COOKIES.match(text, at)
    if not header:
        return labelled(text, at)
    spans, position = [], header.end()
    for _ in range(64):
        if not (cookie := _COOKIE.match(text, position)):
            break
        name, value, position = cookie[1].lower(), cookie[2], cookie.end()
        telling = len(value) >= 12 or re.search("sess|sid|auth|token|jwt|srf", name)
        if telling and not is_placeholder(value) and (name not in ("path", "domain") or len(value) > 200):
            spans.append(cookie.span(2))
    return spans


def _rules() -> dict[str, _Rule]:
    rules: dict[str, _Rule] = dict.fromkeys(f"{PASSWORDS} {KEYS}".split(), labelled)
    for prefixes, rest in _SHAPES.items():
        pattern = f"{_WORD_START}(?:{'|'.join(map(re.escape, prefixes.split()))})(?:{rest})"
        rules |= dict.fromkeys(prefixes.lower().split(), partial(_by_pattern, pattern))
    for triggers, pattern in _PLACES.items():
        rules |= dict.fromkeys(triggers.split(), partial(_by_pattern, pattern))
    scheme = rules["authorization"]
    rules["authorization"] = lambda text, at: scheme(text, at) or labelled(text, at)
    rules["secret set "] = partial(_by_pattern, f"secret set{_ARGUMENTS}(?:--body|-b|--value)[ =]{_ARGUMENT}")
    rules |= dict.fromkeys(("\0", "\x1b", "<private>"), lambda text, at: [])  # `redact` deals with these itself.
    return rules | {"private key": _private_key, "cookie": _cookies}


_WORDS, _RULES = zip(*_rules().items(), strict=True)
_TRIGGERS = AhoCorasick(_WORDS, MatchKind.LeftmostLongest, implementation=Implementation.DFA)
