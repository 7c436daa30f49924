"""Secrets known by their label: read the name, find its value, and judge whether that is a secret."""

import re
import string

from ingest.masking import looks
from ingest.masking.names import NameKind, read_name
from ingest.masking.values import LONGEST_READ, Label, Tie, Value, phrase, values_of, whole

Span = tuple[int, int]

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
# Most triggers are words in a sentence. The look-ahead turns those away before the costlier steps.
_NAME_END = re.compile(
    r"(?:[A-Za-z0-9_.-]{1,64}+|密[码碼钥鑰]|秘钥|口令|令牌|[а-яА-Я]{4,8}+)"
    r"(?P<prose>(?= (?!(?:is|was|for|to|of|on|or|value|string)\b)[a-z]++[ ,.]))?"
)
_TWO_WORDS = re.compile(r"(?i)\b(?:api|access|secret|private|signing|encryption|master|license|public) \Z")
# An amount, another setting, an address or a template.
_STRUCTURED = re.compile(
    r"[~<>]?[\d.,/+-]+[A-Za-z]{1,2}|[~^v]?\d+\.\d+\.\d+[\w.+-]*|(?:[a-z_]+|[A-Z_]+)=\w.*|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|.*\{\w+\}.*"
)
_CLAUSE_END = re.compile(r"[.!]?[ \t]*(?:$|[\r\n#\"'`]|\\n)|[.,] | and |[^\x00-\u052f]")


def labelled(text: str, at: int) -> list[Span]:
    """The secrets that belong to the name in which a trigger was found."""
    rest = _NAME_END.match(text, at)
    if not rest:
        return []
    before = text[max(0, at - 64) : at]
    start = at - len(before) + len(before.rstrip(_NAME_CHARACTERS)) if text[at].isascii() else at
    if rest["prose"] is not None and text[start] != "-" and not text.startswith("password ", start):
        return []
    if text.endswith("\\", 0, start) and text[start] in "nrt" and start < at:
        start += 1
    written = text[start : rest.end()]
    first_word = _TWO_WORDS.search(before) if start == at and text[at] in "kK" else None
    name = read_name(first_word[0] + written if first_word else written)
    if not name or written.endswith("."):
        return []
    label = Label(text, start, rest.end(), written, name.compound and not first_word)
    return [span for value in values_of(label) if (span := _secret(label, name.kind, value))]


def _secret(label: Label, kind: NameKind, value: Value) -> Span | None:
    word = label.text[value.start : min(value.end, value.start + LONGEST_READ)]
    if looks.is_placeholder(word) or looks.is_path(word):
        return None
    if len(word) < 12 and label.text.startswith(("...", "…"), value.end):  # Only its beginning is shown.
        return None
    chosen = kind is NameKind.PASSWORD or (kind is NameKind.SECRET and label.compound and not looks.is_random(word, 8))
    if chosen and (words := phrase(label, value)):
        return words.start, words.end
    if not value.quoted and value.tie is not Tie.SETTING and _is_code(label, kind, value, word):
        return None
    if not (_is_password(label, value, word) if kind is NameKind.PASSWORD else _is_key(label, kind, value, word)):
        return None
    return value.start, value.end if value.quoted else whole(label, value).end


def _is_code(label: Label, kind: NameKind, value: Value, word: str) -> bool:
    if kind is not NameKind.PASSWORD:
        return looks.is_expression(word) or looks.is_type(word)
    # A password may look like a name or an open bracket, but code does not end its line that way.
    if label.text[value.end : value.end + 1] in ("", "\r", "\n"):
        snake_case = re.fullmatch(r"[a-z]+(?:_[a-z]+)+", word) and not read_name(word)
        if re.fullmatch(r"\w+[(\[<]\w+", word) or (snake_case and not _follows_equals(label, value)):
            return False
    return looks.is_expression(word)


def _follows_equals(label: Label, value: Value) -> bool:
    return "=" in label.text[label.end : value.start]


