"""Turns the ratings of a memory into a factor on its rank."""

from collections import Counter

from projections.memory_queries import Memory

_POINTS = {"useful": 1, "irrelevant": -1, "wrong": -3}
_MOST_POINTS = 3
_FEWEST_POINTS = -5


def tally(memory: Memory) -> dict[str, int]:
    return dict(Counter(memory.verdicts.split(","))) if memory.verdicts else {}


def factor(memory: Memory) -> float:
    """Return the rank multiplier from ratings. Its low cap lets a better match beat a favourite."""
    points = _points(memory)
    return 1.1 ** min(points, _MOST_POINTS) if points > 0 else 0.8 ** -max(points, _FEWEST_POINTS)


def is_muted(memory: Memory) -> bool:
    """Whether a memory is rated so badly that only an explicit search returns it."""
    return _points(memory) <= _POINTS["wrong"]


def is_disputed(memory: Memory) -> bool:
    return "wrong" in memory.verdicts and _points(memory) < 0


def _points(memory: Memory) -> int:
    return sum(map(_POINTS.__getitem__, memory.verdicts.split(","))) if memory.verdicts else 0
