"""Texts in, centred unit vectors out. Importing this module loads no model and no runtime."""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from memory_core.base import heap
from memory_core.base.errors import MemcoreError
from memory_core.base.settings import DEFAULT_MODEL
from memory_core.index.embedding import files

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L12-v2"
"""Comes with the default model. The two miss different paraphrases, so memories are judged by both."""
MAX_TOKENS = 256
MAX_CHARACTERS = 32 * MAX_TOKENS  # Spares the tokenizer the part of a huge text that would be cut anyway.
_TEXTS_PER_TASK = 4

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    def encode(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """The model's own vectors, not centred. A text that it cannot read gets zeros."""


class Model:
    """An embedding model kept under `cache`, which threads and processes may share. Only `fetch` uses the network."""

    def __init__(self, name: str, cache: Path) -> None:
        self.name = name
        self.fetch_failure: str | None = None
        """Why this process last failed to fetch it."""
        self._folder = files.folder_for(name, cache)
        self._lock = threading.Lock()
        self._loaded: dict[str, tuple[Encoder, Vectors]] = {}

    @property
    def ready(self) -> bool:
        return files.complete(self._folder)

    @property
    def loaded(self) -> bool:
        return bool(self._loaded)

    def fetch(self) -> None:
        """Download and build the model unless an intact copy is there. A child process does it, to save memory here."""
        if files.intact(self._folder):
            return
        child = subprocess.run(
            [sys.executable, "-P", "-m", "memory_core.index.embedding.fetch", self.name, str(self._folder)],
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        if child.returncode:
            reason = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
            self.fetch_failure = f"Could not fetch the embedding model {self.name}: {reason}"
            raise MemcoreError(self.fetch_failure)

    def unload(self) -> None:
        """Give the memory back. An `embed` that is under way finishes, and the next one loads the model again."""
        with self._lock:
            self._loaded = {}
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        heap.trim()

    def embed(self, texts: Sequence[str], *, query: bool = False, threads: int = 1) -> Vectors:
        """One unit row per text, from its first 256 tokens, with the model's frozen mean removed."""
        if threads == 1 or self.name != DEFAULT_MODEL:  # torch shares the work out by itself.
            return self._embed(self.name, self._folder, texts, query)
        shares = [texts[start : start + _TEXTS_PER_TASK] for start in range(0, len(texts) or 1, _TEXTS_PER_TASK)]
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(partial(self.embed, query=query), shares)))

    def embed_english(self, text: str) -> Vectors | None:
        """The English model's vector. None if the text is not English, or the default model is not in use."""
        if self.name != DEFAULT_MODEL:
            return None
        [vector] = self._embed(ENGLISH_MODEL, self._folder / files.ENGLISH, [text], False)
        return vector if vector.any() else None

    def _embed(self, name: str, folder: Path, texts: Sequence[str], query: bool) -> Vectors:
        encoder, mean = self._open(name, folder)
        if not texts:
            return np.empty((0, len(mean)), np.float32)
        # JSON can carry lone surrogates, which tokenizers refuse.
        clipped = [text[:MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        vectors = normalise(encoder.encode(clipped, query=query))
        vectors[vectors.any(axis=1)] -= mean  # A text that the model cannot read keeps its zeros.
        return normalise(vectors)

    def _open(self, name: str, folder: Path) -> tuple[Encoder, Vectors]:
        with self._lock:
            if name not in self._loaded:
                if not (self._loaded or files.intact(self._folder)):
                    raise MemcoreError(
                        f"The embedding model {self.name} is missing or damaged; run `memcore index` to fetch it."
                    )
                self._loaded[name] = open_encoder(name, folder), np.load(folder / files.MEAN)
                heap.trim()  # Loading takes twice what stays.
            return self._loaded[name]


def open_encoder(name: str, folder: Path) -> Encoder:
    if folder.name == files.ENGLISH:
        from memory_core.index.embedding.minilm import MiniLM

        return MiniLM(folder)
    if name == DEFAULT_MODEL:
        from memory_core.index.embedding.granite import Granite

        return Granite(folder, MAX_TOKENS)
    from memory_core.index.embedding.transformer import Transformer

    return Transformer(folder, MAX_TOKENS)


def normalise(vectors: Vectors) -> Vectors:
    lengths: Vectors = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / lengths.clip(1e-12), np.float32)
