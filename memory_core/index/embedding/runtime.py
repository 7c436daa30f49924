"""Runs a graph that `graph` wrote, on onnxruntime."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memory_core.index.embedding import files

WIDTH = 384
BATCH_TOKENS = 256  # Larger batches take more memory and are no faster.


class Runtime(ABC):
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Official builds report to Microsoft unless this precedes import.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # These products are too small to share out. Threads take a text each instead.
        options.enable_mem_pattern = False  # It would keep a plan for every input shape.
        options.enable_cpu_mem_arena = False  # It would keep what loading and the longest text took.

        self._session = onnxruntime.InferenceSession(folder / files.GRAPH, options, ["CPUExecutionProvider"])
        table = np.load(folder / files.TABLE, mmap_mode="r")
        # Mapped anew for each batch: a lasting map would keep every page that it has read, and their neighbours.
        self._table = partial(np.memmap, table.filename, table.dtype, "r", table.offset)

    @abstractmethod
    def tokenize(self, text: str) -> list[int]: ...

    def more_inputs(self, length: int) -> dict[str, NDArray[np.float32]]:
        return {}

    def encode(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        """Only texts of equal length share a batch, so nothing is padded. These models have no query prompt."""
        tokens = [self.tokenize(text) for text in texts]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        vectors = np.empty((len(texts), WIDTH), np.float32)
        for length, rows in by_length.items():
            size = max(1, BATCH_TOKENS // length)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                entries = self._table()[np.array([tokens[row] for row in batch])]
                inputs = {"tokens": entries["row"] * entries["scale"], **self.more_inputs(length)}
                vectors[batch] = self._session.run(None, inputs)[0][:, 0]
        return vectors
