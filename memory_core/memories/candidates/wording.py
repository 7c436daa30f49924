"""The features of a statement's wording: hashed words and letters, and the kinds of word that it holds."""

import math
import re
import zlib
from itertools import pairwise

from memory_core.memories.candidates import prose

SIZE = 1 << 17

_TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|[?？\":：,，/@]")
_CODE = re.compile(r"[a-z][A-Z_]|\w\(|\d")
_STEM = 5
_KIN = {
    "lasting": r"\b(?:always|never|ever|from (?:now|here) on|going forward|future|next time|whenever|every time|by default"
    r"|всегда|никогда|впредь|отныне|на будущее|в следующий раз|каждый раз)\b|(?:^|[，。\s])以后|今后|永远|从现在|下次|一律|始终|每次",
    "written down": r"\b(?:(?:claude|agents)\.md|remember|rules?|conventions?|запомни|правил\w+|принято)\b|记住|记一下|规矩|约定",
    "record": r"\b(?:add|put|note|write|document|update|mention|record|save)\b.{0,60}(?:(?:claude|agents)\.md|memory)",
    "reproach": r"\b(?:i (?:told|said|asked|did not|didnt)|you (?:forgot|keep|should|shouldnt|need|must|dont)|dont forget)\b",
    "passing": r"\b(?:for now|this (?:time|once|one|pr|task|session)|yet|today|пока|сейчас|сегодня)\b|这次|暂时|先不|先别|今天",
    "forbids": r"\b(?:dont|do not|never|avoid|stop|should not|shouldnt|не|хватит)\b|不要|别|禁止",
    "workflow": r"\b(?:commits?|committing|branch|push|prs?|tests?|lint\w*|changelog|worktrees?|review|comments?|docs"
    r"|коммит\w*|тест\w*|ветк\w+|линтер\w*)\b|提交|测试|分支|注释",
    "product": r"\b(?:display\w*|show\w*|appear\w*|button|page|users?|кнопк\w+|пользовател\w+)\b|按钮|页面|用户",
    "unsure": r"[?？]|\b(?:i think|maybe|wonder|seems?|looks like|может)\b|是不是",
    "asks": r"\b(?:(?:can|could) (?:you|we)|можешь)\b|帮我",
    "occasion": r"\b(?:(?:before|after|when) (?:you|each|every|\w+ing)|unless|every|each|перед|кажд\w+)\b|之前|都要",
    "contrast": r"\b(?:instead of|rather than|prefer|вместо|а не|предпочитаю)\b|, not |，不要",
    "describes": r"\b(?:is|are|was|were|has|had|did|didnt|doesnt|will|since|because|\w{2,}[аеия]л[аои]?)\b|了",
    "here": r"\b(?:in (?:this|our) (?:repo|project|codebase)|we (?:use|always|never|prefer)|у нас|в этом проекте)\b|我们|项目",
    "points": r"\b(?:this|that|these|those|it|эт\w+)\b|这|那",
    "reported": r"\b(?:says?|said|wrote|написано|говорит|пишет)\b|说|写着",
}
"""Words that mean alike share a feature, so that what is learned of one holds for the rare ones, in each language."""
_KIN_PATTERNS = {name: re.compile(words) for name, words in _KIN.items()}


def features(statement: str) -> dict[int, float]:
    text = prose.unquoted(statement).casefold().replace("'", "")
    tokens = _TOKEN.findall(text)
    stems = [token[:_STEM] for token in tokens]
    endings = [f"-{token[-2:]}" for token in tokens if len(token) > 3]
    words = {*stems, *endings, *map(" ".join, pairwise(["^", *stems, "$"]))}
    values = dict.fromkeys(words, 2.4 / math.sqrt(len(words) + 16))
    for name, pattern in _KIN_PATTERNS.items():
        if found := pattern.search(text):
            values[f"{name} {'within' if found.start() else 'opens'}"] = 1
    values["always on"] = 3
    values["names code"] = bool(_CODE.search(statement))
    values["word count"] = math.log(max(len(tokens) / 8, 1))
    return _runs(text) | {zlib.crc32(name.encode(errors="replace")) % SIZE: value for name, value in values.items()}


def score(weights: list[float], given: dict[int, float]) -> float:
    return sum(weights[index] * value for index, value in given.items())


def _runs(text: str) -> dict[int, float]:
    """Each four characters in a row. Most of them survive a typo or another form of a word."""
    data = text.encode("utf-16-le", errors="replace")
    runs = {zlib.crc32(data[start : start + 8]) % SIZE for start in range(0, len(data) - 7, 2)}
    return dict.fromkeys(runs, 2 / math.sqrt(len(runs) + 30))
