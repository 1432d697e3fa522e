"""What a query matches among memories or turns, by its words and by its meaning."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from lorelog.embedding.errors import NoVectors
from lorelog.recall import fusion
from lorelog.recall.backends import Backend
from lorelog.recall.query_syntax import MOST_WORDS, Query
from lorelog.recall.search_terms import terms_of
from lorelog.recall.vector_query import VectorQuery
from projections import match
from projections.text_search import TextSearch

DEPTH = 100
"""How many candidates the full-text search and the vector search each contribute."""

_SENTENCE = 4
_NEAR = 0.3
_VERY_NEAR = 0.45
_EVERY_WORD_BONUS = 0.05
_MOST_CANDIDATES = 1_000
_MOST_READ = 20_000

Match = Literal["all", "any"]
Scores = dict[int, float]


class Matches(msgspec.Struct, kw_only=True):
    """The full-text scores and vector similarities of one query, by ledger position."""

    complete: Scores = {}
    """The texts that contain everything that the query asks for."""
    by_term: list[Scores] = []
    words: Scores = {}
    """The sum of each text's term scores, as a share of the best sum."""
    meanings: Scores | None = None
    exact: bool = True
    excluded: Scores = {}
    backend: str = "fts"
    fallback: dict[str, str] | None = None

    @property
    def match(self) -> Match:
        return "any" if not self.complete and (self.words or self.meanings) else "all"

    def scores(self, words: Scores, weight: float = fusion.WORDS_WEIGHT) -> Scores:
        if self.meanings is None:
            return words
        if self.backend.startswith("embed"):
            return fusion.fused(dict.fromkeys(words, 1), self.meanings, 0)
        scores = fusion.fused(words, self.meanings, weight)
        return {key: s + _EVERY_WORD_BONUS * (key in self.complete) for key, s in scores.items()}

    def admits(self, position: int) -> bool:
        """Whether a text may be a result. If any has every word, others must be near in meaning."""
        if position in self.excluded:
            return False
        meaning = 0 if self.exact else (self.meanings or {}).get(position, 0)
        if self.complete:
            needed = _NEAR if position in self.words else _VERY_NEAR
            return position in self.complete or meaning >= needed
        return position in self.words or meaning >= _NEAR


def matches_of(
    query: Query,
    text: TextSearch,
    backend: Backend,
    question: VectorQuery,
    seeds: Scores | None = None,
    *,
    documents: bool = False,
) -> Matches:
    """Score texts by a query's words and meaning. `seeds` are extra complete matches to score.

    Among `documents`, a long passage has every word of a sentence by chance, and there are enough
    passages for BM25 to know how rare each word is. So BM25 alone scores their words.
    """
    settings, depth = backend.settings, max(DEPTH, question.count)
    found = Matches(backend=settings.backend)
    if not query.every:
        return found
    is_rescored = bool(settings.provider) and query.partly and not query.exact
    found.complete = _complete(text, query.every, depth, is_rescored) | (seeds or {})
    found.exact = query.exact and not (query.partly and not found.complete)
    is_sentence = not found.exact and len(query.text.split()) >= _SENTENCE
    if documents and query.partly and (is_sentence or not found.complete):
        some = match.any_of([*map(match.phrase, query.words), *map(match.prefix, query.prefixes)])
        found.complete, found.by_term = {}, [text.best(some, depth)]
    elif query.partly and (not found.complete or (settings.provider and not found.exact)):
        found.by_term = _by_term(text, _terms(query), found.complete, depth)
    if settings.method == "fuzzy" and not found.complete and not found.exact:
        found.by_term += _respelled(query, text, depth)
    found.by_term = found.by_term or [found.complete]
    found.words = fusion.shares(summed(found.by_term))
    if settings.provider and (found.words or not found.exact):
        also = {*fusion.top(found.words, depth), *(seeds or ())}
        count = 0 if found.exact else depth
        try:
            question = msgspec.structs.replace(question, count=count, also=tuple(also))
            found.meanings = backend.nearest(question)
        except NoVectors as why:
            found.backend, found.fallback = "fts", why.as_json()
    if query.unwanted and not found.exact:
        found.excluded = text.among(query.unwanted, found.words | (found.meanings or {}))
    return found


def summed(by_term: Iterable[Mapping[int, float]]) -> Scores:
    totals: Scores = defaultdict(float)
    for scores in by_term:
        for position, score in scores.items():
            totals[position] += score
    return totals


def _complete(text: TextSearch, every: str, depth: int, is_rescored: bool) -> Scores:
    """Find the texts with every word. If they are few and will be rescored, they get no score."""
    if is_rescored:
        found = text.best(every, _MOST_CANDIDATES, scored=False)
        if len(found) < _MOST_CANDIDATES:
            return found
    return text.best(every, depth)


def _terms(query: Query) -> dict[str, float]:
    """Return a full-text expression for each of the query's terms, with its weight."""
    terms = {match.any_form(term.text): term.emphasis for term in terms_of(query.text, MOST_WORDS)}
    terms |= dict.fromkeys(map(match.prefix, query.prefixes), 1.0)
    return terms or dict.fromkeys(map(match.phrase, query.words), 1.0)


def _by_term(
    text: TextSearch, terms: Mapping[str, float], complete: Scores, depth: int
) -> list[Scores]:
    """Score texts by each term. Rare terms find texts, and common ones only add to their scores.

    The commonest terms are not read at all.
    """
    counts, size = {term: text.count(term) for term in terms}, text.size()
    candidates, by_term, read = set(complete), [], 0
    for term in sorted(filter(counts.get, terms), key=counts.__getitem__):
        if (read := read + counts[term]) > _MOST_READ and len(candidates) >= depth:
            break
        if len(candidates) < depth or len(candidates) + counts[term] <= _MOST_CANDIDATES:
            scores = text.best(term, max(depth, _MOST_CANDIDATES))
            candidates.update(scores)
        else:
            scores = text.among(term, candidates)
        # BM25 counts rarity once. Beside a vector, which blurs rare words, they deserve more.
        weight = terms[term] * math.sqrt(math.log(1 + size / counts[term]))
        by_term.append({position: weight * score for position, score in scores.items()})
    return [*by_term, dict.fromkeys(complete, 0.0)]


def _respelled(query: Query, text: TextSearch, depth: int) -> list[Scores]:
    from lorelog.recall.spelling import respelled  # Only the fuzzy backend needs to load it.

    unknown = [word for word in query.words if not text.count(match.phrase(word))]
    guesses = filter(None, (respelled(word, text) for word in unknown))
    return _by_term(text, dict.fromkeys(guesses, 1.0), {}, depth)
