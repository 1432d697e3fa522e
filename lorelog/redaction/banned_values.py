"""Finds an erased text again by salted hashes, since to list it as a pattern would keep it."""

import os
import re
from collections.abc import Iterator

from ledger.kinds import ValueBanned
from ledger.labels import digest

_WORD_HASH_BYTES = 2  # Enough to skip most places, and too few to confirm a guess at one word.


def ban(text: str) -> ValueBanned:
    text, salt = text.strip(), os.urandom(16)
    word = max(re.finditer(r"\S+", text), key=lambda word: len(word[0]))
    return ValueBanned(
        salt=salt,
        word=_hash(salt, word[0])[:_WORD_HASH_BYTES],
        word_length=len(word[0]),
        word_start=word.start(),
        whole=_hash(salt, text),
        length=len(text),
    )


def places_of(value: ValueBanned, text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans at which a banned value occurs, in any letter case, even inside a word."""
    size = max(1, min(value.word_length, len(text) + 1))
    for run in re.finditer(rf"\S{{{size},}}", text):
        for at in _offsets_of_word(value.salt, value.word, size, run[0]):
            start = max(0, run.start() + at - value.word_start)
            if _hash(value.salt, text[start : start + value.length]) == value.whole:
                yield start, start + value.length


def _offsets_of_word(salt: bytes, word: bytes, size: int, run: str) -> list[int]:
    offsets = range(len(run) - size + 1)
    return [at for at in offsets if _hash(salt, run[at : at + size]).startswith(word)]


def _hash(salt: bytes, text: str) -> bytes:
    return digest(b"banned", salt + text.lower().encode(errors="replace"))
