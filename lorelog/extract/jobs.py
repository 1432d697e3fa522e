"""The queue of sessions that a model has yet to read.

The ledger says what is left of each session, so the queue itself is never stored. `state.db` only
adds how attempts went, and which sessions should not wait until they fall quiet.
"""

import hashlib
import time
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from typing import Literal

import msgspec

from ledger.event import now
from lorelog.config.providers import Provider
from lorelog.extract import explicit_requests
from lorelog.extract.findings import load_steps
from lorelog.llm import scheduler
from lorelog.llm.provider import ModelFailure
from lorelog.llm.provider_choice import model_of
from lorelog.llm.routing import Router
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_of_stored, context_with_id
from lorelog.store import Store
from lorelog.store.state import State
from lorelog.text.times import SECOND
from projections import extraction, session_queries
from projections.extraction import OPEN_END, Stretch
from projections.session_queries import Session

MOST_ATTEMPTS = 4
QUIET_SECONDS = 1_800
"""How long a silent session takes to count as ended. Calls cost, so a short break is no end."""

_FIRST_RETRY_SECONDS = 30
_TURNS_WITH_A_REQUEST = 6
_GROWN = "grown "

JobState = Literal["held", "active", "pending", "running", "retrying", "failed"]


class Attempts(msgspec.Struct, frozen=True):
    count: int = 0
    """The attempts since the session last made progress, including any that never ended."""
    tried_at: float = 0
    retry_at: float = 0
    code: str = ""
    message: str = ""
    room: int = 0
    """The limit on the bytes of digest in a request, or 0 if none has been too large."""
    failed_through: int = 0
    """The position of the last event in the request that failed."""


class ExtractionJob(msgspec.Struct, frozen=True):
    """An unread stretch of a session. A session's jobs share an ID, and only one can be due."""

    session: Session
    context: ProjectContext
    stretch: Stretch
    events: int
    standing: JobState
    attempts: Attempts
    provider: Provider
    is_history: bool

    @property
    def id(self) -> str:
        return id_of(self.session.key)

    @property
    def has_failed(self) -> bool:
        """Whether the job's last attempt failed, and no other is under way."""
        is_marked = self.standing in ("failed", "retrying") or bool(self.attempts.code)
        return is_marked and self.standing != "running"


def id_of(session: int) -> str:
    return f"job_{hashlib.sha256(str(session).encode()).hexdigest()[:12]}"


def queue(store: Store) -> list[ExtractionJob]:
    """All extraction jobs, oldest first, with imported history after live sessions."""
    store.index.refresh()
    return _queue_of(store, _unfinished(store))


def queue_sample(store: Store, most: int) -> list[ExtractionJob]:
    """A bounded part of the queue: the `most` latest sessions, and as many attempted ones."""
    sql = """SELECT session FROM jobs
             ORDER BY json_extract(CAST(attempts AS TEXT), '$.count') DESC LIMIT ?"""
    attempted = [key for (key,) in store.state.execute(sql, (most,))]
    latest = session_queries.latest_undistilled(store.index, most, attempted)
    return _queue_of(store, dict.fromkeys([*latest, *_with_gaps(store)[-most:]]))


def _queue_of(store: Store, sessions: Iterable[Session]) -> list[ExtractionJob]:
    context_of = cache(partial(context_with_id, store.index, store.settings))
    running = {job for _, job, _ in scheduler.in_progress(store.paths, store.state)}
    found, router = [], Router(store)
    for session in sessions:
        provider = router.provider_of(session)
        if context := _if_allowed(store, context_of(session.project), session, provider):
            found += jobs_of(store, session, context, provider, id_of(session.key) in running)
    return sorted(found, key=lambda job: (job.is_history, job.session.started))


def context_for_model(
    store: Store, session: Session, provider: Provider | None = None
) -> ProjectContext | None:
    """The session's project context if a model is to distil the session, and otherwise None."""
    provider = provider or Router(store).provider_of(session)
    context = context_with_id(store.index, store.settings, session.project)
    return _if_allowed(store, context, session, provider)


def _if_allowed(
    store: Store, context: ProjectContext | None, session: Session, provider: Provider
) -> ProjectContext | None:
    if context is None or provider.kind == "rules":
        return None
    context = context_of_stored(store.index, context, session.agent, session.id)
    return None if context.denial(gate.to_model(provider)) else context


def jobs_of(
    store: Store,
    session: Session,
    context: ProjectContext,
    provider: Provider,
    is_running: bool = False,
) -> list[ExtractionJob]:
    """A session's held and failed jobs, followed by its first job that can run, if any."""
    stuck: list[ExtractionJob] = []
    ready: list[ExtractionJob] = []
    for stretch in extraction.unread(store.index, session.key):
        for job in _parts(store, session, context, provider, stretch, is_running and not ready):
            (stuck if job.standing in ("held", "failed") else ready).append(job)
    return stuck + ready[:1]


def _parts(
    store: Store,
    session: Session,
    context: ProjectContext,
    provider: Provider,
    rest: Stretch,
    is_running: bool,
) -> Iterator[ExtractionJob]:
    """Split an unread stretch into jobs, so that a held or a failed part blocks no later one.

    Only one failed part is passed over, since two in a row are the provider's fault.
    """
    index, key, has_failed = store.index, session.key, False
    agreed = extraction.agreed_through(index, key)
    while extraction.count_in(index, key, rest):
        attempts, end = _noted(store.state, key, rest.after), rest.through
        standing: JobState
        if held := extraction.last_held(index, key, rest, provider.destination):
            standing, end = "held", held
        elif attempts.count >= MOST_ATTEMPTS and attempts.failed_through and not has_failed:
            standing = "failed"
            end = min(end, attempts.failed_through)
            has_failed = True
        elif is_running:
            standing = "running"
        else:
            standing = _standing(store, session, rest, attempts)
        part, rest = Stretch(rest.after, end), Stretch(end, rest.through)
        events, is_history = extraction.count_in(index, key, part), part.after < agreed
        yield ExtractionJob(
            session, context, part, events, standing, attempts, provider, is_history
        )


