"""Ranks the turns of conversations, each of which also gains score from the turns around it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from lorelog.recall import fusion, periods
from lorelog.recall.backends import Backend
from lorelog.recall.matching import Matches, Scores, matches_of, summed
from lorelog.recall.query_syntax import Query
from lorelog.recall.vector_query import VectorQuery
from lorelog.text import times
from projections import session_queries
from projections.index import Index
from projections.session_queries import SessionFilter, Turn

# The share of a neighbour's score that a turn takes, by distance. Answers seldom repeat questions.
_NEIGHBOUR_SHARES = {-2: 0.4, -1: 0.6, 1: 0.4, 2: 0.4}
_WORDS_WEIGHT = 0.8
_SESSION_WEIGHT = 0.3
_NAMED_DAY = 2.0
_NAMED_SPEAKER = 1.5
_FULL_LENGTH = 400
_TOOL = 0.8
_IN_CONTEXT = 50

_Context = dict[int, dict[int, float]]
"""For each turn, its neighbours and the share of each one's score that it takes."""


def ranked(
    index: Index, query: Query, only: SessionFilter, limit: int, by_session: bool, backend: Backend
) -> tuple[Scores, Matches]:
    """Return the best turns' scores by position, best first, and the signals behind them."""
    text, seeds = session_queries.text_search(index, only), None
    if by_session and query.every:  # One long session must not crowd out all the others.
        seeds = text.best_of_each_session(query.every, limit)
    question = VectorQuery(settings=backend.settings, text=query.text, turns=only, count=limit)
    matches = matches_of(query, text, backend, question, seeds)
    alone = matches.scores(matches.words, _WORDS_WEIGHT)
    turns = {turn.position: turn for turn in session_queries.turns_at(index, alone)}
    context: _Context = defaultdict(dict)
    for position in fusion.top(alone, _IN_CONTEXT) if not matches.exact else ():
        if position in turns and turns[position].spoken:
            talk = session_queries.talk_around(index, turns[position], only, max(_NEIGHBOUR_SHARES))
            turns |= {turn.position: turn for turn in talk}
            _link([turn.position for turn in talk], context)
    scores = _weighed(_scores_with_neighbours(matches, context), turns, query.text)
    # Words that no one turn has may be spread over a question and its answer.
    is_spread = matches.meanings is not None and not (matches.complete or query.unwanted)
    spread = context if is_spread else {}
    scores = {key: score for key, score in scores.items() if key in spread or matches.admits(key)}
    best: Iterable[int] = fusion.top(scores, len(scores))
    if by_session:
        firsts: dict[int, int] = {}
        for position in best:
            firsts.setdefault(turns[position].session, position)
        best = firsts.values()
    return {position: scores[position] for position in [*best][:limit]}, matches


def _link(talk: list[int], context: _Context) -> None:
    for place, position in enumerate(talk):
        for distance, share in _NEIGHBOUR_SHARES.items():
            if 0 <= place + distance < len(talk):
                context[position][talk[place + distance]] = share


def _scores_with_neighbours(matches: Matches, context: _Context) -> Scores:
    """Score turns with their neighbours, which lend both their terms and part of their score."""
    by_term = [scores | _from_neighbours(scores, context, own=1) for scores in matches.by_term]
    scores = matches.scores(fusion.shares(summed(by_term)), _WORDS_WEIGHT)
    bonus = {key: score / 2 for key, score in _from_neighbours(scores, context, own=0).items()}
    return summed([scores, bonus])


def _from_neighbours(scores: Scores, context: _Context, own: float) -> Scores:
    """Give each turn the highest of its neighbours' weighted scores and `own` times its own."""
    return {
        position: max(
            own * scores.get(position, 0), *(scores.get(n, 0) * s for n, s in near.items())
        )
        for position, near in context.items()
    }


def _weighed(scores: Scores, turns: dict[int, Turn], text: str) -> Scores:
    """Adjust scores by each turn's session and length, and by a speaker or date in the query."""
    period = periods.named_in(text, date.today())
    words = set(re.findall(r"\w+", text.lower()))
    best_in: Scores = defaultdict(float)
    for turn in turns.values():
        best_in[turn.session] = max(best_in[turn.session], scores.get(turn.position, 0))

    def weight(turn: Turn) -> float:
        """Return a turn's multiplier. Short turns are mostly courtesy, yet search favours them."""
        substance = min(1, (turn.spoken + 10) / _FULL_LENGTH) ** 0.15 if turn.spoken else _TOOL
        is_named = not words.isdisjoint(turn.speaker.lower().split())
        is_then = period is not None and period.holds(times.day_of(turn.at))
        factor = float(substance) * (_NAMED_SPEAKER if is_named else 1)
        return factor * (_NAMED_DAY if is_then else 1)

    return {
        position: (scores.get(position, 0) + _SESSION_WEIGHT * best_in[turn.session]) * weight(turn)
        for position, turn in turns.items()
    }
