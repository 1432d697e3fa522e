"""Prepares text for SQLite's tokeniser, which knows neither camelCase nor unspaced scripts.

A change to what this module returns needs a new `projections.index.VERSION`: deleting a row from
the text index takes the very text that was inserted, or its terms stay behind.
"""

import re
import string
import unicodedata
from functools import lru_cache
from typing import Any

TOKENIZER = "porter unicode61 remove_diacritics 2"

UNSPACED = (
    "\u1100-\u11ff\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
"""Chinese, Japanese and Korean letters, as the inside of a character class."""

NUMBERED = re.compile(r"\b([A-Za-z]{3,})(\d{1,4})\b")
"""A name with its version or number."""

_UNSPACED_RUN = f"[{UNSPACED}]+"
_ENDS_UNSPACED = f"([{UNSPACED}]{{1,2}})\\W*$"
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_LONGEST_IDENTIFIER = 64

# Letters whose plain spelling is not a matter of dropping an accent.
_PLAIN = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "ё": "е"}
_PLAIN |= {letter.upper(): plain.upper() for letter, plain in _PLAIN.items() if letter not in "ßı"}
_UNPLAIN = re.compile(f"[{''.join(_PLAIN)}]")

# Every byte as `a`, `A` or a space. Searching this shape is thirty times faster than a regex.
_SMALL, _CAPITAL = (
    (string.ascii_lowercase + string.digits).encode(),
    string.ascii_uppercase.encode(),
)
_SHAPE = bytes(97 if byte in _SMALL else 65 if byte in _CAPITAL else 32 for byte in range(256))


def for_index(text: str) -> str:
    """The text, with unspaced runs as overlapping pairs and camelCase words' parts at the end."""
    parts = _camel_parts(text)
    if not text.isascii():
        text = re.sub(_UNSPACED_RUN, _pairs, _plain(text))
    return f"{text} {parts}" if parts else text


def find_all(pattern: str, text: str) -> list[Any]:
    """For a pattern that has `UNSPACED`, which is slow to compile. ASCII text is spared that."""
    return re.findall(pattern.replace(UNSPACED, "\u3005") if text.isascii() else pattern, text)


def numbered_parts(text: str) -> str:
    """`gtk 3` for `gtk3`. It is for memories: a tool's output is full of hashes that look so."""
    return " ".join(" ".join(parts) for parts in dict.fromkeys(NUMBERED.findall(text)))


def for_query(text: str) -> tuple[str, bool]:
    """A phrase that matches `text` in the index, and whether its last token is only a prefix."""
    if text.isascii():
        return text, False
    text = _plain(text)
    phrase = re.sub(_UNSPACED_RUN, _pairs, text)
    if ending := re.search(_ENDS_UNSPACED, text):
        if len(ending[1]) == 1:
            return phrase, True
        # The run may go on in the stored text, which then has no lone last letter here.
        return phrase[: phrase.rindex(ending[1][-1])], False
    return phrase, False


@lru_cache(maxsize=8192)
def split_camel_case(word: str) -> str:
    """`parseHTTPHeader` as `parse HTTP Header`."""
    return " ".join(_PART.findall(word))


def _camel_parts(text: str) -> str:
    shape = text.encode("ascii", "replace").translate(_SHAPE)
    words: dict[str, None] = {}
    for seam in (b"aA", b"AAaa"):
        found = shape.find(seam)
        while found >= 0:
            start, end = shape.rfind(b" ", 0, found) + 1, shape.find(b" ", found)
            end = len(shape) if end < 0 else end
            if end - start <= _LONGEST_IDENTIFIER:
                words[text[start:end]] = None
            found = shape.find(seam, end)
    return " ".join(map(split_camel_case, words)) if words else ""


def _plain(text: str) -> str:
    return _UNPLAIN.sub(lambda match: _PLAIN[match[0]], unicodedata.normalize("NFKC", text))


def _pairs(match: re.Match[str]) -> str:
    """`时钟偏` as `时钟 钟偏 偏`, so that every letter begins a token."""
    run = match[0]
    return f" {' '.join(run[start : start + 2] for start in range(len(run)))} "
