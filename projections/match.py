"""Builds FTS5 match expressions. Whatever a user wrote is quoted, so it is never syntax."""

import re
from collections.abc import Iterable

from projections.tokens import for_query, split_camel_case

GLOBAL = ""
"""The project of a memory that applies everywhere."""

_WORD = re.compile(r"[A-Za-z0-9]+")
_ENDINGS = (
    *("ing", "ed", "er", "al", "ly", "ate", "ation", "ator", "ion", "ive", "ity", "ize"),
    *("ization", "able", "ible", "ability", "ance", "ence", "ency", "ant", "ent", "ment"),
    *("ement", "ness", "ous", "ful", "ical", "ism"),
)
# Singular and plural in German and Dutch, Portuguese, Italian and Spanish, where the English
# stemmer does not join them. The first pair that fits a word is used.
_NUMBERS = (
    *(("ção", "ções"), ("são", "sões"), ("agem", "agens")),
    *(("zione", "zioni"), ("sione", "sioni"), ("mento", "menti"), ("triz", "trices")),
    *(("er", "ern"), ("el", "eln"), ("", "en")),
)
_SHORTEST_INFLECTED = 6  # "gold" is not "golden".


def searchable(text: str) -> bool:
    return any(letter.isalnum() for letter in text)


def phrase(text: str) -> str:
    """Return an expression that matches these words in order. `userId` also finds `user_id`."""
    spelled, open_ended = for_query(text)
    exact = _quoted(spelled) + ("*" if open_ended else "")
    parted = _WORD.sub(lambda word: split_camel_case(word[0]), text)
    if text.isascii() and len(_WORD.findall(parted)) > len(_WORD.findall(text)):
        return any_of([exact, _quoted(parted)])
    return exact


def any_form(text: str) -> str:
    """Match like `phrase`, but a lone word also in singular or plural in some languages."""
    word = text.lower()
    if not (word.isalpha() and text[1:] == word[1:] and max(word) < "\u0250"):
        return phrase(text)
    singular, plural = next(endings for endings in _NUMBERS if word.endswith(endings))
    if word.endswith(plural):
        other = word.removesuffix(plural) + singular
    else:
        other = word.removesuffix(singular or "e") + plural
    if min(len(word), len(other)) < _SHORTEST_INFLECTED:
        return phrase(text)
    return any_of([phrase(text), phrase(other)])


def prefix(text: str) -> str:
    """Return an expression that matches the words which begin with `text`.

    The index holds stems, and a prefix may reach past one: `authenticat` is longer than the stem of
    "authentication". So each usual ending that the prefix may lead into is tried too.
    """
    spelled = for_query(text)[0].lower()
    options = {_quoted(spelled) + "*"}
    if spelled.endswith("y"):  # The stemmer turns `key` into `kei`, and `keye` into `key`.
        options.add(_quoted(spelled + "e") + "*")
    for ending in _ENDINGS:
        for typed in range(1, len(ending)):
            if len(spelled) >= typed + 3 and spelled.endswith(ending[:typed]):
                options.add(_quoted(spelled + ending[typed:]))
    return any_of(sorted(options))


def any_of(expressions: Iterable[str]) -> str:
    return f"({' OR '.join(expressions)})"


def all_of(expressions: Iterable[str]) -> str:
    return f"({' AND '.join(expressions)})"


def without(expression: str, unwanted: str) -> str:
    return f"({expression} NOT {unwanted})"


def within(expression: str, projects: Iterable[str] | None) -> str:
    """Limit an expression to the text columns, and to these projects unless that is None."""
    in_text = f"(- project: {expression})"
    if projects is None:
        return in_text
    return f"{in_text} AND (project: {any_of(_quoted(project_token(id)) for id in projects)})"


def project_token(project: str) -> str:
    """Return a project's token in the text indexes. It ends in a digit, so it is not stemmed."""
    return project.replace("_", "") + "0"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', " ").replace("\0", " ") + '"'
