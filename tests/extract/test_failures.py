"""A provider that fails costs few calls, loses no work, and is named."""

import json
import os
import select
import socket
import tempfile
import threading
import time
from pathlib import Path

import pytest

from lorelog.extract import jobs
from lorelog.llm import endpoint
from lorelog.llm.accounts import ModelAccount
from lorelog.llm.provider import ModelFailure, failure_for_status
from lorelog.system import sockets
from tests.support.machine import eventually
from tests.support.providers import (
    CUT_OFF,
    ONE_TURN,
    Http,
    SocketModelServer,
    completion,
    long_prompt,
    memory,
    reply,
    talk,
    verdict,
    waiting,
)
from tests.support.transcripts import Claude

GOOD = reply(memory("The cart needs prefetching"))
ECHO = "Why is checkout slow?"


@pytest.mark.parametrize(
    ("failure", "code"),
    [
        (f"Sure! {ECHO}", "bad_reply"),
        (Http(200, b"<html>"), "bad_reply"),
        ({"notes": [{"kind": ECHO}]}, "bad_reply"),
        (reply(memory("Sound"), memory("Invented", 9)), "bad_reply"),
        (reply(memory("Reaches out", replaces=["mem_aaaaaaaaaaaaaaaa"])), "bad_reply"),
        (CUT_OFF, "output_truncated"),
        (Http(200, completion("x" * 2_000)), "output_too_large"),
        (Http(401, {"error": ECHO}), "logged_out"),
        (Http(429, {"error": {"code": "insufficient_quota"}}), "logged_out"),
        (Http(307, Location="/v1/chat/completions"), "provider_unusable"),
        (Http(429, {"error": "Request too large for it on tokens per min"}), "input_too_large"),
        (Http(500, {"error": ECHO}), "provider_error"),
        ("hang", "timeout"),
    ],
)
def test_each_failure_is_named_saves_nothing_and_loses_nothing(machine, model, failure, code):
    model.choose_on(
        machine, {"timeout": "300ms" if failure == "hang" else "1m", "max_output_bytes": 1024}
    )
    talk(machine, ECHO)
    model.script = [model.hang if failure == "hang" else failure, GOOD]
    assert machine("sweep")["extraction"]["error"]["code"] == code
    assert (machine.titles(), len(model.requests), waiting(machine)[0]["error"]["code"]) == (
        [],
        1,
        code,
    )
    assert (verdict(machine)["status"], code.replace("_", " ") in verdict(machine)["summary"]) == (
        "fail",
        True,
    )
    assert [name for name in machine.files_holding(ECHO) if name.startswith("state")] == []
    assert machine("repair", "retry-jobs")["retried"] == 1
    machine("sweep")
    assert (machine.titles(), verdict(machine)["status"]) == (["The cart needs prefetching"], "ok")


def test_a_reply_in_a_fence_after_thinking_aloud_is_read(machine, model):
    talk(machine)
    model.script = [f"<think>Hm.</think>\n```json\n{json.dumps(GOOD)}\n```\n"]
    assert machine("sweep")["memories"] == 1


def test_nonsense_costs_a_job_four_calls_however_often_it_is_asked(machine, model):
    talk(machine)
    model.usual = "nonsense"
    for _ in range(7):
        machine("sweep")
    assert (len(model.requests), waiting(machine)[0]["status"]) == (jobs.MOST_ATTEMPTS, "failed")


@pytest.mark.parametrize(("failure", "most"), [(Http(401), 4), (Http(500), 6)])
def test_a_broken_provider_is_not_tried_with_every_session(machine, model, failure, most):
    for _ in range(20):
        talk(machine)
    model.usual = failure
    machine("sweep")
    first = len(model.requests)
    machine("sweep")
    assert (first <= most, len(model.requests) - first, len(waiting(machine))) == (True, 1, 20)


def test_a_pause_that_the_provider_asks_for_holds_until_it_ends(machine, model, monkeypatch):
    talk(machine)
    model.script = [Http(429, Retry_After="600"), GOOD]
    machine("sweep")
    machine("repair", "retry-jobs")
    assert machine("sweep")["extraction"]["reason"] == "rate_limited"
    assert (len(model.requests), verdict(machine)["status"]) == (1, "warn")
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert machine("sweep")["memories"] == 1


