"""What a model must answer, and the checks on it. A complaint is worded for the model, and repeats none of its text."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationInfo, model_validator

from ingest.masking import redact
from memory_core.recall.narratives.prompt import Shown

_QUOTED = re.compile(r'`[^`]*`|“[^”]*”|«[^»]*»|"[^"]*"')
# Words such as "exhausted" and "happy" also describe pools and paths, so they count only when said of the person.
_MOOD = re.compile(
    r"""\b(?:frustrat|annoy|irritat|exasperat|impatien|anxi(?:ous|ety)|angr[iy]|furious|depress(?:ed|ion)|elated
          |enthusias|grumpy|burn(?:ed|t)?[ -]?out|mood\b|morale)
      |\b(?:you|user|developer)(?:['’]re|\s+(?:were|are|was|is|got|grew|became|seem\w*|appear\w*|sound\w*|look\w*))
          \s+(?:\w+\s+){0,2}?(?:(?:un)?happy|sad|tired|exhausted|stressed|upset|worried|confused|overwhelmed|bored
          |pleased|excited|delighted|disappointed|(?:dis)?satisfied|relieved|proud|nervous|lazy|careless|motivated)\b
      |\b(?:you|user|developer)\s+(?:\w+ly\s+)?(?:felt|feels?)\b
      |沮丧|烦躁|焦虑|生气|恼火|不耐烦|心情|疲惫|开心|高兴|失望
      |\b(?:раздраж|разочаров|разозл|злил|устал(?:[аи]|ост\w+)?\b|нервнича|выгоре|выгоран|расстро|(?:не)?довол(?:ен|ьны)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_STANDING = re.compile(
    r"""\b(?:always|never|from\ now\ on|going\ forward|in\ (?:the\ )?future|by\ default|as\ a\ rule|whenever|every\ time
          |each\ time|prefer|i\ (?:like|hate|dislike)|we\ (?:only\ )?use|(?:don['’]?t|do\ not)\ (?:ever|use)|stop\ \w+ing
          |всегда|никогда|впредь|отныне|по\ умолчанию|каждый\ раз|предпочитаю|больше\ не|не\ используй|мы\ используем)\b
      |以后|今后|总是|始终|永远|每次|一律|默认|从现在|不要再|不要用|别再|喜欢""",
    re.IGNORECASE | re.VERBOSE,
)
_ONE_OFF = re.compile(r"\b(?:for now|this time|this once|for today|на этот раз|пока что)\b|这次|暂时", re.IGNORECASE)


def _sent(info: ValidationInfo) -> Mapping[int, Shown]:
    return info.context or {}


def _was_sent(turn: int, info: ValidationInfo) -> int:
    if turn not in _sent(info):
        raise ValueError(f"turn {turn} is not among the turns given")
    return turn


def _prose(text: str, info: ValidationInfo) -> str:
    if not any(map(str.isalpha, masked := redact(text).strip())) or masked == "[private]":
        raise ValueError("it has no words")
    if _MOOD.search(_QUOTED.sub("", masked)):
        raise ValueError("it claims a mood; say only what was done, and put names from the code in backticks")
    for cited in re.findall(r"[\[(]turn (\d+)", masked, re.IGNORECASE):
        _was_sent(int(cited), info)
    return masked


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split()).strip(' .!。"“”')


TurnId = Annotated[int, AfterValidator(_was_sent)]
Sentence = Annotated[str, Field(max_length=400), AfterValidator(_prose)]


class Point(BaseModel):
    text: Sentence
    turns: list[TurnId] = Field(min_length=1, max_length=10)


class Note(Point):
    type: Literal["decision", "failed_attempt"]

    @model_validator(mode="after")
    def _is_of_one_project(self, info: ValidationInfo) -> Self:
        projects = {_sent(info)[turn].project_id for turn in self.turns}
        if len(projects) > 1 or None in projects:
            raise ValueError("a note must cite the turns of exactly one project")
        return self


class Preference(BaseModel):
    text: Sentence
    quote: str = Field(min_length=4, max_length=400)
    turn: TurnId

    def said_in(self, turns: Mapping[int, Shown]) -> list[Shown]:
        words = _plain(self.quote)
        return [turn for turn in turns.values() if words and turn.role == "user" and words in _plain(turn.text)]

    @model_validator(mode="after")
    def _is_standing(self, info: ValidationInfo) -> Self:
        said = self.said_in(_sent(info))
        if self.turn not in {turn.id for turn in said}:
            raise ValueError(f"the quote is not the developer's exact words in turn {self.turn}")
        repeated = len({turn.session_id for turn in said}) > 1 and len(self.quote.encode()) >= 20
        if _ONE_OFF.search(self.quote) or not (repeated or _STANDING.search(self.quote)):
            raise ValueError("the quote is a one-off task, not a standing instruction; leave it out")
        return self


class Reply(BaseModel):
    summary: Annotated[str, Field(max_length=1_500), AfterValidator(_prose)]
    highlights: list[Point] = Field(max_length=5)
    open_threads: list[Point] = Field(max_length=5)
    preferences: list[Preference] = Field(max_length=3)
    notes: list[Note] = Field(max_length=5)


def parse(text: str, turns: Mapping[int, Shown]) -> Reply:
    """Raises ValidationError. Reasoning before the object, and a code fence around it, are no fault."""
    bare = text.partition("</think>")[2] if text.lstrip().startswith("<think>") else text
    return Reply.model_validate_json(bare.strip().strip("`").removeprefix("json"), context=turns)
