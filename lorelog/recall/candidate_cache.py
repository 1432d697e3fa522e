"""The shelves that the service keeps between prompts, and the work that can be done ahead."""

from lorelog.recall.candidate_set import CandidateSet
from lorelog.recall.postings_cache import PostingsCache
from projections.index import Index

View = tuple[tuple[str, ...] | None, tuple[str, ...]]
"""The projects that apply, and the pools that are trusted."""

_MOST_SHELVES = 8


class CandidateCache:
    """For one thread at a time, which has refreshed the index."""

    def __init__(self, index: Index) -> None:
        self._index, self._postings = index, PostingsCache(index)
        self._candidate_cache: dict[View, CandidateSet] = {}
        self._revision: bytes | None = None
        self._expected: View | None = None
        self._words: dict[View, list[str]] = {}
        """The common ones whose holders are still to be listed."""

    def of(self, view: View) -> CandidateSet:
        revision = self._index.revision
        if revision != self._revision or len(self._candidate_cache) > _MOST_SHELVES:
            self._revision, self._candidate_cache = revision, {}
        if view not in self._candidate_cache:
            self._candidate_cache[view] = CandidateSet(self._index, *view, self._postings)
        self.expect(view)
        return self._candidate_cache[view]

    def expect(self, view: View) -> None:
        """The next prompt is likely to have this one."""
        self._expected = view

    def prepare(self) -> bool:
        """Take one short step that the next prompt would have to. Returns whether there are more.

        In a large store, laying out the shelf again after a new memory takes longer than the rest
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
