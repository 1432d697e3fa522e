"""The memories that a prompt may be given, laid out so that a hook can weigh them all at once."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lorelog.recall.postings_cache import Positions, PostingsCache
from lorelog.recall.search_terms import terms_of
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import MemoryFilter
from projections.nearest_vectors import Selection, keys_in

Slots = NDArray[np.int32]

_SAMPLE = 64
_SAMPLE_FOR_WORDS = 256
_MANY_HOLDERS = 2_000  # Listing them takes a fifth of a millisecond.
_LONGEST_THAT_COUNTS = 2_000


class CandidateSet:
    """Those that apply in one project, for as long as the index's revision stands."""

    def __init__(
        self,
        index: Index,
        projects: tuple[str, ...] | None,
        trusted: tuple[str, ...] = (),
        postings: PostingsCache | None = None,
    ) -> None:
        """Teammates' memories are left out, but for those of the `trusted` pools.

        `postings` are those that earlier shelves of this index have listed.
        """
        self.index = index
        self._only = MemoryFilter(projects=projects, unfinished=True, trusted=trusted)
        self.selection = Selection(keys_in(memory_queries.listed_positions(index, self._only)))
        self._postings = postings or PostingsCache(index)
        self._postings.refresh()
        self._guesses: dict[str, str | None] = {}

    def __len__(self) -> int:
        return len(self.selection)

    @cached_property
    def characters(self) -> float:
        """About how much text it holds."""
        sample = self._sample(_SAMPLE)
        return len(self) * memory_queries.mean_length(self.index, sample, _LONGEST_THAT_COUNTS)

    def common_words(self) -> list[str]:
        """Those that a sample shows to have many holders, the commonest first."""
        memories = memory_queries.at_positions(self.index, self._sample(_SAMPLE_FOR_WORDS))
        texts = (f"{memory.title} {memory.body}" for memory in memories)
        counts = Counter(term.text for text in texts for term in terms_of(text))
        least = _MANY_HOLDERS * len(memories) / (len(self) or 1)
        return [word for word, count in counts.most_common() if count >= max(2, least)]

    def holding(self, text: str, *, fuzzy: bool = False) -> Slots:
        """In order. If `fuzzy`, a word that nothing holds stands for those spelt like it."""
        postings = self._slots(self._postings.of(text))
        if fuzzy and not len(postings):
            from lorelog.recall.spelling import like

            if text not in self._guesses:
                self._guesses[text] = like(text, memory_queries.text_search(self.index, self._only))
            if guess := self._guesses[text]:
                return self._slots(self._postings.matching(guess))
        return postings

    def fullest(self, postings: Sequence[Slots], worths: Sequence[float], count: int) -> list[int]:
        """The positions of those that hold the most of these worths; of equals, the later."""
        totals = np.zeros(len(self), np.float32)
        for slots, worth in zip(postings, worths, strict=True):
            np.add.at(totals, slots, np.float32(worth))
        slots = np.flatnonzero(totals > totals.max() / 4).astype(np.int32)
        if len(slots) > count:
            tilted = totals[slots] + slots * 1e-9
            slots = slots[np.argpartition(tilted, -count)[-count:]]
        positions: list[int] = self.selection.keys[slots].tolist()
        return positions

    def which_hold(self, postings: Sequence[Slots], positions: Sequence[int]) -> list[list[bool]]:
        """For each position, whether it is among each of the holders."""
        slots = self.selection.slots(positions)
        table = np.zeros((len(postings), len(slots)), bool)
        for row, some in zip(table, postings, strict=True):
            if len(some):
                row[:] = some.take(some.searchsorted(slots), mode="clip") == slots
        rows: list[list[bool]] = table.T.tolist()
        return rows

    def _sample(self, size: int) -> list[int]:
        positions: list[int] = self.selection.keys[:: len(self) // size + 1].tolist()
        return positions

    def _slots(self, positions: Positions) -> Slots:
        slots = self.selection.slots(positions)
        return slots[slots >= 0]
