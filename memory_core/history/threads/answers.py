"""What the agent's answers amount to: their substance, what they leave open, and whether they take something back."""

import re

from memory_core.history.threads.prompts import sentences, subject
from memory_core.history.work import MARKDOWN_LINK

_MARK = re.compile(r"^(?:>\s*)?(?:[-*•]|\d+[.)])(?:\s+|$)|[✅🎉✓]\s*")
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


def statements(answer: str) -> list[str]:
    """Its sentences and list items, without code, headings and pleasantries. A table's row counts as one."""
    found: list[str] = []
    in_table = False
    for row in MARKDOWN_LINK.sub(r"\1", _without_code(answer)).replace("’", "'").splitlines():
        row = _MARK.sub("", row.replace("**", "").strip())
        heads_table, in_table = not in_table, row.startswith("|")
        if in_table:
            row = "" if heads_table else ", ".join(filter(None, (cell.strip(" -:") for cell in row.split("|"))))
        if row.startswith(("#", "---", "…")):
            continue
        for sentence in sentences(row):
            if pleasantry := _PLEASANTRY.match(sentence):
                sentence = sentence[pleasantry.end() :]
            if sentence and not _PREAMBLE.match(sentence):
                found.append(sentence)
    return found


def _without_code(answer: str) -> str:
    """A block of one short line is kept. A longer one goes, with the words that lead up to it."""
    parts = answer.split("```")
    kept = [parts[0]]
    for block, after in zip(parts[1::2], [*parts[2::2], ""], strict=False):
        code, before = block.partition("\n")[2].strip(), kept.pop().rstrip()
        if len(code) <= 80 and "\n" not in code and before.endswith(":"):
            before += f" `{code}`"
        elif before.endswith(":"):
            before = before[: max(before.rfind("\n"), before.rfind(". ")) + 1]
        kept += [before, after]
    return "\n".join(kept)


def substance(answer: str, limit: int) -> str:
    """Whole statements within the limit, in their order: the first, any verdict, and then those after the first."""
    said = [each for each in statements(answer) if not (_OFFER.match(each) or each.endswith("?"))]
    said = said[:1] + [each for each in said[1:] if not _LEFT.search(each)]  # A later turn may have done it.
    verdicts = [place for place, each in enumerate(said) if _VERDICT.search(each)][:1]
    verdicts += [place + 1 for place in verdicts if said[place].endswith(":")]
    chosen: set[int] = set()
    for place in dict.fromkeys([0, *verdicts, *range(len(said))]):
        if place < len(said):
            if len(said[place]) > limit and chosen and sum(len(said[kept]) for kept in chosen) > limit / 2:
                break
            chosen.add(place)
            if (limit := limit - len(said[place]) - 1) <= 0:
                break
    kept = [said[place] for place in sorted(chosen)]
    while len(kept) > 1 and kept[-1].endswith(":"):
        kept.pop()
    return _joined(kept)


def _joined(said: list[str]) -> str:
    return " ".join(each if each[-1] in ".!?:;,。" else each + ";" for each in said).removesuffix(";")


def is_real(answer: str) -> bool:
    """It says more than that something was committed, pushed, stopped or awaited."""
    if len(answer) > 600:
        return True
    if _WAITING.search(answer):
        return False
    return any(subject(each) and not (_CHORE.match(each) or _OFFER.match(each)) for each in statements(answer))


def gives_verdict(answer: str) -> bool:
    return bool(_VERDICT.search(answer))


def retraction(answer: str) -> str | None:
    """The words around those that take something back."""
    found = _RETRACTION.search(answer, 0, 600)
    return answer[max(found.start() - 200, 0) : found.end() + 200] if found else None


def loose_ends(answer: str) -> list[str]:
    """What it says is not done, and the question or offer that it ends on."""
    said = statements(answer)
    closing = [each for each in said[-1:] if (each.endswith("?") or _OFFER.match(each)) and len(subject(each)) > 2]
    left = [each for each in said if _LEFT.search(each) and not each.endswith(":")]
    return list(dict.fromkeys([*left[-2:], *closing]))


def option(answer: str, label: str) -> str | None:
    """The line that offers the option with this number or letter."""
    found = re.findall(rf"^[#* ]*(?:option )?\(?{re.escape(label)}[.):*]+ +(.+)", answer, re.I | re.M)
    return found[-1].replace("**", "") if found else None


def closing_question(answer: str) -> str | None:
    closing = statements(answer[-500:])[-1:]
    return next((each for each in closing if (each.endswith("?") or _OFFER.match(each)) and subject(each)), None)
