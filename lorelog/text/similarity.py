"""Judges whether two memories are the same, contradict each other or are merely related."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Protocol

from lorelog.text.contradictions import ALTERNATIVES, contradicts
from lorelog.text.patterns import vocabulary
from lorelog.text.words import FUNCTION_WORDS, looks_english, stem
from projections.tokens import UNSPACED, find_all

# The least likeness of words, and the least closeness in meaning. Either is enough.
_SIMILAR = (0.55, 0.85)
_RELATED = (0.35, 0.5)
_LONGEST_CACHED = 20
_MOST_ADDED_WORDS = 2
_COMPARED_CHARACTERS = 1_000
_FEWEST_PREFIXES = 8
_MOST_OTHER_PREFIXES = 3 * _MOST_ADDED_WORDS  # Endings and linking words differ too.
_LEEWAY = 0.05
_PREFIX = re.compile(r"(\w{4})\w*")

# Symbols count, since "C++" is not "C#", "< 3" is not "> 3" and "-v" is not "-V".
_TOKEN = (
    rf"(?=([{UNSPACED}]{{2}})).|((?<![{UNSPACED}])[{UNSPACED}]|\d+(?:[.:]\d+)+|(?<![\w-])-\w\b"
    rf"""|[^\W_{UNSPACED}]+|(?<!\w)[-.](?=[\w./])|!=|[^\w\s'’"“”`.;:!()。「」…—–-])"""
)
_FILLERS = frozenset(("a", "an", "the", "is", "are", "we", "our", "please"))
_LINKS = vocabulary("and as at be by for has have in it of on s that to with you ,")
_QUALIFIERS = vocabulary("""
    no not never t cannot without avoid stop nor neither none nicht kein keine nie pas jamais nunca
    non não sin sans ohne if unless when whenever while until once except only but or before after
    then first last from than over under above below instead off up down more less most least all
    some may might can could sometimes rarely seldom usually now was were
""")
_DETAIL = re.compile(
    r"""`[^`]+` | \b\w*\d\w* | \b[^\W_]+(?:[_./][^\W_]+)+ | \b\w+[A-Z]\w* | (?<=[\w,][ ])[A-Z]\w*
      | [^\x00-\u024f]+ | \b(?i:in|on|at|for|with|by|during)[ ](?:the[ ]|an?[ ])?\w+
      | \bto[ ](?:the[ ]\w+|\w+(?![\w ]))
      | (?i:\b(?:(?:dis|en)abl|deprecat|switch|migrat|renam|remov|revert|stag|prod)\w+)""",
    re.VERBOSE,
)
"""Matches code, numbers, names, other scripts, places, and words for a change."""


TASK = " Task: "
"""In a body that 0.1.0 wrote, this marker precedes prompt text that is no part of the claim."""


class Relation(IntEnum):
    """How a new claim relates to an old one, in order from the least alike to the most."""

    UNRELATED = 0
    RELATED = 1
    """The claims share a subject."""
    SIMILAR = 2
    """The claims are alike, but differ in a way that may matter. Neither may hide the other."""
    CONTRADICTS = 3
    """The new one rules out the old."""
    SAME = 4
    """The claims state one fact, though either may have a word or two more."""
    REPEATS = 5
    """The new one is the old one or its title, word for word, and so adds nothing."""


