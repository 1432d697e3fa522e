"""Starts the jobs that are due, as many at once as the scheduler admits."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from ledger.errors import LorelogError, explained
from lorelog import faults, tracing
from lorelog.extract import jobs, report
from lorelog.extract.accounts import Wait
from lorelog.extract.extractor import Extractor
from lorelog.extract.jobs import Job
from lorelog.extract.providers.choice import model_of
from lorelog.extract.providers.contract import Failure, Model
from lorelog.extract.scheduler import Lease, Scheduler
from lorelog.store import Store
from projections import session_queries

_TICK_SECONDS = 0.5


class Summary(msgspec.Struct):
    jobs: int = 0
    """That were finished, or took a turn."""
    memories: int = 0
    failed: int = 0
    waiting: int = 0
    held: int = 0
    reason: str | None = None
    error: dict[str, str] | None = None


class Dispatcher:
    """Each job has a thread, and a store, of its own."""

    def __init__(self, stopping: threading.Event, on_ending: Callable[[], None]) -> None:
        self.summary = Summary()
        self.failed: set[str] = set()
        self.crash: Exception | None = None
        """The last failure that was not the provider's."""
        self._stopping, self._on_ending = stopping, on_ending
        self._threads: dict[str, threading.Thread] = {}
        self._counting = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return any(thread.is_alive() for thread in list(self._threads.values()))

    def start(self, store: Store, model: Model, due: list[Job], stamp: int | None) -> Wait | None:
        """Returns why the rest of them wait. `stamp` is that of the store's settings."""
        self._threads = {id: thread for id, thread in self._threads.items() if thread.is_alive()}
        scheduler = Scheduler(store.paths, store.state, store.settings, model)
        if due or self._threads:
            scheduler.read_quota(self._stopping)
        for job in due:
            if job.id in self._threads or self._stopping.is_set():
                continue
            own = Store(store.paths, store.settings)
            lease = Scheduler(own.paths, own.state, own.settings, model).admit("extract", job.id)
            if isinstance(lease, Lease):
                thread = threading.Thread(
                    target=self._run, args=(own, job, lease, stamp), name="job", daemon=True
                )
                self._threads[job.id] = thread
                thread.start()
                continue
            own.close()
            if lease.reason != "running":
                return lease
        return None

    def join(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def _run(self, store: Store, job: Job, lease: Lease, stamp: int | None) -> None:
        extractor, error = None, None
        with store:
            try:
                kind = store.settings.provider.kind
                with lease, tracing.span("job.extract", job=job.id, provider=kind) as span:
                    store.index.refresh()  # Another process may have had its turn since we looked.
                    session = session_queries.get(store.index, job.session.key) or job.session
                    for fresh in jobs.jobs_of(store, session, job.site)[-1:]:
                        is_as_seen = (fresh.stretch, fresh.attempts) == (job.stretch, job.attempts)
                        if not is_as_seen or fresh.standing == "held":
                            break
                        extractor = Extractor(store, fresh, lease, self._stopping, stamp)
                        extractor.run()
                        span.note(events=fresh.events, memories=extractor.memories)
            except Failure as failure:
                error = failure
            except Exception as crash:  # noqa: BLE001 - other jobs go on
                faults.log_failure("a job", crash)
                self.crash, cause = crash, explained(crash).code
                error = Failure("provider_error", f"The job failed in lorelog itself ({cause}).")
                with suppress(LorelogError):
                    _hold_against(store, job, error)
        with self._counting:
            self.summary.memories += extractor.memories if extractor else 0
            self.summary.jobs += bool(extractor and not error)
            if error:
                self.failed.add(job.id)
                self.summary.failed = len(self.failed)
                self.summary.error = error.as_json()
        self._on_ending()


def work_off(store: Store) -> Summary:
    """For a person who asks: every job that may run, each until it is done or fails once.

    Back-off after failures is skipped. Limits, the quota reserve and a provider's pauses hold.
    What a session gains meanwhile is not waited for.
    """
    stopping, ended = threading.Event(), threading.Event()
    dispatcher = Dispatcher(stopping, ended.set)
    summary, wait = dispatcher.summary, None
    stamp = store.paths.settings_stamp()
    try:
        model = model_of(store.settings.provider, store.paths)
        scheduler = Scheduler(store.paths, store.state, store.settings, model)
        scheduler.change(lambda account: account.unpaused(time.time()))
        ends = {job.id: job.session.last_position for job in jobs.queue(store)}
        while True:
            was_busy = dispatcher.is_busy
            queue = [job for job in jobs.queue(store) if job.stretch.after < ends.get(job.id, 0)]
            queue = [job for job in queue if job.id not in dispatcher.failed]
            due = [job for job in queue if job.standing in ("active", "pending", "retrying")]
            is_outdated = store.paths.settings_stamp() != stamp
            wait = (
                Wait("new_settings") if is_outdated else dispatcher.start(store, model, due, stamp)
            )
            can_start = due and (wait is None or wait.reason == "no_slot")
            if not (was_busy or can_start or any(job.standing == "running" for job in queue)):
                break
            ended.wait(_TICK_SECONDS)
            ended.clear()
    except Failure as failure:
        wait, summary.error = Wait(failure.code), failure.as_json()
    finally:
        stopping.set()
        dispatcher.join()
    report.raise_alarm(store, queue := jobs.queue(store))
    left = [job.standing for job in queue]
    summary.held = left.count("held")
    summary.failed = max(summary.failed, left.count("failed"))
    summary.waiting = len(left) - summary.held
    summary.reason = wait.reason if wait else None
    return summary


def _hold_against(store: Store, job: Job, crash: Failure) -> None:
    """It may have come before the attempt was counted, or after the job had moved on."""
    for noted in jobs.jobs_of(store, job.session, job.site)[-1:]:
        attempts = msgspec.structs.replace(noted.attempts, count=max(1, noted.attempts.count))
        failed = jobs.after_failure(attempts, crash)
        jobs.note(store.state, job.session.key, noted.stretch.after, failed)
