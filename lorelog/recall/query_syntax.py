"""Parses queries of words, "phrases", `a OR b`, `prefix*` and `-unwanted`. Any syntax is valid."""

import re

import msgspec

from ledger.errors import LorelogError
from lorelog.recall.search_terms import terms_in_run
from lorelog.text.jsonl import well_formed
from lorelog.text.words import STOP_WORDS
from projections import match
from projections.text_search import TextSearch
from projections.tokens import UNSPACED, find_all, unmarked

LONGEST = 16_384
MOST_WORDS = 64

_SENTENCE = 5
_PIECE = re.compile(r'(-?)"([^"]*)"(\*?)|(\S+)')
_WORD = rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)"
_LONE_WORD = re.compile(r"(?:[^\W\d_][^\W\d_A-Z]{1,23}|[A-Z]{2,5})[?.!]?")


class Query(msgspec.Struct, frozen=True):
    text: str
    every: str | None
    """The full-text expression for the whole query, or None if it has no word to search by."""
    words: tuple[str, ...] = ()
    partly: bool = False
    """Whether some of the words are enough when nothing matches `every`."""
    exact: bool = True
    """Whether the query has operators or is one identifier, so that near matches are excluded."""
    prefixes: tuple[str, ...] = ()
    unwanted: str | None = None


_EMPTY = Query("", None)


class _Piece(msgspec.Struct, frozen=True):
    text: str
    quoted: bool
    unwanted: bool
    open_ended: bool

    @property
    def expression(self) -> str:
        if self.open_ended:
            return match.prefix(self.text)
        return match.phrase(self.text) if self.quoted else match.any_form(self.text)


def parse(text: str) -> Query:
    if len(text) > LONGEST:
        raise LorelogError(
            "too_large", f"The query is longer than {LONGEST:,} characters.", "Use a few keywords."
        )
    text = well_formed(text).strip()
    pieces = [piece for piece in _pieces(text) if match.searchable(piece.text)]
    if all(piece.unwanted for piece in pieces):  # `-rf` alone is something to find.
        pieces = [msgspec.structs.replace(piece, unwanted=False) for piece in pieces]
    wanted = [piece for piece in pieces if not piece.unwanted]
    groups = _alternatives(wanted)[:MOST_WORDS]
    if not groups:
        return Query(text, None)
    every = match.all_of(match.any_of(piece.expression for piece in group) for group in groups)
    excluded = [piece.expression for piece in pieces if piece.unwanted][:MOST_WORDS]
    if unwanted := match.any_of(excluded) if excluded else None:
        every = match.without(every, unwanted)
    plain = not unwanted and all(len(group) == 1 and not group[0].quoted for group in groups)
    words = _search_words(text if plain else " ".join(piece.text for piece in wanted))
    prefixes = tuple(piece.text for piece in wanted if piece.open_ended)[:MOST_WORDS]
    is_identifier = len(wanted) == 1 and not _LONE_WORD.fullmatch(wanted[0].text)
    exact = not plain or bool(prefixes) or is_identifier
    # One identifier is not taken apart: `SB-412` should not find every other ticket. And the
    # quotes in a sentence, such as an error message, were seldom meant as syntax.
    is_several = len(wanted) > 1 or _is_unspaced_sentence(wanted[0].text, words)
    partly = is_several if plain else len(groups) >= _SENTENCE
    return Query(text, every, words, partly, exact, prefixes, unwanted)


def _is_unspaced_sentence(text: str, words: tuple[str, ...]) -> bool:
    return not text.isascii() and bool(words) and words != (unmarked(text),)


def _pieces(text: str) -> list[_Piece]:
    pieces = []
    for minus, quoted, star, word in _PIECE.findall(text.replace("“", '"').replace("”", '"')):
        if word:
            unwanted = word[0] == "-" and word[1:2].isalnum()  # `--force` is a flag to find.
            pieces.append(_Piece(word.rstrip("*"), False, unwanted, word.endswith("*")))
        else:
            pieces.append(_Piece(quoted, True, bool(minus), bool(star)))
    return pieces


def _alternatives(pieces: list[_Piece]) -> list[list[_Piece]]:
    """Group the pieces that OR joins. An OR at either end of the query is an ordinary word."""
    groups: list[list[_Piece]] = []
    joining = False
    for number, piece in enumerate(pieces):
        is_operator = not piece.quoted and not joining and 0 < number < len(pieces) - 1
        if is_operator and piece.text in ("OR", "AND"):
            joining = piece.text == "OR"
        elif joining:
            groups[-1] = [*groups[-1], piece][:MOST_WORDS]
            joining = False
        else:
            groups.append([piece])
    return groups


def _search_words(text: str) -> tuple[str, ...]:
    words: dict[str, None] = {}
    for run, word in find_all(_WORD, unmarked(text)):
        words |= dict.fromkeys((term.text for term in terms_in_run(run)) if run else [word])
    distinctive = [word for word in words if word.lower() not in STOP_WORDS]
    return tuple(distinctive or words)[:MOST_WORDS]


def snippet(text: str, query: Query = _EMPTY, length: int = 200) -> str:
    """Return the stretch of `text` with the most of the query's words, or else its start."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    lowered = text.lower()
    places = [lowered.find(word.lower()[: max(4, len(word) - 3)]) for word in query.words]
    places = sorted(place for place in places if place >= 0)
    reach = length * 3 // 4
    best = max(places, key=lambda at: sum(at <= other < at + reach for other in places), default=0)
    start = max(0, min(best - length // 5, len(text) - length))
    if start:
        start = text.find(" ", start, best) + 1 or start
    end = start + length
    return ("…" if start else "") + text[start:end].rstrip() + ("…" if end < len(text) else "")


def with_prefix_match(text: str, search: TextSearch | None = None) -> str:
    """Turn an unfinished query's last word into a prefix, unless `search` has that whole word."""
    if not text[-1:].isalnum() or text.count('"') % 2:
        return text
    last = match.phrase(text.split()[-1])
    return text if search and search.best(last, 1, scored=False) else f"{text}*"
