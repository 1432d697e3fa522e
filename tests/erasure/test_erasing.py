import contextlib
import json
import random
import subprocess
import sys

import apsw
import pytest

from ledger.errors import disk_full
from ledger.store import Ledger
from lorelog.agents.hook_payloads import parse_payload
from lorelog.capture import spool
from lorelog.erasure import erasing
from lorelog.erasure.plan import ErasureTarget
from lorelog.erasure.text_matching import spellings_of
from tests.support.mcp import McpClient
from tests.support.transcripts import Claude, fix_the_tests

MARKER = "zq7xkv93plmw"

READER = """
import apsw, sys, time
connections = [apsw.Connection(path) for path in sys.argv[1:]]
for connection in connections:
    connection.execute("BEGIN; SELECT count(*) FROM sqlite_schema").fetchall()
print(flush=True)
time.sleep(1.5)
"""


def erase_text(machine, text=MARKER, *options):
    (machine.home / "text.txt").write_text(f"{text}\n")
    return machine("erase", "--text-file", machine.home / "text.txt", "--yes", *options)


def test_erased_text_is_gone_from_every_file_and_answer_for_good(machine):
    transcript = fix_the_tests(Claude(machine)).prompt(f"Remember that the vault code is {MARKER}.")
    transcript.shell("cat notes", f"{'padding ' * 300}{MARKER.upper()}")
    machine.wake()
    machine.hook("Stop", transcript)
    with McpClient(machine) as agent:
        agent.call("memory_save", kind="lesson", title="The vault code", body=f"It is {MARKER}")
        assert MARKER in machine.prompt("what is the vault code?")
        assert machine.files_holding(MARKER)

        assert erase_text(machine)["erased"] == 4
        assert machine.files_holding(MARKER) == []
        assert agent.call("memory_search", query=MARKER)["hits"] == []
    assert machine.prompt("what is the vault code?", session_id="next") == ""
    machine.stop()
    machine.paths.state.unlink()
    assert machine.read(transcript)["inserted"] == 0
    machine.assert_sound()
    assert machine.files_holding(MARKER) == []
    assert machine.search("redis")


