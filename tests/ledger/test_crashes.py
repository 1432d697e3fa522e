import contextlib
import json
import random
import shutil
import subprocess
import sys
import time

import pytest

from tests.support.faulty import failing_at_each_commit
from tests.support.machine import LORELOG
from tests.support.parts import require
from tests.support.transcripts import Claude, fix_the_tests

WRITER = """
import itertools, sys
from lorelog.cli.main import run
for number in itertools.count():
    run(["recall", "save", "--title", f"Writer {sys.argv[1]} says {number}", "--json"])
    sys.stdout.flush()
"""


def faults(machine, fault, prepare, *arguments):
    """Run the command once for each of its commit points, on a new store, failing there."""

    def afresh():
        shutil.rmtree(machine.paths.data, ignore_errors=True)
        prepare()
        return *arguments, "--json"

    attempts = 0
    for status, output in failing_at_each_commit(machine, fault, afresh):
        if fault == "full" and status:
            code = json.loads(output)["error"]["code"]
            assert code in ("disk_full", "storage_error", "erasure_incomplete")
        attempts += 1
        yield
    assert attempts >= 4


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_an_import_that_fails_at_any_commit_is_finished_by_the_next(machine, fault):
    transcript = fix_the_tests(Claude(machine))
    for _ in faults(machine, fault, lambda: None, "claude", "import", transcript.path):
        machine.assert_sound()
        machine("claude", "import", transcript.path)
        assert machine("session", "list")["sessions"][0]["captures"] == 5
        assert sorted(m["kind"] for m in machine("recall", "list")["memories"]) == [
            "lesson",
            "summary",
        ]


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_an_erasure_that_fails_at_any_commit_is_finished_by_the_next(machine, fault):
    secret = machine.home / "secret.txt"
    secret.write_text("zanzibar")

    def prepare():
        machine.save("The word is zanzibar")
        machine.save("Another lesson")

    for _ in faults(machine, fault, prepare, "erase", "--text-file", secret, "--yes"):
        machine.assert_sound()
        machine("erase", "--text-file", secret, "--yes")
        assert machine.files_holding("zanzibar") == []
        assert machine.titles() == ["Another lesson"]


def test_a_disk_that_is_really_full_gets_a_clear_error_and_loses_nothing(machine):
    works = subprocess.run(
        ["sh", "-c", "unshare -rm mount -t tmpfs none /mnt"], capture_output=True
    )
    require(works.returncode == 0, "a small file system needs Linux's user namespaces")
    script = """
        mount -t tmpfs -o size=2m none "$LORELOG_HOME"
        "$0" recall save --title Before >/dev/null
        cat /dev/zero >"$LORELOG_HOME/filler" 2>/dev/null
        "$0" recall save --title During --json
        rm "$LORELOG_HOME/filler"
        "$0" recall list --json
        "$0" ledger verify --json
    """
    machine.folder("lorelog")
    command = ["unshare", "-rm", "sh", "-c", script, LORELOG]
    output = subprocess.check_output(command, env=machine.environment, cwd=machine.project)
    refused, listed, verdict = map(json.loads, output.splitlines())
    assert refused["error"]["code"] == "disk_full"
    assert [memory["title"] for memory in listed["memories"]] == ["Before"]
    assert verdict["ok"]


def test_twenty_first_captures_at_once_share_one_key_and_lose_nothing(machine):
    transcripts = [Claude(machine).prompt(f"Question {number}") for number in range(20)]
    processes = [machine.start("claude", "import", t.path, "--json") for t in transcripts]
    assert [json.loads(process.communicate()[0])["inserted"] for process in processes] == [1] * 20
    assert len(machine("session", "list", "--limit", 99)["sessions"]) == 20
    assert (
        len({event["author"] for event in machine("ledger", "log", "--limit", 999)["events"]}) == 1
    )
    assert len(machine("project", "list")["projects"]) == 1
    machine.assert_sound()


def test_eight_writers_killed_at_random_lose_nothing_that_was_acknowledged(machine):
    chance = random.Random(17)
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, str(number)],
            env=machine.environment,
            cwd=machine.project,
            stdout=subprocess.PIPE,
        )
        for number in range(8)
    ]
    lines = [writer.stdout.readline() for writer in writers]
    for writer in writers:
        time.sleep(chance.uniform(0, 0.3))
        writer.kill()
        lines += writer.stdout.readlines()
        writer.wait()
    acknowledged = {json.loads(line)["id"] for line in lines if line.endswith(b"\n")}
    with contextlib.suppress(FileNotFoundError), machine.paths.index.open("r+b") as index:
        index.truncate(5000)
    stored = {memory["id"] for memory in machine("recall", "list", "--limit", 99_999)["memories"]}
    assert len(acknowledged) > 8
    assert acknowledged <= stored
    machine.assert_sound()
