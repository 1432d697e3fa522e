"""Cuts a file into runs of whole lines, at headings and then between paragraphs.

The chunks follow each other without a gap or an overlap, so neighbours can be joined verbatim.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from lorelog.knowledge.outline import Outline, outline_of
from projections.knowledge import Chunk

# In characters. The built-in model reads about as much as the target.
SHORTEST, TARGET, LONGEST = 350, 900, 1_500
LONGEST_CODE = 4_000

_BREAK = re.compile(r"\n[ \t]*\n(?=([ \t]*)\S)")
_TEXT = re.compile(r"\S")
_MOST_NAMES = 4
_LONGEST_HEADING = 400
_INDENT_COST = 60
_COLON_COST = 500
_DEFINITION_BONUS = 400


def chunks_of(path: str, text: str) -> Iterator[Chunk]:
    outline, line = outline_of(path, text), 1
    defined = {definition.start for definition in outline.definitions}
    for section_start, section_end, titles in _sections(outline, text):
        start = section_start
        while start < section_end:
            end = _chunk_end(text, start, section_end, outline, defined)
            name = _names_in(text, start, end, section_start, outline)
            heading = " > ".join([*titles, name] if name else titles)
            yield Chunk(line, heading[-_LONGEST_HEADING:], text[start:end])
            line, start = line + text.count("\n", start, end), end


def _sections(outline: Outline, text: str) -> Iterator[tuple[int, int, list[str]]]:
    """The start, end and heading path of each section. An empty section joins the next one."""
    above: dict[int, str] = {}
    start = body = 0
    for heading in outline.headings:
        if _TEXT.search(text, body, heading.start):
            yield start, heading.start, list(above.values())
            start = heading.start
        above = {level: title for level, title in above.items() if level < heading.level}
        above[heading.level], body = heading.title, heading.end
    if _TEXT.search(text, start):
        yield start, len(text), list(above.values())


def _chunk_end(text: str, start: int, end: int, outline: Outline, defined: set[int]) -> int:
    """The offset at which to end the chunk that begins at `start`.

    It is near the target, before a line with little indent, and not between a colon and its code.
    """
    if end - start <= LONGEST:
        return end
    best, least_cost = 0, float("inf")
    for found in _BREAK.finditer(text, start + SHORTEST, start + LONGEST):
        place = found.end()
        cost = abs(place - start - TARGET) + _INDENT_COST * len(found[1])
        if text[found.start() - 1] == ":":
            cost += _COLON_COST
        if place in defined:
            cost -= _DEFINITION_BONUS
        if cost < least_cost and not (outline.fences and _fence_around(place, outline)):
            best, least_cost = place, cost
    if best:
        return best
    fence = _fence_around(start + TARGET, outline)
    if fence and fence[1] - fence[0] <= LONGEST_CODE:
        return min(fence[1], end)
    within = text.rfind("\n", start + SHORTEST, start + LONGEST) + 1
    return within or text.find("\n", start + LONGEST, end) + 1 or end


def _fence_around(place: int, outline: Outline) -> tuple[int, int] | None:
    before = bisect_right(outline.fences, (place, 0))
    return fence if before and place < (fence := outline.fences[before - 1])[1] else None


def _names_in(text: str, start: int, end: int, section_start: int, outline: Outline) -> str:
    """The name whose definition the chunk goes on with, and the first few that it defines."""
    first, last = (bisect_left(outline.definitions, (place,)) for place in (start, end))
    if first and (before := outline.definitions[first - 1]).start >= section_start:
        line = text[start : start + 80]
        is_a_new_one = first < last and outline.definitions[first].start == start
        if not is_a_new_one and len(line) - len(line.lstrip(" \t")) > before.indent:
            first -= 1
    return ", ".join(
        definition.name for definition in outline.definitions[first:last][:_MOST_NAMES]
    )
