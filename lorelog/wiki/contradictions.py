"""Finds memories that say the same thing but for a negation, a number or the thing to use.

It compares words, so it misses what is put in other words, and only a person can judge a find.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations

import msgspec

from lorelog.recall.words import FUNCTION_WORDS, NEGATIONS, stem

_SENTENCE = re.compile(r"(?<=[.!?;])\s+|\n")
_WORD = re.compile(r"\d[\w.:]*\w|[^\W_]+(?:[-_.][^\W_]+)*[+#]*")
_OPPOSITES = {"disable": "enable", "disabled": "enabled", "false": "true", "after": "before"}
_OPPOSITES |= {"off": "on", "forbidden": "allowed", "optional": "required"}
_TELLING = {*_OPPOSITES, *_OPPOSITES.values()}
_CHOOSING = frozenset(map(stem, ("use", "uses", "prefer", "chose", "choose")))
_COMPARED_CHARACTERS = 600
_MOST_ALTERNATIVES = 3
"""More values than this make a series, such as a line for each release."""


class Claim(msgspec.Struct, frozen=True):
    where: str
    """A memory's ID, or a file and line."""
    title: str
    body: str


class Contradiction(msgspec.Struct, frozen=True):
    one: str
    other: str
    one_says: str
    other_says: str


def contradictions(claims: Iterable[Claim]) -> list[Contradiction]:
    frames: dict[tuple[str, ...], dict[tuple[str, ...], tuple[str, str]]] = {}
    for claim in claims:
        for sentence in _SENTENCE.split(f"{claim.title}\n{claim.body[:_COMPARED_CHARACTERS]}"):
            for frame, value in _readings(sentence):
                frames.setdefault(frame, {}).setdefault(value, (claim.where, sentence.strip()))
    found: dict[frozenset[str], Contradiction] = {}
    for values in frames.values():
        pairs = combinations(values.values(), 2) if len(values) <= _MOST_ALTERNATIVES else ()
        for (one, one_says), (other, other_says) in pairs:
            if one != other:
                pair = frozenset((one, other))
                found.setdefault(pair, Contradiction(one, other, one_says, other_says))
    return list(found.values())


def _readings(sentence: str) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Each is the sentence with one thing left open, and what the sentence puts there."""
    words, is_negated = list[str](), False
    for word in _WORD.findall(sentence.lower().replace("’", "'")):
        if word in NEGATIONS or word in _OPPOSITES:
            is_negated = not is_negated
        if word in _TELLING or not (word in NEGATIONS or word in FUNCTION_WORDS):
            words.append(word if word[0].isdigit() else stem(_OPPOSITES.get(word, word)))
    if len(words) < 2:
        return
    yield ("whether", *words), ("no" if is_negated else "yes",)
    if is_negated:
        # "tabs, not spaces" against "spaces, not tabs"
        if _is_a_choice(sentence):
            yield ("which way", *sorted(words)), tuple(words)
        return
    numbers = tuple(word for word in words if word[0].isdigit())
    if numbers and len(words) - len(numbers) >= 2:
        yield ("how many", *("#" if word in numbers else word for word in words)), numbers
    for place in range(1, len(words)):
        if words[place - 1] in _CHOOSING and len(words) >= 3:
            yield ("which", *words[:place], "#", *words[place + 1 :]), (words[place],)


def _is_a_choice(sentence: str) -> bool:
    return bool(re.search(r"\w,? (?:and )?(?:not|never) \S+$", sentence.rstrip(". ")))
