"""Finds the value that belongs to a label, by syntax alone."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ingest.masking import looks


class Tie(Enum):
    """How a value is tied to its label, from the surest way to the loosest."""

    SETTING = auto()
    """Where even a bare word is a literal: `NAME=x`, `--flag x`, `<name>x</name>`."""
    ASSIGNED = auto()
    """Where a bare word may be code or prose: `name = x`, `name: x`."""
    SAID = auto()
    """`the name is x`"""
    NEAR = auto()
    """The value merely follows the label: `name x`, `f("name", "x")`."""


class Label(NamedTuple):
    text: str
    start: int
    end: int
    name: str
    compound: bool

    def lead(self) -> str:
        """What stands before the label on its line."""
        return self.text[max(0, self.start - 200) : self.start].rpartition("\n")[2]

    def opens_line(self) -> bool:
        return bool(_LINE_OPENING.fullmatch(self.lead()))


class Value(NamedTuple):
    start: int
    end: int
    tie: Tie
    quoted: bool = False
    """Its end is marked: by a quote, a tag or its indentation."""


LONGEST_READ = 128
"""A bare value is judged by this many characters, and read to its end only if it is to be masked."""

_Q = r"""\\{0,7}["'`]"""
_GAP = r"(?:\s|\\[nrt]|\\(?=\r?\n))*+"
_LINE_OPENING = re.compile(r"""[\s\d→>#*+/-]*+(?:(?:export|set|ENV|ARG|Environment=) *)?["'`]?""")
_TYPE = r"(?::[ ]?&?(?:'static )?[A-Za-z][\w.\[\]<>?]{1,30}(?:[ ]\|[ ]\w{1,12})?(?=[ ]=)|[ ]string(?=[ ]=)|\[\w{0,8}\])"
_VALUE_FIELD = r"(?i:(?:parameter|default|secret-)?value|default|content|secret-string)"
_LINK = re.compile(
    rf"""(?P<field> (?:{_Q})? (?:[,;]|[ ]\{{|</\w{{1,20}}>)? {_GAP} (?:\#[^\n]{{0,200}}+\n\s*+){{0,3}}
            (?:(?:type|description|sensitive|class|id)[ ]{{0,20}}[=:][ ]?(?:"[^"\n]{{0,99}}"|\w{{1,20}}),?{_GAP}){{0,3}}
            (?<![\w]) (?: (?:{_Q})?{_VALUE_FIELD}(?:{_Q})?[ \t]*+[=:] | --{_VALUE_FIELD}[ =] ) )
      | (?P<element> (?:</\w{{1,20}}>\s*+<(?:value|string)|["']?(?:[ ][\w:-]{{1,30}}="[^"\n]{{0,99}}"){{0,4}})>
            (?:\s*+<value>)? (?=\s*+(?:<!\[CDATA\[|[^<]{{1,2000}}+</)) )
      | (?:{_Q}\]?|\*\*)? (?:
            (?P<fallback> \)(?:[ ]\{{|\.(?:unwrap_or|orElse|getOrElse)\()(?=[ ]?["'])
              | (?::-|:=|:(?![?+]))(?=[^\s{{}}"']{{1,200}}+\}})
              | \)?[ ]?(?:\|\||\?\?|\?:|[ ]or[ ])(?=\s*+{_Q}) )
          | (?P<compared> [ ]?[!=]==?(?=[ ]?{_Q}) )
          | (?P<equals> (?:{_TYPE}|(?i:[ ]for[ ])\S{{1,99}}(?=[ ]=))?(?:\r?\n(?=[ \t]++=[ ]))?
              [ \t]*+(?::=|=>|[?+]=|\|\|=|\?\?=|<-(?=[ ])|=(?!=)) )
          | (?P<colon> (?:[ ]\([\w ]{{1,20}}\))?(?:(?<=")\r?\n)?[ \t]*+[:：](?![:?+]\S{{0,99}}[ }}]|:)(?:\*\*(?=\s))? )
          | (?P<argument> (?:(?<=["']),|\(){_GAP}(?=\\{{0,7}}["']) )
          | (?P<cell> [ ]++\|(?=[ ]++\S{{1,200}}+[ ]++\|) )
          | (?P<said> (?i:(?:[ ](?:for|to|of|on|от|для|к)(?:[ ][\w.@-]{{1,30}}){{1,3}}?|[ ]доступа)?
                (?:(?:,?[ ]which)?[ ](?:is|was)(?:[ ]now|[ ]set[ ]to)?:?\s|[ ](?:[—–→-]|->|это)[ ]|:[ ]))
              | [ ]?(?:就?是|[设改]置?[为成]|为|為)[:：]? )
          | (?P<to> [ ]to[ ] )
          | (?P<space> [ \t]++ | (?<=\spassword)\r?\n\s*+ | (?<![ -~]) ) )""",
    re.X,
)
_SPACE = re.compile(r"[ \t]*+(?:\\\r?\n[ \t]*+)?(?:![!a-z]{1,8} (?=[|>\"'])|&\w{1,40} )?")
_NEXT_LINE = re.compile(r"(?:\(|#[^\n]{0,200})?(?:\r?\n|\\n)\s*+(?:```\w{0,12}\r?\n\s*+)?(?P<item>- ++)?")
_ALONE = re.compile(r"""(?:\\{0,7}["'`])?[,;)]{0,2}[ \t]*+(?:$|[\r\n#}]|\\n)""")
_QUOTED = re.compile(
    r"""[bfruNL@]?(\\{0,7}["'`])(?:\1\1\n?(?=\w))?(?![\s,)])((?:(?!\1)(?:\\(?:\\\\){0,3}.|\\\n|.))*+)\n?\1"""
    r"|[“‘「«]([^\n“”‘’「」«»]++)[”’」»]"
)
_CHARACTER = r"""(?![&;,][\w. -]{1,40}[=:]|&&|</|\\[nrt"'\\])[^\s"'`\u2e80-\u9fff\uff00-\uffef]"""
# Outside a query string, `&` is one more character of the value.
_CHARACTERS = {True: _CHARACTER, False: rf"{_CHARACTER}|&(?!&?\s)"}
_BARE = {query: re.compile(rf"(?:{_Q}(?=\w))?((?:{c}){{1,{LONGEST_READ}}})") for query, c in _CHARACTERS.items()}
_BARE_REST = {query: re.compile(rf"(?:{c}|(?<=\\)\r?\n(?=\S))*+") for query, c in _CHARACTERS.items()}
_PUNCTUATION = ".,;:)]}"
_BLOCK = re.compile(r"(?:\r?\n ++)?[|>][-+\d]{0,2}(?: +#[^\n]{0,200})? *\r?\n(?:[ \r]*+\n)*+( ++)(?=\S)")
_ELEMENT = re.compile(r"\s*+(?:<!\[CDATA\[(.{1,2000}?)\]\]>|([^<]{0,2000}[^<\s]))")
_LIST = re.compile(rf"[\[(]{_GAP}(?={_Q})")
_WRAPPER = re.compile(rf"(?:new )?[\w.:\[\]]{{1,40}}[( ](?={_Q})")
_NEXT_ITEM = re.compile(rf"{_Q}{_GAP}[,+]?{_GAP}(?:- )?(?={_Q})|[ \t\r]*+\n *+- ++")
_COLLECTION = re.compile(r"(?i)(?:password|secret|api_?key|token)s$")
_ENTRY = re.compile(
    rf"""(?:(?:{_Q})?,|\{{|(?:{_Q})?[ \t\r]*+\n(?=[ \t])){_GAP}["']?[\w.@-]{{1,64}}+["']? ?(?::|=>?) ++"""
)
_VALUE_FIRST = re.compile(
    r"""\bvalue["']?[=:] ?(?:"([^"\n]+)"|'([^'\n]+)'|(\S+)(?=\s)),?\s+["']?(?:name|key)["']?[=:] ?["']?\Z"""
)
_NETRC = re.compile(r"\b(?:machine\s+\S+|default)\s+(?:login\s+\S+\s+)?\Z|(?:^|\n)\s*login\s+\S+\s+\Z")
_MORE_WORDS = re.compile(r"""(?: {1,3}+(?![-#(])[^\s"'`=|;<>\\/$(){}]{1,40}+){1,24}(?=[ \t]*+(?:$|[\r\n#"'`;]|\\n))""")
_GROUPS = re.compile(r"[A-Za-z0-9]{4}(?: [a-z0-9]{4}\b){3}|[A-Z0-9]{4}(?: [A-Z0-9]{4}\b){2,15}")
_COMMAND = re.compile(
    r" +(?:make|npm|npx|pnpm|yarn|bun|deno|node|python[\d.]*|pytest|uv|poetry|go|cargo|java|mvn|gradle|ruby|rails|rake"
    r"|bundle|php|dotnet|docker|kubectl|helm|terraform|ansible\S*|psql|pg_\w+|mysql\w*|mongo\w*|redis-cli|sqlcmd|curl"
    r"|git|gh|aws|sudo|env|exec|bash|sh|ssh|sshpass|restic|borg|flask|alembic|just|\S+\.(?:sh|py|js))(?!\S)"
)


def values_of(label: Label) -> Iterator[Value]:
    """The value after the label, or each one of a list."""
    text = label.text
    if text.endswith(("name", "key"), 0, label.start - 2) or text.endswith(('name": "', 'key": "'), 0, label.start):
        yield from _value_first(label)
    link = _LINK.match(text, label.end)
    if not link:
        return
    if link.lastgroup == "argument" and "," in link[0] and not _is_first_argument(label):
        return
    if link.lastgroup == "element":
        yield from _element(label, link.end())
        return
    tie, at = _tie(label, link), _end(_SPACE, text, link.end())
    if link.lastgroup in ("equals", "colon", "field"):
        if block := _BLOCK.match(text, at):
            yield from _block_scalar(label, block)
            return
        if _COLLECTION.search(label.name):
            yield from _entries(label, at)
        if below := _NEXT_LINE.match(text, at):
            yield from _below(label, below)
            return
        if opened := _LIST.match(text, at):
            yield from _items(label, opened.end(), tie if text[at] == "[" else Tie.NEAR)
            return
        if (
            not _QUOTED.match(text, at)
            and (call := _WRAPPER.match(text, at))
            and (inner := _literal(label, call.end(), Tie.NEAR))
        ):
            yield inner
        if link[0] == "=" and at > link.end() and label.name.isupper():  # In a shell, `NAME= x` sets nothing.
            tie = Tie.ASSIGNED
    if value := _literal(label, at, tie):
        yield value


def _is_first_argument(label: Label) -> bool:
    """Whether the label is a flag or opens a call. Further on in a list, the next item is no value of the label's."""
    before = label.text[max(0, label.start - 100) : label.start].rstrip("\\\"'#").rstrip()
    return label.name.startswith("-") or before.endswith(("(", "{"))


def _tie(label: Label, link: re.Match[str]) -> Tie:
    text, name, flag = label.text, label.name, label.name.startswith("-")
    match link.lastgroup:
        case "field":
            return Tie.SETTING
        case "equals":
            connection = text.endswith(";", 0, label.start) or ("." in name and label.opens_line())
            return Tie.SETTING if link[0] == "=" and (name.isupper() or flag or connection) else Tie.ASSIGNED
        case "fallback" if re.match("[\"'`] ", link[0]):  # A choice between two names.
            return Tie.NEAR
        case "fallback":
            return Tie.SETTING if text.endswith("${", 0, label.start) else Tie.ASSIGNED
        case "colon":
            return Tie.ASSIGNED
        case "said":
            return Tie.SAID
        case "argument" if "," in link[0]:
            sets = flag or re.search(
                r"(?i)(?:define|env|environ\.get|fetch|set\w*|put\w*|property)\(\s*\S\Z", label.lead()
            )
            return Tie.ASSIGNED if sets else Tie.NEAR
        case "argument":
            return Tie.ASSIGNED if re.search(r"(?:^|\.)(?i:set|with)|^\.\w+$", name) else Tie.NEAR
        case "space":
            return Tie.SETTING if (flag and link[0].isspace()) or _is_directive(label, link) else Tie.NEAR
    return Tie.NEAR


def _is_directive(label: Label, link: re.Match[str]) -> bool:
    """A configuration line of just a name and a value, or an entry of `.netrc`."""
    text = label.text
    if label.name == "password" and _NETRC.search(text, max(0, label.start - 200), label.start):
        return True
    if label.name.isupper() and text.startswith("'", link.end()):  # SQL's `PASSWORD 'x'`
        return True
    if not (label.compound or "\t" in link[0]) or not re.fullmatch(
        r"\s*(?:ENV|setx?|setenv|set -g?x)? *", label.lead()
    ):
        return False
    value = _literal(label, link.end(), Tie.NEAR)
    if not value or not _ALONE.match(text, value.end):
        return False
    declares = re.fullmatch(r"[*\[\]]*(?:[a-z]+\d*\.)?[A-Z][A-Za-z]+|\[\]\w+|u?int\d*", text[value.start : value.end])
    return value.quoted or not declares


def _literal(label: Label, at: int, tie: Tie) -> Value | None:
    if quoted := _QUOTED.match(label.text, at):
        start, end = quoted.span(quoted.lastindex or 0)
        return Value(start, end, tie, quoted=True)
    if bare := _BARE[_in_query(label)].match(label.text, at):
        return Value(bare.start(1), bare.start(1) + len(bare[1].rstrip(_PUNCTUATION)), tie)
    return None


def _in_query(label: Label) -> bool:
    text = label.text
    return (text.startswith("=", label.end) and not label.name.isupper()) or text.endswith(("?", "&"), 0, label.start)


def _below(label: Label, below: re.Match[str]) -> Iterator[Value]:
    """Values that stand alone on the lines under their label."""
    text = label.text
    first = _literal(label, below.end(), Tie.ASSIGNED)
    if (
        not first
        or text.startswith(":", first.end)
        or re.match(r"[\w.-]+=[^=]|[A-Z_]+=", text[first.start : first.end])
    ):
        return
    if not _ALONE.match(text, first.end) and first.end - first.start < LONGEST_READ:
        return
    indented = len(below[0].rpartition("\n")[2]) > len(label.lead()) - len(label.lead().lstrip())
    sure = indented and (first.quoted or label.opens_line()) and not below["item"]
    yield from _items(label, below.end(), Tie.ASSIGNED if sure else Tie.NEAR)


def _items(label: Label, at: int, tie: Tie) -> Iterator[Value]:
    for _ in range(100):
        value = _literal(label, at, tie)
        if not value or label.text.startswith((":", '":'), value.end):
            return
        yield value
        if not (following := _NEXT_ITEM.match(label.text, value.end)):
            return
        at = following.end()


def _entries(label: Label, at: int) -> Iterator[Value]:
    """The values of a mapping such as `passwords = {"ada": "x"}`."""
    for _ in range(100):
        entry = _ENTRY.match(label.text, at)
        if not entry or not (value := _literal(label, entry.end(), Tie.NEAR)):
            return
        yield value
        at = value.end


def _element(label: Label, at: int) -> Iterator[Value]:
    lead = label.lead()
    named = re.search(r"""(?:<(?:\w+:)?|(?:name|key)(?:=["']|>))\Z""", lead)
    if named and (content := _ELEMENT.match(label.text, at)):
        start, end = content.span(content.lastindex or 0)
        yield Value(start, end, Tie.SETTING, quoted=True)


def _value_first(label: Label) -> Iterator[Value]:
    """`value="x" name="password"`, unless the value belongs to the entry before."""
    link = _LINK.match(label.text, label.end)
    if not (link and link["field"]) and (
        pair := _VALUE_FIRST.search(label.text, max(0, label.start - 300), label.start)
    ):
        start, end = pair.span(pair.lastindex or 0)
        yield Value(start, end, Tie.SETTING, quoted=True)


def _block_scalar(label: Label, block: re.Match[str]) -> Iterator[Value]:
    """The indented lines after YAML's `password: |`."""
    lead, indent = label.lead(), len(block[1])
    if indent > len(lead) - len(lead.lstrip(" -")):
        body = re.compile(rf"[^\r\n]*+(?:(?:[ \r]*+\n)++ {{{indent}}}[^\r\n]++)*+")
        yield Value(block.end(), _end(body, label.text, block.end()), Tie.SETTING, quoted=True)


def whole(label: Label, value: Value) -> Value:
    """A bare value, read to the end of its word."""
    word = label.text[value.start : _end(_BARE_REST[_in_query(label)], label.text, value.start)]
    return value._replace(end=value.start + len(word.rstrip(_PUNCTUATION)))


def phrase(label: Label, value: Value) -> Value | None:
    """A bare value with the words after it, unless they are a command or a remark."""
    text = label.text
    if value.quoted or value.tie is Tie.NEAR or not text.startswith(" ", value.end):
        return None
    if (groups := _GROUPS.match(text, value.start)) and not looks.is_sentence(groups[0]):
        return Value(value.start, groups.end(), value.tie, quoted=True)
    more = _MORE_WORDS.match(text, value.end)
    if not more or label.name.startswith("-") or _COMMAND.match(more[0]):
        return None
    first, words = text[value.start : value.end], text[value.start : more.end()].rstrip(".,")
    if value.tie is Tie.SETTING:
        bounded = label.opens_line() or label.lead().endswith(tuple("\"'`;")) or label.lead().endswith("name: ")
        if not (bounded and first.isalpha()):
            words = looks.before_remark(words)
        found = " " in words and (bounded or first.isalpha())
    elif "phrase" in label.name.lower() or label.name == "mnemonic" or label.lead().lower().endswith("my "):
        found = not looks.is_sentence(words)
    else:
        plausible = label.opens_line() and value.tie is Tie.ASSIGNED and not looks.is_expression(first)
        found = plausible and not looks.is_sentence(words)
    return Value(value.start, value.start + len(words), value.tie, quoted=True) if found else None


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
