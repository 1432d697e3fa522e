"""Reads the lines around a position, without the numbers that a file read or grep puts first."""

import re
from collections.abc import Iterator

from lorelog.redaction.secret_values import Span

# `   12→`, `12<tab>`, `12: `, `file:12:` and grep's context line `file-12-`.
_FILE_AND_NUMBER = r"[\w./@-]{1,200}?:\d{1,7}:|[\w@-]{0,100}+[./][\w./@-]{1,200}?-\d{1,7}-"
LINE_NUMBER = rf"(?: {{0,8}}\d{{1,7}}(?:→|\t\t?|[:-])|{_FILE_AND_NUMBER})"
LINE_BREAK = rf"[\r\n]{{1,8}}+{LINE_NUMBER}?"
_LINE = re.compile(rf"[\r\n]*+{LINE_NUMBER}?(?P<content>[^\r\n]*)")
_ARGUMENT_END = re.compile(r'(?<!\\)"(?:\}|, ?"\w+":)')
_LONGEST_LINE = 400
_SEPARATORS = (("\xa0", " "), ("\u3000", " "), ("：", ":"), ("＝", "="))


def normalised(text: str) -> str:
    """Return a text with ASCII in lower case, plain separators and real breaks, at its offsets."""
    if not text.isascii():
        for old, new in _SEPARATORS:
            text = text.replace(old, new)
    # `str.lower` is slower, and makes `İ` two characters long.
    data = text.encode(errors="replace")
    if b"\\" in data:
        data = data.replace(b"\\n", b"\n\n").replace(b"\\r", b"\r\r").replace(b"\\t", b"\t\t")
    return data.lower().decode()


def line_start(lowered: str, position: int) -> int:
    """Return where the content of the line that holds `position` begins."""
    window = max(0, position - _LONGEST_LINE)
    start = max(window, lowered.rfind("\n", window, position) + 1)
    if lowered.startswith('{"') and (string := lowered.rfind('": "', start, position)) >= 0:
        start = string + len('": "')  # The first line of a tool's argument.
    line = _LINE.match(lowered, start, position)
    return line.start("content") if line else start


def lines_from(lowered: str, start: int, end: int) -> Iterator[Span]:
    """Yield the span of the content of each line that is not blank."""
    for line in _LINE.finditer(lowered, start, end):
        content = _ARGUMENT_END.split(line["content"], maxsplit=1)[0]
        if content.strip():
            yield line.start("content"), line.start("content") + len(content)
