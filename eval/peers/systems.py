"""memcore and its peers behind one interface, each as real processes in a throwaway home."""

import json
import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client

from eval.peers import installs
from eval.results import PRODUCT
from eval.sandbox import MODELS, answer
from eval.speed.timing import MEMCORE
from memory_core.base.errors import MemcoreError
from memory_core.base.settings import DEFAULT_MODEL
from memory_core.index.embedding.model import Model

HITS = 5
PATIENCE = 600
Turns = list[dict[str, str]]
News = dict[Path, Turns]
"""The transcripts that grew, each with the turns that it gained."""


class System(ABC):
    name: str
    program: list[str]
    serve: tuple[str, ...] = ()
    settings: dict[str, str]
    embeds = True
    follows_transcripts = False
    """Its server reads them unasked, and `ingest` is a command that needs no server."""

    def move_in(self, home: Path) -> None:
        self.home, self.claude = home, home / ".claude"

    @property
    def environment(self) -> dict[str, str]:
        folders = {
            **dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), self.home),
            "CLAUDE_CONFIG_DIR": self.claude,
            "CODEX_HOME": self.home / ".codex",
            "MEMCORE_HOME": self.home / "memcore",
        }
        quiet = {"HF_HUB_OFFLINE": "1", "ANONYMIZED_TELEMETRY": "False", "DO_NOT_TRACK": "1"}
        system = {"PATH": os.defpath, "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
        return {name: str(folder) for name, folder in folders.items()} | quiet | system | self.settings

    def cli(self, *arguments: str) -> str:
        done = subprocess.run(
            [*self.program, *arguments],
            env=self.environment,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        if done.returncode:
            raise MemcoreError(f"{self.name}: `{' '.join(arguments)}` failed: {done.stderr[-500:]}")
        return done.stdout

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Launch the MCP server and list its tools."""
        command, *arguments = *self.program, *self.serve
        server = StdioServerParameters(command=command, args=arguments, env=self.environment, cwd=self.home)
        connection = ExitStack()
        try:
            log = connection.enter_context((self.home / "server.log").open("a", encoding="utf-8"))
            self._portal = connection.enter_context(start_blocking_portal())
            # Every system knows the `initialize` handshake, so none pays for a probe that it would refuse.
            client = Client(stdio_client(server, log), mode="legacy", read_timeout_seconds=PATIENCE)
            self._client = connection.enter_context(self._portal.wrap_async_context_manager(client))
            self._portal.call(self._client.list_tools)
            yield
        finally:
            connection.close()  # Shown a failure, the client would wrap it in exception groups.

    def tool(self, name: str, /, **arguments: Any) -> str:
        text = answer(f"{self.name}: {name}", self._portal.call(partial(self._client.call_tool, name, arguments)))
        if self.failed(text):
            raise MemcoreError(f"{self.name}: {name} failed: {text[:500]}")
        return text

    def failed(self, reply: str) -> bool:
        """Whether a reply that is not flagged as an error reports one."""
        return False

    @abstractmethod
    def ingest(self, news: News) -> object: ...

    def finish_embedding(self) -> object:
        """Whatever `ingest` leaves for later."""
        return None

    @abstractmethod
    def search(self, query: str) -> str: ...

    @abstractmethod
    def write(self, memory: str) -> str: ...

    def recall(self, query: str) -> str:
        return self.search(query)

    def stop(self) -> object:
        """End whatever outlives a session."""
        return None


class Memcore(System):
    serve, follows_transcripts = ("mcp",), True

    def __init__(self, name: str = PRODUCT, program: list[str] = MEMCORE) -> None:
        Model(DEFAULT_MODEL, MODELS).fetch()
        self.name, self.program = name, program
        self.settings = {"MEMCORE_MODEL_DIR": str(MODELS)}

    def ingest(self, news: News) -> str:
        return self.cli("ingest")

    def finish_embedding(self) -> str:
        return self.cli("index")

    def search(self, query: str) -> str:
        return self.tool("context_search", query=query, limit=HITS, project="all")

    def write(self, memory: str) -> str:
        return self.tool("upsert_preference", content=memory)

    def recall(self, query: str) -> str:
        return self.tool("temporal_query", query_string=query, top_k=HITS)

    def stop(self) -> str:
        return self.cli("stop")


class MiniLMPeer(System):
    cache: str

    def move_in(self, home: Path) -> None:
        """Put the model where the peer would download it to."""
        super().move_in(home)
        target = home / ".cache" / self.cache / "onnx_models/all-MiniLM-L6-v2/onnx"
        target.mkdir(parents=True)
        for file in installs.minilm():
            (target / file.name).symlink_to(file)


class MemPalace(MiniLMPeer):
    version = "3.11.0"
    name, cache = f"MemPalace {version}", "chroma"

    def __init__(self) -> None:
        installs.minilm()
        self.program = [str(installs.programs("mempalace", f"mempalace=={self.version}") / "mempalace-mcp")]
        self.settings = {}

    def failed(self, reply: str) -> bool:
        fields = json.loads(reply)
        return bool(fields.get("error")) or fields.get("success") is False

    def ingest(self, news: News) -> str:
        return self.tool("mempalace_mine", source=str(self.claude / "projects"), mode="convos")

    def search(self, query: str) -> str:
        return self.tool("mempalace_search", query=query, limit=HITS)

    def write(self, memory: str) -> str:
        return self.tool("mempalace_add_drawer", wing="user", room="preferences", content=memory)


class MemoryService(MiniLMPeer):
    version = "12.4.0"
    name, cache, serve = f"mcp-memory-service {version}", "mcp_memory", ("server",)

    def __init__(self) -> None:
        installs.minilm()
        requirement = f"mcp-memory-service[sqlite]=={self.version}"
        self.program = [str(installs.programs("mcp-memory-service", requirement) / "memory")]
        self.settings = {"MCP_MEMORY_ALLOW_HASH_EMBEDDINGS": "0", "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0"}

    def failed(self, reply: str) -> bool:
        return reply.startswith("Error")

    def ingest(self, news: News) -> list[str]:
        """Its transcript reader keeps only selected sentences, so it is handed the new turns, already parsed."""
        return [self.tool("memory_store_session", turns=turns, session_id=path.stem) for path, turns in news.items()]

    def search(self, query: str) -> str:
        return self.tool("memory_search", query=query, limit=HITS)

    def write(self, memory: str) -> str:
        """Without a conversation, it refuses a memory that resembles another, and would hold fewer than the rest."""
        return self.tool("memory_store", content=memory, conversation_id="eval")


class DejaVu(System):
    serve, embeds, follows_transcripts = ("mcp",), False, True

    def __init__(self, program: str) -> None:
        self.program = [program]
        self.settings = {"DEJA_OFFLINE": "1"}

    def move_in(self, home: Path) -> None:
        super().move_in(home)
        self.name = "deja-vu"
        self.name += f" {self.cli('version').split()[-1]} (words only)"

    def ingest(self, news: News) -> str:
        return self.cli("index")

    def search(self, query: str) -> str:
        return self.tool("recall", query=query, limit=HITS)

    def write(self, memory: str) -> str:
        return self.tool("remember", text=memory)


def installed(*, embedding_peers: bool = True) -> list[System]:
    deja = shutil.which("deja")
    return [Memcore(), *([MemPalace(), MemoryService()] if embedding_peers else []), *([DejaVu(deja)] if deja else [])]
