"""Finds memories that say the same thing but for a negation, a number or the thing to use.

It compares words, so it misses what is put in other words, and only a person can judge a find.
"""

import re
from collections.abc import Iterable
from itertools import combinations

import msgspec

from lorelog.text.contradictions import Question, parse_claim
from lorelog.text.similarity import Relation, Text, relation

_SENTENCE = re.compile(r"(?<=[.!?;])\s+|\n")
_COMPARED_CHARACTERS = 600
_MOST_ALTERNATIVES = 3
"""More values than this make a series, such as a line for each release."""


class WikiClaim(msgspec.Struct, frozen=True):
    where: str
    """A memory's ID, or a file and line."""
    title: str
    body: str


class Contradiction(msgspec.Struct, frozen=True):
    one: str
    other: str
    one_says: str
    other_says: str


def contradictions(claims: Iterable[WikiClaim]) -> list[Contradiction]:
    """Find pairs of claims that conflict. For speed, only answers to one question are compared."""
    frames: dict[Question, dict[str, tuple[str, str]]] = {}
    for claim in claims:
        for sentence in _SENTENCE.split(f"{claim.title}\n{claim.body[:_COMPARED_CHARACTERS]}"):
            for frame, value in parse_claim(sentence).answers.items():
                frames.setdefault(frame, {}).setdefault(value, (claim.where, sentence.strip()))
    found: dict[frozenset[str], Contradiction] = {}
    for values in frames.values():
        pairs = combinations(values.values(), 2) if len(values) <= _MOST_ALTERNATIVES else ()
        for (one, one_says), (other, other_says) in pairs:
            judged = relation(Text(other_says), Text(one_says))
            if one != other and judged in (Relation.CONTRADICTS, Relation.SIMILAR):
                pair = frozenset((one, other))
                found.setdefault(pair, Contradiction(one, other, one_says, other_says))
    return list(found.values())
