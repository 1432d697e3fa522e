"""Caches posting lists, which say which memories contain a word, from one prompt to the next."""

import re

import numpy as np
from numpy.typing import NDArray

from projections import match, memory_queries
from projections.index import Index
from projections.nearest_vectors import keys_in
from projections.tokens import stem_of

Positions = NDArray[np.int32]

_MOST_KEPT = 3_000_000
_COST_OF_AN_ENTRY = 100
_PLAIN_WORD = re.compile("[a-z]+")
_NONE: Positions = np.empty(0, np.int32)


class PostingsCache:
    """An LRU cache of posting lists, since reading that of a common word takes milliseconds.

    New memories arrive between most prompts. A memory's words never change, and a new one has a
    higher position. So a list is only added to, and it may name memories that are gone.
    """

    def __init__(self, index: Index) -> None:
        self._index = index
        self._lists: dict[str, tuple[bytes, Positions]] = {}
        """Each list with the revision at which it was complete, least recently used first."""
        self._kept = 0
        self._layout: object = None
        self._revision = b""

    def refresh(self) -> None:
        if (layout := self._index.layout) != self._layout:
            self._layout, self._lists, self._kept = layout, {}, 0
        self._revision = self._index.revision

    @property
    def has_room(self) -> bool:
        """Whether there is space to preload lists that no prompt has asked for."""
        return self._kept < _MOST_KEPT // 2

    def of(self, text: str) -> Positions:
        """Return the sorted positions that contain any form of a word, as of the last `refresh`."""
        expression = match.phrase(text)
        return self._listed(
            stem_of(text) if _PLAIN_WORD.fullmatch(text) else expression, expression
        )

    def matching(self, expression: str) -> Positions:
        return self._listed(expression, expression)

    def _listed(self, key: str, expression: str) -> Positions:
        revision, positions = self._lists.get(key, (None, _NONE))
        if revision != self._revision:
            after = int(positions[-1]) if len(positions) else 0
            added = keys_in(memory_queries.listed_matches(self._index, expression, after))
            positions = np.concatenate([positions, added], dtype=np.int32)
        self._drop(key)
        self._kept += len(positions) + _COST_OF_AN_ENTRY
        while self._kept > _MOST_KEPT and self._lists:
            self._drop(next(iter(self._lists)))
        self._lists[key] = (self._revision, positions)
        return positions

    def _drop(self, key: str) -> None:
        if entry := self._lists.pop(key, None):
            self._kept -= len(entry[1]) + _COST_OF_AN_ENTRY