class Claim(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def body(self) -> str: ...


class Text(NamedTuple):
    """A title and body to compare, for a claim that is not a stored memory."""

    title: str
    body: str = ""


class _Parsed(NamedTuple):
    title: tuple[str, ...]
    wording: tuple[str, ...]
    keywords: frozenset[str]
    text: str


class _Statement(NamedTuple):
    """What two claims that are much alike must also share to state one fact."""

    content: frozenset[str]
    """The stems of all words but linking words such as "and"."""
    details: frozenset[str]
    """The words that any statement of the same fact must have."""
    qualified: frozenset[tuple[str, str]]
    """Each negation, condition or the like, with the word that follows it."""


def relation(new: Claim, old: Claim, closeness: float | None = None) -> Relation:
    """Classify how `new` relates to `old`, using their vectors' `closeness` if that is known.

    Only words make two claims the same: vectors hardly tell one number or name from another.
    """
    ours, theirs = _parsed(new), _parsed(old)
    is_whole = max(len(new.body), len(old.body)) <= _COMPARED_CHARACTERS
    is_known = ours.wording == theirs.title or (is_whole and ours.wording == theirs.wording)
    if (ours.wording and is_known) or (new.title, new.body) == (old.title, old.body):
        return Relation.REPEATS
    if contradicts(new.title, old.title):
        return Relation.CONTRADICTS
    shared = _likeness(ours, theirs)
    if shared >= _SIMILAR[0] and is_whole and _state_one_fact(ours, theirs):
        return Relation.SAME
    for found, least in ((Relation.SIMILAR, _SIMILAR), (Relation.RELATED, _RELATED)):
        if shared >= least[0] or (closeness or 0) >= least[1]:
            return found
    return Relation.UNRELATED


def is_at_least(least: Relation, new: Claim, old: Claim, closeness: float | None = None) -> bool:
    """Quickly test whether the `relation` of two claims is at least `least`.

    Most pairs are settled by their closeness, or by how few of their words begin alike.
    """
    shared, needed = _RELATED if least is Relation.RELATED else _SIMILAR
    if least <= Relation.SIMILAR and (closeness or 0) >= needed:
        return True
    ours, theirs = _prefixes(new.title, new.body), _prefixes(old.title, old.body)
    if least >= Relation.SAME and len(ours ^ theirs) > _MOST_OTHER_PREFIXES:
        return ours == _prefixes(old.title, "") and relation(new, old) >= least
    fewest = min(len(ours), len(theirs))
    if fewest >= _FEWEST_PREFIXES and len(ours & theirs) < (shared - _LEEWAY) * fewest:
        return False
    if least <= Relation.SIMILAR and _likeness(_parsed(new), _parsed(old)) >= shared:
        return True
    return relation(new, old, closeness) >= least


def keyword_overlap(one: Claim, other: Claim) -> float:
    """Return the share of the shorter claim's keywords that the other has too, for ranking."""
    return _likeness(_parsed(one), _parsed(other))


def longest_keywords(claim: Claim) -> list[str]:
    """Return a claim's longest keywords, by which to search for similar claims."""
    tokens = dict.fromkeys(_tokens(f"{claim.title} {claim.body[:200]}"))
    return sorted(filter(_is_keyword, tokens), key=len, reverse=True)[:16]


def wording(claim: Claim) -> tuple[str, ...]:
    """The stems of a claim in order, without articles and the like."""
    return _wording_of(_compared_text(claim))


def keywords(text: str) -> frozenset[str]:
    """The stems that say what a text is about."""
    return frozenset(map(_stem, filter(_is_keyword, _tokens(text))))


def _likeness(one: _Parsed, other: _Parsed) -> float:
    """Return the keyword overlap. A word or two count for little, unless they are all there is."""
    if one.keywords and one.keywords == other.keywords:
        return 1.0
    return len(one.keywords & other.keywords) / max(4, min(len(one.keywords), len(other.keywords)))


def _state_one_fact(one: _Parsed, other: _Parsed) -> bool:
    """Whether two claims differ only by a few added minor words. A replaced word may matter."""
    ours, theirs = _statement(one.text), _statement(other.text)
    shorter, longer = sorted((ours.content, theirs.content), key=len)
    return (
        shorter <= longer
        and len(longer - shorter) <= _MOST_ADDED_WORDS
        and (longer - shorter).isdisjoint(ours.details | theirs.details)
        and ours.qualified == theirs.qualified
        and not _exchange_words(one.wording, other.wording)
    )


def _exchange_words(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two words change places around a third. A phrase that merely moves does not."""
    places = {word: place for place, word in enumerate(_numbered(other))}
    highest = middle = -1
    for place in (places[word] for word in _numbered(one) if word in places):
        if place < middle:
            return True
        highest, middle = (place, middle) if place > highest else (highest, place)
    return False


def _numbered(words: Sequence[str]) -> list[tuple[str, int]]:
    return [(word, words[:place].count(word)) for place, word in enumerate(words)]


@lru_cache(maxsize=256)
def _prefixes(title: str, body: str) -> frozenset[str]:
    """Return the first four letters of each word, as a cheap substitute for stems."""
    return frozenset(_PREFIX.findall(f"{title} {body[:_COMPARED_CHARACTERS]}".lower()))


def _parsed(claim: Claim) -> _Parsed:
    return _parse(claim.title, _compared_text(claim))


def _compared_text(claim: Claim) -> str:
    title, body = claim.title, claim.body[:_COMPARED_CHARACTERS].partition(TASK)[0]
    return body if body.lower().startswith(title.lower().rstrip("….")) else f"{title}\n{body}"


@lru_cache(maxsize=1024)
def _parse(title: str, text: str) -> _Parsed:
    return _Parsed(_wording_of(title), _wording_of(text), keywords(text), text)


def _wording_of(text: str) -> tuple[str, ...]:
    return tuple(map(_stem, _tokens(text)))


@lru_cache(maxsize=1024)
def _statement(text: str) -> _Statement:
    content = [token for token in _tokens(text) if token not in _LINKS]
    stems = frozenset(map(_stem, content))
    details = set(map(_stem, _tokens(" ".join(_DETAIL.findall(text)))))
    details.update(word for word in stems if word in ALTERNATIVES or not word.isalpha())
    return _Statement(
        stems,
        frozenset(details) if looks_english(text) else stems,
        frozenset((a, _stem(b)) for a, b in pairwise([*content, ""]) if a in _QUALIFIERS),
    )


@lru_cache(maxsize=16_384)
def _stem(token: str) -> str:
    """Stem a token, unless it is a function word or would become one, as "note" becomes "not"."""
    stemmed = stem(token)
    return token if token in FUNCTION_WORDS or stemmed in _QUALIFIERS else stemmed


def _tokens(text: str) -> list[str]:
    """Split text into words, numbers and symbols, and CJK text into overlapping pairs."""
    tokens: list[str] = []
    for piece in unicodedata.normalize("NFKC", text).split():
        tokens += _cached_split(piece) if len(piece) <= _LONGEST_CACHED else _split(piece)
    return tokens


def _split(piece: str) -> tuple[str, ...]:
    found = (pair or word for pair, word in find_all(_TOKEN, piece))
    tokens = (token if token[0] == "-" else token.lower() for token in found)
    return tuple(token for token in tokens if token not in _FILLERS)


_cached_split = lru_cache(maxsize=8192)(_split)


def _is_keyword(token: str) -> bool:
    return token[-1].isalnum() and token not in FUNCTION_WORDS
