"""The default model on onnxruntime, from the files that `granite_build` writes."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import tiktoken
from numpy.typing import NDArray

from memory_core.embedding import files

WIDTH = 384
START, END, UNKNOWN = 179_934, 179_938, 180_000
WINDOW = 64  # In a local layer, a token sees this many tokens on each side.
BATCH_TOKENS = 256  # Larger batches take more memory and are no faster.


class Granite:
    def __init__(self, folder: Path, max_tokens: int, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Official builds report to Microsoft unless this precedes import.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # It would keep a plan for every input shape.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(folder / files.GRAPH, options, ["CPUExecutionProvider"])
        # The vocabulary is a ranked byte-level BPE, which tiktoken loads far faster and smaller than tokenizers does.
        pattern, ranks = msgspec.msgpack.decode((folder / files.VOCABULARY).read_bytes())
        # tiktoken panics on a byte that has no token. The published tokenizer drops such bytes, and so does `tokenize`.
        ranks |= {bytes([byte]): UNKNOWN + byte for byte in range(256) if bytes([byte]) not in ranks}
        self._tokenizer = tiktoken.Encoding("granite", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        self._table = np.load(folder / files.TABLE, mmap_mode="r")
        self._max_tokens = max_tokens
        positions = np.arange(max_tokens)
        self._window = np.where(abs(positions[:, None] - positions) > WINDOW, -1e9, 0).astype(np.float32)

    def tokenize(self, text: str) -> list[int]:
        """A text that spells out a control token, such as `<|return|>`, is read as the plain text that it is."""
        ids = [token for token in self._tokenizer.encode_ordinary(text) if token < UNKNOWN]
        return [START, *ids[: self._max_tokens - 2], END]

    def encode(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        """Only texts of equal length share a batch, so nothing is padded. The model has no query prompt."""
        tokens = [self.tokenize(text) for text in texts]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        vectors = np.empty((len(texts), WIDTH), np.float32)
        for length, rows in by_length.items():
            size = max(1, BATCH_TOKENS // length)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                vectors[batch] = self._run(np.array([tokens[row] for row in batch]))
        return vectors

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        entries, length = self._table[ids], ids.shape[1]
        inputs = {"tokens": entries["row"] * entries["scale"], "window": self._window[None, None, :length, :length]}
        return np.asarray(self._session.run(None, inputs)[0][:, 0])
