"""What a name such as `DB_PW_STAGING` or `apiKeys` says about the value that it labels."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

_LATIN = "pass pw psw psk secret token key cred auth cookie pepper mnemonic _salt _pin _pat"
_CHINESE = "密码 密碼 口令 密钥 秘钥 密鑰 令牌"
_RUSSIAN = "парол токен ключ секрет"
TRIGGERS = f"{_LATIN} {_CHINESE} {_RUSSIAN}".split()


class NameKind(Enum):
    PASSWORD = auto()
    """Chosen by a person, so even a plain word may be one."""
    SECRET = auto()
    """A long literal, of any look: `API_KEY`, `client_secret`."""
    DOUBTFUL = auto()
    """The name has other senses, so the value must look random: `token`, `pass`, `auth`."""
    KEY = auto()
    """Most keys are no secret, so the value must be long and random."""


class Name(NamedTuple):
    kind: NameKind
    compound: bool
    """An identifier of several words, which a sentence would not hold by chance."""


_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+")
_OWNER = "(?:db|pg|sql|mysql|redis|root|admin|user|bind|smtp|mail|ftp|ssh|ldap|proxy|store|key|require|master|new|old)"
_PASSWORD = re.compile(
    rf"[a-z]*?(?:pass(?:word|wd|wort|phrase|code)|pswd|pword)(?:s|(?!less|ed|ing)(?P<rest>[a-z]*))"
    rf"|{_OWNER}(?:pass|pwd?)(?<!oldpwd)|masterauth|psk|mnemonic|密[码碼]|口令|парол[ьяеюи]м?"
)
_SHORT_PASSWORD = {"pass", "pw", "pwd", "psw", "pws", "pwds"}
_KEY_USE = (
    "(?:api|access|secret|private|priv|auth|signing|encryption|encrypt|enc|master|licen[sc]e|account|client|app|admin"
    "|role|subscription|hmac|aes|shared|preshared|consumer|deploy|webhook|jwt)"
)
_SECRET = re.compile(rf"[a-z]*secrets?|{_KEY_USE}keys?|[a-z]+token|pepper")
_DOUBTFUL = re.compile(r"[a-z]*tokens?|credentials?|creds?|auth|authorization|cookie|[密秘][钥鑰]|令牌|токен|секрет")
_ONLY_AS_SUFFIX = {"salt": NameKind.KEY, "pat": NameKind.DOUBTFUL, "pin": NameKind.DOUBTFUL}
_NOT_SECRET = re.compile(
    r"public|pub|publishable|page|next|continuation|cache|idempotency|primary|foreign|sort|partition"
    r"|max|min|num|has|is|use|show|hide|allow|forgot|first|second|one|two|single|multi|render"
)
# After the secret word, these name something about the secret.
_ABOUT = re.compile(
    r"""(?:file|filename|path|dir|directory|folder|location|url|uri|endpoint|host|port|domain|server|name|id|arn|ref
    |type|kind|mode|method|scheme|format|style|strategy|policy|policies|rule|provider|backend|source|store|storage
    |manager|engine|driver|class|handler|service|helper|command|cmd|env|var|variable|field|input|label|text|hint|prompt
    |placeholder|title|message|msg|error|err|help|description|header|param|prefix|suffix|pattern|regex|re|column|col
    |length|len|size|count|limit|max|min|budget|usage|used|cost|total|index|ttl|age|timeout|lifetime|expiry|expire
    |expiration|interval|time|at|date|day|hour|minute|second|ms|version|algorithm|alg|algo|hash|hasher|digest|encoder
    |encoding|encryption|fingerprint|round|attempt|strength|complexity|validator|validation|required|enabled|disabled
    |reset|change|changed|check|status|state|stdin|fd|authentication|visible|visibility|scope|issuer|audience|user
    |username|email|region|rate|through|form|page|route|selector|rotation|scanning|mismatch|alias|template
    |level|margin|threshold|project|lookup|window|score|ratio|option|setting|mount|namespace|table|login)s?""",
    re.X,
)
# After the secret word, these say which one it is, or in what form it is written.
_WHICH = re.compile(
    r"prod|production|stag(?:e|ing)|dev|development|test|testing|qa|uat|live|local|sandbox|db|database|admin|root|old"
    r"|new|main|primary|secondary|backup|replica|value|data|string|str|plain|plaintext|raw|hex|b|base|v|key|confirm"
    r"|confirmation"
)


@lru_cache(4096)
def read_name(name: str) -> Name | None:
    """None if the name labels no secret."""
    words = [word.lower() for word in _WORD.findall(name)]
    kinds = [(at, kind) for at in range(len(words)) if (kind := _kind(words, at, name))]
    if not kinds:
        return None
    at, kind = kinds[-1]
    before, after = words[:at], words[at + 1 :]
    if (glued := _PASSWORD.fullmatch(words[at])) and glued["rest"]:
        after = [glued["rest"], *after]
    if before and _NOT_SECRET.fullmatch(before[-1]) and not (before[-1] == "primary" and kind is not NameKind.KEY):
        return None
    if after[:1] == ["for"]:
        after = []
    if after and _ABOUT.fullmatch(after[-1]) and not (kind is NameKind.PASSWORD and after[-1] in ("user", "server")):
        return None
    if not all(map(_WHICH.fullmatch, after)):
        if "." in name[name.lower().rfind(words[at]) :] and kind is not NameKind.PASSWORD:
            return None
        if (not name.isupper() or words[at] in ("token", "pass")) and kind is not NameKind.KEY:
            kind = NameKind.DOUBTFUL
    return Name(kind, len(words) > 1 or len(name) > 10 or bool(re.match(_OWNER + "p", words[0])))


def _kind(words: list[str], at: int, name: str) -> NameKind | None:
    word, previous = words[at], words[at - 1] if at else ""
    if _PASSWORD.fullmatch(word) or (previous == "pass" and word in ("phrase", "code", "word")):
        return NameKind.PASSWORD
    if word in _SHORT_PASSWORD:
        qualified = len(words) > 1 and (name.isupper() or word != "pass" or at > 0)
        return NameKind.PASSWORD if qualified or name.startswith("--") else NameKind.DOUBTFUL
    if word in ("key", "keys", "ключ"):
        return NameKind.SECRET if re.fullmatch(_KEY_USE, previous) else NameKind.KEY
    if _SECRET.fullmatch(word):
        return NameKind.SECRET
    if _DOUBTFUL.fullmatch(word):
        issued = name.isupper() or name.startswith("--") or previous in ("api", "access", "auth", "refresh", "bearer")
        return NameKind.SECRET if word == "token" and issued else NameKind.DOUBTFUL
    return _ONLY_AS_SUFFIX.get(word) if at == len(words) - 1 and at else None
