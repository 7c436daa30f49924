"""Settings, from the environment and `config.toml`."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from ingest.sources.known import SOURCES, names
from memory_core.base import environment
from memory_core.base.errors import MemcoreError
from memory_core.base.paths import default_home, ensure_home
from memory_core.base.text import read_text

DEFAULT_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it holds a control character; write Windows paths in 'single quotes'")
    try:
        os.fsencode(text)
    except UnicodeEncodeError as error:
        raise ValueError("this locale cannot spell it as a path; use a UTF-8 locale, or set PYTHONUTF8=1") from error
    return text.strip()


Text = Annotated[str, AfterValidator(_printable), Field(min_length=1)]


class Narrator(BaseModel):
    """`[narrator]`. It has no key for consent: that is given on each run."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    provider: Literal["openai", "claude", "codex"] = "openai"
    base_url: Text = "http://localhost:11434/v1"
    model: Text | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    max_input_tokens: int = Field(default=3_000, ge=1_500)
    max_output_tokens: int = Field(default=1_000, ge=100)
    timeout: float = Field(default=180, gt=0, le=86_400)


class Reminders(BaseModel):
    """`[reminders]`: the moments at which an agent is told something unasked."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    start: bool = True
    prompt: bool = True
    failure: bool = True
    file: bool = True
    subagent: bool = True


class Config(BaseModel):
    """`config.toml`. An unknown key is refused, since a misspelt `exclude` would let private work in."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    timezone: ZoneInfo | None = Field(
        default=None, description="The zone that days are cut in, such as `Europe/Berlin`."
    )
    homes: dict[str, list[Text]] = Field(default={}, description=f"More folders to read, by client: {names()}.")
    exclude: list[Text] = Field(
        default=[], description="Globs of folders, project names or remotes that are never read."
    )
    model: Text = Field(default=DEFAULT_MODEL, description="The embedding model: a Hugging Face name or a folder.")
    auto_download: bool = Field(
        default=True, description="Fetch the model in the background. If false, `memcore index` does."
    )
    decay_rate: float = Field(
        default=0.01, strict=True, ge=0, le=10, description="How fast a memory fades, for each day since affirmed."
    )
    decay_floor: float = Field(
        default=0.8, strict=True, ge=0, le=1, description="The share of its strength that a memory always keeps."
    )
    narrator: Narrator = Field(
        default=Narrator(), description="The language model for `memcore narrate`: see [Narratives](narratives.md)."
    )
    reminders: Reminders = Field(
        default=Reminders(), description="A switch for each moment at which an agent is [reminded](reminders.md)."
    )
    backups: int = Field(default=7, ge=0, description="How many nightly backups to keep. 0 writes none.")
    port: int | None = Field(
        default=None, ge=1, le=65535, description="The service's port on loopback. Unset, it picks one and keeps it."
    )
    unload_after: float = Field(
        default=300, ge=0, description="Idle seconds after which the service lets the model go."
    )
    exit_after: float = Field(
        default=600,
        ge=0,
        description="Idle seconds after which a service started on demand, and the embedded Postgres, exit.",
    )


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    home: Path
    config: Config
    config_stamp: str = ""
    database_url: str | None
    model_dir: Path
    client_homes: dict[str, list[Path]]

    @property
    def transcript_folders(self) -> dict[Path, bool]:
        """Each with whether its subfolders hold transcripts too."""
        return {
            home / name: name in SOURCES[source].watched
            for source, homes in self.client_homes.items()
            for home in homes
            for name in (*SOURCES[source].watched, *SOURCES[source].database_folders)
        }


def load_settings(
    other_environments: Sequence[Mapping[str, str | None]] = (), config: Config | None = None
) -> Settings:
    home = ensure_home(default_home())
    environment.fall_back_on_saved(home)
    stamp, config = config_stamp(home), config or read_config(home / "config.toml")
    client_homes = {}
    for source in SOURCES.values():
        defaults = [folder for given in (os.environ, *other_environments) for folder in source.homes(given)]
        listed = [home / os.path.expanduser(extra) for extra in config.homes.get(source.name, [])]
        folders = (os.path.realpath(os.path.expanduser(folder)) for folder in defaults + listed)
        client_homes[source.name] = [Path(folder) for folder in dict.fromkeys(folders)]
    return Settings(
        home=home,
        config=config,
        config_stamp=stamp,
        database_url=os.environ.get("MEMCORE_DATABASE_URL", "").strip() or None,
        model_dir=Path(os.environ.get("MEMCORE_MODEL_DIR") or home / "models").expanduser().absolute(),
        client_homes=client_homes,
    )


def config_stamp(home: Path) -> str:
    """Changes with the file; empty if there is none."""
    try:
        status = (home / "config.toml").stat()
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_size}"


def read_config(path: Path) -> Config:
    try:
        config = Config.model_validate(tomllib.loads(read_text(path)))
    except FileNotFoundError:
        return Config()

    except (OSError, tomllib.TOMLDecodeError) as error:
        raise MemcoreError(f"Cannot read {path}: {error}. Correct the file, or remove it for the defaults.") from error
    except ValidationError as error:
        keys = ", ".join(Config.model_fields)
        raise MemcoreError(f"{path}: {explain(error)}. The keys are: {keys}.") from error
    if unknown := config.homes.keys() - SOURCES.keys():
        raise MemcoreError(f"{path}: homes.{min(unknown)} is no known client. Use {names()}.")
    return config


def explain(error: ValidationError) -> str:
    """Pydantic's complaints on one line, without the values, which may be secret."""
    return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}".removeprefix(": ") for e in error.errors()[:5])
