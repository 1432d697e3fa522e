"""Lists extraction jobs, and chooses and queues the past sessions that a person asks to distil."""

from collections.abc import Callable, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.kinds import Distilled
from lorelog.config.providers import Provider
from lorelog.extract import history_budget, jobs
from lorelog.extract.jobs import ExtractionJob
from lorelog.extract.rule_extractor import distil_sessions
from lorelog.llm.routing import Router
from lorelog.sessions import catalogue
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.times import SECOND
from projections import extraction, session_queries
from projections.extraction import Stretch
from projections.session_queries import Session, SessionFilter
from projections.sessions import session_key


class JobView(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    status: str
    agent: str
    session: str
    project: str
    provider: str
    events: int | None = None
    attempts: int = 0
    retry_at: str | None = None
    error: dict[str, str] | None = None
    finished: str | None = None
    requests: int = 0
    sent_bytes: int = 0
    memories: int = 0
    event_filter: dict[str, int] = {}


class SessionsToRead(msgspec.Struct, kw_only=True):
    for_a_model: list[tuple[Session, Stretch]] = []
    for_the_rules: list[Session] = []
    again: bool = False


def listing(store: Store, most_finished: int) -> list[JobView]:
    """List the waiting jobs, and then the latest finished ones."""
    return [*map(_waiting, jobs.queue(store)), *_finished(store, most_finished)]


def held(store: Store, only: SessionFilter) -> SessionsToRead:
    """Choose the imported sessions that no model reads until the user agrees."""
    keys = {session.key for session in session_queries.newest(store.index, only, -1)}
    found = (job for job in jobs.queue(store) if job.standing == "held" and job.session.key in keys)
    return SessionsToRead(for_a_model=[(job.session, job.stretch) for job in found])


def to_rerun(store: Store, ids: Sequence[str], only: SessionFilter) -> SessionsToRead:
    """Choose sessions to distil again: those that `ids` name, or else all that match the filter."""
    named = {session.key: session for id in ids for session in sessions_named(store, id)}
    work, router = SessionsToRead(again=True), Router(store)
    for session in named.values() or session_queries.newest(store.index, only, -1):
        if jobs.context_for_model(store, session, router.provider_of(session)):
            work.for_a_model.append((session, Stretch(0)))
        else:
            work.for_the_rules.append(session)
    return work


def start(
    store: Store, work: SessionsToRead, agreed: Sequence[Session], wake: Callable[[], None]
) -> int:
    """Queue the `agreed` sessions for a model, and run the rules. Return the memories made."""
    history_budget.agree(store, agreed, store.settings.provider, again=work.again)
    history_budget.agree(store, work.for_the_rules, Provider("rules"), again=work.again)
    keys = {session.key for session in agreed}
    jobs.retry(store, (job for job in jobs.queue(store) if job.session.key in keys))
    wake()
    return distil_sessions(store, (session.key for session in work.for_the_rules), finished=True)


def sessions_named(store: Store, id: str) -> list[Session]:
    """Find the sessions that a session's ID or a job's ID names."""
    if not id.startswith("job_"):
        parts = catalogue.find(store.index, id)
        catalogue.require_recorded(store.index, parts)
        return parts
    every = session_queries.newest(store.index, SessionFilter(), -1)
    if not (found := [session for session in every if jobs.id_of(session.key) == id]):
        raise LorelogError("not_found", f"There is no job `{id}`.", "See `lorelog extract jobs`.")
    return found


def _waiting(job: ExtractionJob) -> JobView:
    attempts, session = job.attempts, job.session
    return JobView(
        id=job.id,
        status=job.standing,
        agent=session.agent,
        session=session.id,
        project=session.project,
        provider=job.provider.kind,
        events=job.events,
        attempts=attempts.count,
        retry_at=times.iso(int(attempts.retry_at * SECOND)) if job.standing == "retrying" else None,
        error={"code": attempts.code, "message": attempts.message} if attempts.code else None,
    )


def _finished(store: Store, limit: int) -> list[JobView]:
    events = store.ledger.at(extraction.latest_passes(store.index, limit))
    return [
        JobView(
            id=jobs.id_of(session_key(done.project, done.agent, done.session)),
            status="done",
            agent=done.agent,
            session=done.session,
            project=done.project,
            provider=done.provider,
            finished=times.iso(event.header.at),
            requests=done.requests,
            sent_bytes=done.sent_bytes,
            memories=done.memories,
            event_filter=dict(done.left_out),
        )
        for event in sorted(events, key=lambda event: -event.position)
        if isinstance(done := event.body, Distilled)
    ]