@pytest.mark.parametrize("status", [429, 500])
def test_a_provider_that_always_says_to_come_back_at_once_is_left_ever_longer(status):
    account, now, calls = ModelAccount(), 1_000.0, 0
    while now < 86_400:
        account, calls = (
            account.failed(failure_for_status(status, "It", now + 1), "", now),
            calls + 1,
        )
        now = account.paused_until
    assert calls < 20


def test_calls_that_fail_together_rest_the_account_as_one_does():
    account = ModelAccount()
    for _ in range(4):
        account = account.failed(failure_for_status(401, "It"), "", 1_000)
    assert account.paused_until == 1_060


def test_a_program_does_not_outlive_a_sweep_that_is_killed(machine):
    os.mkfifo(fifo := machine.home / "held open")
    (program := machine.home / "claude").write_text(f"#!/bin/sh\nread _\nsleep 30 >'{fifo}'")
    program.chmod(0o755)
    machine.configure(provider={"kind": "claudecli", "claudecli": {"binary": str(program)}})
    talk(machine)
    with machine.start("sweep") as sweep, fifo.open() as held:
        sweep.kill()
        assert select.select([held], [], [], 15)[0] == [held]  # Its writer is gone.


def test_a_kill_in_mid_job_costs_only_the_request_that_was_under_way(machine, model):
    model.choose_on(machine, ONE_TURN)
    talk(machine, *(long_prompt(f"Part {number}") for number in range(3)))
    model.script = [GOOD, model.hang]
    with machine.start("sweep") as sweep:
        eventually(lambda: len(model.requests) == 2)
        assert waiting(machine)[0]["status"] == "running"
        sweep.kill()
    machine("sweep")
    assert [text[:6] for text in model.texts] == ["Part 0", "Part 1", "Part 1", "Part 2"]
    assert (machine.titles(), waiting(machine)) == (["The cart needs prefetching"], [])
    machine.assert_sound()


def test_the_next_session_start_tells_of_a_lost_login_until_it_is_mended(machine, model):
    def warning():
        return machine.raw_hook(machine.payload("SessionStart")).get("systemMessage", "")

    model.usual = Http(401)
    machine.wake()
    machine.hook("SessionEnd", Claude(machine).prompt(ECHO))
    assert (
        eventually(warning)
        == "lorelog is not making memories (logged_out); nothing is lost. Run `lorelog doctor`."
    )
    model.usual = GOOD
    machine("repair", "retry-jobs")
    eventually(lambda: machine.titles() and "not making" not in warning())
    assert len(model.requests) == 2


def test_the_next_session_start_tells_of_transcripts_that_are_not_understood(machine):
    machine.wake()
    transcript = Claude(machine)
    transcript.path.write_text("not a record\n" * 5)
    machine.hook("Stop", transcript)
    eventually(lambda: "unknown_format" in str(machine.raw_hook(machine.payload("SessionStart"))))


@pytest.mark.parametrize(
    "openai",
    [
        {"base_url": "https://model.invalid/v1"},
        {"base_url": "http://model.invalid/v1", "allow_remote": True},
        {"base_url": "https://127.0.0.1.model.invalid/v1"},
    ],
)
def test_another_machine_gets_nothing_unless_allowed_and_all_else_goes_on(machine, model, openai):
    model.choose_on(machine, openai)
    talk(machine)
    assert machine.error("config", "validate")["code"] == "transport_refused"
    assert (
        machine("sweep")["extraction"]["reason"]
        == machine("status")["workers"][0]["reason"]
        == "transport_refused"
    )
    assert (len(waiting(machine)), machine.titles()) == (1, [])


@pytest.mark.parametrize(
    "openai",
    [
        {"api_key": "sk-1"},
        {"base_url": "http://me:sk-1@127.0.0.1/v1"},
        {"base_url": "localhost:1"},
        {"timeout": "soon"},
    ],
)
def test_a_key_in_the_settings_or_a_wrong_value_is_refused(machine, model, openai):
    model.choose_on(machine, openai)
    error = machine.error("config", "validate")
    assert ("provider.openai" in error["message"], "sk-1" in error["message"]) == (True, False)


