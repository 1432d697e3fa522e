"""Picks the search terms out of a prompt. No model is asked."""

import re
from collections.abc import Iterator
from enum import IntEnum

import msgspec

from lorelog.text import stopwords
from lorelog.text.words import BRANDS, STOP_WORDS, is_everyday, stem
from projections.inflection import without_particle
from projections.tokens import (
    NUMBERED,
    SOUTHEAST_ASIAN,
    UNSPACED,
    find_all,
    split_camel_case,
    unmarked,
)

MOST_TERMS = 32

_HEAD, _TAIL = 1500, 700  # A pasted log has its question before it or after it.
_LETTERS = rf"[^\W{UNSPACED}]{{1,80}}"
_TOKEN = rf"([{UNSPACED}]+)|(`|--)?({_LETTERS}(?:(?:[./@-]|::?){_LETTERS}){{0,12}})"
_PARTS = re.compile(r"[^\W_]+")
_CODE = re.compile(
    r"_|[a-z][A-Z]|[A-Za-z]{2}\.[A-Za-z]|::|/.+/|[A-Za-z]-?\d\d|\d\.\d+\.\d|^E[A-Z]{5,}$"
)
_KANA = re.compile("[\u3041-\u3096]+")


class Weight(IntEnum):
    EVERYDAY = 0
    SPECIFIC = 1
    IDENTIFIER = 2
    """A term that names one thing exactly, such as a symbol, a path, an error code or a ticket."""


class Term(msgspec.Struct, frozen=True, gc=False):
    text: str
    weight: Weight
    word: int
    """The number of the prompt's word that gave the term. The parts of `user_id` share one."""

    @property
    def emphasis(self) -> float:
        """The term's weight, which is lower for everyday words and later in the prompt."""
        return (0.45 if self.weight == Weight.EVERYDAY else 1) / (1 + 0.03 * min(self.word, 40))


def ends_of(prompt: str) -> str:
    return f"{prompt[:_HEAD]}\n{prompt[-_TAIL:]}" if len(prompt) > _HEAD + _TAIL + 1 else prompt


def terms_of(prompt: str, most: int = MOST_TERMS) -> list[Term]:
    found: dict[str, Term] = {}
    for term in _candidates(unmarked(ends_of(prompt))):
        found.setdefault(stem(term.text.lower()), term)
    if len(found) <= most:
        return list(found.values())
    # What a person typed stands at either end, so the middle is given up first.
    last = max(term.word for term in found.values())
    return sorted(
        found.values(),
        key=lambda term: (term.weight == Weight.EVERYDAY, min(term.word, 2 * (last - term.word))),
    )[:most]


def terms_in_run(run: str, number: int = 0) -> Iterator[Term]:
    """Split text without spaces, such as Chinese, into overlapping terms between function words.

    A piece is about as long as a word. `number` is that of the run's first word.
    """
    run, start = without_particle(run), 0
    size = 4 if re.match(f"[{SOUTHEAST_ASIAN}]", run) else 2
    for common in re.finditer(f"{stopwords.IN_A_RUN}|$", run):
        for at in range(start, max(start + 1, common.start() - size + 1)):
            piece = run[at : min(at + size, common.start())]
            if len(piece) > 1 and not _KANA.fullmatch(piece):
                yield Term(piece, Weight.SPECIFIC, number + at // size)
        if common[1]:
            yield Term(common[1], Weight.EVERYDAY, number + common.start() // size)
        start = common.end()


def _candidates(prompt: str) -> Iterator[Term]:
    number = 0
    for run, marker, word in find_all(_TOKEN, prompt):
        if run:
            yield from terms_in_run(run, number)
        number += (len(run) + 1) // 2 or 1
        parts = _PARTS.findall(word)
        if _CODE.search(word) or (marker and len(parts) > 1):
            yield from _identifier(word, parts, number)
        else:
            yield from _words(parts, number)
            if len(parts) > 1 and not STOP_WORDS.issuperset(map(str.lower, parts)):
                yield Term(word, Weight.SPECIFIC, number + 1)
                number += 1


def _identifier(word: str, parts: list[str], number: int) -> Iterator[Term]:
    # A brand such as TypeScript is written like a class, and is no more telling than a word.
    is_brand = word.lower() in BRANDS
    if parts:
        yield Term(word, Weight.SPECIFIC if is_brand else Weight.IDENTIFIER, number)
    if "/" in word and "." in (name := word.rpartition("/")[2].partition(":")[0]):
        yield Term(name, Weight.IDENTIFIER, number)
    if word.isascii() and not is_brand:
        yield from _words(" ".join(map(split_camel_case, parts[-3:])).split(), number)


def _words(words: list[str], number: int) -> Iterator[Term]:
    for word in map(str.lower, words):
        if len(word) > 1 and word not in STOP_WORDS:
            everyday = is_everyday(word) or (word.isdigit() and len(word) < 3)
            yield Term(word, Weight.EVERYDAY if everyday else Weight.SPECIFIC, number)
            if numbered := NUMBERED.fullmatch(word):
                yield from _words([numbered[1]], number)
