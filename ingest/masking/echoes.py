"""Hides later repetitions of a session's private spans. What it learns stays in memory."""

import re
from collections.abc import Iterator

from ingest.masking import private
from ingest.records import Call, Intent, Record, Result, Title, Turn

_UNSPACED = "\u2e80-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_CLAUSE_BREAK = re.compile(r"\n|[.!?;:,] |[。！？；：，]")
_CODE_LIKE = re.compile(r"[\d@]")
_RUN = 4
"""This many consecutive words of a private span count as a repetition of it."""
_SHORTEST_SPAN, _SHORTEST_CLAUSE, _SHORTEST_CODE = 3, 8, 5


class Echoes:
    """Knows a span by its words, whatever their case and the punctuation between them."""

    def __init__(self) -> None:
        self._phrases: set[tuple[str, ...]] = set()
        self._first_words: set[str] = set()
        self.known = False

    def learn(self, span: str) -> None:
        for quotable in _quotable(span):
            words = [word.casefold() for word in _WORD.findall(quotable)]
            for at in range(max(len(words) - _RUN, 0) + 1 if words else 0):
                self._phrases.add(tuple(words[at : at + _RUN]))
                self._first_words.add(words[at])
                self.known = True

    def hide_in(self, record: Record) -> None:
        match record:
            case Turn():
                record.text, record.branch = self.hide(record.text), record.branch and self.hide(record.branch)
                record.context = record.context and self.hide(record.context)
            case Title():
                record.text = self.hide(record.text)
            case Result():
                record.output = self.hide(record.output)
                if record.link:
                    record.link.url = self.hide(record.link.url or "")
            case Call():
                record.command = record.command and self.hide(record.command)
                record.description = record.description and self.hide(record.description)
                record.folder = record.folder and self.hide(record.folder)
                for rename in record.renames or ():
                    rename.old, rename.new = self.hide(rename.old), self.hide(rename.new)
                if record.intent:
                    self._hide_in_intent(record.intent)
                for step in record.plan or ():
                    step.text = self.hide(step.text)
                for run in record.runs or ():
                    run.suite = self.hide(run.suite)
        if isinstance(record, Call | Result) and record.paths:
            record.paths = [self.hide(path) for path in record.paths]

    def _hide_in_intent(self, intent: Intent) -> None:
        for commit in (attempt.commit for attempt in intent.attempts):
            commit.subject, commit.folder = self.hide(commit.subject), self.hide(commit.folder)
        for move in intent.moves:
            move.to, move.folder = self.hide(move.to), self.hide(move.folder)
        for ticket in (submission.ticket for submission in intent.submissions):
            ticket.title, ticket.branch = self.hide(ticket.title), ticket.branch and self.hide(ticket.branch)
            ticket.url = ticket.url and self.hide(ticket.url)

    def hide(self, text: str) -> str:
        found = list(_WORD.finditer(text))
        words = [word[0].casefold() for word in found]
        kept, position, hidden_to = [], 0, -1
        for at, word in enumerate(words):
            # A letter may be glued on in front, as in `-pVALUE` or `\nVALUE`.
            glued = word not in self._first_words and text.endswith(("-", "\\"), 0, found[at].start())
            if length := self._quoted_length(word[1:] if glued else word, words[at + 1 : at + _RUN]):
                if at > hidden_to or (at == hidden_to and "\n" in text[position : found[at].start()]):
                    kept.append(text[position : found[at].start() + len(word) - len(word[1:] if glued else word)])
                    kept.append(private.MARKER)
                hidden_to = max(hidden_to, at + length)
                position = found[hidden_to - 1].end()
        return "".join(kept) + text[position:]

    def _quoted_length(self, first: str, following: list[str]) -> int:
        if first in self._first_words:
            for more in range(len(following), -1, -1):
                if (first, *following[:more]) in self._phrases:
                    return more + 1
        return 0


def _quotable(span: str) -> Iterator[str]:
    """The span, and the parts that give it away by themselves: clauses, numbers, codes and addresses."""
    if len(span.strip()) >= _SHORTEST_SPAN or (len(span.strip()) > 1 and not span.isascii()):
        yield span
    yield from (clause for clause in _CLAUSE_BREAK.split(span) if len(clause.strip()) >= _SHORTEST_CLAUSE)
    for chunk in re.split(rf"[\s={_UNSPACED}]+", span):
        if len(chunk.strip(".,;:!?()\"'")) >= _SHORTEST_CODE and _CODE_LIKE.search(chunk):
            yield chunk
