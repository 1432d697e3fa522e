"""Cuts a file into runs of whole lines, at headings and then between paragraphs.

The chunks follow each other without a gap or an overlap, so neighbours can be joined verbatim.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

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
_LONGEST_TITLE = 120
_MARKDOWN = (".md", ".markdown", ".mdx", ".mdc", ".qmd", ".rmd")
_UNDERLINED = (".rst", ".rest", ".txt", ".text")

# Each pattern starts with a line break, which is far quicker to look for than `^`.
_FRONT_MATTER = re.compile(r"\n---\n.*?\n(?:---|\.\.\.)(?=\n)", re.DOTALL)
_IN_MARKDOWN = re.compile(
    r"\n(?:[ \t]*(?P<fence>`{3,}(?=[^`\n]*\n)|~{3,})"
    r"| {0,3}(?P<marks>#{1,6})[ \t]+(?P<title>[^\n]*)"
    r"| {0,3}(?P<underline>={2,}|-{2,})[ \t]*(?=\n))"
)
_CLOSING_FENCE = re.compile(r"\n[ \t]*(`{3,}+|~{3,}+)[ \t]*(?=\n)")
_UNDERLINE = re.compile(r"""\n(([-=~^*#+"'`_:.])\2{2,})[ \t]*(?=\n)""")
_DIRECTIVE = re.compile(
    r"\n( *)\.\. (?:\w+:)?(?:\w*(?:function|method)|class|data|attribute|exception|decorator|macro|"
    r"type|member|option|cmdoption|envvar|confval|opcode):: +([^\n(]+)"
)
_DEFINITION = re.compile(
    r"\n([ \t]*)"
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|abstract|async) )*"
    r"(?:def|class|func|fn|function|impl|struct|enum|trait|interface|module) "
    r"(?:\([^)\n]{0,80}\) )?([\w.$]+)"
)


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    title: str


class Definition(NamedTuple):
    start: int
    indent: int
    name: str


class Outline(NamedTuple):
    """A file's headings, code fences and definitions, in order, by their offsets in the text."""

    headings: list[Heading]
    fences: list[tuple[int, int]]
    definitions: list[Definition]


def chunks_of(path: str, text: str) -> Iterator[Chunk]:
    outline, line = _outline_of(path, text), 1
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
        if cost < least_cost and not _fence_around(place, outline):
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
    names = [definition.name for definition in outline.definitions[first:last]]
    return ", ".join(names[:_MOST_NAMES])


def _outline_of(path: str, text: str) -> Outline:
    name, padded = path.rpartition("/")[2].lower(), f"\n{text}\n"
    if name.removesuffix(".txt").endswith(_MARKDOWN):
        return _markdown(padded)
    if name.endswith(_UNDERLINED) or "." not in name:
        return Outline(list(_underlined(padded)), [], _definitions(_DIRECTIVE, padded))
    return Outline([], [], _definitions(_DEFINITION, padded))


def _markdown(padded: str) -> Outline:
    """The outline of Markdown. A match's start in `padded` is its line's start in the text."""
    outline = Outline([], [], [])
    place = matter.end() if (matter := _FRONT_MATTER.match(padded)) else 0
    while found := _IN_MARKDOWN.search(padded, place):
        taken, place = place, found.end()
        if fence := found["fence"]:
            closings = _CLOSING_FENCE.finditer(padded, place)
            place = next((c.end() for c in closings if c[1].startswith(fence)), len(padded))
            outline.fences.append((found.start(), place))
        elif found["marks"]:
            title = re.sub(r" #+$", "", _tidy(found["title"]))
            outline.headings.append(Heading(found.start(), place, len(found["marks"]), title))
        else:
            start, title = _line_before(padded, found.start())
            if start >= taken and title.strip() and not _line_before(padded, start)[1].strip():
                level = 1 if found["underline"][0] == "=" else 2
                outline.headings.append(Heading(start, place, level, _tidy(title)))
    return outline


def _underlined(padded: str) -> Iterator[Heading]:
    """The headings of reStructuredText. A level is the order in which its style first appears."""
    styles: dict[tuple[str, bool], int] = {}
    for found in _UNDERLINE.finditer(padded):
        start, title = _line_before(padded, found.start())
        above_start, above = _line_before(padded, start)
        is_overlined = above.rstrip() == found[1]
        stands_alone = is_overlined or (not title[:1].isspace() and not above.strip())
        if stands_alone and any(map(str.isalnum, title)) and len(found[1]) >= min(4, len(title)):
            level = styles.setdefault((found[2], is_overlined), len(styles) + 1)
            yield Heading(above_start if is_overlined else start, found.end(), level, _tidy(title))


def _definitions(pattern: re.Pattern[str], padded: str) -> list[Definition]:
    return [Definition(m.start(), len(m[1]), _tidy(m[2])) for m in pattern.finditer(padded)]


def _line_before(padded: str, line_break: int) -> tuple[int, str]:
    start = max(0, padded.rfind("\n", 0, line_break))
    return start, padded[start + 1 : line_break]


def _tidy(title: str) -> str:
    plain = re.sub(r":[\w:]+:`[!~]?|`", "", title[: 4 * _LONGEST_TITLE])
    return " ".join(plain.split())[:_LONGEST_TITLE]