def _standing(store: Store, session: Session, stretch: Stretch, attempts: Attempts) -> JobState:
    if attempts.count >= MOST_ATTEMPTS:
        return "failed"
    if attempts.retry_at > time.time():
        return "retrying"
    active = (session.ended, store.state.milestone(f"{_GROWN}{session.key}") or 0)
    is_quiet = all(abs(now() - at) >= QUIET_SECONDS * SECOND for at in active)
    is_over = stretch.through != OPEN_END or is_quiet
    sql = "SELECT 1 FROM urged WHERE session = ? AND through > ?"
    events = extraction.count_in(store.index, session.key, stretch)
    is_due = is_over or events >= store.settings.extract.checkpoint_events
    is_due = is_due or bool(store.state.execute(sql, (session.key, stretch.after)))
    return "pending" if is_due else "active"


def make_due(store: Store, keys: Iterable[int]) -> None:
    """Make these sessions' unread captures due now, without waiting for them to fall quiet."""
    sessions = filter(None, (session_queries.get(store.index, key) for key in keys))
    rows = [(session.key, session.last_position) for session in sessions]
    store.state.execute_many("INSERT OR REPLACE INTO urged VALUES (?, ?)", rows)


def note_growth(store: Store, keys: Iterable[int]) -> int:
    """Record that live sessions have grown, and save and count their requests to remember.

    The time is noted by this machine's clock, since that of a transcript may be far off.
    """
    made = 0
    for session in filter(None, (session_queries.get(store.index, key) for key in keys)):
        store.state.set_milestone(f"{_GROWN}{session.key}", now())
        if context := context_for_model(store, session):
            after = session_queries.progress(store.index, session.key).distilled
            spoken = extraction.last_spoken(store.index, session.key, after, _TURNS_WITH_A_REQUEST)
            steps = load_steps(store.ledger, spoken)
            made += explicit_requests.save_requests(store, context, steps)
    return made


def note(state: State, session: int, after: int, attempts: Attempts) -> None:
    row = (session, after, msgspec.json.encode(attempts))
    state.execute("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?)", row)


def after_failure(attempts: Attempts, failure: ModelFailure) -> Attempts:
    """Update `attempts`, which counts this one, for a failure. Only the job's faults count."""
    count = attempts.count
    retry_at = time.time() + _FIRST_RETRY_SECONDS * 4 ** (attempts.count - 1)
    if failure.is_account_fault or failure.code == "interrupted":
        count, retry_at = count - 1, 0
    elif failure.is_request_fault:
        count = MOST_ATTEMPTS  # It was refused, or was as small as requests get.
    changes = {"code": failure.code, "message": failure.message}
    return msgspec.structs.replace(attempts, count=count, retry_at=retry_at, **changes)


def retry(store: Store, jobs: Iterable[ExtractionJob]) -> None:
    keys = {job.session.key for job in jobs}
    store.state.execute_many("DELETE FROM jobs WHERE session = ?", [(key,) for key in keys])
    make_due(store, keys)


def retry_failed(store: Store, only: Collection[str] | None = None) -> int:
    """Retry the failed jobs, or `only` those IDs, and end any pause that failures caused."""
    failed = (job for job in queue(store) if job.has_failed)
    retry(store, chosen := [job for job in failed if only is None or job.id in only])
    for provider in providers_in_use(store, queue(store)):
        admitting = scheduler.Scheduler(store, model_of(provider, store.paths))
        admitting.change(lambda account: account.allowed_to_retry(time.time()))
    return len(chosen)


def forget_finished(store: Store) -> int:
    waiting = {session.key for session in _unfinished(store)}
    noted = store.state.execute("SELECT session FROM jobs UNION SELECT session FROM urged")
    finished = [(key,) for (key,) in noted if key not in waiting]
    for table in ("jobs", "urged") if finished else ():
        store.state.execute_many(f"DELETE FROM {table} WHERE session = ?", finished)
    long_ago = now() - QUIET_SECONDS * SECOND
    store.state.execute(
        "DELETE FROM milestones WHERE name GLOB ? AND value < ?", (f"{_GROWN}*", long_ago)
    )
    return len(finished)


def providers_in_use(store: Store, waiting: Iterable[ExtractionJob]) -> list[Provider]:
    """The model providers that are chosen or have jobs. An unused one need not be installed."""
    chosen = store.settings.provider
    kinds = {chosen.kind, *(job.provider.kind for job in waiting)}
    return [provider for provider in chosen.models if provider.kind in kinds]


def _unfinished(store: Store) -> list[Session]:
    behind = session_queries.unfinished(store.index, summarised=False)
    return [*dict.fromkeys([*behind, *_with_gaps(store)])]


def _with_gaps(store: Store) -> list[Session]:
    keys = extraction.with_gaps(store.index)
    return [*filter(None, (session_queries.get(store.index, key) for key in keys))]


def _noted(state: State, session: int, after: int) -> Attempts:
    sql = "SELECT attempts FROM jobs WHERE session = ? AND after = ?"
    rows = state.execute(sql, (session, after))
    return msgspec.json.decode(rows[0][0], type=Attempts) if rows else Attempts()
