"""Reports why extraction waits, what it has cost, and what is wrong, without calling a model."""

import time
from collections import Counter
from collections.abc import Sequence

import msgspec

from ledger.errors import LorelogError
from lorelog.extract import jobs
from lorelog.extract.jobs import ExtractionJob
from lorelog.llm import accounts, scheduler
from lorelog.llm.accounts import Wait
from lorelog.llm.provider import ModelFailure, QuotaWindow, hint_for
from lorelog.llm.provider_choice import model_of
from lorelog.llm.scheduler import DAY_SECONDS, Scheduler
from lorelog.store import Store, crashes, failure_log
from lorelog.text import times
from lorelog.text.times import SECOND

REASONS = {
    "no_slot": "other calls have every slot",
    "daily_limit": "today's limit is reached",
    "quota_reserve": "the account is down to its reserve",
    "quota_unknown": "the quota is unknown; `lorelog repair retry-jobs` allows one call to read it",
    "rate_limited": "the provider asked for a pause",
    "held": "imported history needs your agreement; see `lorelog extract history`",
    "active": "its sessions are still going on",
    "retrying": "an attempt failed, and will be made again",
    "failed": "jobs have failed; see `lorelog extract jobs`",
    "pending": "the service or `lorelog sweep` will take them",
    "restarting": "it crashed, and restarts soon",
    "given_up": "it keeps crashing; see `lorelog doctor`",
}


