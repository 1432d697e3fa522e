"""The structure of a file: its headings, its fenced code, and the names that it defines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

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


def outline_of(path: str, text: str) -> Outline:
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
