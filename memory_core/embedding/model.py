"""Texts in, centred unit vectors out. Importing this module loads no model and no runtime."""

import ctypes
import gc
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from memory_core.embedding import files
from memory_core.errors import MemcoreError

DEFAULT_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
MAX_TOKENS = 256
MAX_CHARACTERS = 32 * MAX_TOKENS  # Spares the tokenizer the part of a huge text that would be cut anyway.

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    def encode(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """The model's own vectors, not centred."""


class Model:
    """An embedding model kept under `cache`, which threads and processes may share. Only `fetch` uses the network."""

    def __init__(self, name: str, cache: Path, *, threads: int = 1) -> None:
        self.name = name
        self._folder = files.folder_for(name, cache)
        self._threads = threads
        self._lock = threading.Lock()
        self._loaded: tuple[Encoder, Vectors] | None = None

    @property
    def ready(self) -> bool:
        return files.complete(self._folder)

    @property
    def loaded(self) -> bool:
        return self._loaded is not None

    def fetch(self) -> None:
        """Download and build the model unless an intact copy is there. A child process does it, to keep this small."""
        if files.intact(self._folder):
            return
        child = subprocess.run(
            [sys.executable, "-P", "-m", "memory_core.embedding.fetch", self.name, str(self._folder)],
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        if child.returncode:
            *_, reason = [f"exit status {child.returncode}", *child.stderr.strip().splitlines()]
            raise MemcoreError(f"Could not fetch the embedding model {self.name}: {reason}")

    def load(self) -> None:
        self._open()

    def unload(self) -> None:
        """Give the memory back. An `embed` that is under way finishes, and the next one loads the model again."""
        with self._lock:
            self._loaded = None
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)  # glibc keeps freed pages until asked.

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """One unit row per text, from its first 256 tokens, with the model's frozen mean removed."""
        encoder, mean = self._open()
        if not texts:
            return np.empty((0, len(mean)), np.float32)
        # JSON can carry lone surrogates, which tokenizers refuse.
        clipped = [text[:MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        return normalise(normalise(encoder.encode(clipped, query=query)) - mean)

    def _open(self) -> tuple[Encoder, Vectors]:
        with self._lock:
            if self._loaded is None:
                if not files.intact(self._folder):
                    raise MemcoreError(
                        f"The embedding model {self.name} is missing or damaged; run `memcore index` to fetch it."
                    )
                self._loaded = open_encoder(self.name, self._folder, self._threads), np.load(self._folder / files.MEAN)
            return self._loaded


def open_encoder(name: str, folder: Path, threads: int) -> Encoder:
    if name == DEFAULT_MODEL:
        from memory_core.embedding.granite import Granite

        return Granite(folder, MAX_TOKENS, threads)
    from memory_core.embedding.transformer import Transformer

    return Transformer(folder, MAX_TOKENS)


def normalise(vectors: Vectors) -> Vectors:
    lengths: Vectors = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / lengths.clip(1e-12), np.float32)
