"""Mask secrets, and drop private spans and control codes, in text that is about to be stored.

One scan finds every trigger word, and a rule then reads the text at that spot alone. A rule either gives up within
a bounded distance or consumes what it read, which keeps the time linear.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from ingest import private

MASK = "[redacted]"

_Span = tuple[int, int]
_Rule = Callable[[str, int], list[_Span]]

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
    spans: list[_Span] = []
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

_PLACEHOLDER = re.compile(
    r"""\[redacted | \$[{(] | \$[a-z_]+$ | (?-i:\$[A-Z_][A-Z0-9_]*(?![a-z])) | \$\d$ | \$env: | %\w+%$ | %\(?\w*\)?s$
    | \#?\{(?:[{%\s"']|[\w.]*(?:[(\[:].*|![rsa])?\}|[a-z_.]+\d{0,2}(?:[(\[:,].*|![rsa])?$) | <[^>]*>$ | <[\w .:/-]*$
    | \[[a-z _-]*\]?$ | [\W_]*$ | (?:[a-z]{1,8}[_-]){0,3}(?:x{3,}[x_-]*|\*{3,}|\.{3}|…)$
    | (?:your|insert|replace|enter)[_ -] | your[a-z]*$ | .{0,40}[_ -]here$ | (?:env|op|vault):
    | (?:none|null|nil|true|false|undefined|redacted|placeholder|example|todo|string|pass|password|token|secret)$
    | (?-i:(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|PASS))$""",
    re.I | re.X,
)


def _is_placeholder(value: str) -> bool:
    # Sparing a long value would have each trigger inside it read the rest again.
    return len(value) <= 200 and bool(_PLACEHOLDER.match(value))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.A)


def _by_pattern(pattern: str, text: str, at: int) -> list[_Span]:
    match = _compiled(pattern).match(text, at)
    if not match or _is_placeholder(match[match.lastindex or 0]):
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


def _private_key(text: str, at: int) -> list[_Span]:
    """A whole PEM block, or what is left of one that was cut off at either end."""
    header = _KEY_HEADER.match(text, at)
    if not header:
        return _labelled(text, at + len("private "))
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


def _cookies(text: str, at: int) -> list[_Span]:
    header = _COOKIES.match(text, at)
    if not header:
        return _labelled(text, at)
    spans, position = [], header.end()
    for _ in range(64):
        if not (cookie := _COOKIE.match(text, position)):
            break
        name, value, position = cookie[1].lower(), cookie[2], cookie.end()
        telling = len(value) >= 12 or re.search("sess|sid|auth|token|jwt|srf", name)
        if telling and not _is_placeholder(value) and (name not in ("path", "domain") or len(value) > 200):
            spans.append(cookie.span(2))
    return spans


# Secrets known by their label.

_PASSWORDS = "password passwd passphrase passcode pass pwd 密码 密碼 口令 парол"
_KEYS = "secret token key credential auth 密钥 秘钥 密鑰 令牌 токен ключ секрет"
_LABEL = re.compile(
    r"""(?: (?P<password>pass(?:word|wd|phrase|code)?|pwd|密[码碼]|口令|парол[ьяеюи]м?)
        | secret(?:_key_base)?|token|key|credentials?|auth(?:orization)?|cookie|[密秘][钥鑰]|令牌|токен|ключ|секрет )
    (?:[_-]?(?:\d{1,2}|prod|dev|test|live|value|data|b64|base64|confirmation))?
    (?: (?:\\{0,7}["'`]\]?|\*\*)?
        (?: (?::[ ]?(?:str|string|SecretStr|&str))?[ \t]{0,16}(?P<equals>:=|=>|\?=|=(?!=))
          | [ ]?[:：](?!:)(?:\*\*(?=[ ]))?
          | (?P<yaml>(?:\r?\n[ ]{1,40}|,[ ]?\\?")value\\?"?:) )
      | (?P<tag>>)
      | (?P<prose>
          (?:[ ](?:for|to|of|on|от|для|к)(?:[ ][\w.@-]{1,30}){1,3}?|[ ]доступа)?
            (?:[ ](?:is|was)(?:[ ]now)?:?[ ]|[ ][—–-][ ]|[ ]это[ ]|:[ ])
          | [ ]?(?:就?是|[设改]置?[为成]|为|為)[:：]? | [ ]to[ ] )
      | (?P<space>[ ]|(?<![ -~])) )
    (?:[ \t]{0,16}|(?<=[:：])\r?\n(?!\S{0,40}:)) (?=\S)""",
    re.I | re.X,
)
_NAME = re.compile(r"[\w.-]{0,48}\Z", re.A)
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|private|auth|signing|encryption|master|license|account|client|app|admin|role|session"
    r"|subscription|hmac|aes|shared)[ _.-]?\Z",
    re.I,
)
_HARMLESS_NAME = re.compile(r"(?:public|pub|publishable|page|next|continuation|cache|idempotency|\bo\Z)[ _-]?\Z", re.I)
_QUOTED = re.compile(
    r"""[bfr]?(\\{0,7}["'`])(?:\1\1(?=\w))?(?![\s,)])((?:(?!\1)(?:\\(?:\\\\){0,3}.|.))*+)\1"""
    r"|[“‘「«]([^\n“”‘’「」«»]++)[”’」»]"
)
_BARE_CHARACTER = r"""(?:(?![&;,][\w.-]{1,40}[=:]|&&|</|\\[nrt"'\\])[^\s"'`\u2e80-\u9fff\uff00-\uffef])"""
_BARE = re.compile(rf"""(?:\\{{0,7}}["'`](?=\w))?((?:{_BARE_CHARACTER}){{1,128}})""")
_BARE_REST = re.compile(f"(?:{_BARE_CHARACTER})*+")
# Outside a query string, `&` is one more character of the value.
_SETTING, _SETTING_REST = (
    re.compile(bare.pattern.replace(_BARE_CHARACTER, rf"{_BARE_CHARACTER}|&(?!&?\s)")) for bare in (_BARE, _BARE_REST)
)
_QUERY_NAME = re.compile(r"[?&][\w.-]{0,48}\Z")
_BLOCK = re.compile(r"[|>][-+\d]{0,2}(?: +#[^\n]{0,200})? *\r?\n(?:[ \r]*+\n)*+( ++)(?=\S)")
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{20,}")
_JUMBLE = re.compile(r"[a-z](?=[A-Z][^a-z]|[A-Z][a-z][^a-z])|\d(?=[A-Za-z])|[A-Z](?=[A-Z][a-z])|\+")
_PATH = re.compile(
    r"(?:~|\.{1,2})/|/(?:[a-z.][a-z0-9_.-]*(?:/|$)|Users/)|[A-Z]:[\\/]|\w+://|[\w./-]+\.(?:pem|key|json|txt|p12)$"
)
_CODE = re.compile(
    r"[(\[|>]|[!*&@:]{0,2}[A-Za-z_](?:[\w.:?]*(?:!?\(|\[|<)(?:$|[\w.]*(?:$|[)\]>,(\[=]))|[a-z]*(?:[_.]|::|->|\?\.)[A-Za-z_.]*$"
    r"|[A-Z]*_[A-Z0-9_]+$)|(?:self|this|os|process|settings|config|args|req|env|var)\.|-{1,2}[a-z]"
)
_TYPE = re.compile(r"[a-z]+\d\.[A-Za-z_.]+$|[A-Z][a-z]+\d+(?:[A-Z][a-z]{2,})+$")
_IDENTIFIER = re.compile(
    r"(?:[A-Z]?[a-z]{2,}|[A-Z]{2,5}[a-z]*)(?:[A-Z][a-z]{2,}){1,6}$|(?:[Uu]int|[Bb]ase|sha|utf|[ui])-?\d+\w{0,5}$"
)
_ORDINARY = re.compile(
    r"""(?:str|int|bool|bytes|text|any|number|boolean|object|unknown|optional|varchar|await|new|yes|not|the|that|this
    |wrong|right|(?:in)?correct|(?:in)?valid|empty|blank|weak|strong|long|short|same|different|set|unset|reset|fine
    |good|bad|okay|safe|(?:in)?secure|hidden|known|sent|kept|read|lost|gone|here|there|below|above|what|where|also
    |still|mandatory|necessary|sensitive|public|private|plaintext|default|simple|random|unique|present|absent|stale
    |value|input|field|prompt|flag|option|argument|instead|from|with|when|will|must|does|hash|login|work|error
    |include|omit|requires|needs|[a-z-]+(?:ed|ing|ly|ble)|[а-яё]+(?:ый|ий|ой|ен|ан|ся|ет|ит))$""",
    re.I | re.X,
)
_WORDS_ALONE = re.compile(
    r"(?:(?!(?:the|a|an|is|to|of|for|in|if|it|you|your|not|and|or|when|with|that|by|be)\b)[a-z]{1,12}\b[ ]?){3,12}+"
    r"(?=\.?[ \t]*(?:$|[\r\n]))"
)
_CLAUSE_END = re.compile(r"[.!]?[ \t]*(?:$|[\r\n#\"'`]|\\n)|[.,] | and |[^\x00-\u052f]")


def _labelled(text: str, at: int) -> list[_Span]:
    """The value after a label such as `password:` or `API_KEY=`, if it reads as a secret."""
    label = _LABEL.match(text, at)
    if not label:
        return []
    if label["space"] is not None and not _may_follow_space(text, label):
        return []
    if block := _BLOCK.match(text, label.end()):
        return _block_scalar(label, block)
    if (
        label[0].lower().startswith("passphrase")
        and label["space"] is None
        and (words := _WORDS_ALONE.match(text, label.end()))
    ):
        return [words.span()]
    in_query = (label[0].endswith("=") and not label[0].isupper()) or _QUERY_NAME.search(text, max(0, at - 49), at)
    first, whole = (_BARE, _BARE_REST) if in_query else (_SETTING, _SETTING_REST)
    if quoted := _QUOTED.match(text, label.end()):
        start, end = quoted.span(quoted.lastindex or 0)
    elif bare := first.match(text, label.end()):
        start, end = bare.start(1), bare.start(1) + len(bare[1].rstrip(".,;:)]}"))
    else:
        return []
    value = text[start : min(end, start + 128)]
    if _PLACEHOLDER.match(value) or _is_path(value) or not _is_secret(label, value, end, bool(quoted)):
        return []
    if not quoted and (rest := whole.match(text, start)):
        end = start + len(rest[0].rstrip(".,;:)]}"))
    return [(start, end)]


def _is_path(value: str) -> bool:
    """Base64 may begin with a slash too, but it jumbles cases and digits as names do not."""
    return bool(_PATH.match(value)) and not (_BASE64.fullmatch(value) and len(_JUMBLE.findall(value)) >= 3)


def _block_scalar(label: re.Match[str], block: re.Match[str]) -> list[_Span]:
    """The indented lines after YAML's `password: |`."""
    text, indent = label.string, len(block[1])
    before = text[max(0, label.start() - 200) : label.start()].rpartition("\n")[2]
    any_key = label[0].lower().startswith("key") and not _SECRET_KEY.search(before)
    if any_key or _HARMLESS_NAME.search(before) or indent <= len(before) - len(before.lstrip(" -")):
        return []
    body = re.compile(rf"[^\r\n]*+(?:(?:[ \r]*+\n)++ {{{indent}}}[^\r\n]++)*+").match(text, block.end())
    return [body.span()] if body and ("\n" in body[0] or not _is_placeholder(body[0])) else []


_NOT_A_WORD = re.compile(r"[\"'“«]|[!-~]{0,40}?\d")


def _may_follow_space(text: str, label: re.Match[str]) -> bool:
    """Most labels are just words in a sentence; this turns those away before the costlier checks."""
    return bool(_NOT_A_WORD.match(text, label.end())) or "-" in text[max(0, label.start() - 12) : label.start()]


def _is_secret(label: re.Match[str], value: str, end: int, quoted: bool) -> bool:
    text, at, word = label.string, label.start(), label[0].lower()
    before = text[max(0, at - 48) : at]
    name = (_NAME.findall(before) or [""])[0]
    flag = name.startswith("-")
    env = bool(label["equals"]) and label[0].isupper() and label[0].endswith("=")
    loose = label["space"] is not None and not flag
    if _HARMLESS_NAME.search(before) or (not quoted and not env and _is_code(label, value, end)):
        return False
    if label["password"]:
        if label["password"].lower() in ("pass", "pwd") and not (before[-1:] in ("_", "-", ";") or flag or env):
            return not (loose or label["prose"]) and not name.endswith(("by", "com")) and _looks_random(value, 6)
        if loose:
            return _looks_random(value, 6) or (len(value) >= 6 and value.isdigit()) or (quoted and label[0].isupper())
        return _is_password(label, value, end, quoted, env or flag)
    if word.startswith(("key", "ключ")) and not _SECRET_KEY.search(before):
        return _looks_random(value, 20) and (env or (not loose and bool(_OPAQUE.fullmatch(value))))
    if loose or label["prose"]:
        return _looks_random(value, 16 if loose else 8) and not (loose and re.fullmatch("[0-9a-f]{40}", value))
    if _looks_random(value, 6):
        return True
    named = env or flag or (bool(name) and not word.startswith("token")) or word.startswith("secret")
    literal = len(value) >= 8 and " " not in value and not value.isdigit() and not _ORDINARY.match(value)
    return literal and ((named and (quoted or env or flag or "-" in value)) or _is_gibberish(value))


_OPAQUE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[A-Za-z0-9]{16})[\w+/=-]+")


def _is_code(label: re.Match[str], value: str, end: int) -> bool:
    if re.search(r"\w[)\]>]\w", value):  # No language goes on so after a bracket.
        return False
    if not label["password"]:
        return bool(_CODE.match(value) or _TYPE.match(value))
    # A password may look like a name or an open bracket, but code does not end its line that way.
    ends_line = label.string[end : end + 1] in ("", "\r", "\n")
    if ends_line and re.fullmatch(r"\w+[(\[<]\w+" if label["equals"] else r"\w+[(\[<]\w+|[a-z]+(?:_[a-z]+)+", value):
        return False
    return bool(_CODE.match(value))


def _is_password(label: re.Match[str], value: str, end: int, quoted: bool, setting: bool) -> bool:
    if not value.isascii() and not re.search(r"\d|^[а-яё]+$", value):
        return False
    if quoted:
        return not re.search(r"(?i)password\b.* | .*password|^\w+-password$", value)
    if len(value) < 4 or _ORDINARY.match(value):
        return False
    if label["prose"] and label["prose"].lower() == " to ":
        return _looks_random(value, 6)
    if setting:
        return True
    if _IDENTIFIER.match(value) and (re.search("(?i)pass|pwd|str|secret|field|type", value) or not value.isalpha()):
        return False
    if not re.fullmatch(r"[^\W\d]+(?:-[a-z]+)?", value):
        return True
    if label["equals"]:
        return label.string[end : end + 1] not in (",", ")") and label.string[end : end + 4] not in (" if ", " or ")
    return bool(label["tag"] or _CLAUSE_END.match(label.string, end))


def _looks_random(value: str, length: int) -> bool:
    """Letters and digits together, in one ASCII word of at least `length` characters."""
    if len(value) < length or " " in value or not value.isascii() or _IDENTIFIER.match(value):
        return False
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value)) and not re.search(r"\.\w{1,4}:\d+$", value)


def _is_gibberish(value: str) -> bool:
    return len(value) >= 16 and value.isascii() and value.isalnum() and not _IDENTIFIER.match(value)


def _rules() -> dict[str, _Rule]:
    rules: dict[str, _Rule] = dict.fromkeys(f"{_PASSWORDS} {_KEYS}".split(), _labelled)
    for prefixes, rest in _SHAPES.items():
        pattern = f"{_WORD_START}(?:{'|'.join(map(re.escape, prefixes.split()))})(?:{rest})"
        rules |= dict.fromkeys(prefixes.lower().split(), partial(_by_pattern, pattern))
    for triggers, pattern in _PLACES.items():
        rules |= dict.fromkeys(triggers.split(), partial(_by_pattern, pattern))
    scheme = rules["authorization"]
    rules["authorization"] = lambda text, at: scheme(text, at) or _labelled(text, at)
    rules["secret set "] = partial(_by_pattern, f"secret set{_ARGUMENTS}(?:--body|-b|--value)[ =]{_ARGUMENT}")
    rules |= dict.fromkeys(("\0", "\x1b", "<private>"), lambda text, at: [])  # `redact` deals with these itself.
    return rules | {"private key": _private_key, "cookie": _cookies}


_WORDS, _RULES = zip(*_rules().items(), strict=True)
_TRIGGERS = AhoCorasick(_WORDS, MatchKind.LeftmostLongest, implementation=Implementation.DFA)
