"""Secrets known by their label: whether what follows `password:` or `API_KEY=` is one, or code, or prose."""

import re

Span = tuple[int, int]

_PLACEHOLDER = re.compile(
    r"""\[redacted | \$[{(] | \$[a-z_]+$ | (?-i:\$[A-Z_][A-Z0-9_]*(?![a-z])) | \$\d$ | \$env: | %\w+%$ | %\(?\w*\)?s$
    | \#?\{(?:[{%\s"']|[\w.]*(?:[(\[:].*|![rsa])?\}|[a-z_.]+\d{0,2}(?:[(\[:,].*|![rsa])?$) | <[^>]*>$ | <[\w .:/-]*$
    | \[[a-z _-]*\]?$ | [\W_]*$ | (?:[a-z]{1,8}[_-]){0,3}(?:x{3,}[x_-]*|\*{3,}|\.{3}|…)$
    | (?:your|insert|replace|enter)[_ -] | your[a-z]*$ | .{0,40}[_ -]here$ | (?:env|op|vault):
    | (?:none|null|nil|true|false|undefined|redacted|placeholder|example|todo|string|pass|password|token|secret)$
    | (?-i:(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|PASS))$""",
    re.I | re.X,
)


def is_placeholder(value: str) -> bool:
    # Sparing a long value would have each trigger inside it read the rest again.
    return len(value) <= 200 and bool(_PLACEHOLDER.match(value))


PASSWORDS = "password passwd passphrase passcode pass pwd 密码 密碼 口令 парол"
KEYS = "secret token key credential auth 密钥 秘钥 密鑰 令牌 токен ключ секрет"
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


def labelled(text: str, at: int) -> list[Span]:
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


def _block_scalar(label: re.Match[str], block: re.Match[str]) -> list[Span]:
    """The indented lines after YAML's `password: |`."""
    text, indent = label.string, len(block[1])
    before = text[max(0, label.start() - 200) : label.start()].rpartition("\n")[2]
    any_key = label[0].lower().startswith("key") and not _SECRET_KEY.search(before)
    if any_key or _HARMLESS_NAME.search(before) or indent <= len(before) - len(before.lstrip(" -")):
        return []
    body = re.compile(rf"[^\r\n]*+(?:(?:[ \r]*+\n)++ {{{indent}}}[^\r\n]++)*+").match(text, block.end())
    return [body.span()] if body and ("\n" in body[0] or not is_placeholder(body[0])) else []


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
