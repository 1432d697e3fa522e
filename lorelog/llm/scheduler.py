"""Admits calls to a model, for all processes that share a data directory.

A lease is a lock on a file, and has no time to run out. The kernel frees it when its holder dies,
and a machine that wakes from sleep finds no lease expired under a call that is still good.
"""

import hashlib
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, Self, TypeVar

import msgspec

from ledger.errors import LorelogError
from ledger.files import FileLock, make_private_directory
from lorelog.config.paths import Paths
from lorelog.config.providers import Allowance
from lorelog.llm import accounts
from lorelog.llm.accounts import ModelAccount, Wait
from lorelog.llm.provider import LanguageModel, ModelCall, ModelFailure, ModelRequest, QuotaWindow
from lorelog.policy.permits import Permit
from lorelog.store import Store, failure_log
from lorelog.store.state import State

Worker = Literal["extract", "judge", "planner", "consolidate"]
T = TypeVar("T")

DAY_SECONDS = 86_400
KEPT_DAYS = 90

_WAITING_SECONDS = 3.0
_QUOTA_EVERY_SECONDS = 60


class Scheduler:
    """Grants leases to call one model. Like its `store`, it is for one thread at a time."""

    def __init__(self, store: Store, model: LanguageModel) -> None:
        self.state, self.model, self.paths = store.state, model, store.paths
        settings = store.settings
        self._rules, self._judge = settings.scheduler, settings.recall_comparison.judge
        chosen = msgspec.json.encode(getattr(settings.provider, model.kind))
        self._settings = hashlib.sha256(chosen).hexdigest()[:16]

    @property
    def account(self) -> ModelAccount:
        return accounts.load(self.state, self.model.account, self._settings)

    def admit(self, worker: Worker, job: str = "") -> "Lease | Wait":
        """Return a lease, or the reason to wait, without blocking. A `job` gets only one."""
        make_private_directory(self.paths.leases)
        with self.state.scheduling:
            if wait := self.wait_for(worker, job):
                if wait.reason == "no_slot":
                    self.state.set_milestone(f"waiting {worker}", int(time.time() * 1000))
                return wait
            self.state.execute("DELETE FROM milestones WHERE name = ?", (f"waiting {worker}",))
            taken = {
                slot for (slot,) in self.state.execute("SELECT slot FROM leases WHERE NOT ended")
            }
            for slot in (slot for slot in range(self._rules.concurrency) if slot not in taken):
                # With `state.db` deleted under a running call, only the lock shows that call.
                if (lock := _slot(self.paths, slot)).acquire(0):
                    ((id,),) = self.state.execute(
                        """INSERT INTO leases (worker, job, account, slot, started)
                           VALUES (?, ?, ?, ?, ?) RETURNING id""",
                        (worker, job, self.model.account, slot, time.time()),
                    )
                    return Lease(self, id, lock)
            return Wait("no_slot")

    def await_lease(self, worker: Worker) -> "Lease":
        """Wait for a free slot and return its lease. Any other reason to wait raises an error."""
        self.read_quota(threading.Event())
        while isinstance(lease := self.admit(worker), Wait):
            if lease.reason != "no_slot":
                message = f"The model cannot be called now ({lease.reason.replace('_', ' ')})."
                raise LorelogError(lease.reason, message, "`lorelog status` says more.")
            time.sleep(_WAITING_SECONDS / 10)
        return lease

    def wait_for(self, worker: Worker, job: str = "") -> Wait | None:
        """Why `admit` would refuse now."""
        now = time.time()
        account = self.account
        running = in_progress(self.paths, self.state)
        if job and job in (job for _, job, _ in running):
            return Wait("running")
        if wait := account.wait(self.model, self._rules, now):
            return wait
        limits = (
            self._allowance(worker).daily_limit,
            self._judge.daily_budget if worker == "judge" else 0,
        )
        if any(0 < limit <= admitted_today(self.state, worker) for limit in limits):
            return Wait("daily_limit", now - now % DAY_SECONDS + DAY_SECONDS)
        # An account that has failed, or whose quota is unknown, is tried with one call at a time.
        is_doubted = account.failures or account.may_take_a_reading
        if is_doubted and self.model.account in (name for _, _, name in running):
            return Wait("no_slot")
        has_room = self._has_room(worker, Counter(worker for worker, _, _ in running))
        return None if has_room else Wait("no_slot")

    def read_quota(self, stopping: threading.Event) -> None:
        """Refresh the account's quota, at most once a minute over all processes."""
        now = time.time()
        if self.model.has_quota and not 0 <= now - self.account.asked_at < _QUOTA_EVERY_SECONDS:
            self.change(lambda account: msgspec.structs.replace(account, asked_at=now))
            if windows := self.model.read_quota(ModelCall(stopping)):
                self.note_quota(windows)

    def note_quota(self, windows: Sequence[QuotaWindow]) -> None:
        self.change(lambda account: account.with_reading(windows, time.time()))

    def note_outcome(self, failure: ModelFailure | None) -> None:
        def noted(account: ModelAccount) -> ModelAccount:
            account = msgspec.structs.replace(account, may_take_a_reading=False)
            now = time.time()
            return (
                account.failed(failure, self._settings, now) if failure else account.recovered(now)
            )

        self.change(noted)

    def unpause(self) -> None:
        """End the pause that failures caused. One that the provider asked for stays."""
        self.change(lambda account: account.unpaused(time.time()))

    def account_wait(self) -> Wait | None:
        return self.account.wait(self.model, self._rules, time.time())

    def change(self, change: Callable[[ModelAccount], ModelAccount]) -> None:
        with self.state.scheduling:
            if (after := change(self.account)) != accounts.load(self.state, self.model.account):
                accounts.save(self.state, self.model.account, after)

    def _allowance(self, worker: Worker) -> Allowance:
        own = {"extract": self._rules.extract, "judge": self._rules.judge}
        return own.get(worker) or Allowance(self._rules.concurrency)

    def _has_room(self, worker: Worker, running: Counter[str]) -> bool:
        """Whether the worker may take a slot.

        Judging has a quarter of them and extraction the rest, and each may borrow those that the
        other is not waiting for.
        """
        total = self._rules.concurrency
        if running.total() >= total or running[worker] >= self._allowance(worker).max_concurrency:
            return False
        judging = max(1, total // 4) if total > 1 else 0
        shares = {"judge": judging, "extract": total - judging}
        if running[worker] < shares.get(worker, total):
            return True
        other = "extract" if worker == "judge" else "judge"
        waited = time.time() - (self.state.milestone(f"waiting {other}") or 0) / 1000
        return not (0 <= waited < _WAITING_SECONDS and running[other] < shares[other])


class Lease:
    """The right to call the model, for one job. Every call is counted before it is made."""

    def __init__(self, scheduler: Scheduler, id: int, lock: FileLock) -> None:
        self.scheduler, self._id, self._lock = scheduler, id, lock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        outcome = getattr(error, "code", "internal") if error else "done"
        try:
            sql = "UPDATE leases SET ended = ?, outcome = ? WHERE id = ?"
            self.scheduler.state.execute(sql, (time.time(), outcome, self._id))
        finally:
            self._lock.release()

    def ask(
        self,
        permit: Permit,
        request: ModelRequest,
        parse: Callable[[bytes], T],
        stopping: threading.Event,
        seconds: float = math.inf,
    ) -> T:
        """Call the model and parse its reply. A `ModelFailure` from `parse` is counted too."""
        scheduler, model = self.scheduler, self.scheduler.model
        assert permit.sink.provider == model.kind, "a permit is for one provider"
        permit.check()
        request = msgspec.structs.replace(request, text=permit.redact_json(request.text).decode())
        self._count(calls=1, sent=model.size_of(request))
        try:
            reply = model.ask(request, ModelCall(stopping, scheduler.note_quota, seconds))
            self._count(received=len(reply))
            parsed = parse(reply)
        except ModelFailure as failure:
            # Running out of the caller's own time or room says nothing about the account.
            if not (failure.code == "interrupted" or failure.is_request_fault):
                failure_log.log.warning("a call to the model failed: %s", failure.code)
                scheduler.note_outcome(failure)
            raise
        scheduler.note_outcome(None)
        return parsed

    def _count(self, calls: int = 0, sent: int = 0, received: int = 0) -> None:
        self.scheduler.state.execute(
            """UPDATE leases SET calls = calls + ?, sent = sent + ?, received = received + ?
               WHERE id = ?""",
            (calls, sent, received, self._id),
        )


def in_progress(paths: Paths, state: State) -> list[tuple[str, str, str]]:
    """List each running lease's worker, job and account, and end those whose holders died."""
    running = []
    if not state.execute("SELECT 1 FROM leases WHERE NOT ended LIMIT 1"):
        return []
    make_private_directory(paths.leases)
    with state.scheduling:
        sql = "SELECT id, slot, worker, job, account FROM leases WHERE NOT ended"
        for id, slot, worker, job, account in state.execute(sql):
            if (lock := _slot(paths, slot)).acquire(0):
                lock.release()
                sql = "UPDATE leases SET ended = ?, outcome = ? WHERE id = ? AND NOT ended"
                state.execute(sql, (time.time(), "interrupted", id))
            else:
                running.append((worker, job, account))
    return running


def admitted_today(state: State, worker: str) -> int:
    """Count a worker's leases since midnight UTC, with retries, but none that made no call."""
    now = time.time()
    sql = "SELECT count(*) FROM leases WHERE worker = ? AND started >= ? AND (calls OR NOT ended)"
    return int(state.execute(sql, (worker, now - now % DAY_SECONDS))[0][0])


def forget_old(state: State) -> None:
    state.execute(
        "DELETE FROM leases WHERE ended AND ended < ?", (time.time() - KEPT_DAYS * DAY_SECONDS,)
    )


def use_since(state: State, since: float) -> tuple[int, int]:
    """Count the calls to models since a time in seconds, and the bytes sent and received."""
    sql = "SELECT total(calls), total(sent + received) FROM leases WHERE started >= ?"
    ((calls, exchanged),) = state.execute(sql, (since,))
    return int(calls), int(exchanged)


def _slot(paths: Paths, number: int) -> FileLock:
    return FileLock(paths.leases / f"slot-{number}.lock")
