"""Combines full-text scores with vector similarities into one ranking."""

from collections.abc import Mapping

WORDS_WEIGHT = 1 / 3
_GUESSED_MEANING = 0.5


def shares(scores: Mapping[int, float]) -> dict[int, float]:
    """Divide each score by the best one, since BM25 has no scale of its own."""
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def fused(
    words: Mapping[int, float], meanings: Mapping[int, float], weight: float = WORDS_WEIGHT
) -> dict[int, float]:
    """Add weighted word scores to similarities. A missing similarity is guessed from the words."""
    return {
        key: max(0.0, meanings.get(key, _GUESSED_MEANING * words.get(key, 0)))
        + weight * words.get(key, 0)
        for key in words.keys() | meanings.keys()
    }


def top(scores: Mapping[int, float], count: int) -> list[int]:
    """Return the keys with the highest scores, best first. The later key wins a tie."""
    return sorted(scores, key=lambda key: (scores[key], key), reverse=True)[:count]
