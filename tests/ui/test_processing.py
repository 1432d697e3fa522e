import threading
import time
from contextlib import closing

from playwright.sync_api import expect

from lorelog.extract import jobs
from lorelog.llm import accounts
from lorelog.llm.provider import QuotaWindow
from lorelog.recall.embedding_backlog import BATCH
from lorelog.store import failure_log
from projections import session_queries
from tests.support.embedding_server import EmbeddingServer
from tests.support.machine import eventually
from tests.support.providers import memory, reply, talk, waiting
from tests.support.site import MARKUP, Caller, sign_in_link
from tests.support.transcripts import Claude


def give_up_on_all(machine, message):
    with machine.store() as store:
        attempts = jobs.Attempts(jobs.MOST_ATTEMPTS, code="bad_reply", message=message)
        for job in jobs.queue(store):
            jobs.note(store.state, job.session.key, job.stretch.after, attempts)


def test_it_is_calm_under_the_rules_and_keeps_itself_current(machine, tab):
    text = tab.open("/processing").text
    for part in ("No background work is failing", "lorelog init", "No model is called", "Ledger"):
        assert part in text
    assert "Jobs" not in text and "Spending" not in text
    machine("pause", cwd=machine.folder("<img src=x onerror=alert(3)>"))
    with machine.store() as store:
        store.state.report(failure_log.RETENTION, "disk_full")
    expect(tab.page.locator("#health")).to_contain_text("removed: disk full", timeout=20_000)
    assert "No background work is failing" not in tab.text and "lorelog sweep" in tab.text
    tab.assert_shows_as_text("Paused: <img src=x onerror=alert(3)>")
    tab.assert_accessible()

    tab.press("Run a full check")
    expect(tab.page.locator(".rows li", has_text="capture paused")).to_contain_text("warning")
    expect(tab.page.locator(".rows li", has_text="events, verified")).to_contain_text("passed")
    tab.assert_accessible()


def test_retrying_one_job_and_then_all(machine, model, tab):
    model.usual = reply(memory("Checkout is slow without the index"))
    for number in range(3):
        talk(machine, f"Why is checkout {number} slow?")
    give_up_on_all(machine, MARKUP)
    assert "Some jobs were given up" in tab.open("/processing").text
    tab.assert_shows_as_text()
    tab.assert_accessible()
    assert "1 job will be tried again" in tab.press("Retry").text
    eventually(lambda: len(waiting(machine)) == 2)
    assert len(model.requests) == 1
    assert "2 jobs will be tried again" in tab.press("Retry all").text
    eventually(lambda: not waiting(machine))
    assert "No session waits" in tab.open("/processing").text
    assert tab.page.locator("dt:text('Calls today') + dd").inner_text() == "3"
    (spent,) = machine("status")["admission"]["accounts"]
    assert f"On {spent['account']}" in tab.text


def test_a_long_queue_is_cut_but_shows_what_failed_and_why_it_waits(machine, model):
    oldest = Claude(machine)
    oldest.time = "2020-01-01T00:00:00Z"
    machine.read(oldest.prompt("Why is checkout slow?"))
    give_up_on_all(machine, "The reply was no JSON.")
    for number in range(30):
        Claude(machine).prompt(f"What does job {number} do?")
    machine("claude", "import", "--yes")
    (spent,) = machine("status")["admission"]["accounts"]
    with machine.store() as store:
        spare = accounts.ModelAccount().with_reading([QuotaWindow("weekly", 40.0)], time.time())
        accounts.save(store.state, spent["account"], spare)
    page = Caller(sign_in_link(machine)).sign_in().get("/ui/processing").text
    assert "31 sessions wait" in page and page.count(">held<") == 25
    assert oldest.session[:8] in page and "The reply was no JSON." in page
    assert "lorelog extract history" in page and "40% of the weekly quota" in page
    assert model.requests == []


def test_the_backlog_follows_whatever_changes_it(machine, model):
    def assert_level(count):
        with machine.store() as store:
            scanned = session_queries.unfinished(store.index, summarised=False)
            assert set(session_queries.latest_undistilled(store.index, 9)) == set(scanned)
            assert session_queries.count_undistilled(store.index) == len(scanned) == count

    first, second = talk(machine), talk(machine)
    assert_level(2)
    machine("repair", "reconcile")
    machine("sweep")
    assert_level(0)
    machine.read(first.prompt("And the basket?"))
    assert_level(1)
    machine("extract", "rerun", second.session, "--yes")
    assert_level(2)
    machine("erase", "--session", first.session, "--yes")
    assert_level(1)
    machine.assert_sound()


def test_a_missing_embedding_model_is_a_problem_with_a_fix(machine):
    machine.search_with(model_dir="nowhere")
    caller = Caller(sign_in_link(machine)).sign_in()
    eventually(lambda: "Vectors cannot be made" in caller.get("/ui/processing").text)
    assert "model is not loaded" in caller.get("/ui/processing").text


def test_vectors_show_their_progress(machine):
    with closing(EmbeddingServer()) as server:
        for number in range(BATCH + 4):
            machine.save(f"Queue number {number} drains at noon")
        released = threading.Event()
        server.before_answering = lambda texts: len(texts) == 4 and released.wait(30)
        server.use_on(machine)
        caller = Caller(sign_in_link(machine)).sign_in()
        eventually(lambda: f"{BATCH} of {BATCH + 4} new" in caller.get("/ui/processing").text)
        released.set()
        eventually(lambda: "found by their meaning too" in caller.get("/ui/processing").text)
