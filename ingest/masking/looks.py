"""What a value looks like: a placeholder, a path, code, an ordinary word, or something random."""

import re

_STAND_IN = "(?:test|fake|dummy|mock|example|sample|some|placeholder)"
_PLACEHOLDER = re.compile(
    r"""\[redacted | \[private\] | \\?\$[{(] | \$[a-z_]+$ | \\?(?-i:\$[A-Z_][A-Z0-9_]*(?![a-z])) | \$\d$ | \$env:
    | %\w+%$ | %\(?\w*\)?[sqv]$
    | \#?\{(?:[{%\s"']|[\w.]*(?:[(\[:].*|![rsa])?\}|[a-z_.]+\d{0,2}(?:[(\[:,].*|![rsa])?$) | <[^>]*>$ | <[\w .:/-]*$
    | <[%?] | \[[a-z _-]*\]?$ | [\W_]*$ | (?:[a-z]{1,8}[_.-]){0,3}(?:x{3,}[x_-]*|\*{3,}|\.{3}|…)$ | \w{1,12}=\*{3,}$
    | (?:your|insert|replace|enter)[_ -] | (?:[a-z]+[_-])your[_-] | your[a-z]*$ | .{0,40}[_ -]here$ | (?:env|op|vault|file|arn):
    | (?:none|null|nil|true|false|undefined|redacted|placeholder|example|todo|tbd|n/a|string!?|pass|password|token|secret)(?:$|\})
    | (?-i:(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|PASS))$ | __\w+__$ | base64\( | (?-i:--[a-z][a-z-]*$)
    """
    rf"| (?:[a-z]+[_-])?{_STAND_IN}[_-](?:api[_-])?(?:key|token|value)$",
    re.I | re.X,
)
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{20,}")
_JUMBLE = re.compile(r"[a-z](?=[A-Z][^a-z]|[A-Z][a-z][^a-z])|\d(?=[A-Za-z])|[A-Z](?=[A-Z][a-z])|\+")
_PATH = re.compile(
    r"(?:~|\.{1,2})/|/(?:[a-z.][a-z0-9_.-]*(?:/|$)|Users/)|[A-Z]:[\\/]|\w+://"
    r"|[\w./-]+\.(?:pem|key|json|txt|p12|ya?ml|md|[jt]sx?|py|go|rs|sh)(?::\d+)*$"
)
_CODE = re.compile(
    r"[(\[|>]|[!*&@:$]{0,2}[A-Za-z_](?:[\w.:?]*(?:!?\(|\[|<|\{)(?:$|[\w.&*]*(?:$|[)\]>,(\[=:<]))"
    r"|[a-zA-Z]*(?:[_.]|::|->|\?\.)[A-Za-z_.]*!?$|[A-Z]*_[A-Z0-9_]+$)"
    r"|(?:self|this|os|process|settings|config|args|req|env|var)\.|-{1,2}[a-z]|[*&!][A-Za-z]+$"
)
_TYPE = re.compile(r"[*&]?[a-z]+\d+\.[A-Za-z_.]+$|[A-Z][a-z]+\d+(?:[A-Z][a-z]{2,})+$")
_IDENTIFIER = re.compile(
    r"(?:[A-Z]?[a-z]{2,}|[A-Z]{2,5}[a-z]*)(?:[A-Z][a-z]{2,}){1,6}$|(?:[Uu]int|[Bb]ase|sha|utf|[ui])-?\d+\w{0,5}$"
    r"|(?i:oauth|argon|pbkdf|aes|[hre]s(?=256)|ed(?=25519)|x(?=509))-?\d+[a-zA-Z-]{0,8}$|\d+-?(?:bit|byte|char)[a-z]*$"
)
_ORDINARY = re.compile(
    r"""(?:str|int|bool|bytes|text|any|number|boolean|object|unknown|optional|varchar|await|new|yes|not|the|that|this
    |wrong|right|(?:in)?correct|(?:in)?valid|empty|blank|weak|strong|long|short|same|different|set|unset|reset|fine
    |good|bad|okay|safe|(?:in)?secure|hidden|known|sent|kept|read|lost|gone|here|there|below|above|what|where|also
    |still|mandatory|necessary|sensitive|public|private|plaintext|default|simple|random|unique|present|absent|stale
    |value|input|field|prompt|flag|option|argument|instead|from|with|when|will|must|does|hash|login|work|error
    |include|inherit|omit|requires|needs|return|raise|break|continue|authentication|only|never|always|auto|bcrypt
    |[a-z-]+(?:ed|ing|ly|ble)|[а-яё]+(?:ый|ий|ой|ен|ан|ся|ет|ит))$""",
    re.I | re.X,
)
_FUNCTION_WORD = re.compile(
    r"(?<!\S)(?:the|an?|is|are|was|to|of|for|in|on|at|as|if|it|you|your|no|not|and|or|but|so|when|with|that|by|be|from"
    r"|must|should|can|will|has|have|then|via|see|use|uses|characters?|chars)(?!\S)",
    re.I,
)


def is_placeholder(value: str) -> bool:
    # A long value is never a placeholder: left unmasked, it would be scanned again for each trigger word in it.
    return len(value) <= 200 and bool(_PLACEHOLDER.match(value))


def is_path(value: str) -> bool:
    """Base64 may begin with a slash too, but it jumbles cases and digits as names do not."""
    return bool(_PATH.match(value)) and not (_BASE64.fullmatch(value) and len(_JUMBLE.findall(value)) >= 3)


def is_expression(value: str) -> bool:
    if re.match(r"[&*]?[\w:]+(?:<[A-Z]\w+<|!\[)", value):
        return True
    if re.search(r"\w[)\]>]\w", value):  # In code, no word directly follows a closing bracket.
        return False
    return bool(_CODE.match(value))


def is_type(value: str) -> bool:
    return bool(_TYPE.match(value))


def is_identifier(value: str) -> bool:
    return bool(_IDENTIFIER.match(value))


def is_ordinary(word: str) -> bool:
    """A word that says something about a secret, and is hardly ever chosen as one."""
    return bool(_ORDINARY.match(word))


def is_sentence(words: str) -> bool:
    ordinary = [is_ordinary(word.strip(",.")) for word in words.split()]
    return bool(_FUNCTION_WORD.search(words)) or 2 * sum(ordinary) >= len(ordinary)


def before_remark(words: str) -> str:
    """The words up to the first that belongs to a sentence."""
    remark = _FUNCTION_WORD.search(words)
    return words[: remark.start()].rstrip() if remark else words


def is_random(value: str, length: int) -> bool:
    """Letters and digits together, in one ASCII word of at least `length` characters."""
    if len(value) < length or " " in value or not value.isascii() or is_identifier(value):
        return False
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value)) and not re.search(r"\.\w{1,4}:\d+$", value)


def is_gibberish(value: str) -> bool:
    return len(value) >= 16 and value.isascii() and value.isalpha() and not is_identifier(value)


def is_opaque(value: str) -> bool:
    """Mixed case in one long run, which an id or a checksum seldom has."""
    return bool(re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[A-Za-z0-9]{16})[\w+/=-]+", value))
