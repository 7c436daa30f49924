"""Makes records of one session's messages.

A fork copies messages under new ids and keeps their times, so keys are made of times and words.
"""

from ingest.masking import private
from ingest.masking.echoes import Echoes
from ingest.records import Approval, Call, Interim, Origin, Record, Turn, Usage, key_of
from ingest.sources.fields import identifier, redact_name
from ingest.sources.opencode import speech, tools
from ingest.sources.opencode.rows import SILENT_PARTS, Message, Part, Session, moment
from ingest.sources.opencode.state import State
from ingest.sources.speech import Speech, masked_context, masked_text

_KNOWN_PARTS = {"text", "file", "tool", "step-start", "step-finish", "compaction", "subtask", *SILENT_PARTS}


class Turns:
    def __init__(self, session: Session, state: State) -> None:
        self.session, self.state = session, state
        self.name, self._cwd = identifier(session.id), redact_name(session.directory)
        self.records: list[Record] = []
        self.echoes = Echoes()
        self.unknown = 0

    def learn_private(self, message: Message) -> bool:
        text = speech.spoken(message)
        spans = private.contents(text) if private.has_tag(text) else []
        for span in spans:
            self.echoes.learn(span)
        return bool(spans)

    def take(self, message: Message, *, finished: bool) -> None:
        """Of an unfinished message, only what will stay as it is."""
        first = len(self.records)
        self.state.has_private |= self.learn_private(message)
        if message.role == "user":
            self._prompt(message, finished)
        elif message.role == "assistant":
            self._reply(message, finished)
        if finished:
            self.unknown += sum(part.type not in _KNOWN_PARTS for part in message.parts)
            self.unknown += message.role not in ("user", "assistant")
        if self.echoes.known:
            for record in self.records[first:]:
                self.echoes.hide_in(record)

    def _say(self, said: Speech, key: int, at: float) -> Turn | None:
        if not (text := masked_text(said)).strip():
            return None
        turn = Turn(key, self.name, said.role, moment(at), text, key, said.kind == "plan", cwd=self._cwd or None)
        turn.kind, turn.context = said.kind, masked_context(said)
        if said.kind != "summary":
            self.state.turn = key
        self.records.append(turn)
        return turn

    def _prompt(self, message: Message, finished: bool) -> None:
        state, at = self.state, message.time.created
        spoken = [said for part in message.parts if (said := speech.of_prompt(self.session, part)) and said.text]
        if finished and not spoken and any(part.mime.startswith("image/") for part in message.parts):
            spoken = list(filter(None, [speech.of_prompt(self.session, Part("text", "[image]"))]))
        # Subagents that start together may be told the same in the same millisecond.
        state.prompt, state.private = key_of(f"opencode {self.session.parent and self.name} {at:.0f}"), ""
        for said in spoken:
            state.prompt = key_of(f"{state.prompt} {private.drop(said.text)}")
            if state.expects == "interjection" and said.role == "user":
                said.kind = said.kind or "interjection"
            if state.expects != "replay":
                self._say(said, state.prompt, at)
        state.expects = ""
        for part in message.parts:
            if part.synthetic and part.text == speech.SHELL_ESCAPE:
                state.expects = "shell"
            elif part.overflow:  # After compacting, the client repeats the prompt that did not fit.
                state.expects = "replay"

    def _reply(self, message: Message, finished: bool) -> None:
        state, calls = self.state, []
        for number, step in enumerate(_steps(message.parts, finished)):
            key = key_of(f"{state.prompt} {message.time.created:.0f} {message.model} {number}")
            calls += self._step(message, step, key)
        for key, part in calls if finished else ():
            for number, said in enumerate(speech.of_result(part)):
                turn = self._say(said, key_of(f"said {key} {number}"), part.state.time.end or message.ended)
                if turn and said.kind == "refusal":
                    turn.context_call = key
        if message.summary is not True or message.error:
            aborted = isinstance(message.error, dict) and message.error.get("name") == "MessageAbortedError"
            state.expects = "interjection" if aborted or message.finish == "tool-calls" else ""

    def _step(self, message: Message, parts: list[Part], key: int) -> list[tuple[int, Part]]:
        """One response of the model. Returns its calls."""
        state, at, model = self.state, message.time.created, message.model and redact_name(message.model)
        calls: list[tuple[int, Part]] = []
        for number, part in enumerate(parts):
            own_key = key_of(f"{key} {number}")
            if part.type == "text" and not (part.synthetic or part.ignored):
                text, state.private = private.carry(part.text, state.private, same_reply=state.turn == key)
                said = Speech("assistant", text.strip(), "summary" if message.summary is True else None)
                if turn := self._say(said, key, at):
                    turn.part, turn.model, turn.final = own_key, model, not said.kind
            elif part.type == "tool":
                self._call(part, own_key, at)
                calls.append((own_key, part))
            elif part.tokens:
                counts = tools.token_counts(part.tokens)
                self.records.append(Usage(key, self.name, state.turn, moment(at), model, *counts))
        if calls or message.error:
            self.records.append(Interim(key))
        return calls

    def _call(self, part: Part, key: int, at: float) -> None:
        state, by_user = self.state, self.state.expects == "shell"
        if by_user:
            self._say(Speech("command", f"!{tools.subject_of(part)}"), state.prompt, at)
        if plan := self._say(Speech("assistant", tools.plan_of(part), "plan"), key_of(f"plan {key}"), at):
            state.plan = plan.key
        origin: Origin = "user" if by_user else "agent"
        call = Call(key, self.name, state.turn, moment(at), redact_name(tools.name_of(part)), origin, cwd=self._cwd)
        tools.describe(call, part, self.session.directory)
        self.records.append(call)
        if part.state.status in ("completed", "error"):
            self.records.append(result := tools.result_of(key, part))
            if part.tool == "plan_exit" and state.plan and (result.ok or tools.was_refused(part)):
                self.records.append(Approval(state.plan, bool(result.ok)))


def _steps(parts: list[Part], finished: bool) -> list[list[Part]]:
    """A reply's parts by response, up to the first that still streams. Early versions put many in one message."""
    steps: list[list[Part]] = [[]]
    for part in parts:
        streams = part.state.status == "pending" if part.type == "tool" else part.type == "text" and not part.time.end
        if not finished and (streams or part.type == "unknown"):
            break
        if part.type == "step-start":
            steps.append([])
        elif part.type not in SILENT_PARTS:
            steps[-1].append(part)
    return steps
