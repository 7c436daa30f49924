"""Cuts Markdown into statements that can be read alone: each keeps the headings and lead-ins above it."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?=[\w-]+:)(.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_OUR_BLOCK = re.compile(r"<!-- memcore:begin -->.*?(?:<!-- memcore:end -->|\Z)", re.DOTALL)
_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|pre)\b.*?</\1>|</?[A-Za-z][^<>]*>", re.DOTALL)
_LINK = r"!?\[(?:[^\[\]]|\[[^\[\]]*\]\([^()]*\))*\]\([^()]*\)"
_POINTER = re.compile(
    rf"(?:{_LINK}\s*|@\S+\s*)+|(?:See )?\**(?:\[[^\[\]]*\]\((?:[^():]*\.md|#)[^()]*\)|\[\[[^\[\]]+\]\])\**(?:\.|\s*[-–—:].*| for .*)?"
    r"|This file provides guidance to .*"
)
_GENERIC = re.compile(
    r"(?:(?:my|user|global|personal|general|project|repository|important|key|claude|codex|agents?|code|auto"
    r"|rules?|preferences?|instructions?|guidelines?|notes?|memory|index|tips|md|local|override|for|and"
    r"|правила|общие|инструкции|规则|通用|全局)\b\W*)+",
    re.IGNORECASE,
)
_DIRECTIVE = re.compile(
    r"\b(?:always|never|must|should|do not|don['’]?ts?|avoid|prefer|instead of|forbidden|prohibited|anti-?patterns?"
    r"|всегда|никогда|нельзя|запрещено|не)\b|(?:^|[.:;] )(?:use|run|keep|write|ask|follow|no|bad|wrong)\b"
    r"|必须|不要|禁止|总是|始终|避免",
    re.IGNORECASE,
)
_DANGLING = re.compile(r"\b(?:this|these|following|below|with|via|like|run|use|using|is|are|example)\b", re.IGNORECASE)
_LABEL_WORDS = 4


class Statement(Struct, frozen=True):
    body: str
    above: tuple[str, ...] = ()
    """Its headings, lead-in and parent bullets, outermost first."""

    @property
    def text(self) -> str:
        labels = [label for label in self.above if not _GENERIC.fullmatch(label)]
        return ": ".join([*labels, self.body])

    @property
    def wordings(self) -> list[str]:
        """The ways to say it. Under a heading such as "Never", the body alone would say the opposite."""
        return [self.text] if any(map(is_directive, self.above)) else [self.text, self.body]


def is_directive(text: str) -> bool:
    return bool(_DIRECTIVE.search(text))


def front_matter(text: str) -> tuple[str, str]:
    """The front matter, and the text after it."""
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def field(header: str, name: str) -> str | None:
    """A `name: value` line at any depth. Models write these headers, so many are not valid YAML."""
    found = re.search(rf"^[ \t]*{name}:[ \t]*(\S.*)$", header, re.MULTILINE)
    return found[1].strip().strip("\"'") if found else None


def statements(text: str) -> list[Statement]:
    """Without front matter, code blocks, comments, links to other files and the block that `setup` manages."""
    blocks = list(_blocks(_OUR_BLOCK.sub("", front_matter(text)[1])))
    tops = [block for block in blocks if block.tag == "h1"]
    title = tops[0] if len(tops) == 1 and not is_directive(_words(tops[0])) else None
    found: list[Statement] = []
    headings: list[Node] = []
    section: list[Node] = []
    for block in [*blocks, None]:
        if block is not None and block.type != "heading":
            section.append(block)
            continue
        named = [heading for heading in headings if heading is not title] or headings
        found += _walk(section, tuple(filter(None, (_label(_words(heading)) for heading in named))))
        if block is not None:
            headings, section = [*(h for h in headings if h.tag < block.tag), block], []
    return [item for item in found if _says_something(item.body)]


def prose(text: str) -> str:
    """All of a short note as one text, without its headings and code."""
    return "\n".join(filter(_says_something, map(_flat, _blocks(text))))


def _blocks(text: str) -> Iterator["Node"]:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    # Text pasted from a web page has no-break spaces, which Markdown does not take for indentation.
    for block in SyntaxTreeNode(MarkdownIt().enable("table").parse(text.replace("\xa0", " "))).children:
        if block.type == "html_block":
            # Rules are often wrapped in tags such as <important>.
            inner = "\n".join(row.strip() for row in _MARKUP.sub("", block.content).splitlines())
            yield from SyntaxTreeNode(MarkdownIt(options_update={"html": False}).parse(inner)).children
        else:
            yield block


def _walk(blocks: list["Node"], above: tuple[str, ...], *, in_item: bool = False) -> Iterator[Statement]:
    lead: tuple[str, ...] = ()
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.type == "paragraph":
            words = _words(block)
            introduces = following is not None and following.type in ("bullet_list", "ordered_list", "table")
            is_label = words.rstrip("*_").endswith((":", "：")) or (introduces and _is_short(words))
            if not is_label:
                yield Statement(words, above)
            elif not introduces and _stands_alone(words):
                yield Statement(words.rstrip(":："), above)
            lead = (_label(words),) if is_label or (introduces and in_item) else ()
        else:
            yield from _inside(block, above + lead, introduced=any(not _GENERIC.fullmatch(label) for label in lead))
            lead = ()


def _inside(block: "Node", above: tuple[str, ...], *, introduced: bool) -> Iterator[Statement]:
    if block.type == "ordered_list" and introduced:
        yield Statement(_flat(block), above)  # Steps mean little apart.
    elif block.type in ("bullet_list", "ordered_list"):
        for item in block.children:
            yield from _walk(item.children, above, in_item=True)
    elif block.type == "table":
        yield from (Statement(row, above) for row in _rows(block))
    elif block.type == "blockquote":
        yield from _walk(block.children, above)


def _rows(table: "Node") -> list[str]:
    names, *rows = [[_words(cell) for cell in row.children] for part in table.children for row in part.children]
    return [
        "; ".join(f"{name}: {cell}".removeprefix(": ") for name, cell in zip(names, row, strict=False) if cell)
        for row in rows
        if not _POINTER.fullmatch(row[0])
    ]


def _flat(block: "Node") -> str:
    if block.type in ("paragraph", "table"):
        return _words(block) if block.type == "paragraph" else " ".join(_rows(block))
    marker = f"{block.info}{block.markup} " if block.type == "list_item" else ""
    return marker + " ".join(filter(None, map(_flat, block.children)))


def _words(block: "Node") -> str:
    inline = block.children[0]
    text = inline.content
    for part in inline.children:
        if part.type == "html_inline" and part.content.startswith("<!--"):
            text = text.replace(part.content, "")
    return re.sub(r"\s*\n\s*", " ", text.strip())


def _label(words: str) -> str:
    return re.sub(r"^(\*\*|__)(.*?)[:：]?\1$", r"\2", words.rstrip(":：.")).strip()


def _is_short(words: str) -> bool:
    return len(words.split()) <= _LABEL_WORDS and not words.endswith((".", "!", "。")) and not is_directive(words)


def _stands_alone(lead_in: str) -> bool:
    """Whether the words before a code block are a rule without it."""
    words = lead_in.split()
    return is_directive(lead_in) and len(words) > _LABEL_WORDS and not _DANGLING.search(" ".join(words[-2:]))


def _says_something(body: str) -> bool:
    return sum(map(str.isalpha, body.replace("[private]", ""))) >= 2 and not _POINTER.fullmatch(body)
