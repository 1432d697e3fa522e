"""The installed hook command and the real service, as processes."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from lorelog.client import connection
from lorelog.client.connection import exchange
from tests.support.machine import LORELOG, Machine, eventually
from tests.support.parts import require
from tests.support.transcripts import Claude, Codex, fix_the_tests

FACT = "Remember that the staging database listens on port 5433."
QUESTION = "Which port does the staging database use?"
AGENTS_TIMEOUT = 5
"""What `install` tells agents to allow. This is a promise to them, and not a goal for speed."""


def services_of(machine):
    listing = subprocess.check_output(["ps", "-axww", "-o", "pid=,command="], text=True)
    lines = (line for line in listing.splitlines() if f"{machine.paths.data} serve local" in line)
    return [int(line.split()[0]) for line in lines]


def in_time(action):
    start = time.monotonic()
    result = action()
    assert time.monotonic() - start < AGENTS_TIMEOUT
    return result


def test_what_claude_code_is_told_codex_knows_at_its_next_prompt(machine):
    machine.wake()
    machine.hook("Stop", Claude(machine).prompt(FACT).reply("Noted."))
    assert machine.search("5433")
    assert "5433" in machine.prompt(QUESTION, agent="codex", transcript=Codex(machine))
    assert machine.prompt("thanks", agent="codex") == ""


def test_a_prompt_or_reply_that_is_written_after_its_hook_is_still_caught(machine):
    machine.wake()
    transcript = Claude(machine)
    machine.hook("UserPromptSubmit", transcript, prompt=FACT)
    transcript.prompt(FACT)
    eventually(lambda: machine.search("5433"), 10)
    machine.hook("Stop", transcript)
    transcript.reply("A late flamingo.")
    eventually(lambda: machine.turns("flamingo"), 10)


def test_the_end_of_a_session_brings_its_summary(machine):
    machine.wake()
    transcript = fix_the_tests(Claude(machine))
    machine.hook("Stop", transcript)
    eventually(lambda: machine.search("redis"))
    assert machine.titles("--kind", "summary") == []
    machine.hook("SessionEnd", transcript)
    eventually(lambda: machine.titles("--kind", "summary"))


def test_what_a_context_holds_is_remembered_across_restarts(machine):
    machine.save("The staging database listens on port 5433")
    machine.wake()
    assert machine.prompt(QUESTION)
    machine.stop()
    machine.wake()
    assert machine.prompt(QUESTION) == ""


def test_an_agents_variables_apply_to_it_alone_and_its_keys_are_dropped(machine):
    require(Path("/proc/self/environ").exists(), "reading a process's environment needs /proc")
    machine.save("The staging database listens on port 5433")
    payload = machine.payload("UserPromptSubmit", prompt=QUESTION)
    assert machine.raw_hook(payload, LORELOG_PROMPT_CONTEXT="off", ANTHROPIC_API_KEY="key") == {}
    machine.wake()
    assert machine.raw_hook(payload, LORELOG_PROMPT_CONTEXT="off") == {}
    assert machine.raw_hook(payload, LORELOG_PROMPT_CONTEXT="off", LORELOG_LOG_LEVEL="loud") == {}
    assert machine.prompt(QUESTION)
    assert b"ANTHROPIC" not in Path(f"/proc/{services_of(machine)[0]}/environ").read_bytes()


@pytest.mark.parametrize("running", [False, True])
def test_bad_input_exits_0_in_silence(machine, running):
    if running:
        machine.wake()
    wrong_types = json.dumps(
        {"hook_event_name": "UserPromptSubmit", "cwd": 3, "prompt": []}
    ).encode()
    odd_paths = machine.payload("Stop", transcript_path="/dev/zero", cwd="/\0\ud83d")
    for stdin in (
        b"",
        b"{torn",
        b"\xff\xfe\0",
        b"[]",
        b"[" * 99_999,
        b"x" * 50_000_000,
        wrong_types,
        odd_paths,
    ):
        assert in_time(lambda stdin=stdin: machine.raw_hook(stdin)) == {}


def test_a_50_megabyte_prompt_is_still_answered(machine):
    machine.save("The staging database listens on port 5433")
    machine.wake()
    assert "5433" in in_time(lambda: machine.prompt(QUESTION + " x" * 25_000_000))


def test_wrong_arguments_and_endless_input_exit_0(machine):
    script = machine.hook_command().partition(" claude ")[0]
    for command in (
        script,
        f"{script} a b",
        f"{script} a b c d",
        f"{LORELOG} claude hook --x --config",
    ):
        done = subprocess.run(
            command, shell=True, input=b"{}", env=machine.environment, capture_output=True
        )
        assert (done.returncode, done.stdout) == (0, b"")
    with subprocess.Popen(machine.hook_command(), shell=True, stdin=subprocess.PIPE) as process:
        assert process.wait(AGENTS_TIMEOUT) == 0


def test_the_hook_subcommand_does_what_the_script_does(machine):
    machine.save("The staging database listens on port 5433")
    machine.wake()
    process = machine.start("codex", "hook", stdin=subprocess.PIPE)
    assert (
        "5433"
        in process.communicate(machine.payload("UserPromptSubmit", prompt=QUESTION).decode())[0]
    )


def test_a_service_that_never_answers_is_mentioned_once_and_the_turn_is_captured_later(machine):
    transcript = Claude(machine).prompt(FACT)
    payload = machine.payload("UserPromptSubmit", transcript, prompt=FACT)
    machine.paths.socket.parent.mkdir(mode=0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(machine.paths.socket))
        silent.listen()
        outputs = [in_time(lambda: machine.raw_hook(payload)) for _ in range(3)]
    assert [list(output) for output in outputs] == [[], ["systemMessage"], []]
    assert machine.files_holding("5433") == []
    assert machine("sweep")["memories"] == 1


def test_a_service_that_drips_its_answer_does_not_hold_the_prompt(machine):
    def drip(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            for _ in range(10 * AGENTS_TIMEOUT):
                connection.sendall(b"+")
                time.sleep(0.2)

    machine.paths.socket.parent.mkdir(mode=0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as slow, ThreadPoolExecutor(1) as thread:
        slow.bind(str(machine.paths.socket))
        slow.listen()
        slow.settimeout(20)
        thread.submit(drip, slow)
        try:
            assert in_time(lambda: machine.prompt(QUESTION)) == ""
        finally:
            machine.paths.socket.unlink()


def test_broken_settings_hold_capture_back_until_they_are_mended(machine):
    machine.configure(redaction={"pattern": ["[0-9]+"]})
    transcript = Claude(machine).prompt(FACT)
    machine.hook("Stop", transcript)
    start = machine.payload("SessionStart")
    assert "invalid_config" in eventually(lambda: machine.raw_hook(start).get("systemMessage"))
    assert machine.files_holding("5433") == []
    machine.configure()
    eventually(lambda: machine.search("5433"))
    eventually(lambda: machine("status")["problems"] == [])
    assert "vectors failed" not in machine.paths.log.read_text()


def test_a_models_failure_is_forgotten_once_no_model_is_wanted(machine):
    machine.search_with()
    machine.wake()
    eventually(lambda: any("vectors" in problem for problem in machine("status")["problems"]))
    machine.search_with(backend="fts")
    eventually(lambda: machine("status")["problems"] == [])


def test_a_read_only_store_blocks_no_prompt_and_the_turn_is_captured_later(machine):
    works = subprocess.run(["sh", "-c", "unshare -rmpf true"], capture_output=True)
    require(works.returncode == 0, "a read-only mount needs Linux's user namespaces")
    machine.save("Anything")
    transcript = Claude(machine).prompt(FACT)
    script = f'mount --bind -o ro "$0" "$0" && {{ {machine.hook_command()}; }}'
    command = ["unshare", "-rmpf", "sh", "-c", script, machine.paths.data]
    done = in_time(
        lambda: subprocess.run(
            command, input=machine.payload("Stop", transcript), capture_output=True
        )
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    machine.hook("Stop", transcript)
    eventually(lambda: machine.search("5433"))


def test_a_prompt_is_answered_while_a_writer_holds_every_lock(machine):
    machine.save("The staging database listens on port 5433")
    machine.wake()
    with machine.store() as store, store.writing(), store.ledger.database.transaction():
        store.index.rows("BEGIN IMMEDIATE; DELETE FROM memories")  # As in the middle of a rebuild.
        machine.hook("Stop", Claude(machine).prompt("Where is the flamingo?"))
        assert "5433" in in_time(lambda: machine.prompt(QUESTION))
    eventually(lambda: machine.turns("flamingo"))


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 100)])
def test_the_service_mends_an_index_that_is_damaged_under_it(machine, damage):
    machine.save("The staging database listens on port 5433")
    machine.wake()
    damage(machine.paths.index)
    machine.save("The staging database is restored nightly")
    eventually(lambda: "nightly" in machine.prompt("When is the staging database restored?"))


def test_twenty_hooks_at_once_start_one_service_which_leaves_when_idle(machine):
    transcripts = [Claude(machine).prompt(f"Question {number}") for number in range(20)]
    machine.hook_command()
    with ThreadPoolExecutor(20) as threads:
        list(threads.map(lambda transcript: machine.hook("Stop", transcript), transcripts))
    machine.wake()
    eventually(lambda: len(services_of(machine)) == 1)
    (first,) = services_of(machine)
    assert machine("status")["service"]["pid"] == first
    assert machine.error("serve", "local")["code"] == "already_running"

    os.kill(first, signal.SIGKILL)
    eventually(lambda: not machine("status")["service"]["running"])
    for transcript in transcripts:
        machine.hook("Stop", transcript)
    eventually(lambda: machine("status")["sessions"] == 20)
    machine.configure(service={"idle_seconds": 0.5})
    eventually(lambda: not services_of(machine))
    assert not machine.paths.socket.exists()


@pytest.mark.long
def test_a_frozen_service_is_named_by_doctor_and_can_be_stopped(machine):
    machine.wake()
    os.kill(services_of(machine)[0], signal.SIGSTOP)
    assert "serve stop" in machine("doctor", status=1)["checks"][-1]["fix"]
    assert machine("serve", "stop")["stopped"]
    eventually(lambda: not services_of(machine))


@pytest.mark.parametrize(
    "cause",
    [
        lambda machine: exchange(str(machine.paths.socket), b"status\x00999.0\0\0", 5),
        lambda machine: shutil.rmtree(machine.paths.data, ignore_errors=True),
    ],
    ids=["a newer version asks", "its data is deleted"],
)
def test_the_service_gives_way(machine, cause):
    machine.wake()
    cause(machine)
    eventually(lambda: not services_of(machine))


def test_a_socket_in_a_folder_that_others_can_use_is_not_trusted(tmp_path):
    tmp_path.chmod(0o755)
    with pytest.raises(PermissionError):
        connection.exchange(str(tmp_path / "socket"), b"a private prompt", 1)


def test_spaces_accents_emoji_and_the_c_locale(tmp_path):
    machine = Machine(tmp_path / "Sam Gómez" / "it's $HOME")
    project = machine.repository("my app")
    try:
        machine.wake()
        transcript = Claude(machine, project).prompt(
            "Remember that the café menu 🍰 is cached for a day."
        )
        machine.raw_hook(machine.payload("Stop", transcript), LANG="C", LC_ALL="C")
        payload = machine.payload(
            "UserPromptSubmit", cwd=str(project), prompt="🤔 is the café menu cached?"
        )
        assert "🍰" in str(eventually(lambda: machine.raw_hook(payload, LANG="C", LC_ALL="C")))
        machine.environment |= {"LANG": "C", "LC_ALL": "C"}
        assert "🍰" in machine.start("recall", "search", "café", cwd=project).communicate()[0]
    finally:
        machine.stop()


def test_a_session_leaves_the_repository_and_the_log_clean(machine):
    root = machine.repository("shop")
    transcript = fix_the_tests(Claude(machine)).prompt(FACT)
    machine.wake()
    for event in ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd"):
        machine.hook(event, transcript, prompt=FACT)
    machine.stop()
    assert machine.git(root, "status", "--porcelain", "--ignored") == ""
    log = machine.paths.log.read_text()
    assert "captured 6" in log
    assert not re.search("staging|redis|shop", log)
    assert "state.db" not in machine.files_holding("staging")
