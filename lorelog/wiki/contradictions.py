"""Finds memories that say the same thing but for a negation, a number or the thing to use.

It compares words, so it misses what is put in other words, and only a person can judge a find.
"""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

import msgspec

from lorelog.text.contradictions import Question, parse_claim
from lorelog.text.similarity import Claim, Relation, Text, relation

_SENTENCE = re.compile(r"(?<=[.!?;])\s+|\n")
_COMPARED_CHARACTERS = 600
_MOST_ALTERNATIVES = 3
"""More values than this make a series, such as a line for each release."""
_CHECKSUMS = struct.Struct("<II")
"""The checksums of a question and of its answer."""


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
        for sentence, frame, value in _answers(claim):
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


def checksums_of(claim: Claim) -> bytes:
    """Reduce the questions that a claim answers, and its answers, to checksums for `disputed`."""
    return b"".join(
        _CHECKSUMS.pack(zlib.crc32(repr(question).encode()), zlib.crc32(repr(answer).encode()))
        for _, question, answer in _answers(claim)
    )


def disputed(checksums: Mapping[str, bytes]) -> Iterator[str]:
    """Yield the places of the claims that answer a question which has several answers.

    `contradictions` finds the same among these claims as among all of them.
    """
    first_answers, questions = dict[int, int](), set[int]()
    for packed in checksums.values():
        for question, answer in _CHECKSUMS.iter_unpack(packed):
            if first_answers.setdefault(question, answer) != answer:
                questions.add(question)
    for where, packed in checksums.items():
        if any(question in questions for question, _ in _CHECKSUMS.iter_unpack(packed)):
            yield where


def _answers(claim: Claim) -> Iterator[tuple[str, Question, str]]:
    """Yield each answer that a claim gives, after its sentence and its question."""
    for sentence in _SENTENCE.split(f"{claim.title}\n{claim.body[:_COMPARED_CHARACTERS]}"):
        for question, answer in parse_claim(sentence).answers.items():
            yield sentence, question, answer
