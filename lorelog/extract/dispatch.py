"""Starts the jobs that are due, as many at once as the scheduler admits."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import msgspec

from ledger.errors import LorelogError, explained
from lorelog import tracing
from lorelog.config.providers import Provider
from lorelog.extract import jobs, status
from lorelog.extract.jobs import ExtractionJob
from lorelog.extract.model_extractor import Extractor
from lorelog.llm.accounts import Wait
from lorelog.llm.provider import LanguageModel, ModelFailure
from lorelog.llm.provider_choice import model_of
from lorelog.llm.scheduler import Lease, Scheduler
from lorelog.store import Store, failure_log
from projections import session_queries

_TICK_SECONDS = 0.5
_MAY_RUN = ("active", "pending", "retrying")


class DispatchResult(msgspec.Struct):
    jobs: int = 0
    """The number of jobs that finished, or used up a turn."""
    memories: int = 0
    failed: int = 0
    waiting: int = 0
    held: int = 0
    reason: str | None = None
    error: dict[str, str] | None = None


class Dispatcher:
    """Runs extraction jobs, each with a thread and a store of its own."""

    def __init__(self, stopping: threading.Event, on_ending: Callable[[], None]) -> None:
        self.summary = DispatchResult()
        self.failed: set[str] = set()
        self.crash: Exception | None = None
        """The last failure that was not the provider's."""
        self._stopping, self._on_ending = stopping, on_ending
        self._threads: dict[str, threading.Thread] = {}
        """The threads by project. Its sessions are read one by one, so each sees earlier notes."""
        self._models: dict[str, tuple[Provider, LanguageModel]] = {}
        self._counting = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return any(thread.is_alive() for thread in list(self._threads.values()))

    def start(
        self,
        store: Store,
        queue: Sequence[ExtractionJob],
        due: Iterable[ExtractionJob],
        stamp: int | None,
    ) -> Wait | None:
        """Start the due jobs that can run, and return why others wait.

        `stamp` identifies the settings that the jobs run under.
        """
        self._threads = {id: thread for id, thread in self._threads.items() if thread.is_alive()}
        running = (job.context.project.id for job in queue if job.standing == "running")
        busy, waits, has_started = {*self._threads, *running}, dict[str, Wait](), False
        for job in _in_fair_order(due):
            project, kind = job.context.project.id, job.provider.kind
            if project in busy or kind in waits or self._stopping.is_set():
                continue
            wait = self._start(store, job, stamp)
            has_started = has_started or wait is None
            if wait is None or wait.reason == "running":
                busy.add(project)
            else:
                waits[kind] = wait
        first = min(waits.values(), key=lambda wait: wait.reason != "no_slot", default=None)
        return None if has_started and first and first.reason != "no_slot" else first

    def model_for(self, store: Store, provider: Provider) -> LanguageModel:
        """The provider's model, cached unless it has a key to reread. Raises `ModelFailure`."""
        known = self._models.get(provider.kind)
        if known is None or known[0] != provider or provider.kind == "openai":
            known = self._models[provider.kind] = (provider, model_of(provider, store.paths))
        return known[1]

    def _start(self, store: Store, job: ExtractionJob, stamp: int | None) -> Wait | None:
        try:
            model = self.model_for(store, job.provider)
        except ModelFailure as failure:
            self.summary.error = failure.as_json()
            return Wait(failure.code)
        Scheduler(store, model).read_quota(self._stopping)
        own = Store(store.paths, store.settings)
        lease = Scheduler(own, model).admit("extract", job.id)
        if not isinstance(lease, Lease):
            own.close()
            return lease
        arguments = (own, job, lease, stamp)
        thread = threading.Thread(target=self._run, args=arguments, name="job", daemon=True)
        self._threads[job.context.project.id] = thread
        thread.start()
        return None

    def join(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def _run(self, store: Store, job: ExtractionJob, lease: Lease, stamp: int | None) -> None:
        extractor, error = None, None
        with store:
            try:
                kind = job.provider.kind
                with lease, tracing.span("job.extract", job=job.id, provider=kind) as span:
                    store.index.refresh()  # Another process may have had its turn since we looked.
                    session = session_queries.get(store.index, job.session.key) or job.session
                    for fresh in jobs.jobs_of(store, session, job.context, job.provider)[-1:]:
                        is_as_seen = (fresh.stretch, fresh.attempts) == (job.stretch, job.attempts)
                        if not is_as_seen or fresh.standing == "held":
                            break
                        extractor = Extractor(store, fresh, lease, self._stopping, stamp)
                        extractor.run()
                        span.note(events=fresh.events, memories=extractor.memories)
            except ModelFailure as failure:
                error = failure
            except Exception as crash:  # noqa: BLE001 - other jobs go on
                failure_log.log_failure("a job", crash)
                self.crash, cause = crash, explained(crash).code
                message = f"The job failed in lorelog itself ({cause})."
                error = ModelFailure("provider_error", message)
                with suppress(LorelogError):
                    _record_crash(store, job, error)
        with self._counting:
            self.summary.memories += extractor.memories if extractor else 0
            self.summary.jobs += bool(extractor and not error)
            if error:
                self._models.pop(job.provider.kind, None)  # Its program may be replaced.
                self.failed.add(job.id)
                self.summary.failed = len(self.failed)
                self.summary.error = error.as_json()
        self._on_ending()


def run_all_jobs(
    store: Store, reached: Callable[[int, int], None] = lambda done, total: None
) -> DispatchResult:
    """Run every job that may run, as a person asked, each until it is done or fails once.

    Back-off after failures is skipped. Limits, the quota reserve and a provider's pauses hold.
    What a session gains meanwhile is not waited for. `reached` is told the count of sessions.
    """
    stopping, ended = threading.Event(), threading.Event()
    dispatcher = Dispatcher(stopping, ended.set)
    summary, wait = dispatcher.summary, None
    stamp = store.paths.settings_stamp()
    try:
        first = jobs.queue(store)
        for provider in jobs.providers_in_use(store, first):
            try:
                model = dispatcher.model_for(store, provider)
            except ModelFailure as failure:
                summary.error = failure.as_json()
                continue
            Scheduler(store, model).unpause()
        ends = {job.id: job.session.last_position for job in first}
        total = sum(job.standing in (*_MAY_RUN, "running") for job in first)
        while True:
            was_busy, began = dispatcher.is_busy, time.monotonic()
            queue = [job for job in jobs.queue(store) if job.stretch.after < ends.get(job.id, 0)]
            queue = [job for job in queue if job.id not in dispatcher.failed]
            due = [job for job in queue if job.standing in _MAY_RUN]
            running = sum(job.standing == "running" for job in queue)
            reached(max(0, total - len(due) - running), total)
            is_outdated = store.paths.settings_stamp() != stamp
            wait = (
                Wait("new_settings") if is_outdated else dispatcher.start(store, queue, due, stamp)
            )
            if not (was_busy or running or (due and (wait is None or wait.reason == "no_slot"))):
                break
            ended.wait(max(_TICK_SECONDS, 10 * (time.monotonic() - began)))
            ended.clear()
    finally:
        stopping.set()
        dispatcher.join()
    status.record_lasting_problem(store, queue := jobs.queue(store))
    left = [job.standing for job in queue]
    summary.held = left.count("held")
    summary.failed = max(summary.failed, left.count("failed"))
    summary.waiting = len(left) - summary.held
    summary.reason = wait.reason if wait else None
    return summary


def _in_fair_order(due: Iterable[ExtractionJob]) -> list[ExtractionJob]:
    """Order jobs by project, with the project that has waited longest first."""
    projects: dict[str, list[ExtractionJob]] = {}
    for job in due:
        projects.setdefault(job.context.project.id, []).append(job)
    waiting = sorted(
        projects.values(), key=lambda own: (own[0].is_history, own[0].attempts.tried_at)
    )
    return [job for own in waiting for job in own]


def _record_crash(store: Store, job: ExtractionJob, crash: ModelFailure) -> None:
    """Record a crash as a failed attempt, even if none was counted yet or the job has moved on."""
    for noted in jobs.jobs_of(store, job.session, job.context, job.provider)[-1:]:
        attempts = msgspec.structs.replace(noted.attempts, count=max(1, noted.attempts.count))
        failed = jobs.after_failure(attempts, crash)
        jobs.note(store.state, job.session.key, noted.stretch.after, failed)
