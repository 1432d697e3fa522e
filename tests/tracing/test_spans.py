import contextlib
import json
import os
import signal
import subprocess
import sys
from unittest import mock

import pytest

from lorelog import tracing
from lorelog.config.settings import Tracing
from lorelog.tracing import recording
from tests.support.collector import Collector, facts_of
from tests.support.devices import Household
from tests.support.machine import eventually
from tests.support.mcp import McpClient
from tests.support.providers import Http, ModelServer, memory, reply
from tests.support.transcripts import Claude

ERROR = 2


@pytest.fixture
def collector():
    with contextlib.closing(Collector()) as collector:
        yield collector


def check_of(machine):
    checks = json.loads(machine.cli("doctor", "--json")[1])["checks"]
    return next((check for check in checks if check["name"] == "tracing"), None)


def test_hooks_recall_jobs_and_sync_arrive_without_a_word_of_the_users(tmp_path, collector):
    with Household(tmp_path) as house:
        laptop, model = house.laptop, ModelServer().start()
        house.callback(model.stop)
        model.script += [reply(memory("marker_lesson needs marker_fix"))]
        model.usual = Http(400, b'{"error": {"message": "marker_refusal"}}')
        model.choose_on(laptop, tracing=collector.settings | {"sql": True})
        laptop.environment["OTEL_RESOURCE_ATTRIBUTES"] = "user=marker_variable"
        laptop.read(Claude(laptop, session="marker_session").prompt("marker_prompt"))
        laptop.read(Claude(laptop).prompt("marker_other"))
        laptop("sweep")
        laptop.sync()
        laptop.wake()
        assert "marker_fix" in laptop.prompt("Why does marker_lesson need marker_fix?")
        laptop.hook("marker_event", session_id="marker_session")
        with McpClient(laptop) as client:
            client.call("memory_search", query="marker_lesson")
            client.call("session_search", query="marker_prompt")

        hook = collector.awaited("hook", agent="claude", event="UserPromptSubmit")
        (recall,) = (span for span in collector.spans if span.parent_span_id == hook.span_id)
        assert (recall.name, recall.trace_id) == ("recall.context", hook.trace_id)
        assert facts_of(recall)["characters"] > 0 and not hook.parent_span_id
        took = (recall.end_time_unix_nano - recall.start_time_unix_nano) / 1000
        assert facts_of(recall)["sql_statements"] > 1
        assert 0 < facts_of(recall)["sql_microseconds"] < took
        assert hook.start_time_unix_nano <= recall.start_time_unix_nano
        assert recall.start_time_unix_nano < recall.end_time_unix_nano <= hook.end_time_unix_nano
        collector.awaited("hook", event="other")
        collector.awaited("recall.search", hits=1, backend="fts")
        collector.awaited("recall.sessions", hits=1)
        assert collector.awaited("job.extract", memories=1).status.code != ERROR
        (failed, *_) = eventually(lambda: [s for s in collector.spans if s.status.code == ERROR])
        assert failed.name == "job.extract" and facts_of(failed)["error"]
        assert (
            eventually(lambda: [s for s in collector.spans if facts_of(s).get("sent")])[0].name
            == "sync.round"
        )
        assert check_of(laptop)["status"] == "ok"
    for text in ("marker", "laptop", "shop", str(tmp_path)):
        assert text.encode() not in collector.received


def test_a_text_that_slips_in_and_an_errors_message_stay_out(collector):
    stop = tracing.start(Tracing(True, f"{collector.url}/v1/traces/"), pytest.fail)
    with pytest.raises(KeyError), tracing.span("job.test", title="marker words", count=3):
        raise KeyError("marker")
    stop()
    span = collector.awaited("job.test")
    assert facts_of(span) == {"title": "other", "count": 3, "error": "internal"}
    assert b"marker" not in collector.received


def test_a_sender_that_is_stuck_or_dead_holds_nothing_up(collector):
    recorder = recording.SpanRecorder(collector.url)

    def trace(name, times=1):
        for _ in range(times):
            with recorder.span(name, {}):
                pass

    trace("job.first")
    stuck = recorder._sender
    try:
        os.kill(stuck.pid, signal.SIGSTOP)
        trace("job.flood", 5_000)  # Far more than a pipe holds.
    finally:
        stuck.kill()
        stuck.wait()
    trace("job.lost")
    assert recorder._sender is None
    recorder._next_start = 0
    trace("job.later")
    recorder.close()
    collector.awaited("job.later")


def test_a_command_ends_while_the_collector_has_yet_to_answer(machine, collector):
    collector.may_answer.clear()
    machine.configure(tracing=collector.settings)
    with mock.patch.object(subprocess.Popen, "wait", side_effect=AssertionError):
        machine.search("anything")
    collector.awaited("recall.search")
    collector.close()
    assert machine.search("anything") == [] and check_of(machine)["status"] == "warn"


def test_while_it_is_off_nothing_is_imported_started_or_sent(machine, collector):
    machine.configure(tracing=collector.settings | {"enabled": False})
    script = """import sys, lorelog.service.server, lorelog.mcp.server
from lorelog.cli.main import run
assert run(["recall", "search", "x"]) == run(["sweep"]) == run(["mcp"]) == 0
print([name for name in sys.modules if name.startswith(("opentelemetry", "lorelog.tracing."))])"""
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=machine.environment, input=b""
    )
    assert printed.endswith(b"\n[]\n")
    assert check_of(machine) is None and collector.received == b""


def test_without_the_extra_work_goes_on_and_the_cause_is_named(machine, collector):
    id = machine.save("Use pnpm")
    machine.configure(tracing=collector.settings)
    with mock.patch.dict(sys.modules, {"opentelemetry.sdk": None}):
        status, out, err = machine.cli("recall", "search", "pnpm")
        assert status == 0 and id in out and "`tracing` extra" in err
        assert machine.error("config", "validate")["code"] == "missing_extra"
        check = check_of(machine)
    assert check["status"] == "fail" and ".[tracing]" in check["fix"]


@pytest.mark.parametrize(
    ("endpoint", "cause"),
    [
        ("https://collector.example.com", "not this machine"),
        ("http://127.0.0.1.example.com:4318", "not this machine"),
        ("http://user:secret@127.0.0.1:4318", "no password"),
        ("http://example.com\\@127.0.0.1", "must look like"),
        ("127.0.0.1:4318", "must look like"),
        ("http://127.0.0.1:99999", "out of range"),
    ],
)
def test_an_address_that_is_not_plainly_this_machines_is_refused(machine, endpoint, cause):
    machine.configure(tracing={"endpoint": endpoint})
    message = machine.error("config", "validate")["message"]
    assert cause in message and "secret" not in message
    if cause == "not this machine":
        machine.configure(tracing={"endpoint": endpoint, "allow_remote": True})
        assert machine("config", "validate")["ok"]
