"""Drops what stands between `<private>` tags."""

import re

MARKER = "[private]"

_NAME = r"""private(?: [\w-]{1,30}=(?:"[^"<>\n]{0,200}"|'[^'<>\n]{0,200}'|\w{1,30})){0,4} ?>"""
_TAG = re.compile(rf"(?<!\w)`</?private>(?:(?:…|\.\.\.)?</private>)?`|<(?P<slash>/?) ?{_NAME}", re.I)
_MENTION = re.compile(r"<private>[\"'”»]?[ -](?:tags?|elements?|markers?|markup|syntax|spans?|blocks?|feature)\b", re.I)
_TYPE_ARGUMENT = re.compile(r"(?<=[\w:])<Private>[(),;>\[:{]")
_GENERIC_TYPE = re.compile(r"[A-Z][A-Za-z0-9]*<Private>(?!\w)")
# Put before the next block to carry an open tag over. _SURE hides all after it; _UNSURE hides only if it is closed.
_SURE, _UNSURE = "<private>\n", "<private> tag "
_MAX_CARRIED = 8


def drop(text: str) -> str:
    """Closed spans vanish. An unclosed tag hides the rest behind a marker, unless it is a mention or a type."""
    spans, end = _hidden(text)
    kept, position = [], 0
    for first, last in spans:
        kept.append(text[position:first])
        position = last
    return "".join(kept) + text[position:end] + (MARKER if end < len(text) else "")


def contents(text: str) -> list[str]:
    """What `drop` removes, without the tags."""
    spans, end = _hidden(text)
    return [_TAG.sub("\n", text[first:last]) for first, last in [*spans, (end, len(text))] if first < last]


def _hidden(text: str) -> tuple[list[tuple[int, int]], int]:
    """The closed spans, and the place from which an unclosed tag hides everything."""
    spans, unclosed = _scan(text)
    end = next((at for at in unclosed if _is_real_tag(text, at)), len(text))
    return [span for span in spans if span[0] < end], end


def _is_real_tag(text: str, at: int) -> bool:
    return not _MENTION.match(text, at) and not _is_type(text, at)


def _is_type(text: str, at: int) -> bool:
    generics = _GENERIC_TYPE.finditer(text, max(0, at - 40), at + len("<Private>") + 1)
    return bool(_TYPE_ARGUMENT.match(text, at)) or any(generic.end() > at for generic in generics)


def _scan(text: str) -> tuple[list[tuple[int, int]], list[int]]:
    """The outermost closed spans, and where each tag that is never closed begins."""
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    if "<" not in text:
        return spans, opened
    types_close = "</Private>" in text
    for tag in _TAG.finditer(text):
        if tag["slash"] == "":
            if types_close or not (opened and _is_type(text, tag.start())):
                opened.append(tag.start())
        elif tag["slash"] and opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, tag.end()))
    return spans, opened


def has_tag(text: str) -> bool:
    return "<" in text and "private" in text.lower()


def carry(block: str, opened: str, *, same_reply: bool = True) -> tuple[str, str]:
    """A block without what belongs to the spans `opened` before it, and the tags that are open after it.

    A span from an earlier reply hides text only if this block closes it.
    """
    if not opened and not has_tag(block):
        return block, ""
    text = (opened if same_reply else opened.replace(_SURE, _UNSURE)) + block
    tags = [_SURE if _is_real_tag(text, at) else _UNSURE for at in _scan(text)[1]]
    return re.sub(f"^(?:{_UNSURE})+", "", drop(text)) if opened else block, "".join(tags[-_MAX_CARRIED:])
