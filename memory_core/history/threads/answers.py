"""What the agent's answers amount to: their substance, what they leave open, and whether they take something back."""

import re
from itertools import pairwise

from memory_core.history.threads import outline
from memory_core.history.threads.outline import Sentence
from memory_core.history.threads.prompts import subject

_END = 500
_PLEASANTRY = re.compile(
    r"(?:(?:perfect|excellent|great|(?:all )?(?:done|set|good|green|clean)|good|awesome|success|sure|ok(?:ay)?|understood|got it"
    r"|(?:ah,? )?(?:yes|right)|exactly|agreed|fixed|found it|(?:good|great|fair|nice) (?:catch|question|point|idea|call)"
    r"|much better|(?:perfect|good|great) fix|(?:fixed and |committed and )?pushed|you'?re (?:absolutely )?right)"
    r"(?:[.!:]+\s*|\s+[-–—]\s+|—|$))+",
    re.I,
)
_PREAMBLE = re.compile(
    r"(?:now,? )?(?:i (?:now )?(?:have|see|understand|found) (?:a |the |all |enough |everything|what|it\b).{0,50}$|let me\b(?! know)"
    r"|here(?:'s| is| are)\b.{0,70}$|(?:the )?(?:summary|changes(?: made)?|what (?:changed|i \w+|it \w+)|result)s?:?$"
    r"|you (?:raise|make) an? \w+ point|(?:all|both) passing.?$"
    r"|(?:all |both |the )?(?:\d+ )?(?:tests?|checks?|lint\w*|ci|build|everything)\b.{0,40}\b(?:pass\w*|clean|green)\b.{0,30}$)",
    re.I,
)
_ANNOUNCEMENT = re.compile(
    r"(?:(?:here(?:'s)?|is|are|was|were|let|me|now|provide|create|an?|the|of|my|i(?:'ve)?|what(?:'s)?|all|quick|brief|final|complete"
    r"|key|summary|summari[sz]e|overview|results?|implement(?:ed|ation)|changes?|changed|made|did|done|found|findings)\b\W*)*",
    re.I,
)
"""A heading or lead-in made of these words alone tells nothing about its items."""
_HERE_IS = re.compile(r"^Here(?:'s| is| are) (?:an? (?:\w+ )?summary of )?(\w)")
_OFFER = re.compile(
    r"(?:if you(?:'d)? (?:want|like|prefer)|(?:do you )?want me|would you like|should i|shall i|let me know|say the word)\b",
    re.I,
)
_LEFT = re.compile(
    r"\b(?:still (?:needs?|open|to do|missing|fail\w*|pending|uncommitted)|not yet|remains? (?:open|to be)|blocked (?:on|by)"
    r"|(?:have|has|did)(?:n't| not) (?:yet )?(?:been )?(?:re)?(?:run|commit|push|test|verif|implement)\w*|left to do"
    r"|not (?:committed|pushed|tested|verified|implemented)|you(?:'ll| will)? (?:still )?need to)\b"
    r"|^(?:next steps?|remaining|todo|follow-ups?|still open)\b.{0,20}: .",
    re.I,
)
_VERDICT = re.compile(
    r"\b(?:root cause|the (?:actual |real )?(?:bug|issue|problem|cause|fix|reason|culprit) (?:is|was)|caused by|turns out"
    r"|bottom line|in short|verdict|conclusion|tl;dr)\b",
    re.I,
)
_RETRACTION = re.compile(
    r"\b(?:i was (?:wrong|mistaken)|i had it (?:wrong|backwards)|my (?:mistake|(?:earlier|previous) \w+ (?:was|is))|misdiagnos"
    r"|red herring|disprove|rules? out|ruled out|scratch that|i misread|reverted|rolled back|correction:"
    r"|(?:was|is)(?:n't| not) (?:actually )?the (?:root |real )?(?:cause|problem|issue|fix|culprit|missing)"
    r"|(?:theory|hypothesis|diagnosis) (?:was|is) (?:wrong|dead)|the (?:actual|real) (?:root )?(?:bug|cause|issue|problem))",
    re.I,
)
_WAITING = re.compile(r"(?:^|[.!] )(?:still )?waiting (?:on|for)\b", re.I)
_CHORE = re.compile(
    r"(?:committed|pushed|merged|rebased|amended|staged|stopped|no response|(?:the )?(?:draft )?(?:pr|pull request)\b"
    r"|(?:opened|created|updated) (?:the |a )?(?:draft )?(?:pr|pull request)|https?://|api error|you've hit)",
    re.I,
)