class WorkerReport(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    state: str
    """`idle`, `running`, `waiting` or `failing`."""
    reason: str | None
    until: str | None
    running: int
    concurrency: int
    completed_last_hour: int
    failed_last_hour: int
    last_progress: str | None
    crashes: int
    last_crash: str | None

    @property
    def summary(self) -> str:
        why = REASONS.get(self.reason or "") or (self.reason or "").replace("_", " ")
        until = f", until {times.shown(self.until, clock=True)}" if self.until else ""
        running = f" {self.running} of {self.concurrency}" if self.running else ""
        return f"{self.state}{running}{why and f': {why}'}{until}"


class AccountReport(msgspec.Struct, frozen=True, kw_only=True):
    account: str
    calls_today: int
    sent_bytes_today: int
    calls: int
    sent_bytes: int
    received_bytes: int
    """`calls`, `sent_bytes` and `received_bytes` cover the last `scheduler.KEPT_DAYS` days."""
    paused_until: str | None
    error: str | None
    quota: tuple[QuotaWindow, ...]
    quota_read_at: str | None


class Admission(msgspec.Struct, frozen=True):
    calls_in_use: int
    concurrency: int
    accounts: list[AccountReport]


class ExtractionStatus(msgspec.Struct, frozen=True):
    workers: list[WorkerReport]
    admission: Admission
    jobs: dict[str, int]


def report_of(store: Store, queue: Sequence[ExtractionJob] | None = None) -> ExtractionStatus:
    """Report on the workers, accounts and jobs. A given `queue` is used for the whole one."""
    rules = store.settings.scheduler
    queue = jobs.queue(store) if queue is None else queue
    running = Counter(worker for worker, _, _ in scheduler.in_progress(store.paths, store.state))
    chosen = _schedulers(store, queue)
    used = {row[0] for row in store.state.execute("SELECT DISTINCT worker FROM leases")}
    workers = [_worker(store, "extract", running["extract"], _why_jobs_wait(chosen, queue))]
    workers += [_worker(store, name, running[name], None) for name in sorted(used - {"extract"})]
    names = {row[0] for row in store.state.execute("SELECT DISTINCT account FROM leases")}
    names |= {each.model.account for each in chosen.values() if isinstance(each, Scheduler)}
    standings = Counter[str](job.standing for job in queue)
    spent = [_account(store, name) for name in sorted(names)]
    admission = Admission(running.total(), rules.concurrency, spent)
    return ExtractionStatus(workers, admission, dict(standings))


def extraction_error(store: Store, queue: Sequence[ExtractionJob]) -> LorelogError | None:
    """The error to show for extraction: a provider's failure, or else a given-up job's."""
    for chosen in _schedulers(store, queue).values():
        if isinstance(chosen, ModelFailure):
            return chosen
        if (account := chosen.account).code:
            return LorelogError(account.code, account.message, hint_for(account.code))
    for job in (job for job in queue if job.standing == "failed"):
        code = job.attempts.code or "interrupted"
        message = f"{job.id} was given up. {job.attempts.message or 'Each attempt was cut short.'}"
        return LorelogError(code, message, "See `lorelog extract jobs` and `repair retry-jobs`.")
    return None


def record_lasting_problem(store: Store, queue: Sequence[ExtractionJob]) -> None:
    """Record a lasting extraction problem, or clear it, for the warning at a session's start."""
    error, chosen = extraction_error(store, queue), _schedulers(store, queue).values()
    is_stuck = any(job.standing == "failed" for job in queue)
    lasts = is_stuck or any(isinstance(c, ModelFailure) or c.account.paused_until for c in chosen)
    code = error.code if error and lasts and error.code != "rate_limited" else None
    store.state.report(failure_log.EXTRACTION, code)


def _schedulers(
    store: Store, queue: Sequence[ExtractionJob]
) -> dict[str, Scheduler | ModelFailure]:
    """For each kind of provider in use, its scheduler, or why it cannot be built."""
    found: dict[str, Scheduler | ModelFailure] = {}
    for provider in jobs.providers_in_use(store, queue):
        try:
            found[provider.kind] = Scheduler(store, model_of(provider, store.paths))
        except ModelFailure as failure:
            found[provider.kind] = failure
    return found


def _why_jobs_wait(
    chosen: dict[str, Scheduler | ModelFailure], queue: Sequence[ExtractionJob]
) -> Wait | None:
    standings = {job.standing for job in queue} - {"running"}
    wanted = {job.provider.kind for job in queue if job.standing not in ("running", "held")}
    for kind, each in chosen.items():
        if isinstance(each, ModelFailure):
            return Wait(each.code)
        if kind in wanted and (wait := each.wait_for("extract")):
            return wait
    if not (chosen and standings):
        return Wait("no_provider") if standings else None
    first = next(s for s in ("pending", "retrying", "failed", "held", "active") if s in standings)
    retries = [job.attempts.retry_at for job in queue if job.standing == first == "retrying"]
    return Wait(first, min(retries, default=None))


def _worker(store: Store, name: str, running: int, wait: Wait | None) -> WorkerReport:
    rules, crashed = store.settings.scheduler, crashes.of(store.state, name)
    ((completed, failed, last),) = store.state.execute(
        """SELECT total(outcome = 'done' AND ended > ?2), total(outcome != 'done' AND ended > ?2),
                  max(ended * (outcome = 'done'))
           FROM leases WHERE worker = ?1 AND ended""",
        (name, time.time() - 3600),
    )
    own = getattr(rules, name, None)
    states = {"failing": crashed.standing, "running": running, "waiting": wait}
    return WorkerReport(
        name=name,
        state=next((state for state, holds in states.items() if holds), "idle"),
        reason=crashed.standing or (wait.reason if wait else None),
        until=_iso(wait.until if wait else None),
        running=running,
        concurrency=min(rules.concurrency, own.max_concurrency if own else rules.concurrency),
        completed_last_hour=int(completed),
        failed_last_hour=int(failed),
        last_progress=_iso(last),
        crashes=crashed.count,
        last_crash=times.iso(crashed.last_at) if crashed.last_at else None,
    )


def _account(store: Store, name: str) -> AccountReport:
    now, account = time.time(), accounts.load(store.state, name)
    (totals,) = store.state.execute(
        """SELECT total(calls * (started >= ?2)), total(sent * (started >= ?2)),
                  total(calls), total(sent), total(received) FROM leases WHERE account = ?1""",
        (name, now - now % DAY_SECONDS),
    )
    calls_today, sent_today, calls, sent, received = map(int, totals)
    return AccountReport(
        account=name,
        calls_today=calls_today,
        sent_bytes_today=sent_today,
        calls=calls,
        sent_bytes=sent,
        received_bytes=received,
        paused_until=_iso(account.paused_until if account.paused_until > now else None),
        error=account.code or None,
        quota=account.windows,
        quota_read_at=_iso(account.read_at),
    )


def _iso(seconds: float | None) -> str | None:
    return times.iso(int(seconds * SECOND)) if seconds else None