@pytest.mark.parametrize(
    "openai",
    [
        {"api_key_env": "sk_1"},
        {"api_key_file": "sk_1"},
        {"api_key_file": "~nobody_here/key"},
        {"socket_path": "~nobody_here/llm.sock"},
    ],
)
def test_a_reference_to_nothing_is_named_and_not_quoted_as_it_may_be_the_key(
    machine, model, openai
):
    model.choose_on(machine, openai)
    talk(machine)
    error = machine("sweep")["extraction"]["error"]
    assert (error["code"].startswith("provider_un"), "sk_1" in error["message"]) == (True, False)


def test_a_key_is_read_by_reference_however_its_file_was_saved(machine, model):
    model.choose_on(machine, {"api_key_file": "key.txt"})
    talk(machine)
    assert machine("sweep")["extraction"]["reason"] == "provider_unusable"
    (machine.paths.config_file.parent / "key.txt").write_bytes("sk-file \r\n".encode("utf-16"))
    machine("sweep")
    model.choose_on(machine, {"api_key_env": "MY_KEY"})
    machine.environment["MY_KEY"] = "sk-variable"
    talk(machine)
    machine("sweep")
    assert [headers["Authorization"] for headers in model.headers] == [
        "Bearer sk-file",
        "Bearer sk-variable",
    ]


def test_a_unix_socket_is_used_only_if_it_is_served_by_us(machine, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        server = SocketModelServer(path := Path(folder, "llm.sock")).start()
        server.choose_on(machine, {"socket_path": str(path)})
        talk(machine)
        with monkeypatch.context() as patch:
            patch.setattr(sockets, "is_served_by_us", lambda _: False)
            assert machine("sweep")["extraction"]["error"]["code"] == "transport_refused"
        assert server.requests == []
        assert machine("sweep")["extraction"]["jobs"] == 1
        server.stop()
    assert server.headers[0]["Host"] == "model.invalid"


def test_an_attempt_ends_at_its_own_timeout_if_that_is_the_shorter(machine, model):
    model.choose_on(machine, extract={"attempt_timeout": "100ms"})
    talk(machine)
    model.script = [model.hang]
    assert machine("sweep")["extraction"]["error"]["code"] == "timeout"


def three_requests(machine, model):
    model.choose_on(machine, ONE_TURN)
    talk(machine, *(long_prompt(f"Part {number}") for number in range(3)))


def test_a_request_that_always_fails_is_passed_over_and_can_be_tried_later(machine, model):
    three_requests(machine, model)
    model.usual = lambda document: "nonsense" if "Part 1" in str(document) else reply()
    for _ in range(6):
        machine("sweep")
    assert [text[5] for text in model.texts] == [*"011112"]
    assert [(job["status"], job["events"]) for job in waiting(machine)] == [("failed", 1)]
    model.usual = GOOD
    machine("repair", "retry-jobs")
    machine("sweep")
    assert ([text[5] for text in model.texts[6:]], waiting(machine)) == (["1"], [])


def test_when_the_next_request_fails_too_nothing_more_is_tried(machine, model):
    three_requests(machine, model)
    model.usual = "nonsense"
    for _ in range(10):
        machine("sweep")
    assert [text[5] for text in model.texts] == [*"00001111"]
    model.usual = GOOD
    machine("repair", "retry-jobs")
    machine("sweep")
    assert ([text[5] for text in model.texts[8:]], waiting(machine)) == ([*"012"], [])


def test_a_call_that_is_stopped_in_the_middle_of_its_answer_is_no_fault_of_the_model():
    stopping = threading.Event()

    def answer_half(server):
        with server.accept()[0] as channel:
            channel.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"choices"')
            stopping.set()
            while channel.recv(4096):
                pass

    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(ModelFailure) as stopped:
        threading.Thread(target=answer_half, args=[server], daemon=True).start()
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v1"
        endpoint.post(url, None, b"{}", {}, 30, 1024, stopping)
    assert stopped.value.code == "interrupted"
