"""The cheap test that spares most text from any pattern: does it hold a rule's cue words?"""

import string
from collections.abc import Set

_FOLDING = bytes(
    ord(letter.lower()) if letter in string.ascii_letters + "\n" else ord(" ")
    for letter in map(chr, range(256))
)


def folded(text: str) -> bytes:
    """The text in lower case, with a space for all but ASCII letters and line breaks."""
    return text.encode("utf-8", "replace").translate(_FOLDING)


def _words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


class Cues:
    """Every sentence that a rule accepts has one of `alone`, or a word from each half of a pair."""

    def __init__(self, alone: str, *pairs: tuple[str, str]) -> None:
        self._alone = _words(alone)
        self._pairs = [(_words(first), _words(second)) for first, second in pairs]
        self._leading = self._alone.union(*(first for first, _ in self._pairs))

    def among(self, words: Set[bytes]) -> list[bytes]:
        """The cues that these words hold. A pair is named by its first half."""
        if self._leading.isdisjoint(words):
            return []
        found = list(self._alone & words)
        for first, second in self._pairs:
            if not first.isdisjoint(words) and not second.isdisjoint(words):
                found += first & words
        return found
