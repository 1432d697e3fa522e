"""The memories that a prompt may be given, held in arrays so that all can be scored at once."""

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
View = tuple[tuple[str, ...] | None, tuple[str, ...]]
"""The projects whose memories apply, and the pools that are trusted."""

_MOST_SETS = 8
_SAMPLE = 64
_SAMPLE_FOR_WORDS = 256
_LONG_POSTING_LIST = 2_000  # Reading a posting list this long takes a fifth of a millisecond.
_LONGEST_THAT_COUNTS = 2_000


class CandidateSet:
    """The memories that apply in one project. The set is valid for one revision of the index."""

    def __init__(
        self,
        index: Index,
        projects: tuple[str, ...] | None,
        trusted: tuple[str, ...] = (),
        postings: PostingsCache | None = None,
    ) -> None:
        """Select the projects' memories, with teammates' only from the `trusted` pools.

        `postings` lets several sets of one index share their posting lists.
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
        """An estimate of the total length of the memories' text."""
        sample = self._sample(_SAMPLE)
        return len(self) * memory_queries.mean_length(self.index, sample, _LONGEST_THAT_COUNTS)

    def common_words(self) -> list[str]:
        """Return the words that a sample shows many memories to contain, the commonest first."""
        memories = memory_queries.at_positions(self.index, self._sample(_SAMPLE_FOR_WORDS))
        texts = (f"{memory.title} {memory.body}" for memory in memories)
        counts = Counter(term.text for text in texts for term in terms_of(text))
        least = _LONG_POSTING_LIST * len(memories) / (len(self) or 1)
        return [word for word, count in counts.most_common() if count >= max(2, least)]

    def slots_with(self, text: str, *, fuzzy: bool = False) -> Slots:
        """Return the sorted slots of the memories that contain a term.

        If `fuzzy`, a word that no memory contains is replaced by its nearest spellings.
        """
        postings = self._slots(self._postings.of(text))
        if fuzzy and not len(postings):
            from lorelog.recall.spelling import respelled  # Only the fuzzy backend loads it.

            if text not in self._guesses:
                search = memory_queries.text_search(self.index, self._only)
                self._guesses[text] = respelled(text, search)
            if guess := self._guesses[text]:
                return self._slots(self._postings.matching(guess))
        return postings

    def top_scoring(
        self, postings: Sequence[Slots], weights: Sequence[float], count: int
    ) -> list[int]:
        """Return the positions of the memories whose terms weigh most. Later ones win ties."""
        totals = np.zeros(len(self), np.float32)
        for slots, weight in zip(postings, weights, strict=True):
            np.add.at(totals, slots, np.float32(weight))
        slots = np.flatnonzero(totals > totals.max() / 4).astype(np.int32)
        if len(slots) > count:
            untied = totals[slots] + slots * 1e-9
            slots = slots[np.argpartition(untied, -count)[-count:]]
        positions: list[int] = self.selection.keys[slots].tolist()
        return positions

    def membership(self, postings: Sequence[Slots], positions: Sequence[int]) -> list[list[bool]]:
        """Return a row for each position, which says whether each posting list has it."""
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


class CandidateCache:
    """Caches a candidate set for each view. Callers refresh the index, and use it one at a time."""

    def __init__(self, index: Index) -> None:
        self._index, self._postings = index, PostingsCache(index)
        self._sets: dict[View, CandidateSet] = {}
        self._revision: bytes | None = None
        self._expected: View | None = None
        self._words: dict[View, list[str]] = {}
        """For each view, the common words whose postings are still to be loaded."""

    def of(self, view: View) -> CandidateSet:
        revision = self._index.revision
        if revision != self._revision or len(self._sets) > _MOST_SETS:
            self._revision, self._sets = revision, {}
        if view not in self._sets:
            self._sets[view] = CandidateSet(self._index, *view, self._postings)
        self.expect(view)
        return self._sets[view]

    def expect(self, view: View) -> None:
        """Note the view that the next prompt is likely to have, so that `prepare` loads it."""
        self._expected = view

    def prepare(self) -> bool:
        """Do one short step of the next prompt's work, and return whether more steps remain.

        In a large store, rebuilding the candidate set after a new memory takes longer than the rest
        of an answer, and so does a prompt's first use of a few common words.
        """
        if (view := self._expected) is None:
            return False
        candidates = self.of(view)
        if view not in self._words:
            self._words[view] = candidates.common_words()
        elif self._words[view] and self._postings.has_room:
            self._postings.of(self._words[view].pop(0))
        else:
            return False
        return True
