"""The candidate sets that the service keeps between prompts, and prepares while it is idle."""

from lorelog.recall.candidate_set import CandidateSet
from lorelog.recall.postings_cache import PostingsCache
from projections.index import Index

View = tuple[tuple[str, ...] | None, tuple[str, ...]]
"""The projects whose memories apply, and the pools that are trusted."""

_MOST_SETS = 8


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
