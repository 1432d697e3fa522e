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
_FENCE = re.compile(r"^([ \t]*)(`{3,}(?!.*`)|~{3,})", re.MULTILINE)
_PIECE = 65_536  # In characters. A list of all the words of a page would be huge.
_SOME_WORDS = re.compile(rf".{{1,{_PIECE}}}\S*", re.DOTALL)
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
    for stretch, is_code in _split_fences(body):
        lines = stretch.split("\n")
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
    if "\\" not in written:
        return written.strip()
    stretches = (
        stretch if is_code else _ESCAPE.sub(lambda found: found["mark"] or found[0], stretch)
        for stretch, is_code in _split_fences(written, indented_too=True)
    )
    return "\n".join(stretches).strip()


def fingerprint(text: str) -> str:
    """A checksum of text that survives an editor's rewrapping. Only in code does spacing count."""
    text = unicodedata.normalize("NFC", _printable(text))
    if len(text) < _PIECE and not _may_have_fences(text):  # As nearly every title and body is.
        return f"{zlib.crc32(' '.join(text.split()).encode()):08x}"
    checksum, gap = 0, ""
    for stretch, is_code in _split_fences(text):
        if is_code:
            pieces = (line.rstrip() for line in stretch.split("\n"))
        else:
            pieces = (" ".join(found[0].split()) for found in _SOME_WORDS.finditer(stretch))
        for words in filter(None, pieces):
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


def _may_have_fences(text: str) -> bool:
    return "```" in text or "~~~" in text


def _split_fences(text: str, *, indented_too: bool = False) -> Iterator[tuple[str, bool]]:
    """Split text at line ends into stretches of prose and whole closed code fences, flagged True.

    Whether an indented fence is one depends on the list around it, so the export escapes those.
    People write them all the same, so reading asks for `indented_too`.
    """
    start, unclosed = 0, set[str]()
    for opening in _FENCE.finditer(text) if _may_have_fences(text) else ():
        indent, marks = opening.groups()
        if opening.start() < start or marks in unclosed or (indent and not indented_too):
            continue
        allowed = r"[ \t]*" if indent else " {0,3}"
        closing = re.compile(rf"(?m)\n{allowed}{marks}+[ \t]*$").search(text, opening.end())
        if closing is None:
            unclosed.add(marks)
            continue
        if opening.start() > start:
            yield text[start : opening.start() - 1], False
        yield text[opening.start() : closing.end()], True
        start = closing.end() + 1
    if start <= len(text):
        yield text[start:], False
