import threading
import time
from contextlib import ExitStack

import pytest

from lorelog.llm.provider import QuotaWindow
from lorelog.llm.provider_choice import model_of
from lorelog.llm.scheduler import Lease, Scheduler
from lorelog.service.workers import runner
from lorelog.store import crashes
from lorelog.store.live_settings import LiveSettings
from tests.support.machine import eventually
from tests.support.providers import reply, talk, waiting


@pytest.fixture
def scheduler(machine, model):
    """Makes schedulers that share nothing but the data directory, as processes would."""
    with ExitStack() as stack:

        def make(has_quota=False, **rules):
            model.choose_on(machine, scheduler=rules)
            store = stack.enter_context(machine.store())
            chosen = model_of(store.settings.provider, store.paths)
            chosen.has_quota = has_quota
            return Scheduler(store, chosen)

        yield make


def outcome(admission):
    if isinstance(admission, Lease):
        with admission:
            return "admitted"
    return admission.reason


def test_several_processes_keep_to_one_limit_and_send_each_session_once(machine, model):
    model.choose_on(machine, scheduler={"concurrency": 2})
    for number in range(8):
        talk(machine, f"Session {number}", cwd=machine.folder(f"project {number}"))
    under_way, counts, both = [], [], threading.Event()

    def slowly(document):
        under_way.append(document)
        counts.append(len(under_way))
        if len(under_way) == 2:
            both.set()
        both.wait(20)
        time.sleep(0.15)
        under_way.remove(document)
        return reply()

    model.usual = slowly
    sweeps = [machine.start("sweep") for _ in range(3)]
    assert [sweep.communicate(timeout=60) and sweep.returncode for sweep in sweeps] == [0, 0, 0]
    assert (max(counts), sorted(model.texts)) == (2, [f"Session {number}" for number in range(8)])


def test_the_daily_limit_counts_retries_and_ends_at_midnight(machine, model, monkeypatch):
    model.choose_on(machine, scheduler={"extract": {"daily_limit": 3}})
    for _ in range(3):
        talk(machine)
    model.script = ["nonsense"]
    machine("sweep")
    assert machine("sweep")["extraction"]["reason"] == "daily_limit"
    assert (len(model.requests), len(waiting(machine))) == (3, 1)
    assert "today's limit is reached" in machine.cli("status")[1]
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert machine("sweep")["extraction"]["waiting"] == 0


def test_a_slot_is_borrowed_only_while_its_owner_has_nothing_waiting(scheduler):
    one, other = scheduler(), scheduler()
    with ExitStack() as held:
        for _ in range(3):
            held.enter_context(one.admit("extract"))
        with one.admit("extract"):
            assert [outcome(other.admit(worker)) for worker in ("judge", "planner")] == [
                "no_slot"
            ] * 2
        assert [outcome(one.admit(w)) for w in ("extract", "judge", "extract")] == [
            "no_slot",
            "admitted",
            "admitted",
        ]


def test_a_worker_is_capped_and_a_job_has_one_lease(scheduler):
    one = scheduler(extract={"max_concurrency": 2})
    with one.admit("extract", "a"):
        assert outcome(one.admit("extract", "a")) == "running"
        with one.admit("extract", "b"):
            assert [outcome(one.admit(worker)) for worker in ("extract", "judge")] == [
                "no_slot",
                "admitted",
            ]


def test_a_lease_outlasts_sleep(scheduler, monkeypatch):
    one, other = scheduler(), scheduler()
    with one.admit("extract", "a"):
        next_week = time.time() + 7 * 86_400
        monkeypatch.setattr(time, "time", lambda: next_week)
        assert outcome(other.admit("extract", "a")) == "running"


@pytest.mark.parametrize(
    ("used", "resets_in", "age", "unknown_quota", "expected"),
    [
        (79, 900, 0, "pause", "admitted"),
        (80, 900, 0, "continue", "quota_reserve"),
        (80, 900, 600, "continue", "quota_reserve"),
        (80, 900, 901, "continue", "admitted"),
        (10, 900, 121, "continue", "admitted"),
        (10, 900, 121, "pause", "quota_unknown"),
    ],
)
def test_the_quota_reserve(scheduler, monkeypatch, used, resets_in, age, unknown_quota, expected):
    one, now = scheduler(has_quota=True, unknown_quota=unknown_quota), time.time()
    one.note_quota([QuotaWindow("week", 5), QuotaWindow("hours", used, now + resets_in)])
    monkeypatch.setattr(time, "time", lambda: now + 0.5 + age)
    assert outcome(one.admit("extract")) == expected
    one.note_quota([QuotaWindow("hours", 1)])
    assert outcome(one.admit("extract")) == "admitted"


def test_a_person_can_have_a_stale_low_reading_taken_again(machine, scheduler, monkeypatch):
    one, now = scheduler(has_quota=True), time.time()
    monkeypatch.setattr(time, "time", lambda: now - 600)
    one.note_quota(low := [QuotaWindow("week", 100, now + 86_400)])
    monkeypatch.setattr(time, "time", lambda: now)
    machine("repair", "retry-jobs")
    assert outcome(one.admit("extract")) == "admitted"
    one.note_quota(low)
    machine("repair", "retry-jobs")
    assert outcome(one.admit("extract")) == "quota_reserve"


def test_a_crashing_worker_restarts_until_it_is_given_up_and_new_settings_revive_it(
    machine, monkeypatch
):
    class Crashing(runner.BackgroundWorker):
        steps = 0

        def step(self):
            self.steps += 1
            if self.steps <= runner.MOST_CRASHES:
                raise KeyError("a user's words")
            return 60

    monkeypatch.setattr(runner, "FIRST_RESTART_SECONDS", 0.001)
    with machine.store() as store:
        worker = Crashing("extract", machine.paths, LiveSettings(machine.paths.config_file))
        worker.start()
        eventually(lambda: crashes.of(store.state, "extract").standing == "given_up")
        worker.wake()
        assert "keeps crashing" in str(machine("doctor", status=1))
        assert worker.steps == runner.MOST_CRASHES
        machine.configure(log_level="warn")
        eventually(lambda: worker.steps > runner.MOST_CRASHES)
        worker.stop(patience=5)
    assert machine("doctor")["ok"]
