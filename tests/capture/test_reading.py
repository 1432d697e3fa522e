import json
import os
import sys
from unittest import mock

import pytest

from lorelog.agents.claude.transcript import ClaudeParser
from lorelog.agents.hook_payloads import parse_payload
from lorelog.capture import spool
from lorelog.capture.counts import Tally
from lorelog.capture.reader import read
from lorelog.capture.recorder import Recorder
from lorelog.capture.text_cleaning import LONGEST_TOOL_TEXT
from lorelog.capture.transcript_discovery import named_file
from lorelog.extract import rule_extractor
from tests.benchmarks.measure import peak_megabytes
from tests.support.machine import LORELOG
from tests.support.transcripts import Claude, Codex, fix_the_tests

TOKEN = "ghp_" + "Zx81Qw" * 6
SECRETS = {
    TOKEN: f"the token {TOKEN}",
    "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC": "-----BEGIN "
    + "PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----",
    "s3cr3tpw9": "postgres://app:s3cr3tpw9@db.example.com/shop",
    "k8v2mq0zzt": "export X_SECRET=k8v2mq0zzt",
}
KEPT = ("3f786850e387550fdab836ed7e6dc881de23001b", "123e4567-e89b-12d3-a456-426614174000")


def test_a_torn_or_unknown_line_is_a_counted_skip(machine):
    transcript = Claude(machine).prompt("Before")
    with transcript.path.open("ab") as file:
        file.write(
            b'{"type": "user", "mess\n\xff\xfe\n[1]\n{"type": "novelty"}\n' + b"[" * 99_999 + b"\n"
        )
    result = machine.read(transcript.prompt("After, with half an emoji \ud83d"))
    assert (result["inserted"], result["skipped"]) == (2, 5)
    assert [error["line"] for error in result["errors"]] == [2, 3, 4, 5, 6]
    assert machine("status")["unreadable_lines"] == 5


def test_a_huge_line_is_skipped_in_bounded_memory_and_the_tail_is_read_once(machine):
    transcript = Claude(machine).prompt("Before")
    for _ in range(200):
        transcript.shell("cat log", "a line of the log\n" * 10_000)
    transcript.reply("x" * 34_000_000).prompt("After").prompt("The tail")
    size = transcript.path.stat().st_size
    with transcript.path.open("r+b") as file:
        file.seek(size - 30)
        rest = file.read()
        file.truncate(size - 30)
    command = [LORELOG, "claude", "import", "--json", str(transcript.path)]
    peak, output = peak_megabytes(command, env=machine.environment)
    assert peak < 150
    assert json.loads(output)["reasons"] == {
        "longer than 32 MiB": 1,
        "the last line is unfinished": 1,
    }
    with transcript.path.open("ab") as file:
        file.write(rest)
    results = [machine.read(transcript) for _ in range(2)]
    assert [(result["inserted"], result["skipped"]) for result in results] == [(1, 0), (0, 0)]
    assert machine("session", "list")["sessions"][0]["prompts"] == 3


