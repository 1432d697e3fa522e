"""Escapes a memory's text as Markdown that cannot reshape a page, run or fetch, and undoes that."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator

_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_SPAN = r"(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
_LIVE = r"<(?=[A-Za-z/!?])|!(?=\[)|%(?=%)"  # A tag, an image or embed, and Obsidian's comment.
_ALWAYS = rf"\\(?={_PUNCTUATION}|$)|`|{_LIVE}"
_IN_BODY = re.compile(rf"(?P<span>{_SPAN})|{_ALWAYS}")
_IN_TITLE = re.compile(rf"(?P<span>{_SPAN})|{_ALWAYS}|[*\[\]#]|(?<![^\W_])_|_(?![^\W_])")
_ESCAPE = re.compile(rf"\\(?P<mark>{_PUNCTUATION})|{_SPAN}")
_STRUCTURE = re.compile(r"\s*(?=#|~~~|[-=]+\s*$)")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
# In a link's target or a table's row, a renderer may not take backticks for code.
_DOUBTFUL = re.compile(r"\]\(|\]:|\|\s*:?-|-:?\s*\|")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufeff]")


def one_line(title: str) -> str:
    return " ".join(_printable(title).split())


def escape_title(title: str) -> str:
    return _escaped(one_line(title), _IN_TITLE, is_doubtful=False)


def escape_body(body: str, is_reserved: Callable[[str], object]) -> str:
    """Escape a body as Markdown, with any line that `is_reserved` for the page's parser."""
    body, written = _printable(body), []
    is_doubtful = bool(_DOUBTFUL.search(body))
    for lines, is_code in _split_fences(body):
        if is_code and not any(map(is_reserved, lines)):
            written += lines
            continue
        for line in lines:
            line = _escaped(line, _IN_BODY, is_doubtful=is_doubtful)
            if _STRUCTURE.match(line) or is_reserved(line):
                indent = len(line) - len(line.lstrip())
                line = f"{line[:indent]}\\{line[indent:]}"
            written.append(line)
    return "\n".join(written).strip()


def unescape(written: str) -> str:
    """Unescape Markdown text: outside code, drop each backslash before punctuation."""
    lines = (
        line if is_code else _ESCAPE.sub(lambda found: found["mark"] or found[0], line)
        for stretch, is_code in _split_fences(written, indented_too=True)
        for line in stretch
    )
    return "\n".join(lines).strip()


def fingerprint(text: str) -> str:
    """A checksum of text that survives an editor's rewrapping. Only in code does spacing count."""
    checksum, gap = 0, ""
    for lines, is_code in _split_fences(unicodedata.normalize("NFC", _printable(text))):
        for line in filter(str.strip, lines):
            words = line.rstrip() if is_code else " ".join(line.split())
            checksum, gap = zlib.crc32(f"{gap}{words}".encode(), checksum), " "
    return f"{checksum:08x}"


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def _escaped(line: str, specials: re.Pattern[str], *, is_doubtful: bool) -> str:
    def escape(found: re.Match[str]) -> str:
        if not found["span"]:
            return f"\\{found[0]}"
        if is_doubtful and re.search(_LIVE, found[0]):
            return re.sub(_ALWAYS, r"\\\g<0>", found[0])
        return found[0]

    return specials.sub(escape, line)


def _split_fences(text: str, *, indented_too: bool = False) -> Iterator[tuple[list[str], bool]]:
    """Split text into single prose lines and whole closed code fences, flagged True.

    Whether an indented fence is one depends on the list around it, so the export escapes those.
    People write them all the same, so reading asks for `indented_too`.
    """
    lines, number, unclosed = text.split("\n"), 0, set[str]()
    while number < len(lines):
        end = number
        opening = lines[number].lstrip(" \t") if indented_too else lines[number]
        if (fence := _FENCE.match(opening)) and fence[0] not in unclosed:
            indent = " {0,3}" if opening == lines[number] else r"[ \t]*"
            closing = re.compile(rf"{indent}{fence[0]}+[ \t]*").fullmatch
            end = next((n for n in range(number + 1, len(lines)) if closing(lines[n])), number)
            if end == number:
                unclosed.add(fence[0])
        yield lines[number : end + 1], end > number
        number = end + 1
