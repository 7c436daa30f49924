"""Any model other than the default, run by the sentence-transformers extra."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_core.base.errors import MemcoreError


class Transformer:
    def __init__(self, folder: Path, max_tokens: int) -> None:
        self._model = _open(str(folder), local_files_only=True)  # The library picks a GPU if there is one.
        self._model.max_seq_length = min(self._model.max_seq_length or max_tokens, max_tokens)
        self._lock = threading.Lock()  # Its tokenizer changes its own settings on each call.

    def encode(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        encode = self._model.encode_query if query else self._model.encode_document
        with self._lock:
            return np.asarray(encode(list(texts), show_progress_bar=False), np.float32)


def save(name: str, download: Path, folder: Path) -> None:
    """Copy a hub model or a local one into `folder`, so that it cannot change under the vectors made with it."""
    model = _open(name, cache_folder=str(download), device="cpu")
    model.save(str(folder), create_model_card=False)


def _open(name: str, **options: Any) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise MemcoreError(
            f"Only the default embedding model runs without sentence-transformers ({error}). "
            "In your clone of Memory Core, run `pip install '.[sentence-transformers]'`."
        ) from error
    try:
        return SentenceTransformer(name, token=False, **options)
    except Exception as error:  # Each model's loader has failures of its own.
        raise MemcoreError(
            f"sentence-transformers could not open {name} ({error}). "
            "Check the model's name or folder and the connection to huggingface.co, then run `memcore index`."
        ) from error
