"""Documents to rows of posting lists. In a large ingest this is a third of the work, so it runs in a second process."""

import gc
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_core.base.errors import MemcoreError
from memory_core.index.analysis import PASSAGE, chunks, packed_terms
from memory_core.index.documents import Document, Kind, minute_of

ENTRY = np.dtype(
    [("ref", "<i4"), ("session", "<i4"), ("minute", "<i4"), ("chunk", "<u2"), ("tf", "u1"), ("size", "u1")]
)
Entries = NDArray[np.void]
LAST_CHUNK = 65_535
"""An entry's `chunk` is the number of its passage. Later passages share this one."""
_PORTION = 4 << 20
"""The characters that are packed at once. Packing takes about twenty times their size in memory."""


class Portion(NamedTuple):
    """Passages, each with the fields of its entries."""

    texts: list[str]
    places: list[tuple[int, int, int, int, int, int]]


class Packed(NamedTuple):
    """A portion's entries in order of term, with where each term's entries start."""

    terms: NDArray[np.uint32]
    starts: NDArray[np.uint32]
    entries: Entries

    def keys(self, kind: Kind) -> list[int]:
        return list((self.terms.astype(np.int64) | kind.value << 32).tolist())

    def rows(self, kind: Kind) -> Iterator[tuple[int, int, int, bytes]]:
        """Each term with its lowest and highest ref, and its entries."""
        data, edges = self.entries.tobytes(), [*(self.starts * ENTRY.itemsize).tolist(), self.entries.nbytes]
        return zip(
            self.keys(kind),
            np.minimum.reduceat(self.entries["ref"], self.starts).tolist(),
            np.maximum.reduceat(self.entries["ref"], self.starts).tolist(),
            (data[start:end] for start, end in pairwise(edges)),
            strict=True,
        )


Packer = Callable[[Portion], Packed]


def portions(documents: Iterable[Document]) -> Iterator[Portion]:
    portion, size = Portion([], []), 0
    for document in documents:
        minute = minute_of(document.at)
        for number, chunk in enumerate(chunks(document.text, PASSAGE)):
            portion.texts.append(chunk)
            portion.places.append((document.ref, document.session, minute, min(number, LAST_CHUNK), 0, 0))
            if (size := size + len(chunk)) >= _PORTION:
                yield portion
                portion, size = Portion([], []), 0
    if portion.texts:
        yield portion


def pack(portion: Portion) -> Packed:
    ids = [packed_terms(text) for text in portion.texts]
    sizes = [len(each) >> 2 for each in ids]
    places = np.array(portion.places, ENTRY)
    places["size"] = np.minimum(sizes, 255)
    terms = np.frombuffer(b"".join(ids), "<u4").astype(np.uint64)
    pairs, counts = np.unique(terms << 32 | np.repeat(np.arange(len(ids), dtype=np.uint64), sizes), return_counts=True)
    entries = places.view("V16")[pairs & 0xFFFFFFFF].view(ENTRY)
    entries["tf"] = np.minimum(counts, 255)
    distinct, starts = np.unique(pairs >> 32, return_index=True)
    return Packed(distinct.astype(np.uint32), starts.astype(np.uint32), entries)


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

        def packer(portion: Portion) -> Packed:
            assert child.stdin and child.stdout
            try:
                pickle.dump(tuple(portion), child.stdin)
                child.stdin.flush()
                return Packed._make(pickle.load(child.stdout))
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                raise MemcoreError("The indexing process was killed. Run this again; nothing was lost.") from error

        yield packer


if __name__ == "__main__":
    gc.disable()  # Packing makes no cycles.
    with suppress(EOFError), open(sys.stdout.fileno(), "wb") as parent:  # Buffered, so that no write is partial.
        while True:
            pickle.dump(tuple(pack(Portion._make(pickle.load(sys.stdin.buffer)))), parent)
            parent.flush()