def test_a_secret_that_lies_across_the_cut_of_a_long_text_leaves_no_part(machine):
    before = "x " * (LONGEST_TOOL_TEXT // 4 - 8)
    machine.read(Claude(machine).shell("cat log", before + TOKEN + " y" * 50_000))
    assert machine.turns("log")
    assert machine.files_holding(TOKEN[:12]) == []


def test_a_rewritten_file_is_read_from_its_start(machine):
    transcript = Claude(machine).prompt("First")
    machine.read(transcript)
    transcript.path.unlink()
    assert machine.read(transcript.prompt("Second, and longer").prompt("Third"))["inserted"] == 2


def test_hooks_then_an_import_then_a_fork_store_each_record_once(machine):
    transcript = fix_the_tests(Claude(machine))
    for _ in range(10):
        machine.hook("Stop", transcript)
    machine("sweep")
    assert machine("claude", "import")["inserted"] == 0
    fork = Claude(machine)
    fork.write(*(json.loads(line) | {"sessionId": fork.session} for line in transcript.path.open()))
    assert machine.read(fork.prompt("Anything else?"))["inserted"] == 1
    assert sorted(s["captures"] for s in machine("session", "list")["sessions"]) == [1, 5]
    assert len(machine.titles("--kind", "lesson")) == 1


def test_an_import_leaves_links_and_pipes_alone(machine):
    transcript = Codex(machine).prompt("A real one")
    (transcript.path.parent / "link.jsonl").symlink_to(Claude(machine).prompt("Elsewhere").path)
    os.mkfifo(pipe := transcript.path.parent / "pipe.jsonl")
    result = machine("codex", "import")
    assert (result["inserted"], result["skipped"]) == (1, 2)
    assert machine.error("codex", "import", pipe)["code"] == "not_a_file"
    assert machine.error("codex", "import", "missing.jsonl")["code"] == "not_found"


@pytest.mark.parametrize("agent", [Claude, Codex])
def test_secrets_are_in_no_file_and_hashes_survive(machine, agent):
    text = "\n".join([*SECRETS.values(), *KEPT])
    machine.hook("UserPromptSubmit", agent(machine), prompt=text)
    padding = "and more output\n" * 255
    machine.read(agent(machine).prompt(text).shell(text, padding + text + padding * 9).reply(text))
    machine("recall", "retract", machine.save(f"Use {TOKEN}", text), "--reason", text)
    for secret in SECRETS:
        assert machine.files_holding(secret[:20]) == []
    for value in KEPT:
        assert machine.turns(value)
        assert machine.search(value, "--all")


def test_the_users_patterns_and_allow_list_apply(machine):
    machine.configure(redaction={"patterns": [r"ACME-\d+"], "allow": [TOKEN]})
    machine.read(Claude(machine).prompt(f"Customer ACME-99817 uses {TOKEN}"))
    assert machine.files_holding("99817") == []
    assert machine.turns(TOKEN)


def followed(machine, *transcripts):
    """As if their hooks had found no service."""
    for transcript in transcripts:
        spool.leave(
            machine.paths.spool, parse_payload("claude", machine.payload("Stop", transcript))
        )


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (".git", b"gitdir: \0\0\0"),
        (".git/logs/HEAD", b"a b c <d> " + b"9" * 5000 + b" +0000\tcommit\n"),
    ],
    ids=["link", "reflog"],
)
def test_a_damaged_repository_is_still_captured(machine, file, content):
    (machine.project / file).parent.mkdir(parents=True, exist_ok=True)
    (machine.project / file).write_bytes(content)
    assert machine.read(Claude(machine).prompt("Hello there"))["inserted"] == 1


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such names")
def test_a_subagents_file_with_a_broken_name_is_a_counted_skip(machine):
    transcript = Claude(machine).prompt("Hello there")
    folder = transcript.path.with_suffix("") / "subagents"
    folder.mkdir(parents=True)
    (folder / "agent-\udcff.jsonl").write_bytes(transcript.path.read_bytes())
    result = machine.read(transcript)
    assert (result["inserted"], result["reasons"]) == (1, {"its name is not UTF-8": 1})


@pytest.mark.parametrize(("owner", "name"), [(ClaudeParser, "feed"), (rule_extractor, "distil")])
def test_a_fault_on_one_session_holds_up_nothing_else_and_loses_nothing(machine, owner, name):
    real = getattr(owner, name)

    def faulty(*arguments):
        if "heron" in repr(arguments):
            raise ValueError("heron")
        return real(*arguments)

    first = Claude(machine).prompt("Remember that the heron is grey.")
    followed(machine, first, Claude(machine).prompt("Remember that the sea is blue."))
    with mock.patch.object(owner, name, faulty):
        machine("sweep")
        assert machine.titles() == ["The sea is blue"]
        machine("pause", cwd=machine.folder("other"))
        assert machine("status")["problems"] == ["capture: internal"]
    machine("sweep")
    assert len(machine.titles()) == 2
    assert machine("status")["problems"] == []


@pytest.mark.parametrize("committed_meanwhile", [False, True])
def test_a_restore_in_the_middle_of_a_read_loses_nothing(machine, committed_meanwhile):
    transcript = Claude(machine).prompt("Step one")
    machine.read(transcript)
    machine("ledger", "backup", machine.home / "backup.db")
    transcript.prompt("Step two")
    if not committed_meanwhile:
        machine.read(transcript)
    [file] = named_file(transcript.path, "claude")
    with machine.store() as store:
        recorder = Recorder(store, Tally(), live=True)
        if committed_meanwhile:
            read(recorder, file)
            recorder.commit()
        transcript.prompt("Step three")
        read(recorder, file)
        machine("ledger", "restore", machine.home / "backup.db", "--yes")
        recorder.commit()
    machine("sweep")
    assert len(machine.turns("step")) == 3
    machine.assert_sound()


def test_naming_the_agent_of_a_transcript_gives_its_format(machine):
    words = ("capture", "reconcile", "--path", Claude(machine).prompt("Hello there").path)
    assert machine.cli(*words, "--agent", "claude", "--format", "codex-rollout")[0] == 2
    assert machine(*words, "--agent", "claude")["inserted"] == 1