def _is_password(label: Label, value: Value, word: str) -> bool:
    if not word.isascii() and not re.search(r"\d|^[а-яё]+$|^[\x00-\u024f]+$", word):
        return False
    if value.tie is Tie.NEAR:
        return _stands_out(word, 6) or (len(word) >= 6 and word.isdigit())
    if value.quoted:
        speaks_of_it = re.search(
            r"(?i)password\b.* | .*password|^\w+-password$|^(?:mot de passe|passwort|contraseña|senha|пароль)$", word
        )
        return not speaks_of_it and word.lower() not in ("required", "optional", "hidden", "str", "text")
    if len(word) < 4 or (looks.is_ordinary(word) and not (value.tie is Tie.SETTING and word.endswith(("ing", "ly")))):
        return False
    if value.tie is Tie.SETTING:
        return True
    if looks.is_identifier(word) and (re.search("(?i)pass|pwd|str|secret|field|type", word) or not word.isalpha()):
        return False
    if not re.fullmatch(r"[^\W\d]+(?:-[a-z]+)?", word):
        return True
    if _follows_equals(label, value):
        code_follows = label.text.startswith((",", ")", " if ", " or ", " ?", " +", ";\n"), value.end)
        return not code_follows and not read_name(word)
    return bool(_CLAUSE_END.match(label.text, value.end))


def _is_key(label: Label, kind: NameKind, value: Value, word: str) -> bool:
    if kind is NameKind.KEY:
        if label.name.isupper() and "_" in label.name and value.tie is not Tie.NEAR:
            looks_random = _stands_out(word, 12) or looks.is_gibberish(word)
            return _stands_out(word, 20) or (value.tie is Tie.SETTING and looks_random)
        return value.tie is not Tie.NEAR and looks.is_random(word, 20) and looks.is_opaque(word)
    if value.tie is Tie.NEAR and label.name.lower() == "pass":
        return False
    if value.tie is Tie.NEAR:
        commit = re.fullmatch("[0-9a-f]{40}", word) and not value.quoted
        return (
            _stands_out(word, 8 if value.quoted or kind is NameKind.SECRET or "." in label.name else 16) and not commit
        )
    if kind is NameKind.DOUBTFUL and label.text.endswith("/", 0, label.start) and not label.name.startswith("_"):
        return _stands_out(word, 16) and not re.fullmatch("[0-9a-f]{40}", word)  # The end of a path or a branch.
    if value.tie is Tie.SAID:
        return _stands_out(word, 8)
    if label.name.lower() in ("pass", "pwd", "pw"):
        if re.search("(?i)test|spec", word):  # A test runner's verdict.
            return False
        if (
            value.tie is Tie.SETTING
            or label.name == "pw"
            or label.text.startswith(('"', "'"), label.end)
            or re.search(r"(?i)\b(?:user|login|uid)", label.text[max(0, label.start - 60) : label.start])
        ):
            return _is_password(label, value, word)
    if _stands_out(word, 6) or (kind is NameKind.SECRET and looks.is_random(word, 6)) or looks.is_gibberish(word):
        return True
    if word.isdigit():
        if label.name.lower().endswith("pin"):
            return len(word) >= 4
        return len(word) >= (8 if kind is NameKind.SECRET else 12)
    if kind is not NameKind.SECRET or looks.is_ordinary(word):
        return False
    if "\n" in word:
        return True
    if " " in word:
        return label.compound and not looks.is_sentence(word) and not read_name(word)
    return len(word) >= 8 and (value.quoted or value.tie is Tie.SETTING or "-" in word)


def _stands_out(word: str, length: int) -> bool:
    """Random, and no name that merely holds a number, such as `gpt-4o-mini`, `S3_BUCKET` or `1.5k`."""
    worded = re.fullmatch(r"(?:[a-z]+|[a-z]?\d{1,2}[a-z]?)(?:[_./:-](?:[a-z]+|[a-z]?\d{1,2}[a-z]?))+", word, re.I)
    if worded and (word.islower() or word.isupper()):
        return False
    return looks.is_random(word, length) and not _STRUCTURED.fullmatch(word)
