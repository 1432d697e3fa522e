"""Whether two memories say the same thing, as far as their words tell."""

import re
from functools import lru_cache
from typing import Protocol

from lorelog.extract.findings import TASK
from lorelog.recall.words import FUNCTION_WORDS, NEGATIONS, RELATIONS, stem
from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Filter, Memory
from projections.tokens import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
# "C++" is not "C#", and "< 3" is not "> 3".
_PIECE = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+[+#]*|(?<![-=])[<>]=?|[!=]=")
_NUMBER = re.compile(r"\d+(?:[.:]\d+)+")  # As words, 1.2.1 and 1.2.2 are both 1 and 2.
_ARTICLES = frozenset(("a", "an", "the"))
_FILLERS = _ARTICLES | {"is", "are", "we", "our", "it", "its", "this", "that", "also", "please"}
_COMPARED_CHARACTERS = 1_000
NOT = "¬"


class Claim(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def body(self) -> str: ...


def likeness(one: Claim, other: Claim) -> float:
    """From 0 to 1: the words that they share, as a part of the words of each."""
    first, second = set(_words(one)), set(_words(other))
    return 2 * len(first & second) / (len(first) + len(second)) if first and second else 0.0


def overlap(one: Claim, other: Claim) -> float:
    """From 0 to 1: how much of the shorter is in the longer."""
    first, second = set(_words(one)), set(_words(other))
    return len(first & second) / max(3, min(len(first), len(second)))


def repeats(new: Claim, old: Claim) -> bool:
    """Whether `new` adds nothing to `old`. Another number, order or negation is another claim."""
    said, known = _words(new), _words(old)
    if not said or len(new.body) > _COMPARED_CHARACTERS:
        return (new.title, new.body) == (old.title, old.body)
    remaining = iter(known)
    if (NOT in said) != (NOT in known) or not all(word in remaining for word in said):
        return False
    return set(_NUMBER.findall(_text(new))) <= set(_NUMBER.findall(_text(old)))


def restates(new: Claim, old: Claim) -> bool:
    """Whether `new` is `old` word for word. Any small word may be the point of saying it."""
    said = _wording(new.body or new.title)
    return any(said == _wording(text) for text in (old.title, old.body))


def gist_of(claim: Claim) -> tuple[str, ...]:
    """Its telling words in order, which duplicates have in common."""
    return _words(claim)


def small_words(claim: Claim) -> list[str]:
    """What its gist leaves out, in order. "Over" is not "under", and "may" is not "must"."""
    words = (word for word in _PIECE.findall(_text(claim).lower()) if word not in _FILLERS)
    return [word for word in words if word in FUNCTION_WORDS or word in NEGATIONS]


def neighbours(index: Index, claim: Claim, only: Filter, limit: int = 8) -> list[Memory]:
    """The stored memories most likely to be like this one."""
    words = dict.fromkeys(_WORD.findall(f"{claim.title} {claim.body[:200]}".lower()))
    telling = sorted((word for word in words if word not in FUNCTION_WORDS), key=len)[-8:]
    if not telling:
        return memory_queries.containing(index, claim.title, only, limit, 0)
    expression = match.any_of(map(match.phrase, telling))
    return [memory for memory, _ in memory_queries.search(index, expression, only, limit)]


def _wording(text: str) -> list[str]:
    return [piece for piece in _PIECE.findall(text.lower()) if piece not in _ARTICLES]


def _text(claim: Claim) -> str:
    return f"{claim.title} {claim.body[:_COMPARED_CHARACTERS].partition(TASK)[0]}"


def _words(claim: Claim) -> tuple[str, ...]:
    return telling_words(claim.title, claim.body[:_COMPARED_CHARACTERS])


@lru_cache(maxsize=1024)
def telling_words(title: str, body: str) -> tuple[str, ...]:
    """Stems, in order, with `NOT` for any negation."""
    words = _PIECE.findall(f"{title} {body.partition(TASK)[0]}".lower())
    kept = (w for w in words if w in NEGATIONS or w in RELATIONS or w not in FUNCTION_WORDS)
    return tuple(dict.fromkeys(NOT if word in NEGATIONS else stem(word) for word in kept))
