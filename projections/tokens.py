"""Prepares text for SQLite's tokeniser, which knows only spaced words and English endings.

A change to what this module returns needs a new `VERSION` in `index.py` and `knowledge.py`:
deleting a row from a text index takes the very text that was inserted, or its terms stay behind.
"""

import re
import string
import unicodedata
from functools import cache, lru_cache
from typing import Any

import apsw

from projections.inflection import stemmed, without_particle

TOKENIZER = "porter unicode61 remove_diacritics 2"

SOUTHEAST_ASIAN = "\u0e01-\u0e30\u0e32-\u0e33\u0e40-\u0e46\u0e81-\u0ec6\u1000-\u103f\u1780-\u17b3"
"""Thai, Lao, Burmese and Khmer letters, as the inside of a character class."""

UNSPACED = SOUTHEAST_ASIAN + (
    "\u1100-\u11ff\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
"""The Southeast Asian letters, and those of Chinese, Japanese and Korean."""

NUMBERED = re.compile(r"\b([A-Za-z]{3,})(\d{1,4})\b")
"""A name with its version or number."""

_OTHER_SCRIPT = f"[\u0386-\u17ff{UNSPACED}]"
_UNSPACED_RUN = f"[{UNSPACED}]+"
_ENDS_UNSPACED = f"([{UNSPACED}]{{1,2}})\\W*$"
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_LONGEST_IDENTIFIER = 64
_ASCII = bytes(range(128))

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
    """Prepare text for indexing: stem it, pair up unspaced letters and append camelCase parts."""
    parts = _camel_parts(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        # English with a dash or an arrow is spared the rest, which is slow.
        foreign = text.encode(errors="replace").translate(None, _ASCII).decode()
        if _UNPLAIN.search(foreign):
            text = _plain(text)
        if re.search(_OTHER_SCRIPT, foreign):
            text = re.sub(_UNSPACED_RUN, _pairs, stemmed(unmarked(text)))
    return f"{text} {parts}" if parts else text


def find_all(pattern: str, text: str) -> list[Any]:
    """Run `re.findall`, sparing ASCII text the slow compiling of `UNSPACED` in the pattern."""
    return re.findall(pattern.replace(UNSPACED, "\u3005") if text.isascii() else pattern, text)


def unmarked(text: str) -> str:
    """The text in its composed form, without the vowel and tone marks of Asian scripts.

    SQLite takes such a mark for the end of a word. Most of Hindi's endings go with them.
    """
    return text if text.isascii() else _marks().sub("", unicodedata.normalize("NFKC", text))


def numbered_parts(text: str) -> str:
    """Split numbered names, as `gtk3` to `gtk 3`. Only for memories: tools print such hashes."""
    return " ".join(" ".join(parts) for parts in dict.fromkeys(NUMBERED.findall(text)))


def for_query(text: str) -> tuple[str, bool]:
    """A phrase that matches `text` in the index, and whether its last token is only a prefix."""
    if text.isascii():
        return text, False
    text = without_particle(stemmed(unmarked(_plain(text))))
    phrase = re.sub(_UNSPACED_RUN, _pairs, text)
    if ending := re.search(_ENDS_UNSPACED, text):
        if len(ending[1]) == 1:
            return phrase, True
        # The run may go on in the stored text, which then has no lone last letter here.
        return phrase[: phrase.rindex(ending[1][-1])], False
    return phrase, False


@lru_cache(maxsize=8192)
def split_camel_case(word: str) -> str:
    """Split a word at its capitals, as `parseHTTPHeader` to `parse HTTP Header`."""
    return " ".join(_PART.findall(word))


def stem_of(word: str) -> str:
    plainly = {"include_offsets": False, "include_colocated": False}
    tokens = _tokenizer()(for_query(word)[0].encode(), apsw.FTS5_TOKENIZE_QUERY, None, **plainly)
    return next(map(str, tokens), "")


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


@cache
def _marks() -> re.Pattern[str]:
    from_hebrew_to_khmer = map(chr, range(0x0590, 0x1800))
    marks = (sign for sign in from_hebrew_to_khmer if unicodedata.category(sign)[0] == "M")
    return re.compile(f"[{''.join(marks)}]")


def _pairs(match: re.Match[str]) -> str:
    """Split a run into overlapping pairs, as `时钟偏` to `时钟 钟偏 偏`, a token to a letter."""
    run = match[0]
    return f" {' '.join(run[start : start + 2] for start in range(len(run)))} "


@cache
def _tokenizer() -> "apsw.FTS5Tokenizer":
    name, *arguments = TOKENIZER.split()
    return apsw.Connection(":memory:").fts5_tokenizer(name, [*arguments])
