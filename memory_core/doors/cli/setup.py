"""Commands that connect the clients, and disconnect them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from memory_core.base.errors import MemcoreError
from memory_core.cards.store import add_days
from memory_core.clients import autostart as autostarts
from memory_core.clients import changes, health, known, shell_path
from memory_core.clients import project as projects
from memory_core.clients import setup as setups
from memory_core.clients.client import Client
from memory_core.clients.installation import Installation, executable
from memory_core.clients.ledger import Part
from memory_core.clients.plugin import PluginHost
from memory_core.doors import control
from memory_core.doors.cli.console import Yes, confirm, core, folder, progress, say, warn
from memory_core.doors.cli.daily import read_transcripts
from memory_core.history.render import report_text

app = typer.Typer()

Clients = Annotated[list[str] | None, typer.Argument(metavar="[CLIENT]...", help=f"Of {', '.join(known.CLIENTS)}.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the changes and make none.")]
InProject = Annotated[bool, typer.Option("--project", help="This repository's AGENTS.md and .codex/config.toml.")]
Autostart = Annotated[bool, typer.Option("--autostart", help="The service at login, and the nightly job.")]


@app.command()
def setup(
    names: Clients = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    project: InProject = False,
    autostart: Autostart = False,
    path: Annotated[bool, typer.Option(help="Offer to put `memcore` on the PATH if it is not there.")] = True,
) -> None:
    """Connect the installed clients, fetch the model and read your transcripts. Safe to repeat."""
    home = core().settings.home
    installation = Installation(executable(), home, _tools_safe_to_allow())
    clients = known.choose(installation, names or [])
    if not clients:
        say(f"Found no client. Name one to set it up anyway: {', '.join(known.CLIENTS)}.")
    parts = [Part(client.name, client.label, client.targets()) for client in clients]
    parts += [projects.part(installation, Path(folder() or ""))] if project else []
    parts += [autostarts.part(installation)] if autostart else []
    plan = setups.plan(home, parts)
    _show(plan | {part.label: ["already set up"] for part in parts if part.label not in plan})
    for host in _with_plugin(clients):
        if host.plugin_serves():
            say(f"In {host.label}, the plugin provides the server and the hooks.")
    if plan and not dry_run:
        confirm("Make these changes?", yes)
    parts += _offer_path(installation, ask=not (yes or dry_run)) if path else []
    if dry_run:
        return say("This was a dry run: nothing was changed.")
    setups.apply(home, parts)
    if plan:
        say(f"Done. `memcore uninstall` undoes it, and edited files are backed up in {home / changes.BACKUPS}.")
    _first_run()
    return _next_steps(clients, changed=bool(plan), project=project)


@app.command()
def uninstall(
    names: Clients = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    project: InProject = False,
    autostart: Autostart = False,
) -> None:
    """Take out what setup added: all of it, or only what you name. Your data stays."""
    home = core(tolerant=True).settings.home
    chosen = known.canonical(names or [])
    if autostart:
        chosen.append("autostart")
    chosen += [projects.name_of(Path(folder() or ""))] if project else []
    plan = setups.plan_removal(home, chosen)
    _show(plan)
    if not plan:
        say(f"Nothing to take out, by the record in {home}.")
    if dry_run:
        return say("This was a dry run: nothing was changed.")
    if plan:
        confirm("Take these out?", yes)
    for warning in setups.remove(home, chosen):
        warn(warning)
    for host in _with_plugin(known.choose(Installation(Path("memcore"), home))):
        if host.name in chosen or not chosen:
            say(f"{host.label} still has the plugin. To take that out too, run `{host.plugin_removal}`.")
    if not chosen and control.stop(home):
        say("Stopped the service. A client that is still open will start it again, so restart those.")
    return say(f"Your data stays in {home}.")


def _tools_safe_to_allow() -> list[str]:
    from memory_core.doors.mcp import context_tools, memory_tools

    tools = memory_tools.tools + context_tools.tools
    return [tool.name for tool in tools if tool.annotations and tool.annotations.destructive_hint is False]


def _with_plugin(clients: list[Client]) -> Iterator[PluginHost]:
    for client in clients:
        with suppress(MemcoreError, OSError):  # A file that is not being changed need not be readable.
            if isinstance(client, PluginHost) and client.has_plugin():
                yield client


def _show(plan: setups.Plan) -> None:
    for label, steps in plan.items():
        say("\n- ".join([f"## {label}", *steps]))


def _offer_path(installation: Installation, *, ask: bool) -> list[Part]:
    """Clients use the absolute path, so neither a no nor an obstacle stops setup."""
    try:
        if not (part := shell_path.part(installation)) or not (plan := setups.plan(installation.home, [part])):
            return []
        _show(plan)
    except MemcoreError as error:
        warn(f"Cannot put `memcore` on the PATH: {error}")
        return []
    try:
        confirm("Put `memcore` on the PATH of new terminals?", not ask)
    except MemcoreError:
        say(f"The PATH stays as it is. The command is {installation.executable}.")
        return []
    return [part]


def _first_run() -> None:
    from memory_core.doors.mcp.rehearsal import rehearse

    rehearse(core().settings.home)
    report = read_transcripts()
    add_days(core())
    say(report_text(report).partition("\n")[0])
    if not core().config.auto_download:
        return
    try:
        with progress("Fetching the embedding model"):
            core().model.fetch()
    except MemcoreError as error:
        warn(f"{error}\nSearch goes by keywords until the model is there. `memcore index` tries again.")


def _next_steps(clients: list[Client], *, changed: bool, project: bool) -> None:
    for check in (check for client in clients for check in health.of_client(client) if check.state != "ok"):
        say(f"{check.name}: {check.detail} {check.fix}")
    if project and (projects.root_of(Path(folder() or "")) / ".codex" / "config.toml").exists():
        say("The project's .codex/config.toml holds this machine's paths, so keep it out of version control.")
    if changed and clients:
        say(f"Restart {', '.join(client.label for client in clients)} if open. Then try `memcore review`.")
