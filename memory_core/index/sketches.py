"""Finds candidate vectors by their sign bits, to be scored exactly afterwards.

A sketch is 64 bytes, so a process can keep them all and scan them in a few milliseconds. Unlike a graph index,
that stays exhaustive under any filter and costs nothing to build.
"""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from memory_core.index.documents import Document, Kind, minute_of
from memory_core.store.transaction import Tx

Vector = NDArray[np.float32]
Filter = Callable[[NDArray[np.void]], NDArray[np.bool_]]

_WORDS = 6
_PLACE = np.dtype([("ref", "<i4"), ("session", "<i4"), ("minute", "<i4"), ("id", "<i4")])
_SKETCH = np.dtype([("place", _PLACE), ("bits", "<u8", _WORDS)])


def _bits(vector: Vector) -> NDArray[np.uint64]:
    return np.packbits(np.resize(vector, _WORDS * 64) > 0).view("<u8")


def sketch(row_id: int, document: Document, vector: Vector) -> bytes:
    place = (document.ref, document.session, minute_of(document.at), row_id)
    return np.array((place, _bits(vector)), _SKETCH).tobytes()


class _Cache:
    """The sketches of one kind, with each word of bits in an array of its own."""

    def __init__(self, epoch: str | None) -> None:
        self.epoch, self.count, self.last_id = epoch, 0, 0
        self.places = np.zeros(0, _PLACE)
        self.bits = np.zeros((_WORDS, 0), np.uint64)

    def extend(self, new: NDArray[np.void]) -> None:
        end = self.count + len(new)
        if end > len(self.places):
            room = end + end // 4 - len(self.places)
            self.places = np.concatenate([self.places, np.zeros(room, _PLACE)])
            self.bits = np.pad(self.bits, ((0, 0), (0, room)))
        self.places[self.count : end], self.bits[:, self.count : end] = new["place"], new["bits"].T
        self.count, self.last_id = end, int(new["place"]["id"].max())


class Sketches:
    """Vectors are added in id order, so catching up is one query. Removed ones drop out when they are scored."""

    def __init__(self) -> None:
        self._caches: dict[Kind, _Cache] = {}
        self._lock = threading.Lock()

    def nearest(self, tx: Tx, kind: Kind, vector: Vector, count: int, keep: Filter | None = None) -> list[int]:
        """The refs of about the `count` nearest chunks."""
        places, bits = self._current(tx, kind)
        distances = np.zeros(len(places), np.uint16)
        for word, row in zip(_bits(vector), bits, strict=True):
            distances += np.bitwise_count(row ^ word)
        refs = places["ref"]
        if keep:
            kept = np.flatnonzero(keep(places))
            refs, distances = refs[kept], distances[kept]
        if len(refs) > count:
            near = np.flatnonzero(distances <= np.partition(distances, count)[count])  # Far quicker than argpartition.
            refs = refs[near[np.argsort(distances[near], kind="stable")[:count]]]
        return list(dict.fromkeys(refs.tolist()))

    def clear(self) -> None:
        with self._lock:
            self._caches.clear()

    def _current(self, tx: Tx, kind: Kind) -> tuple[NDArray[np.void], NDArray[np.uint64]]:
        epoch = tx.fact("vector epoch")
        with self._lock:
            if kind not in self._caches or self._caches[kind].epoch != epoch:
                self._caches[kind] = _Cache(epoch)
            cache = self._caches[kind]
            [(new,)] = tx.tuples(
                "SELECT string_agg(sketch, '') FROM vectors WHERE kind = %(kind)s AND id > %(last)s",
                kind=kind.value,
                last=cache.last_id,
            )
            if new:
                cache.extend(np.frombuffer(new, _SKETCH))
            return cache.places[: cache.count], cache.bits[:, : cache.count]
