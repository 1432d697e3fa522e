"""Cuts a page into parts that can each be parsed alone, and spots those that need no parser.

A Markdown parser is slow, and its tokens are large. Most of a large page is as it was exported.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lorelog.text.markdown import blocks

# No line of the body may open a heading, HTML, a signature, or a fence that is not plainly closed.
_PLAIN = re.compile(
    r"""
    \#\#[ ] (?P<title> .*[^\s\#] ) \n
    (?P<body>
      (?: (?! [^\S\n]*+ (?: [\#<] | ``` | ~~~ | [*_][^*_\s] | [-=]++[^\S\n]*+\n ) ) .*+ \n
        | ``` [^`\n]*+ \n (?: (?![ ]*+```) .*+ \n )*+ ``` \n
      )*+
    )
    (?P<last_line> [*_] .*+ ) \n++ (?= \#\#[ ] | \Z )
    """,
    re.VERBOSE,
)
_MAY_STAY_OPEN = re.compile(r"```|~~~|^ *<", re.MULTILINE)


class PagePart(NamedTuple):
    start: int
    """The number of the page's lines before it."""
    text: str
    plain: re.Match[str] | None
    """The `title`, `body` and `last_line` of a part whose only heading is its first line."""


def parts_of(page: str) -> Iterator[PagePart]:
    """Cut a page before `##` headings that stand outside code and HTML."""
    offset = line = 0
    while offset < len(page):
        plain = _PLAIN.match(page, offset)
        text = page[offset : plain.end() if plain else _end_of_part(page, offset)]
        yield PagePart(line, text, plain)
        offset, line = offset + len(text), line + text.count("\n")


def _end_of_part(page: str, offset: int) -> int:
    reach = offset
    while (gap := page.find("\n\n## ", reach)) >= 0:
        text = page[offset : gap + 2]
        if not _MAY_STAY_OPEN.search(text) or blocks(f"{text}## Next")[-1].kind == "heading":
            return gap + 2
        reach = offset + 2 * len(text)  # Doubled, or an open fence would take quadratic time.
    return len(page)