def _statements(answer: str) -> list[Sentence]:
    """Its sentences and list items, without headings, preambles and pleasantries, except as an item's leads."""
    found = []
    for each in outline.read(answer):
        pleasantry = _PLEASANTRY.match(each.text)
        if pleasantry and (each.text[pleasantry.end() :] or not each.text.endswith(":")):
            each.text = each.text[pleasantry.end() :]
        if each.text and not (each.is_heading or _PREAMBLE.match(each.text) or _PLEASANTRY.fullmatch(each.text)):
            found.append(each)
    return found


def _with_leads(each: Sentence) -> list[Sentence]:
    return [*(lead for lead in each.leads if not _ANNOUNCEMENT.fullmatch(lead.text)), each]


def substance(answer: str, limit: int) -> str:
    """Whole statements within the limit, in their order: the first, any verdict, and then those after the first."""
    said = [each for each in _statements(answer) if not each.text.endswith("?")]
    said = [each for each in said if not any(_OFFER.match(part.text) for part in _with_leads(each))]
    said = said[:1] + [each for each in said[1:] if not _LEFT.search(each.text)]  # A later turn may have done it.
    judging = {part for part in {part for each in said for part in (*each.leads, each)} if gives_verdict(part.text)}
    verdicts = [place for place, each in enumerate(said) if judging & {*each.leads, each}][:1]
    verdicts += [place + 1 for place in verdicts if said[place].text.endswith(":")]
    chosen: set[int] = set()
    quoted: set[Sentence] = set()
    for place in dict.fromkeys([0, *verdicts, *range(len(said))]):
        if place < len(said):
            parts = {*quoted, *_with_leads(said[place])}
            if _size(parts) > limit and _size(quoted) > (limit - _size(quoted)) / 2:
                break
            chosen.add(place)
            quoted = parts
    for place in sorted(chosen - {0}, reverse=True):
        if said[place].text.endswith(":") and place + 1 not in chosen:
            chosen.remove(place)
    return _joined([said[place] for place in chosen])


def gist(answer: str) -> str:
    """All its statements on one line or, if it has none, its bare words."""
    return _joined(_statements(answer)) or " ".join(answer.split())


def _size(parts: set[Sentence]) -> int:
    return sum(len(part.text) + 1 for part in parts)


def _joined(said: list[Sentence]) -> str:
    """On one line, each lead once. A colon follows a lead, a semicolon parts items, and a full stop ends their list."""
    parts = sorted({part for each in said for part in _with_leads(each)}, key=lambda part: part.place)
    leads = {lead for each in said for lead in each.leads}
    text = ""
    for each, following in pairwise(parts):
        if each in leads:
            words, mark = _HERE_IS.sub(lambda found: found[1].upper(), each.text), ":"
        else:
            words, mark = each.text, "." if each.leads and each.leads[-1] not in following.leads else ";"
        text += words + (" " if words[-1] in ".!?:;,。" else f"{mark} ")
    return text + parts[-1].text if parts else ""


def is_real(answer: str) -> bool:
    """It says more than that something was committed, pushed, stopped or awaited."""
    if len(answer) > 600:
        return True
    if _WAITING.search(answer):
        return False
    said = (each.text for each in _statements(answer))
    return any(subject(text) and not (_CHORE.match(text) or _OFFER.match(text)) for text in said)


def gives_verdict(answer: str) -> bool:
    return bool(_VERDICT.search(answer))


def retraction(answer: str) -> str | None:
    """The words around those that take something back."""
    found = _RETRACTION.search(answer, 0, 600)
    return answer[max(found.start() - 200, 0) : found.end() + 200] if found else None


def loose_ends(answer: str) -> list[str]:
    """What it says is not done, and the question or offer that it ends on."""
    said = _statements(answer)
    closing = [each for each in said[-1:] if _is_question(each.text) and len(subject(each.text)) > 2]
    left = [each for each in said if _LEFT.search(each.text) and not each.text.endswith(":")]
    return list(dict.fromkeys(_joined([each]) for each in [*left[-2:], *closing]))


def asks(answer: str) -> bool:
    """Near its end, it puts a question or an offer to the user."""
    return "?" in answer[-_END:] or bool(_OFFER.search(answer[-_END:]))


def _is_question(text: str) -> bool:
    return text.endswith("?") or bool(_OFFER.match(text))


def option(answer: str, label: str) -> str | None:
    """The line that offers the option with this number or letter."""
    found = re.findall(rf"^[#* ]*(?:option )?\(?{re.escape(label)}[.):*]+ +(.+)", answer, re.I | re.M)
    return found[-1].replace("**", "") if found else None


def closing_question(answer: str) -> str | None:
    return next(
        (each.text for each in _statements(answer[-_END:])[-1:] if _is_question(each.text) and subject(each.text)), None
    )
