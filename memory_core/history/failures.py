"""The transcripts that could not be read or stored. They are listed in the home, since the store may be what refused."""

from datetime import datetime, timedelta

import msgspec

from ingest.masking import redact
from ingest.records import key_of
from ingest.sources.batches import Trouble
from ingest.sources.reader import Transcript
from memory_core.core import Core

_PAUSE = timedelta(minutes=10)


class Failure(msgspec.Struct):
    problem: str
    signature: str
    retry_at: datetime


class Failures:
    def __init__(self, core: Core) -> None:
        self._now, self._path = core.now, core.settings.home / "ingest-failures.json"
        try:
            self._saved = msgspec.json.decode(self._path.read_bytes(), type=dict[int, Failure])
        except (FileNotFoundError, msgspec.DecodeError):
            self._saved = {}
        self._new: dict[int, Failure] = {}

    def due(self, transcripts: list[Transcript]) -> list[Transcript]:
        """Without those that failed a moment ago and have not changed since."""
        paused = {(key, failure.signature) for key, failure in self._saved.items() if failure.retry_at > self._now()}
        return [t for t in transcripts if not paused or (key_of(t.name), t.signature) not in paused]

    def add(self, trouble: Trouble) -> None:
        """A file that the system would not open is tried again at once, which costs next to nothing."""
        retry_at = self._now() if trouble.was_refused else self._now() + _PAUSE
        transcript = trouble.transcript
        self._new[key_of(transcript.name)] = Failure(redact(trouble.problem), transcript.signature, retry_at)

    def save(self, tried: list[Transcript]) -> None:
        """The caller holds the ingest lock."""
        if self._saved or self._new:
            for transcript in tried:
                self._saved.pop(key_of(transcript.name), None)
            self._saved |= self._new
            self._path.write_bytes(msgspec.json.encode(self._saved))

    def problems(self, transcripts: list[Transcript]) -> list[str]:
        return [failure.problem for t in transcripts if (failure := self._saved.get(key_of(t.name)))]