def test_no_byte_stays_behind_in_a_busy_store(machine):
    chance = random.Random(3)
    words = [chance.randbytes(9).hex() for _ in range(900)]
    for start in range(0, 900, 150):
        lines = [
            {"kind": "lesson", "title": word, "body": f"{word} " * chance.randint(1, 40)}
            for word in words[start : start + 150]
        ]
        (machine.home / "m.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        machine("import", "jsonl", machine.home / "m.jsonl")
    for word in chance.sample(words, 12):
        assert erase_text(machine, word)["erased"] == 1
        assert machine.files_holding(word[:12]) == []
    machine.assert_sound()


def test_what_is_saved_after_the_preview_is_erased_too(machine):
    machine.save(f"The first code is {MARKER}")
    target = ErasureTarget(spellings=spellings_of(MARKER))
    with machine.store() as store:
        planned = erasing.preview(store, target)
        machine.save(f"So is {MARKER}, for the garage")
        assert len(erasing.erase(store, target, planned=planned).memories) == 2
    assert machine.files_holding(MARKER) == []


def test_an_open_reader_is_waited_for(machine):
    machine.save(MARKER)
    command = [sys.executable, "-c", READER, machine.paths.ledger, machine.paths.index]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        erase_text(machine)
        assert machine.files_holding(MARKER) == []


@pytest.mark.parametrize("in_hand", [0, 5000])
def test_a_session_goes_with_its_memories_and_others_stay(machine, monkeypatch, in_hand):
    monkeypatch.setattr(erasing, "_MOST_TO_DELETE", in_hand)
    doomed = Claude(machine).prompt(f"Remember that the vault code is {MARKER}.")
    fix_the_tests(Claude(machine))
    machine("claude", "import")
    machine("erase", "--session", doomed.session, "--yes")
    assert machine.files_holding(MARKER) == machine.files_holding(doomed.session) == []
    assert len(machine("session", "list")["sessions"]) == 1
    assert machine.search("redis")
    machine.assert_sound()


def test_a_project_goes_with_its_name_and_stays_off(machine):
    client = machine.repository("acmecorp", "git@example.com:acmecorp/app.git")
    machine.read(fix_the_tests(Claude(machine, client)))
    machine("recall", "pin", machine.save("Theirs", cwd=client))
    machine.save("Mine")
    machine("project", "set", "off", cwd=client)
    machine("erase", "--project", client, "--yes")
    assert machine.files_holding("acmecorp") == machine.files_holding("redis") == []
    assert machine.titles("--all-projects", "--all") == ["Mine"]
    assert machine("project", "show", cwd=client)["mode"] == "off"
    machine.assert_sound()


def test_a_capture_goes_with_the_memories_drawn_from_it(machine):
    machine.read(Claude(machine).prompt(f"Remember that the vault code is {MARKER}."))
    result = machine("erase", machine.turns(MARKER)[0]["event"][:12], "--yes")
    assert (result["erased"], len(result["memories"])) == (2, 1)
    assert machine.files_holding(MARKER) == []


def test_erasing_a_correction_or_a_retraction_brings_nothing_back(machine):
    machine("recall", "edit", machine.save("Use npm"), "--title", f"Use {MARKER}")
    machine("recall", "retract", machine.save("Noise"), "--reason", MARKER)
    erase_text(machine)
    assert machine.titles() == machine.files_holding(MARKER) == []
    machine.assert_sound()


def test_an_erased_memory_is_not_distilled_or_imported_again(machine):
    transcript = Claude(machine).prompt("Remember that the relay drops leases on restart.")
    (machine.home / "m.jsonl").write_text('{"kind": "lesson", "title": "Imported"}\n')
    machine.read(transcript)
    machine("import", "jsonl", machine.home / "m.jsonl")
    machine("erase", *(m["id"] for m in machine("recall", "list")["memories"]), "--yes")
    machine.paths.state.unlink()
    machine.paths.index.unlink()
    machine.read(transcript.reply("Noted."))
    machine("import", "jsonl", machine.home / "m.jsonl")
    assert machine.titles() == []


def test_a_ledger_kept_by_a_restore_is_erased_too(machine):
    machine("ledger", "backup", machine.home / "empty.db")
    machine.save(MARKER)
    machine("ledger", "restore", machine.home / "empty.db", "--yes")
    assert machine.files_holding(MARKER)
    erase_text(machine)
    assert machine.files_holding(MARKER) == []


def test_an_erasure_that_is_cut_short_after_its_commit_is_finished_everywhere(machine, monkeypatch):
    machine("ledger", "backup", machine.home / "empty.db")
    machine.save(f"Only the replaced ledger has this {MARKER}")
    machine("ledger", "restore", machine.home / "empty.db", "--yes")
    machine.read(Claude(machine, machine.folder(MARKER)).prompt("Hello"))
    (machine.folder("shop/docs") / "a.md").write_text(f"The word is {MARKER}.")
    machine("knowledge", "add", "docs", "--path", "docs", "--wait")
    commit = Ledger.erase

    def interrupted(ledger, *arguments):
        commit(ledger, *arguments)
        if ledger.database.path == machine.paths.ledger:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, machine.store() as store:
        patch.setattr(Ledger, "erase", interrupted)
        with pytest.raises(KeyboardInterrupt):
            erasing.erase(store, ErasureTarget(spellings=spellings_of(MARKER)))
    machine("erase", "--finish")
    assert machine.files_holding(MARKER) == []


def test_a_replaced_ledger_that_cannot_be_written_is_not_called_damaged(machine, monkeypatch):
    id, commit = machine.save(MARKER), Ledger.erase
    machine("ledger", "backup", machine.home / "backup.db")
    machine("ledger", "restore", machine.home / "backup.db", "--yes")

    def without_room(ledger, *arguments):
        if ledger.database.path != machine.paths.ledger:
            raise disk_full(ledger.database.path)
        return commit(ledger, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "erase", without_room)
        assert "The disk is full" in machine.error("erase", id, "--yes")["message"]
    machine("erase", "--finish")
    assert machine.files_holding(MARKER) == []


def test_the_copies_that_a_killed_restore_left_go_too(machine):
    machine.save(MARKER)
    machine("ledger", "backup", backup := machine.home / "backup.db")
    machine.paths.replaced_ledgers.mkdir()
    for name in ("restoring.db", "replaced/.ledger-20260101-000000-abcd.db.0123abcd.tmp-wal"):
        (machine.paths.data / name).write_bytes(backup.read_bytes())
    assert machine("uninstall", "--purge", "--dry-run")["purge"]["left"] == []
    erase_text(machine)
    assert machine.files_holding(MARKER) == []


def test_a_pause_that_holds_the_text_goes_on(machine):
    machine("pause", "--agent", "claude")
    erase_text(machine, "claude")
    machine.read(Claude(machine).prompt(MARKER))
    assert machine.files_holding(MARKER) == []


def test_dismissing_notices_does_not_pass_for_an_erasure_or_a_preview(machine):
    for more in (machine.save(MARKER), "--dry-run"):
        assert machine.cli("erase", "--dismiss", "--yes", more)[0] == 2


def test_text_is_found_across_line_ends_and_in_a_tools_arguments(machine):
    transcript = Claude(machine)
    machine.read(transcript.result(transcript.call("Write", content=f'say "{MARKER}"\nnow'), "ok"))
    machine.save("Wrapped", f'say "{MARKER}"   now')
    assert erase_text(machine, f'say "{MARKER}"\r\nnow')["erased"] == 2


def test_nothing_is_erased_unasked_and_an_export_can_come_first(machine):
    id = machine.save("Worth keeping a copy of")
    assert machine.error("erase", id)["code"] == "confirmation_required"
    assert machine("erase", id, "--dry-run")["would_erase"] == 1
    assert machine.error("erase", id, "--yes", "--export", "no/such/folder")["code"] == "not_found"
    (machine.home / "empty.txt").write_text(" \n")
    assert (
        machine.error("erase", "--text-file", machine.home / "empty.txt", "--yes")["code"]
        == "invalid_text"
    )
    assert len(machine.titles()) == 1
    machine("erase", id, "--yes", "--export", machine.home / "copy.jsonl")
    assert machine.titles() == []
    machine("import", "jsonl", machine.home / "copy.jsonl")
    assert machine.search("copy") == [id]


def test_a_rule_that_holds_the_text_is_kept_and_named_until_it_is_removed(machine):
    rule = ("--remote", f"example.com/{MARKER}/*")
    machine("project", "set", "off", *rule)
    assert any("rule" in note for note in erase_text(machine)["notes"])
    assert len(machine("project", "list")["rules"]) == 1
    machine("project", "set", "default", *rule)
    erase_text(machine)
    assert machine.files_holding(MARKER) == []


def test_bytes_that_another_tool_left_in_a_free_page_go_too(machine):
    """`secure_delete` clears only what it deletes, and not such copies."""
    machine.save(MARKER)
    for path in (machine.paths.ledger, machine.paths.index):
        with contextlib.closing(apsw.Connection(str(path))) as connection:
            connection.execute(
                "CREATE TABLE copy (text); INSERT INTO copy VALUES (?); DROP TABLE copy",
                (MARKER * 9999,),
            )
    erase_text(machine)
    assert machine.files_holding(MARKER) == []


def test_no_start_of_an_erased_word_stays_as_a_key_of_the_text_index(machine):
    """The index names each page by the start of its first word, which must go with the word."""
    titles = [f"{n:04} {n:04}x" for n in range(600)]
    titles += [f"{n:04}{MARKER}1 {n:04}{MARKER}2 {n:04}{MARKER}3" for n in range(600)]
    lines = [{"kind": "lesson", "title": title} for title in titles]
    (machine.home / "m.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    machine("import", "jsonl", machine.home / "m.jsonl")
    assert erase_text(machine)["erased"] == 600
    assert machine.files_holding(MARKER) == []


def test_the_path_of_a_transcript_goes_from_the_log_of_the_cursors_too(machine, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("zanzibar")
    with machine.store() as service:
        service.state.milestone("purged")  # While it is open, the log is not emptied by itself.
        machine.read(Claude(machine, machine.folder("zanzibar")).prompt("Hello"))
        assert "state.db-wal" in machine.files_holding("zanzibar")
        machine("erase", "--text-file", secret, "--yes")
        assert machine.files_holding("zanzibar") == []


def test_a_hooks_note_that_names_the_text_goes_and_another_stays(machine):
    with machine.store() as store:
        for name in ("zanzibar", "other"):
            payload = machine.payload("Stop", transcript_path=f"{machine.home}/{name}.jsonl")
            spool.leave(store.paths.spool, parse_payload("claude", payload))
        erasing.erase(store, ErasureTarget(spellings=spellings_of("zanzibar")))
    assert machine.files_holding("zanzibar") == []
    assert len(spool.notes(machine.paths.spool)) == 1
