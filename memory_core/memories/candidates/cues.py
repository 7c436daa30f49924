"""The English, Chinese and Russian words that negate an instruction, pad it, or give its scope or its category."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


_FILE = r"(?:the |our |your )?@?(?:claude|agents|gemini)\.md(?![a-z])"
_WRITE = r"\b(?:please |(?:can|could) (?:you|we) )?(?:add|put|note|write|document|update|mention|record|save)"
WRITE_DOWN = (
    rf"(?:{_WRITE}(?: (?:this|that|it|these|a note|a rule))?(?: down)?(?: (?:to|in|into))? "
    rf"|\b(?:запиши|добавь)(?: это)? в |(?:把\w{{1,4}})?[加写记][到入进] ?){_FILE}"
)
AROUND_THE_RULE = _any(
    rf"^{WRITE_DOWN}\s*[:：]\s*",
    rf"^{_WRITE}(?: a note| a rule)? (?:to|in|into) {_FILE} that ",
    rf"(?:,| and) (?:and )?{_WRITE} (?:this|that|it)(?: down)? (?:to|in|into) {_FILE}\W*$",
)
"""A request to write down the rule that stands beside it."""
EVERYWHERE = _any(
    r"(?<!not )\b(?:in|for|across) (?:all (?:of )?(?:my |our )?(?:projects|repos|repositories)|(?:every|any) (?:project|repo))\b",
    r"(?<!не )\bво всех (?:моих )?(?:проектах|репозиториях)|(?<!不是)所有项目",
)
PROHIBITION = _any(r"\b(?:never|avoid|никогда)\b|^(?:please )?(?:don'?ts?|do not|не)\b|不要")
NEGATION = _any(
    r"\b(?:not|never|don'?t|no|stop|avoid|instead of|rather than|over|hate|dislike|не|вместо|хватит|без)\b",
    r"不要|不用|不是|不许|别|禁止",
)
FILLER = _any(
    r"^\W*(?:no|nope|нет|不对|不)\b[,.，]|\b(?:from (?:now|here) on|going forward|in (?:the )?future|always|please|pls|remember|ever|again|anymore|also|actually|btw|ok(?:ay)?)\b",
    r"\b(?:us(?:e|es|ing)|prefer|make(?: sure)?|want|(?:i'd|would) like|need|must|told|everywhere|instead(?! of)|yes|let'?s|as well)\b",
    r"以后|今后|从现在(?:开始|起)|记住|记得|一律|统一|始终|总是|永远|我们|咱们|请|都|使用|(?<!不)用",
    r"\b(?:всегда|никогда|впредь|отныне|на будущее|запомни|больше|пожалуйста|использу\w+)\b",
    WRITE_DOWN,
    # Where it applies.
    r"\b(?:here|(?:in|for|on|across) (?:this|our) (?:repo|repository|project|codebase|code ?base|team|monorepo|org|company|shop))\b",
    r"\bthis (?:repo|project|codebase)\b",
    r"这个(?:项目|仓库)|本(?:项目|仓库)|这里",
    r"\b(?:здесь|тут|в этом (?:проекте|репо\w*))\b",
)
CATEGORIES = {
    "schedule": _any(
        r"\b(?:\w+days?|weekends?|mornings?|evenings?|nights?|\d ?[ap]m)\b",
        r"周[一二三四五六日末]|早上|晚上",
        r"\b(?:пятниц|выходн|утр|вечер)\w*",
    ),
    "coding_style": _any(
        r"\b(?:indent|tab|space|quote|nam(?:e|ing)|comment|docstring|type|style|format|case|import|function|variable|semicolon)s?\b",
        r"缩进|注释|命名|风格|引号|类型",
        r"\b(?:отступ|коммент|кавыч|имен|стил|тип)\w*",
    ),
    "tool_preference": _any(r"\b(?:use|using|run|install|prefer)\b", r"用", r"\b(?:использу|запуска|став)\w*"),
}
