"""`memcore narrate`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from memory_core.doors.cli.console import AsJson, core, say, show, warn
from memory_core.doors.cli.daily import read_transcripts

if TYPE_CHECKING:
    from memory_core.recall.narratives.prompt import Prompt
    from memory_core.recall.narratives.provider import Provider

app = typer.Typer()

_NOTHING = "No narrative is missing or out of date."


@app.command()
def narrate(
    day: Annotated[
        str | None, typer.Argument(help="YYYY-MM-DD, `today`, `yesterday` or `latest` (the default).")
    ] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Narrate this session, not a day.")] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Every day with no narrative, or an outdated one.")
    ] = False,
    provider: Annotated[
        str | None, typer.Option(help="`openai` (any compatible endpoint), `claude` or `codex`.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Such as `http://localhost:11434/v1`.")] = None,
    model: Annotated[str | None, typer.Option(help="The model's name at the provider.")] = None,
    send: Annotated[bool, typer.Option("--send-to-provider", help="Allow turns to leave this machine.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would be sent, and send nothing.")] = False,
    stats: Annotated[bool, typer.Option("--stats", help="Print how often each model's replies were valid.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have a language model write about a day or a session, and propose what to remember."""
    from memory_core.recall.narratives import render, store
    from memory_core.recall.narratives.narrate import choose, prompts_for

    if stats:
        return show(rows := store.validity(core()), render.validity_text(rows), as_json)
    chosen = choose(core().config.narrator, provider, base_url, model)
    read_transcripts()
    prompts = prompts_for(core(), day, session, missing=missing)
    return _preview(list(prompts), chosen, as_json) if dry_run else _write(prompts, chosen, send, as_json)


def _preview(prompts: list["Prompt"], provider: "Provider", as_json: bool) -> None:
    from memory_core.recall.narratives.render import preview_heading

    if as_json or not prompts:
        where = {"destination": provider.destination, "local": provider.is_local}
        data = [{"subject": p.scope.name, **where, "tokens": p.tokens, "text": p.text} for p in prompts]
        return show(data, _NOTHING, as_json)
    for prompt in prompts:
        warn(preview_heading(prompt, provider))
        say(prompt.text)
    return None


def _write(prompts: Iterable["Prompt"], provider: "Provider", send: bool, as_json: bool) -> None:
    from memory_core.recall.narratives import narrate as narrator
    from memory_core.recall.narratives.render import written_text

    written, failed = [], False
    for prompt in prompts:
        try:
            written.append(narrator.narrate(core(), prompt, provider, may_leave=send))
            if not as_json:
                say(written_text(written[-1], core().calendar))
        except narrator.Invalid as error:
            warn(f"memcore: {error}")
            failed = True
    if as_json or not (written or failed):
        show(written, _NOTHING, as_json)
    if failed:
        raise typer.Exit(1)
