"""Fits hits to a budget, by dropping the lines that are furthest from the match."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from lorelog.recall.formatting import BYTES_IN_A_TOKEN

_LEAST_SHARE = 180


class ChunkHit(msgspec.Struct, frozen=True, kw_only=True):
    base: str
    path: str
    """The file's path from the base's root."""
    start_line: int
    end_line: int
    heading: str
    text: str
    stale: bool = False
    """The file has changed or gone since, so the lines may have too."""
    truncated: bool = False
    """The hit's one line was longer than the budget."""
    score: float


class Budget:
    """The room left for the hits of one search, counted in the JSON that an agent gets."""

    def __init__(self, tokens: int, words: Sequence[str]) -> None:
        self._whole = self._left = tokens * BYTES_IN_A_TOKEN
        self._words = [word.lower() for word in words]
        # A word with another ending matches only its stem, so it counts for less.
        self._words += [word[:-3] for word in self._words if len(word) > 6]

    @property
    def is_spent(self) -> bool:
        return self._left < _LEAST_SHARE

    def take(self, hit: ChunkHit, *, is_last: bool) -> ChunkHit | None:
        """Trim a hit to the room left, and charge for it. Only the last may take all the room."""
        lines = hit.text.split("\n")
        hit = replace(hit, heading=hit.heading[-self._whole // 5 :])
        frame = _size(replace(hit, text="", end_line=hit.start_line + len(lines))) + 8
        room = self._left - frame
        if room < (_LEAST_SHARE if self._left < self._whole else 1):
            return None
        share = min(room, max(_LEAST_SHARE, room if is_last else room // 2))
        best = max(range(len(lines)), key=lambda number: self._line_score(lines[number]))
        if _size(lines[best]) <= room:
            first, last = _lines_around(lines, best, share)
            text, truncated = "\n".join(lines[first : last + 1]), False
        elif _size(lines[best]) > self._whole - frame:
            first, last, text, truncated = best, best, self._part_of(lines[best], share), True
        else:
            return None
        start, end = hit.start_line + first, hit.start_line + last
        hit = replace(hit, start_line=start, end_line=end, text=text, truncated=truncated)
        self._left -= _size(hit) + 1
        return hit

    def _line_score(self, line: str) -> tuple[int, bool]:
        return sum(map(line.lower().__contains__, self._words)), bool(line.strip())

    def _part_of(self, line: str, room: int) -> str:
        """The part of a long line that fits, around the longest word of the query in the line."""
        lowered, width = line.lower(), room
        word = max((word for word in self._words if word in lowered), key=len, default="")
        place = min(lowered.find(word), len(line) - 1)
        while _size(part := line[max(0, place - width // 3) :][:width]) > room and width:
            width = width * 7 // 8
        return part


def _lines_around(lines: Sequence[str], best: int, room: int) -> tuple[int, int]:
    """The first and last line numbers of the run that fits around `best`, less blank ends."""
    first = last = best
    room -= _size(lines[best])
    while True:
        if after := last + 1 < len(lines) and _size(lines[last + 1]) <= room:
            last, room = last + 1, room - _size(lines[last + 1])
        if before := first > 0 and _size(lines[first - 1]) <= room:
            first, room = first - 1, room - _size(lines[first - 1])
        if not (after or before):
            kept = [number for number in range(first, last + 1) if lines[number].strip()] or [best]
            return kept[0], kept[-1]


def _size(value: str | ChunkHit) -> int:
    """The size of a value in JSON. A line's two quotes stand in for its escaped line end."""
    return len(msgspec.json.encode(value))
