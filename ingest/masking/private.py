"""Drops what stands between `<private>` tags."""

import re

MARKER = "[private]"

_TAG = re.compile(r"(?<!\w)`</?private>(?:(?:…|\.\.\.)?</private>)?`|<(?P<slash>/?)private>", re.I)
_MEANT = re.compile(
    r"(?<![A-Za-z0-9_])<private>(?![\"'”»]?[ -](?i:tags?|elements?|markers?|markup|syntax|spans?|blocks?|feature)\b)"
)
_GENERIC = re.compile(r"(?<=\w)<Private>")
# What stands for an open tag before a later block: one that hides all after it, and one that hides only if closed.
_SURE, _UNSURE = "<private>\n", "<PRIVATE>"
_MAX_CARRIED = 8


def drop(text: str) -> str:
    """Closed spans vanish. An unclosed tag hides the rest behind a marker, unless it is a mention or a type."""
    spans, unclosed = _scan(text)
    end = next((at for at in unclosed if _MEANT.match(text, at)), len(text))
    kept, position = [], 0
    for first, last in spans:
        if first < end:
            kept.append(text[position:first])
            position = last
    return "".join(kept) + text[position:end] + (MARKER if end < len(text) else "")


def _scan(text: str) -> tuple[list[tuple[int, int]], list[int]]:
    """The outermost closed spans, and where each tag that is never closed begins."""
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    types_close = "</Private>" in text
    for tag in _TAG.finditer(text):
        if tag["slash"] == "":
            if types_close or not (opened and _GENERIC.match(text, tag.start())):
                opened.append(tag.start())
        elif tag["slash"] and opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, tag.end()))
    return spans, opened


def carry(block: str, opened: str, *, same_reply: bool = True) -> tuple[str, str]:
    """A block without what belongs to the spans `opened` before it, and the tags that are open after it.

    A span from an earlier reply hides text only if this block closes it.
    """
    if not opened and ("<" not in block or "<private>" not in block.lower()):
        return block, ""
    text = (opened if same_reply else opened.replace(_SURE, _UNSURE)) + block
    tags = [_SURE if _MEANT.match(text, at) else _UNSURE for at in _scan(text)[1]]
    return re.sub(f"^(?:{_UNSURE})+", "", drop(text)) if opened else block, "".join(tags[-_MAX_CARRIED:])
