"""Finds the vectors of a `VectorFile` that are nearest to another.

Only their signs are held in memory, a bit to each dimension. Those pick a shortlist, whose vectors
are then read and compared exactly.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from projections.vectors import Space, VectorFile

Vectors = NDArray[np.float32]
Keys = NDArray[np.int64]

_SHORTLIST_FOR_EACH = 6
_ROOM = 4_096
_FAR = np.iinfo(np.uint16).max


class Selection:
    """A sorted set of keys, each with a slot, which is its place in that order."""

    def __init__(self, keys: Keys) -> None:
        self.keys = np.sort(keys)
        self._slots = np.full(int(keys.max(initial=0)) + 2, -1, np.int32)
        self._slots[self.keys] = np.arange(len(keys))

    def __len__(self) -> int:
        return len(self.keys)

    def __contains__(self, key: int) -> bool:
        return key < len(self._slots) and self._slots[key] >= 0

    def extended(self, keys: Keys) -> "Selection":
        return Selection(np.concatenate([self.keys, keys[self.slots(keys) < 0]]))

    def slots(self, keys: NDArray[np.integer[Any]] | Sequence[int]) -> NDArray[np.int32]:
        """Return the slot of each key, or -1 for a key that is not selected."""
        return self._slots.take(np.asarray(keys, np.int64), mode="clip")


class Neighbours:
    """A nearest-vector search for one thread. Closeness is 1 for the same text, 0 if unrelated."""

    _serial: int
    _keys: Keys
    _signs: NDArray[np.uint64]
    """A column for each key, and then room for more."""

    def __init__(self, file: VectorFile) -> None:
        self.file = file
        self._start_afresh(None)

    def refresh(self) -> Space | None:
        """Load the signs that were added since the last call, and return the vectors' space."""
        space = self.file.space
        if (self.file.opened, space) != (self._opened, self._space):
            self._start_afresh(space)
        if space and (added := self.file.signs_after(self._serial)):
            serial, listed, signs = added
            keys = keys_in(listed)
            words = np.frombuffer(signs, np.uint64).reshape(len(keys), -1)
            self._append(keys, words.T)
            self._serial = serial
        return space

    def lacking(self, among: Selection) -> int:
        """How many of these keys have no vector."""
        return len(among) - int(np.count_nonzero(among.slots(self._keys) >= 0))

    def nearest(
        self, vector: Vectors, among: Selection, count: int, also: Iterable[int] = ()
    ) -> dict[int, float]:
        """The closeness of the `count` nearest, and of `also`, as far as they have vectors."""
        also = set(also)
        keys, vectors = self._read(also.union(self._shortlist(vector, among, count)))
        closeness = self._scaled(vectors @ vector).tolist() if keys else []
        ranked = sorted(zip(closeness, keys, strict=True), reverse=True)
        return {key: near for rank, (near, key) in enumerate(ranked) if rank < count or key in also}

    def between(self, keys: Collection[int]) -> dict[int, dict[int, float]]:
        """Return the closeness of each pair of these keys' vectors."""
        found, vectors = self._read(keys)
        table = self._scaled(vectors @ vectors.T).tolist() if found else []
        rows = (dict(zip(found, row, strict=True)) for row in table)
        return dict(zip(found, rows, strict=True))

    def _start_afresh(self, space: Space | None) -> None:
        self._opened, self._space, self._serial = self.file.opened, space, 0
        self._keys = np.empty(0, np.int64)
        # A row for each 64 dimensions, so that the scan runs over contiguous memory.
        self._signs = np.empty((-(-space.dimensions // 64) if space else 0, 0), np.uint64)

    def _append(self, keys: Keys, columns: NDArray[np.uint64]) -> None:
        """Add keys and their signs into spare room, so that adding a few copies no others."""
        start, end = len(self._keys), len(self._keys) + len(keys)
        if end > self._signs.shape[1]:
            self._signs = np.pad(self._signs[:, :start], ((0, 0), (0, len(keys) + _ROOM)))
        self._signs[:, start:end] = columns
        self._keys = np.concatenate([self._keys, keys])

    def _shortlist(self, vector: Vectors, among: Selection, count: int) -> list[int]:
        selected, wanted = among.slots(self._keys) >= 0, count * _SHORTLIST_FOR_EACH
        if np.count_nonzero(selected) > wanted:
            distances = np.zeros(len(self._keys), np.uint16)
            ours = np.frombuffer(signs_of(vector[None])[0], np.uint64)
            for word, row in zip(ours, self._signs[:, : len(self._keys)], strict=True):
                distances += np.bitwise_count(row ^ word)
            distances[~selected] = _FAR
            # Of those at the very limit there may be thousands, and any will do.
            limit = int(np.partition(distances.astype(np.int32), wanted)[wanted])  # SIMD sorts it.
            selected = distances < limit
            selected[np.flatnonzero(distances == limit)[: wanted - selected.sum()]] = True
        keys: list[int] = self._keys[selected].tolist()
        return keys

    def _read(self, keys: Collection[int]) -> tuple[list[int], Vectors]:
        size = self._space.dimensions if self._space else 0
        stored = {key: row for key, row in self.file.vectors(keys).items() if len(row) == size}
        return [*stored], unpacked([*stored.values()]) if stored else np.empty(0, np.float32)

    def _scaled(self, cosines: Vectors) -> Vectors:
        background = self._space.background if self._space else 0.0
        return (cosines - np.float32(background)) / np.float32(1 - background)


def packed(vectors: Vectors) -> list[bytes]:
    """Pack vectors into a signed byte for each dimension. Only a vector's direction is kept."""
    scaled = vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))
    return [row.tobytes() for row in np.rint(scaled).astype(np.int8)]


def unpacked(rows: Sequence[bytes]) -> Vectors:
    vectors = np.frombuffer(b"".join(rows), np.int8).reshape(len(rows), -1).astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None].clip(1)
    return vectors


def signs_of(vectors: Vectors) -> list[bytes]:
    """Pack vectors' signs into a bit for each dimension, in whole 64-bit words."""
    bits = np.packbits(vectors > 0, axis=1)
    return [row.tobytes().ljust(-(-len(row) // 8) * 8, b"\0") for row in bits]


def keys_in(listed: str | None) -> Keys:
    """Parse keys from SQL's `group_concat`, which is far cheaper to fetch than a row for each."""
    return np.fromstring(listed or "", np.int64, sep=",")
