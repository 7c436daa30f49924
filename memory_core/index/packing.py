"""Documents to rows of posting lists. In a large ingest this is a third of the work, so it runs in a second process."""

import gc
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from memory_core.errors import MemcoreError
from memory_core.index.analysis import chunks, packed_terms
from memory_core.index.documents import Document, Kind, minute_of

ENTRY = np.dtype(
    [("ref", "<i4"), ("session", "<i4"), ("minute", "<i4"), ("chunk", "<u2"), ("tf", "u1"), ("size", "u1")]
)
Entries = NDArray[np.void]
Rows = list[tuple[int, int, int, bytes]]
"""Each term with its lowest and highest ref, and its entries."""
Packer = Callable[[Kind, Sequence[Document]], Rows]


def pack(kind: Kind, documents: Sequence[Document]) -> Rows:
    places, packed = [], []
    for document in documents:
        minute = minute_of(document.at)
        for number, chunk in enumerate(chunks(document.text)):
            packed.append(ids := packed_terms(chunk))
            places.append((document.ref, document.session, minute, min(number, 65_535), 0, min(len(ids) >> 2, 255)))
    terms = np.frombuffer(b"".join(packed), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(packed), dtype=np.uint64), [len(ids) >> 2 for ids in packed])
    pairs, counts = np.unique(terms << 32 | owners, return_counts=True)
    if not len(pairs):
        return []
    entries = np.array(places, ENTRY).view("V16")[pairs & 0xFFFFFFFF].view(ENTRY)
    entries["tf"] = np.minimum(counts, 255)
    distinct, starts = np.unique(pairs >> 32, return_index=True)
    data, edges = entries.tobytes(), [*(starts * ENTRY.itemsize).tolist(), entries.nbytes]
    return list(
        zip(
            (distinct | kind.value << 32).tolist(),
            np.minimum.reduceat(entries["ref"], starts).tolist(),
            np.maximum.reduceat(entries["ref"], starts).tolist(),
            [data[start:end] for start, end in pairwise(edges)],
            strict=True,
        )
    )


@contextmanager
def second_process() -> Iterator[Packer]:
    """`pack`, without holding this interpreter's lock. The process ends with its input, so it is never orphaned."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:

        def packer(kind: Kind, documents: Sequence[Document]) -> Rows:
            assert child.stdin and child.stdout
            try:
                pickle.dump((kind, documents), child.stdin)
                child.stdin.flush()
                return Rows(pickle.load(child.stdout))
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                raise MemcoreError("The indexing process was killed. Run this again; nothing was lost.") from error

        yield packer


if __name__ == "__main__":
    gc.disable()  # Packing makes no cycles.
    with suppress(EOFError):
        while True:
            pickle.dump(pack(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
