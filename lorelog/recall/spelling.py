"""Finds the stored words that a misspelt one may stand for."""

from rapidfuzz import process
from rapidfuzz.distance import OSA

from projections import match
from projections.text_search import TextSearch
from projections.tokens import stem_of

_SHORTEST, _LONGEST = 4, 40
_TWO_TYPOS_FROM = 7
_SHORTEST_STEM = 6
_MOST_GUESSES = 3
_ENDINGS = ("", "e", "ed", "ing", "er", "ate", "ion")


def respelled(word: str, text: TextSearch) -> str | None:
    """Return a full-text expression for a word's nearest stored spellings with the same initial."""
    if not _SHORTEST <= len(word) <= _LONGEST or not word.isalpha() or not (stem := stem_of(word)):
        return None
    typos, vocabulary = 1 + (len(word) >= _TWO_TYPOS_FROM), text.vocabulary(stem[0])
    # A slip near the end keeps the stemmer from cutting the ending off, so shorter forms are tried.
    forms = {stem, *(word.lower()[:end] for end in range(_SHORTEST_STEM, len(word) + 1))}
    distances: dict[str, float] = {}
    for form in forms:
        cut = 0 if form == stem else (len(word) - len(form)) / 4
        near = process.extract(form, vocabulary, scorer=OSA.distance, score_cutoff=typos)
        for known, distance, _ in near:
            distances[known] = min(distance + cut, distances.get(known, typos + 1))
    least = min(distances.values(), default=0)
    best = sorted(known for known, distance in distances.items() if distance <= min(least, typos))
    words = [*filter(None, map(_word_for, best[:_MOST_GUESSES]))]
    return match.any_of(map(match.phrase, words)) if words else None


def _word_for(stem: str) -> str | None:
    """Return a word that stems to `stem`, since a query's stemming could shorten a bare stem."""
    return next((stem + ending for ending in _ENDINGS if stem_of(stem + ending) == stem), None)
