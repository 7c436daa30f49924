"""Decides what to narrate and who may be asked, and asks until the reply is valid."""

from collections.abc import Callable, Iterator
from datetime import date
from time import sleep

from pydantic import ValidationError

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.settings import Narrator, explain
from memory_core.cards.narrative import Scope, day_scope, narrative_of, session_scope
from memory_core.cards.store import active_days, latest_day
from memory_core.core import Core
from memory_core.history import reading
from memory_core.recall.narratives import prompt as prompts
from memory_core.recall.narratives import reply as replies
from memory_core.recall.narratives import store
from memory_core.recall.narratives.commands import Claude, Codex
from memory_core.recall.narratives.endpoint import Endpoint
from memory_core.recall.narratives.prompt import Prompt
from memory_core.recall.narratives.provider import Answer, Provider, Unanswered
from memory_core.store.transaction import Tx

ATTEMPTS = 3
_PROVIDERS: dict[str, Callable[[Narrator], Provider]] = {"openai": Endpoint, "claude": Claude, "codex": Codex}


class Invalid(MemcoreError):
    """The model gave no valid reply. The remaining days can still be tried."""


def choose(config: Narrator, provider: str | None, base_url: str | None, model: str | None) -> Provider:
    """The options override the settings. The configured model and key are not used with another provider or address."""
    provider = provider or ("openai" if base_url else config.provider)
    if base_url and provider != "openai":
        raise MemcoreError(f"`{provider}` has its own address. Leave out --base-url, or use --provider openai.")
    moved = base_url not in (None, config.base_url) and "base_url" in config.model_fields_set
    chosen = {
        "provider": provider,
        "base_url": base_url or config.base_url,
        "model": model or (config.model if provider == config.provider else None),
        "api_key_env": None if moved else config.api_key_env,
    }
    try:
        settings = Narrator.model_validate(config.model_dump() | chosen)
    except ValidationError as error:
        raise MemcoreError(f"{explain(error)}. Correct that option.") from error
    return _PROVIDERS[settings.provider](settings)


def prompts_for(core: Core, day: str | None, session: str | None, *, missing: bool) -> Iterator[Prompt]:
    """Each prompt is built just before use, so it holds nothing that was forgotten during a long run."""
    with core.db.begin() as tx:
        scopes = _scopes(tx, core, day, session, missing)
        if missing:
            scopes = [scope for scope in scopes if not (old := narrative_of(tx, scope)) or old.outdated]
    for scope in scopes:
        if prompt := prompts.build(core, scope):
            yield prompt
        elif not missing:
            raise NotFound(f"There is nothing to narrate for {scope.name}: no turns, or only undone and excluded ones.")


def _scopes(tx: Tx, core: Core, day: str | None, session: str | None, missing: bool) -> list[Scope]:
    calendar = core.calendar
    if session is not None:
        if day:
            raise MemcoreError("Give a day or --session, not both.")
        found = reading.find(tx, session)
        return [session_scope(found.id, found.name)]
    if missing and not day:
        return [day_scope(calendar, each) for each in active_days(tx, calendar)][::-1]
    chosen = calendar.parse(day) if day and day.strip().lower() != "latest" else _latest_with_turns(tx, core)
    if chosen is None:
        raise NotFound("There is no history to narrate. `memcore status` shows where transcripts are looked for.")
    return [day_scope(calendar, chosen)]


def _latest_with_turns(tx: Tx, core: Core) -> date | None:
    """A day with calls alone has nothing to narrate."""
    day = latest_day(tx, core.calendar)
    while day:
        scope = day_scope(core.calendar, day)
        if tx.value(f"SELECT EXISTS (SELECT FROM turns t WHERE {scope.turns})", **scope.params):
            break
        day = latest_day(tx, core.calendar, before=day)
    return day


def narrate(core: Core, prompt: Prompt, provider: Provider, *, may_leave: bool) -> store.Written:
    if not (provider.is_local or may_leave):
        raise MemcoreError(
            f"This would send your turns off this machine, to {provider.destination}. Nothing was sent. "
            "See the text with --dry-run, and allow it with --send-to-provider."
        )
    answers: list[Answer] = []
    try:
        reply = _valid_reply(prompt, provider, answers)
    except (Invalid, Unanswered):
        store.record(core, answers[-1].model if answers else provider.model, len(answers), valid=False)
        raise
    store.record(core, answers[-1].model, len(answers), valid=True)
    return store.save(core, prompt, reply, answers[-1].model)


def _valid_reply(prompt: Prompt, provider: Provider, answers: list[Answer]) -> replies.Reply:
    """Adds each answer to `answers`, which the caller needs after a failure too."""
    fault = ""
    for attempt in range(1, ATTEMPTS + 1):
        try:
            answers.append(answer := provider.ask(prompt.corrected(fault) if fault else prompt.text))
            return replies.parse(answer.text, prompt.turns)
        except ValidationError as error:
            fault = "it was cut off at the length limit; write less" if answer.cut_off else explain(error)
        except Unanswered as error:
            if error.wait is None or attempt == ATTEMPTS:
                raise
            sleep(error.wait)
    remedy = "Raise narrator.max_output_tokens, or try" if answer.cut_off else "Try"
    raise Invalid(
        f"{answer.model} gave no valid narrative of {prompt.scope.name} in {ATTEMPTS} attempts, so nothing was stored. "
        f"The last fault: {fault}. {remedy} a larger model."
    )
