"""Searches sessions by their annotations, cards and turns, and ranks annotations first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

import msgspec

from lorelog.recall import turn_search
from lorelog.recall.backends import Backend
from lorelog.recall.matching import Match
from lorelog.recall.query_syntax import Query, parse, snippet
from lorelog.recall.turn_search import TurnHit, TurnResults, contains_phrase
from lorelog.store import Store
from lorelog.text import times
from projections import label_queries, match
from projections.index import Index
from projections.session_queries import Session, SessionFilter

ANNOTATION, CARD = "annotation", "card"
"""The roles of the hits that do not come from a turn."""


def search(
    store: Store,
    text: str,
    only: SessionFilter,
    limit: int,
    by_session: bool,
    backend: Backend | None,
) -> TurnResults:
    """Search sessions' annotations, cards and turns. With no backend, match the exact phrase."""
    if backend is None:
        query = turn_search.as_phrase(text)
        said = turn_search.search_literally(store, text, only, limit, by_session=by_session)
    else:
        query = parse(text)
        said = turn_search.search(store, text, only, limit, by_session=by_session, backend=backend)
    if query.every is None or only.role:
        return said
    labelled = label_queries.search(store.index, "labels", query.every, only)
    titled = label_queries.search(store.index, "title", query.every, only)
    if backend is None:
        labelled = {s: labelled[s] for s in labelled if _has_phrase(store.index, s, text)}
        titled = {s: titled[s] for s in titled if contains_phrase(_title(store.index, s), text)}
    reach: Match = "all" if labelled or titled else said.match
    if query.partly and not (labelled or titled or (said.hits and said.match == "all")):
        labelled = _with_most_words(store.index, query, only)
        reach = "any" if labelled else reach
    hits = [_label_hit(store, *found, query) for found in [*labelled.items()][:limit]]
    cards = [_card_hit(store, *found) for found in [*titled.items()][:limit]]
    hits += _interleaved([cards, said.hits] if said.match == "any" else [said.hits, cards])
    hits = _first_of_each(hits) if by_session else hits
    return msgspec.structs.replace(said, hits=hits[:limit], match=reach)


def merged(found: Sequence[TurnResults], limit: int) -> TurnResults:
    """Merge several machines' results by rank, since their scores cannot be compared."""
    whole = [results.hits for results in found if results.match == "all"]
    partial = [results.hits for results in found if results.match != "all"]
    hits = [*_interleaved(whole), *_interleaved(partial)]
    hits.sort(key=lambda hit: hit.role != ANNOTATION)
    fetched = {(hit.agent, hit.session) for hit in hits if hit.remote and not hit.card_from}
    hits = [hit for hit in hits if not (hit.card_from and (hit.agent, hit.session) in fetched)]
    return msgspec.structs.replace(
        found[0], hits=hits[:limit], match="any" if any(partial) and not any(whole) else "all"
    )


def _interleaved(rankings: Iterable[Sequence[TurnHit]]) -> Iterator[TurnHit]:
    """Interleave rankings: the first item of each, then the second of each, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*rankings)) if item is not None)


def _with_most_words(index: Index, query: Query, only: SessionFilter) -> dict[Session, float]:
    """Return the sessions whose labels have at least half of the query's words, best first."""
    counts, scores = Counter[Session](), dict[Session, float]()
    for word in query.words:
        found = label_queries.search(index, "labels", match.phrase(word), only)
        for session, score in found.items():
            counts[session] += 1
            scores[session] = scores.get(session, 0) + score
    enough = [session for session in counts if 2 * counts[session] >= len(query.words)]
    enough.sort(key=lambda session: (-counts[session], -scores[session]))
    return {session: scores[session] for session in enough}


def _has_phrase(index: Index, session: Session, phrase: str) -> bool:
    labels = label_queries.labels_of(index, [session.key])
    return any(contains_phrase(label.value, phrase) for label in labels)


def _title(index: Index, card: Session) -> str:
    return label_queries.card_of(index, card.key).title


def _label_hit(store: Store, session: Session, score: float, query: Query) -> TurnHit:
    labels = label_queries.labels_of(store.index, [session.key])
    stems = [word.casefold()[: max(4, len(word) - 3)] for word in query.words]
    labels.sort(key=lambda label: -sum(stem in label.value.casefold() for stem in stems))
    text = "; ".join(f"{label.name}: {label.value}" for label in labels)
    return _hit(store, session, labels[0].position, ANNOTATION, snippet(text, query), score)


def _card_hit(store: Store, session: Session, score: float) -> TurnHit:
    return _hit(store, session, session.last_position, CARD, _title(store.index, session), score)


def _hit(
    store: Store, session: Session, position: int, role: str, text: str, score: float
) -> TurnHit:
    card = label_queries.card_of(store.index, session.key) if session.is_card else None
    hit = TurnHit(
        session=session.id,
        agent=session.agent,
        source_id="",
        event="".join(event.id.hex() for event in store.ledger.at([position])),
        role=role,
        time=times.iso(session.ended),
        snippet=text,
        score=float(f"{score:.4g}"),
        card_from=card.device if card else None,
    )
    return turn_search.with_session_details(store, hit, session.project)


def _first_of_each(hits: Sequence[TurnHit]) -> list[TurnHit]:
    firsts: dict[tuple[str, str], TurnHit] = {}
    for hit in hits:
        firsts.setdefault((hit.agent, hit.session), hit)
    return list(firsts.values())
