"""What the user's words amount to: a request, a decision, an objection, or only a nudge."""

import re

_OPENING, _TYPED = 700, 300
_WORD = re.compile(r"[^\W\d_][\w-]{2,}")
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}")
_COMMON_WORDS = """
about add after again ahead all already also and any anything are back because been before branch but can change
changes check commit committed continue could did didn does doesn doing don done else everything fine first fix for
from get give going good got great had has have here hmm how into isn its just keep let lets like link look looks
make maybe merge merged more need new next nice not now okay one only open other our out perfect please pls proceed
pull push pushed really request right run same say see should some something sorry sounds still stop sure take than
thank thanks that the their them then there these they thing things think this those though too try update use using
want was way well were what when where which while who why will with work works would yeah yep yes you your
"""
_EMPTY = frozenset(_COMMON_WORDS.split())
_PASTED = re.compile(
    r"```.*?(?:```|\Z)|^(?:[ \t]{2,}|\t|[❯$>│⎿⏺•]|\d\d:\d\d|=== |--- ).*?$|\[Image[^\]]{0,200}\]", re.S | re.M
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\s*\n\s*|(?<=[。！？])")
_FILLERS = r"(?:(?:ok(?:ay)?|yes|yeah|yep|no|and|but|so|then|also|please|just|hmm+|actually|now)[,.!]? )*"
_START = rf"(?:^|[,;:] |\s[-–—] ){_FILLERS}"
_STANDING = re.compile(
    rf"{_START}(?:never|always)\b(?! mind)|\b(?:should|must|shall|will|we|you) (?:never|always)\b|\b(?:must not|mustn't)\b"
    r"|\b(?:from now on|going forward|in (?:the )?future|as a rule|remember (?:to|that)|under no circumstances)\b"
    r"|\b(?:никогда|всегда|niemals|nunca|siempre|jamais|toujours)\b|永远|总是|以后",
    re.I,
)
_CORRECTION = re.compile(
    rf"^(?:no|nope|nah|wrong|нет|nein|non)\b[,.! -]|{_START}(?:don'?t|do not|stop \w+ing|revert|undo|no need)\b"
    r"|\b(?:we|you|i|it|this|that) (?:(?:really|also|just) )?(?:shouldn'?t|should not|(?:don'?t|do not) (?:want|need|like))\b"
    r"|\b(?:instead|rather than|not what i|i (?:said|meant|told you|did not say|didn'?t say))\b"
    r"|\b(?:is|are|that'?s|it'?s) (?:wrong|not (?:correct|right|true|needed)|incorrect|obsolete|too much)\b|不要|不对|не надо",
    re.I,
)
_CHOICE = re.compile(
    rf"{_START}(?:let'?s(?! say| see| assume)|let us|do (?:the|only|both|\d)|go with"
    r"|stick (?:with|to)|keep|leave|skip|drop|ignore|only|option \w)\b"
    rf"|{_START}use [\w`]|^(?:yes|yeah|yep)\b"
    r"|\b(?:i(?:'d| would)? (?:prefer|rather)|(?:we|i)(?:'ve| have)? decided|we(?:'ll| will) (?:go|use|keep)|out of scope"
    r"|(?:we|it|this|that|they) (?:should|must|has to|needs? to)|for now|(?:is|are|that'?s) (?:fine|ok|okay|enough))\b|давай",
    re.I,
)
_PICK = re.compile(
    r"(?:(?:ok|yes|yeah),? )?(?:(?:let'?s )?(?:do|go with|use|take) )?(?:option )?(\d|(?<= )[a-d])[.!]?", re.I
)
_HOUSEKEEPING = re.compile(
    r"\b(?:commit\w*|push|prs?|pull request|lint\w*|fmt|format\w*|ci|rebase|merge|branch|(?:re)?run (?:\w+ )?tests)\b",
    re.I,
)
_CHORE_WORDS = """
against amend body branches brief clean commits conflict conflicts create current description draft error errors
failing fails failure failures feature files fmt format formatting generate git github group issues latest lint linter
linting local logical main master meaningful message origin onto prs rebase remote rerun resolve separate short split
squash stage staged summarize summary switch test tests title write
"""
_CHORES = frozenset(word[:7] for word in _CHORE_WORDS.split())
_QUESTION = re.compile(
    rf"{_FILLERS}(?:how(?! about)|why|(?:what|where|when|which|who) (?:is|are|was|do|does|did|would|should)"
    r"|(?:is|are|does|did|should) (?:it|this|that|there|the|we|you)|(?:can|could) you (?:check|review|explain|summari\w+|tell|look))\b",
    re.I,
)
_VOICE = re.compile(
    rf"\b(?:i|we|you|let'?s|please|my|our)\b|{_START}(?:don'?t|do not|never|always|use|keep|leave|skip|only|no(?! \w))\b",
    re.I,
)
_REPORT = re.compile(r"\*\*\w|\]\(|^#+ |^(?:error|fatal|panic|warning|traceback)\b[: ]|\b(?:FAIL|ERROR|WARN)\b", re.M)
_OBJECTION = re.compile(
    r"^(?:no|nope|wrong)\b|\bstill (?:\w+ )?(?:fail|broken|not|get|see|happen|the same|crash|error|hang)"
    r"|\b(?:did|does|do)(?:n'?t| not) (?:work|help|fix)|\bsame (?:error|issue|problem|failure)"
    r"|\b(?:wrong|not (?:true|correct)|revert|undo)\b",
    re.I,
)
_RESERVATION = re.compile(
    rf"{_FILLERS}(?:(?:sure|right|fine|true|(?:all |looks )?good|thanks)\W+)?(?:but|however)\b", re.I
)


def subject(text: str) -> set[str]:
    """The words that tell what a text is about, cut to their stems' usual length."""
    opening = text[:_OPENING].lower()
    return {word[:7] for word in _WORD.findall(opening) if word not in _EMPTY} | set(_IDEOGRAPH.findall(opening))


def is_about(claim: set[str], words: set[str]) -> bool:
    """At least a quarter of a subject is among the words."""
    return 4 * len(claim & words) >= len(claim) > 0


def says_something(text: str) -> bool:
    return len(subject(text)) >= 2


def is_housekeeping(text: str) -> bool:
    """It asks only to commit, push or tidy up what is done."""
    return bool(_HOUSEKEEPING.search(text[:200])) and len(subject(text) - _CHORES) <= 1


def is_request(text: str) -> bool:
    """It tells what the work is, unlike "yes" or "commit this and open a PR"."""
    return says_something(text) and not is_housekeeping(text)


def only_asks(text: str) -> bool:
    return all(sentence.endswith("?") or _QUESTION.match(sentence) for sentence in sentences(text))


def directs(text: str) -> bool:
    """Said in refusing a step, it tells what is wrong or what to do instead, and is not just a question."""
    return bool(subject(text)) and (not only_asks(text) or bool(_CORRECTION.search(text)))


def own_words(text: str) -> str:
    """Without pasted code and output, unless that is all."""
    return _PASTED.sub("", text).strip() or text


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def ruling(text: str) -> tuple[str, str] | None:
    """If a prompt rules, corrects or chooses: which, and its words from the sentence that does."""
    typed = _before_report(_PASTED.sub("", text).strip()[:_OPENING]).replace("’", "'")
    said = sentences(typed)
    # A long text is often a pasted review, which says "should" and "instead" too, but in nobody's voice.
    own = [each for each in said if not only_asks(each) and (len(typed) <= _TYPED or _VOICE.search(each))]
    for kind, pattern in (("rule", _STANDING), ("correction", _CORRECTION), ("choice", _CHOICE)):
        for place, sentence in enumerate(said):
            if sentence in own and pattern.search(sentence):
                words = " ".join(said if len(" ".join(said[:place])) < 100 else said[place:])
                if subject(words) if kind != "choice" else is_request(words):
                    return kind, words
    return None


def _before_report(text: str) -> str:
    """Up to the first line that a program or an agent wrote, as its markup shows."""
    found = _REPORT.search(text)
    return text[: text.rfind("\n", 0, found.start()) + 1] if found else text


def is_standing(text: str) -> bool:
    return bool(_STANDING.search(text))


def picked(text: str) -> str | None:
    """The number or letter, if the prompt only picks one of the agent's options."""
    found = _PICK.fullmatch(text.strip())
    return found[1] if found else None


def objects(text: str) -> bool:
    """It says that the last answer did not hold."""
    return bool(_OBJECTION.search(text[:200]))


def has_reservation(text: str) -> bool:
    """It opens with "but" or "sure, but", and states something rather than asks."""
    return bool(_RESERVATION.match(text)) and not only_asks(sentences(text[:_OPENING])[0])
