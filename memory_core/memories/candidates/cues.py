"""The words by which English, Chinese and Russian mark a standing instruction, and those that rule one out."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


_VERB = (
    r"(?:add|address|answer|apologi[sz]e|ask|assume|avoid|branch|bump|call|catch|change|check|cite|comment|commit|create"
    r"|delete|deploy|disable|do|document|edit|end|explain|export|follow|force|format|give|guess|hard-?code|import|include"
    r"|indent|install|introduce|keep|leave|let|link|lint|list|log|make|mention|merge|mock|modify|name|open|pass|paste"
    r"|pin|prefer|prefix|print|push|put|quote|read|rebase|refactor|reformat|remove|rename|reply|respond|return|rewrite"
    r"|run|say|send|set|show|sign|skip|sort|speak|spell|squash|start|stick|store|suggest|summari[sz]e|suppress|swallow"
    r"|talk|tell|test|throw|touch|treat|update|use|validate|verify|wait|work|wrap|write|be|go|try|double-check|confirm)"
)
_CLAUSE = (
    r"(?:^|[,;:(—–]\s*|\s-+\s)(?:(?:and|but|also|so|oh|ok|okay|btw|please|pls|plz|just|no|yeah|ps|fyi)\b[,.]?\s*){0,4}"
)
_YOU = r"(?:(?:you|u|we) (?:should|must|need to|have to) |i (?:want|need|'d like|would like) you to |make sure (?:to|you) |remember to )"
_RU_DO = r"\w{2,}(?:[аяеуио]й|[ийь]те|ши|жи|ри|ди|ти|ни|ли|ви|си|вь|ть|шь|рь)(?:ся|сь)?\b"
_RU_CLAUSE = r"(?:^|[,;:(—–]\s*|\s-+\s)(?:(?:и|а|но|ещ[её]|кстати|пожалуйста|нет|да|только)\b,?\s*){0,3}"
_ZH_CLAUSE = r"(?:^|[，,；;：:、\s])(?:另外|还有|而且|记得|请|你|顺便|对了)*"
_HERE = r"\b(?:here|(?:in|for|on|across) (?:this|our) (?:repo|repository|project|codebase|code ?base|team|monorepo|org|company|shop))\b"

# A sentence is a standing instruction when its signs add up. Few suffice alone: "always" is as common in a bug report.
ENOUGH = 3

LASTING = _any(
    r"\bfrom (?:now|here|today|this point)(?: on| onwards?| forward)\b|\b(?:going|moving|carry) forward\b|\b(?:henceforth|permanently\W*$|(?:that|this)(?:'?s| is) permanent|for good|starting (?:now|today))\b",
    r"(?:^|, )next time\b|\bfor (?:future reference|the future|next time)\b|\bin (?:the )?future\b(?! (?:version|release|we))|\b(?:now (?:or|and) later|not (?:just|only) (?:here|now|this|today))\b",
    r"\b(?:for|in|across|on) (?:(?:all|every|any) (?:of )?(?:my |our )?|(?:all )?(?:future|later) )(?:sessions?|projects?|repos?|chats?|conversations?)\b",
    r"\b(?:standing (?:order|rule|instruction)|(?:house|ground|golden|general|hard|new) rule|rule of thumb|as a rule|blanket permission|no exceptions|non.?negotiable|under no circumstances)\b",
    r"\b(?:make \w+(?: [\w-]+){0,3} (?:a|the|your) (?:habit|default|rule)|get in(?:to)? the habit|goes for (?:every|any|all)\w*|every single time|how (?:we|i) (?:work|do|like))\b",
    r"(?:^|\()(?:remember|rule|convention|preference|policy)\s*[:,—-]|\bremember (?:this|that)[.!]*$|\b(?:don'?t|do not) (?:you )?ever\b|\bi (?:keep telling|(?:already )?told) (?:you|u)\b|\bhow many times (?:do|have) i\b",
    r"(?:^|[，,。：:；\s那你请们])(?:以后|今后|往后)|从现在(?:开始|起)|从今|记住(?:[，,：:。了我]|$)|一直记着|记一下|下次|下回|再也(?:别|不要)|永远(?:不要|别)|说[过了]多少|长期有效|养成习惯|保持这个习惯|规矩|凡是|不要再这样",
    r"\b(?:впредь|отныне|на будущее|запомни\w*|заруби|в дальнейшем|с этого момента|с сегодняшнего дня|за правило|сколько раз (?:\w+ )?(?:говорить|повторять)|раз и навсегда|договоримся)\b",
    rf"\b(?:в следующи\w+ (?:раз|сессиях)|(?:во всех|на все) (?:\w+ )?(?:проект|сесси|задач)\w+|я же (?:просил|говорил)\w*|ни при каких обстоятельствах|ни в коем случае)\b|\bбольше (?:никогда )?не {_RU_DO}(?<!ся)",
)
_RULE = _any(
    _CLAUSE
    + rf"{_YOU}?(?:al+wa?[sy]{{1,2}}|ne?ve?r|neve)(?: ever)? {_VERB}\b(?! (?:to be|been|true|false|null)\b)|{_YOU}(?:always|never) {_VERB}\b|[,.] (?:always|ever)[.!]*$",
    rf"\b(?:never|don'?t|do not) {_VERB}\b[^.?!]{{0,80}}\b(?:again|ever|any ?more|unless i|without (?:asking|my|checking))\b",
    _CLAUSE
    + r"(?:(?:can|could) (?:you|u) (?:please )?)?(?:stop|quit) (?!every|any|some|no)\w+ing\b|\byou keep \w+ing\b.*\b(?:stop|quit|don'?t)\b",
    _CLAUSE + r"(?:don'?t|do not) use\b(?! (?:that|this|it|those|the|my)\b)",
    r"\bi(?:'d| would)?(?: (?:really|strongly|generally|usually|much|always|just|tend to))* (?:prefer|favou?r|hate|dislike|can'?t stand)\b(?! (?:the|this|that|it|option|your|to say)\b)",
    r"\bmy preference is\b|\b(?:team|company|our) (?:policy|convention) is\b|\bi (?:always|never) want\b|\bi like (?!(?:the|this|that|it|your|how|what|where)\b)|\bi (?:don'?t|do not) (?:ever want|like (?:it )?when you)\b",
    r"\bwe(?: all)? (?:always|never|only|don'?t|do not|don'?t ever) (?:use|do|write|allow|commit|put|merge|squash|rebase|name|keep|push|deploy|mock|log|store|pin)\b",
    r"(?:始终|总是|永远)(?:用|使用|要|保持)|任何时候|千万(?:别|不要)|绝对不(?:要|能|许)|每次[^，。]{1,20}[，,]?(?:都要|都得|都先|都必须|要先|记得|必须|都给我|都跑)",
    r"(?:我|个人)(?:更|比较|一般)?(?:喜欢|习惯|偏好|讨厌|不喜欢|不爱)(?![这那你])|"
    + _ZH_CLAUSE
    + r"(?:不要|别)(?:再|老是|总是?|每次都?)(?:用|加|写|给|问|说|在|把)",
    _RU_CLAUSE
    + rf"(?:все?гда|никогда не) (?!\w+[аеия]л[аио]?\b)(?:\w+ )?{_RU_DO}|{_RU_CLAUSE}{_RU_DO} (?:\S+ ){{0,4}}всегда\b|{_RU_CLAUSE}(?:хватит|перестань|прекрати) \w+ть",
    r"\b(?:предпочитаю|я (?:\w+ )?(?:не люблю|привык\w*)|терпеть не могу|мне больше нрав\w+|у нас (?:\w+ ){0,2}(?:принято|запрещен\w*))\b",
)
_OCCASION = _any(
    r"\b(?:when(?:ever)?|every time|each time|any ?time|before|after|if) (?:you ever|you|u)\b(?! \w+ (?:it|this|that)\b)|\b(?:when in doubt|by default|in general|at all times|unless i)\b|^default to\b",
    r"\b(?:before|after) (?:every|each|any) \w+|^(?:\w+, )?(?:when|before|after) \w+ing\b|\b(?:anything|everything|(?:any|all|every) [\w ]{1,25}) (?:that )?you (?:write|add|make|create|generate|give|send)\b",
    r"(?:之前|前)(?:一定要|必须|都要|先问)|后面新|新[写加]的|默认(?:都)?(?:用|给我)",
    r"\bкаждый раз,? (?:когда|как) (?:ты )?\w+шь\b|\bперед кажд\w+|\bкогда \w+шь\b|\bпо умолчанию\b",
)
_OURS = _any(
    _HERE,
    r"\bwe(?:'re|'ve)? (?!(?:just|need|have|want|get|got|were|had|can|could|should|will|did|see|might|may)\b)\w|\bour \w|\bmy (?:\w+s|code)\b|\bfor me\b|\bi (?:don'?t |only )?use\b|\bi'?m (?:on|an?|colou?r)",
    r"\b(?:this|my) (?:repo|monorepo|project|codebase|team|org|machine|site|app|firmware)\b",
    r"我们|咱|公司|团队|(?:这个|本)(?:项目|仓库)|我(?:所有|的项目|这边)",
    r"\b(?:у нас|мы|наш\w+|моих|мне|я сижу|в (?:этом|нашем) (?:проекте|репо\w*|коде)|тут|здесь)\b",
)
_NORM = _any(
    r"\b(?:conventions?|conventional|policy|(?<!lint )rules?|standard|style ?guide|house style|banned|forbidden|not allowed|not an option|off.limits|(?:switched|moved|migrated) to|done with)\b",
    r"约定|惯例|规范|规定|禁止|不[让许准](?!确)|一律|统一|习惯",
    r"\b(?:правил[оа]|кодстайл\w*|\w*политик\w+|соглашени\w+|принято|запрещ\w+|отказались|стандарт\w*|никаких)\b",
)
_MEMO = _any(
    r"\b(?:(?:keep|bear) (?:\w+ )?in mind|for the record|just so you know|fyi|heads up|btw|by the way|re?member|please note|note that|one (?:more )?thing|reminder)\b",
    r"顺便说|对了|注意|记得|提醒",
    r"\b(?:имей в виду|учти|учитывай|кстати|помни)\b",
)
_GENERAL = _any(
    r"\b(?:always|never|everywhere|nowhere|only|any ?more|any|every|all|new \w+s|where(?:ver)? (?:you can|possible))\b",
    r"都|只[用能写]|所有|一直|从[来不]|必须",
    r"\b(?:всегда|никогда|везде|только|все|всех|всём|любы\w+|обязательно)\b",
)
_CONTRAST = _any(
    r"[,.] (?:not|never|no|don'?t) \S|\w (?<!is )(?<!are )(?<!does )(?<!do )(?<!did )not (?!\w+(?:ed|ing)\b)\w+\W*$|\b(?:instead of|rather than|(?:'d|would) (?:much )?(?:rather|sooner))\b|^not \w+[.,]",
    r"[，,]\s*(?:不要|别|不用|不写|不是)",
    r"\b(?:а не|вместо)\b|, (?:\S+ ){0,3}не \w+",
)
_REBUKE = _any(
    r"^(?:no|nope|actually|wrong)\b[,.! ]|\b(?:you did it again|not how we|again[,:])",
    r"^不[对是，]|怎么又|你又",
    r"^(?:нет?,|опять|снова)",
)
_DIRECTIVE = _any(
    rf"(?:{_CLAUSE}|\. |\bso |\b(?:you (?:should|must)|to) )(?:{_VERB}|don'?t|do not|no|target|lean|default)\b(?! (?:a|an|this|that|these|it|me a)\b)|\bwe (?:use|prefer|follow|write|keep|name)\b|\b(?:must|go(?:es)? (?:in|at|thr\w+|under))\b",
    r"[要得别]|不用|[，,]先|用|走",
    rf"{_RU_CLAUSE}(?:не )?{_RU_DO}|\b(?:давай|пиши|используй|\w{{3,}}(?:ем|им|ём))\b",
)
_A_FAULT = _any(
    r"\b(?:crash\w*|fail(?:s|ed|ing)|bugs?|broken?|hangs?|slow|times? out|doesn'?t work|wrong \w+|throws|getting|error:|hit \d|went|was|were|yesterday|overnight|(?:last|previous|old) (?:job|week|company|team))\b",
    r"报错|崩溃|总会|断开|失败|没反应|很慢|打不开|上家|以前|之前的",
    r"\b(?:падает|ошибк\w+|не работает|тормозит|был[аои]?|прошл\w+|вчера)\b",
)
_A_TASK = _any(
    r"^(?:please |pls |now |can you |let'?s )?(?:add|fix|implement|create|build|make|write|update|change|remove|delete|rename|replace|refactor|convert|migrate|move|find|list|show|check|run|set|split|merge|revert|sort|return|print|log|test|explain|summari[sz]e)\b(?! (?:it a|sure|me\b(?! a)))",
    r"\b(?:the|a|an) [\w-]+(?: [\w-]+)? (?:should|shouldn'?t|must|needs to|is supposed)\b|\b(?:users?|customers?|guests?|clients?) \w+|\b(?:we|i) (?:need|want|'d like) (?:a|an|to add)\b",
    r"\b(?:i'?d (?:\w+ )?(?:like|love)|help|can you|could you|let'?s|so that|maybe|i think|seems?|looks like|need to)\b",
    r"^(?:帮我|把|给我?(?:加|写|做))|加上|加个|加一个|实现|改成|修一下|用户|游客|不再支持",
    r"^(?:сделай|добавь|напиши|исправь|почини|удали|замени|перепиши|проверь)\b|\b(?:долж(?:ен|на|но|ны)|хотим|пользовател\w+)\b",
)
_THIS_PROJECT = _any(
    _HERE, r"\baround here\b|\bin our repos?\b", r"\bв (?:этом|нашем) (?:проекте|репо\w*)", r"一律|约定是"
)
_PARTICULARS = _any(
    r"^(?>.*?\b(?:the|that|this|these|those|it)\b){3}",
    rf"^(?:please )?(?!use|prefer|avoid|stick|follow|keep|write|indent|name){_VERB}\b[^,;]*\bhere\W*$",
)
SIGNS = [
    *((_THIS_PROJECT, 0.5), (_PARTICULARS, -1)),
    *((LASTING, 3), (_RULE, 3), (_OCCASION, 2), (_NORM, 1.5), (_OURS, 1.5), (_REBUKE, 1.5)),
    *((_MEMO, 1), (_GENERAL, 1), (_CONTRAST, 1), (_DIRECTIVE, 1), (_A_FAULT, -1.5), (_A_TASK, -1.5)),
]

# These say how to work, but perhaps only this once. It takes repeats in several sessions to show that they last.
MANNER = _any(
    _CLAUSE
    + r"(?:use|prefer|avoid|stick to|don'?t (?:use|add|write|mock|commit|push)|do not (?:use|add|write|mock|commit|push))\b(?! (?:that|this|it|those)\b)",
    _CLAUSE
    + r"(?:(?:answer|reply|respond|write \w+) in \w+|be (?:more )?(?:brief|concise|terse)|keep (?:it|(?:your |the )?\w+s) (?:short|brief|small|simple)|no (?:emojis?|comments))\b",
    _CLAUSE + rf"{_VERB}\b[^.?!]{{2,50}}\b(?:before|after) (?:you )?(?:commit|push|finish|merg)",
    _ZH_CLAUSE + r"(?:用|使用|不要用|别用|不要加|别加)(?!户|例|这|那)|(?:提交|推送)之?前",
    _RU_CLAUSE + r"(?:(?:не )?используй|отвечай|не добавляй|не пиши)\b|\bперед (?:коммитом|пушем)",
)

ONE_OFF = _any(
    r"\b(?:for now|right now|just this once|this time|for (?:today|tonight|the moment|the time being)|today|tonight|yet|temporarily|never ?mind)\b",
    r"\bthis one\b|\b(?:for|in|on) this (?:one|task|pr|commit|change|run|case|session|fix|ticket|script|function|file|test|step)\b|\buntil (?:i|we|the)\b",
    r"这次|这回|暂时|先别|先不|今天|目前先|临时|这一次",
    r"\b(?:пока(?! я)|сейчас|сегодня|в этот раз|на этот раз|временно)\b",
)
NOT_THE_USERS = _any(
    r"\b(?:says?|said|wrote|claims?|told me|according to|complains|warns|reads|suggests|recommends|used to|insists|emailed)\b(?! (?:so|otherwise|to)\b)(?<!we say)(?<!to say)(?<!i say)(?<!i said)(?<!never say)(?<!don't say)",
    r"\b(?:translate|rephrase|proofread|add (?:a|the|this) (?:line|sentence|comment|note|rule|warning)|(?:message|text|label|banner|tooltip|copy) (?:should|to))\b",
    r"\bfrom now on,? (?:the|users?|customers?|clients?|it)\b.*[,;] (?:so |please )?(?:add|update|fix|change|remove|implement) (?:the|a|an)\b",
    r"输出[：:]|(?:文档|他|她|同事|老板|文章|上面|里面?)(?:说|写着|写的|提到|建议)|翻译|以后再说|以后(?:可能|会|再|也许|有空|要是|如果|的)|(?:[了完动录级新击署交装行并载存]|之)以后|为什么|怎么(?!又)|是不是",
    r"\b(?:говорит|сказал\w*|пишет|пишут|написано|советует|утверждает|переведи|почему)\b",
)
QUESTION = _any(
    r"[?？]\W*$",
    r"[吗呢么]\W*$",
    r"^(?:why|how(?! many times)|what|which|is|are|does|did|should|do (?:we|you|i)|would it)\b",
)
POLITE = _any(r"^(?:\w+,? ){0,4}(?:can|could|would|will) (?:you|u)\b", r"^(?:можешь|можно)\b", r"能不能|可以.*[吗么]")
LOCAL = _any(
    _HERE,
    r"\bthis (?:repo|project|codebase)\b",
    r"这个(?:项目|仓库)|本(?:项目|仓库)|这里",
    r"\b(?:здесь|тут|в этом (?:проекте|репо\w*))\b",
)
NEGATION = _any(
    r"\b(?:not|never|don'?t|no|stop|avoid|instead of|rather than|over|hate|dislike|не|вместо|хватит|без)\b",
    r"不要|不用|不是|不许|别|禁止",
)
FILLER = _any(
    r"^\W*(?:no|nope|нет|不对|不)\b[,.，]|\b(?:from (?:now|here) on|going forward|in (?:the )?future|always|please|pls|remember|ever|again|anymore|also|actually|btw|ok(?:ay)?)\b",
    r"\b(?:us(?:e|es|ing)|prefer|make sure|want|need|must|told|everywhere|instead(?! of))\b",
    r"以后|今后|从现在(?:开始|起)|记住|记得|一律|统一|始终|总是|永远|我们|咱们|请|都|使用|(?<!不)用",
    r"\b(?:всегда|никогда|впредь|отныне|на будущее|запомни|больше|пожалуйста|использу\w+)\b",
    LOCAL.pattern,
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
