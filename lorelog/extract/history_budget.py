"""Estimates the cost of sending old sessions to a model, and records the user's agreement."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import ceil
from statistics import median

import msgspec

from ledger.event import Draft
from ledger.kinds import ExtractionAgreed
from lorelog.config.providers import Provider
from lorelog.extract import model_reply, model_request
from lorelog.extract.digest import digest
from lorelog.extract.filter.filtering import filter_steps
from lorelog.extract.findings import load_steps
from lorelog.llm.routing import Router
from lorelog.recall.note_ranking import KINDS
from lorelog.store import Store
from lorelog.text.times import DAY
from projections import memory_queries
from projections.extraction import Stretch, captures_in
from projections.memory_queries import MemoryFilter
from projections.session_queries import Session

_BYTES_IN_A_TOKEN = 3.5
_BYTES_OF_A_NOTE = 150
_NOTES_FROM_A_SESSION = 2


class Estimate(msgspec.Struct):
    """The size of the requests that a model needs to read some sessions."""

    sessions: list[Session] = []
    left_out: int = 0
    """Older sessions that the budget does not cover."""
    events: int = 0
    bytes: int = 0
    requests: int = 0
    tokens_a_day: int = 0
    """The tokens of the median day that had a session."""

    @property
    def tokens(self) -> int:
        return int(self.bytes / _BYTES_IN_A_TOKEN)


def estimate(
    store: Store,
    provider: Provider,
    stretches: Iterable[tuple[Session, Stretch]],
    budget: int | None = None,
) -> Estimate:
    """Estimate the cost of the sessions, or of the latest ones that fit a `budget` of tokens."""
    result, days, notes = Estimate(), Counter[int](), dict[str, int]()
    router = Router(store, provider)
    by_session: dict[Session, list[Stretch]] = {}
    for session, stretch in stretches:
        by_session.setdefault(session, []).append(stretch)
    for session in sorted(by_session, key=lambda session: -session.ended):
        if session.project not in notes:
            only = MemoryFilter(projects=(session.project,), kinds=KINDS)
            notes[session.project] = sum(memory_queries.count_by_kind(store.index, only).values())
        unread = by_session[session]
        positions = [at for part in unread for at in captures_in(store.index, session.key, part)]
        destination = router.provider_of(session)
        size, requests = _cost(store, destination, positions, notes[session.project])
        if budget is not None and (result.bytes + size) / _BYTES_IN_A_TOKEN > budget:
            break
        notes[session.project] += _NOTES_FROM_A_SESSION
        result.sessions.append(session)
        result.events += len(positions)
        result.bytes += size
        result.requests += requests
        days[session.ended // DAY] += size
    result.left_out = len(by_session) - len(result.sessions)
    result.tokens_a_day = int(median(days.values()) / _BYTES_IN_A_TOKEN) if days else 0
    return result


def agree(store: Store, sessions: Sequence[Session], provider: Provider, *, again: bool) -> None:
    """Record that each session, as it is now, may be sent to its provider's present destination."""
    router = Router(store, provider)
    agreements = (
        ExtractionAgreed(
            agent=session.agent,
            session=session.id,
            project=session.project,
            through=session.last_position,
            destination=router.provider_of(session).destination,
            again=again,
        )
        for session in sessions
    )
    store.append([Draft(agreement) for agreement in agreements])


def _cost(store: Store, provider: Provider, positions: list[int], notes: int) -> tuple[int, int]:
    """The bytes and the requests for one session, in a project with so many notes."""
    limit = store.settings.extract.request_target_bytes
    if provider.kind == "openai":
        limit = min(limit, provider.openai.context_bytes)
    fixed = len(model_request.instructions()) + len(msgspec.json.encode(model_reply.SCHEMA))
    fixed += min(model_request.MOST_NOTE_BYTES, notes * _BYTES_OF_A_NOTE, (limit - fixed) // 2)
    steps = filter_steps(store, load_steps(store.ledger, positions)).steps
    size = sum(entry.size for entry in digest(steps, store.redactor))
    requests = ceil(size / (limit - fixed))
    return size + requests * fixed, requests
