"""A Codex home: its provider, its databases, and where in it we may write."""

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ingest.sources.codex import SOURCE
from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.settings import Settings
from memory_core.base.text import read_text

_BUILT_IN_PROVIDERS = ("openai", "ollama", "lmstudio", "amazon-bedrock")


class Refusal(MemcoreError):
    """Why one thread is left alone. The others go ahead."""


class Home(Struct, frozen=True):
    path: Path
    provider: str
    model: str | None
    providers: tuple[str, ...]
    layout: str
    database_folders: tuple[Path, ...]
    """Where Codex looks for its databases, and then where other builds have kept them."""

    def databases(self, stem: str) -> list[Path]:
        """In each of those folders, the highest version of `state` or `thread_history`."""
        found = []
        for folder in self.database_folders:
            versions = [
                (int(n), p) for p in folder.glob(f"{stem}_*.sqlite") if (n := p.stem.rpartition("_")[2]).isdecimal()
            ]
            if versions:
                found.append(max(versions)[1])
        return found

    def require_inside(self, path: Path) -> Path:
        """The path, if no link leads it out of the places that we may write."""
        folders = [self.path / name for name in (*SOURCE.watched, "thread-writer-locks")]
        is_database = path.parent in self.database_folders and path.suffix == ".sqlite"
        if Path(os.path.realpath(path)) != path or not (is_database or any(map(path.is_relative_to, folders))):
            raise Refusal(
                f"{path} is reached through a link, or lies outside the home. Replace the link with what it points to."
            )
        return path


def load(path: Path, *, is_primary: bool = False) -> Home:
    path = Path(os.path.realpath(path.expanduser()))
    config = _config(path / "config.toml")
    chosen = config | config.get("profiles", {}).get(config.get("profile"), {})
    configured = config.get("sqlite_home") or (is_primary and os.environ.get("CODEX_SQLITE_HOME"))
    in_use = [Path(os.path.realpath(path / os.path.expanduser(configured)))] if configured else []
    layout = "sqlite_home" if configured else "sqlite/" if any((path / "sqlite").glob("state_*.sqlite")) else "flat"
    providers = (*_BUILT_IN_PROVIDERS, *config.get("model_providers", ()))
    folders = tuple(dict.fromkeys([*in_use, path, path / "sqlite"]))
    return Home(path, str(chosen.get("model_provider", "openai")), chosen.get("model"), providers, layout, folders)


def _config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise MemcoreError(f"Cannot read {path}: {error}. Correct it first; Codex cannot read it either.") from error


def primary(settings: Settings) -> Home:
    """The home that `codex` itself would use here."""
    return load(settings.client_homes["codex"][0], is_primary=True)


def named(settings: Settings, path: Path) -> Home:
    if not path.expanduser().is_dir():
        raise NotFound(f"{path} is not a folder. Give a Codex home, such as ~/.codex.")
    return load(path, is_primary=path.expanduser().resolve() == settings.client_homes["codex"][0])


def discover(settings: Settings, given: Sequence[Path] = ()) -> list[Home]:
    """The given homes or, with none given, the primary one and then all others in the usual places."""
    if given:
        return list(dict.fromkeys(named(settings, path) for path in given))
    found, user = [primary(settings)], Path.home()
    usual = [*sorted(user.glob(".codex*")), *sorted(user.glob(".codex*/*")), user / ".config/codex"]
    for path in [*settings.client_homes["codex"], *usual]:
        if any(os.path.isdir(path / name) for name in SOURCE.watched):
            with suppress(MemcoreError):  # Naming it with --home says what is wrong with it.
                found.append(named(settings, path))
    return list(dict.fromkeys(found))
