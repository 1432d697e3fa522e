"""Joins what words say of some texts with what vectors say. It knows them only by their keys."""

from collections.abc import Mapping

WORDS_WEIGHT = 1 / 3
_GUESSED_MEANING = 0.5


def shares(scores: Mapping[int, float]) -> dict[int, float]:
    """As parts of the best one. BM25 has no scale of its own."""
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def fused(
    words: Mapping[int, float], meanings: Mapping[int, float], weight: float = WORDS_WEIGHT
) -> dict[int, float]:
    """`words` are shares. A text without a vector is taken to be as close as its words suggest."""
    return {
        key: max(0.0, meanings.get(key, _GUESSED_MEANING * words.get(key, 0)))
        + weight * words.get(key, 0)
        for key in words.keys() | meanings.keys()
    }


def top(scores: Mapping[int, float], count: int) -> list[int]:
    """Best first; of two equals, the later key."""
    return sorted(scores, key=lambda key: (scores[key], key), reverse=True)[:count]
