import threading
from pathlib import Path

import pytest

from ledger.event import Draft
from ledger.kinds import MemorySaved
from tests.ledger.test_verify import tamper
from tests.support.machine import Machine
from tests.support.transcripts import Claude


@pytest.fixture
def backup(machine):
    machine.save("Before the backup")
    machine("ledger", "backup", machine.home / "backup.db")
    return machine.home / "backup.db"


def test_a_backup_taken_while_others_write_is_consistent(machine):
    machine.save("First")
    stop = threading.Event()

    def write():
        with machine.store() as store:
            while not stop.is_set():
                store.append(
                    [Draft(MemorySaved(id=f"mem_{n}", kind="lesson", title="x")) for n in range(7)]
                )

    writer = threading.Thread(target=write)
    writer.start()
    try:
        sizes = [machine("ledger", "backup", machine.home / f"{n}.db")["events"] for n in range(5)]
    finally:
        stop.set()
        writer.join()
    assert sizes[0] < sizes[-1]
    for number, size in enumerate(sizes):
        assert size % 7 == 2
        assert (
            machine("ledger", "verify", "--file", machine.home / f"{number}.db")["events"] == size
        )


def test_a_restore_keeps_what_it_replaces(machine, backup):
    machine.save("After the backup")
    assert machine.error("ledger", "restore", backup)["code"] == "confirmation_required"
    kept = machine("ledger", "restore", backup, "--yes")["kept"]
    assert machine.titles() == ["Before the backup"]
    machine("ledger", "restore", kept, "--yes")
    assert machine.titles() == ["After the backup", "Before the backup"]
    machine.assert_sound()


def test_a_backup_opens_on_another_machine(machine, backup, tmp_path):
    other = Machine(tmp_path / "other")
    assert other("ledger", "restore", backup, "--yes")["kept"] is None
    assert other.titles("--all-projects") == ["Before the backup"]
    other.save("Written with a new key")
    other.assert_sound()


def test_a_restore_mends_a_ledger_that_no_longer_opens(machine, backup):
    machine.paths.ledger.write_bytes(b"garbage" * 999)
    assert machine.error("status")["code"] == "damaged"
    result = machine("ledger", "restore", backup, "--yes")
    assert Path(result["kept"]).read_bytes() == b"garbage" * 999
    assert machine.titles() == ["Before the backup"]


def test_a_bad_backup_changes_nothing(machine, backup):
    machine.save("After the backup")
    tamper(backup, "UPDATE events SET body = x'00' WHERE position = 2")
    assert "position 2" in machine.error("ledger", "restore", backup, "--yes")["message"]
    assert (
        machine.error("ledger", "restore", machine.paths.index, "--yes")["code"] == "not_a_ledger"
    )
    assert machine.error("ledger", "restore", "missing.db", "--yes")["code"] == "not_found"
    assert len(machine.titles()) == 2


def test_a_backup_never_overwrites_unasked(machine, backup):
    assert machine.error("ledger", "backup", backup)["code"] == "exists"
    assert (
        machine.error("ledger", "backup", machine.paths.ledger, "--force")["code"] == "invalid_path"
    )


def test_transcripts_are_read_again_after_a_restore(machine, backup):
    machine.read(Claude(machine).prompt("Where is the flamingo?"))
    machine("ledger", "restore", backup, "--yes")
    machine("sweep")
    assert len(machine.turns("flamingo")) == 1


def test_erasures_and_rules_made_since_the_backup_still_hold(machine):
    old = machine.save("The word is zanzibar")
    machine("ledger", "backup", machine.home / "backup.db")
    transcript = Claude(machine).prompt("Say zanzibar again")
    machine.read(transcript)
    machine("erase", old, "--session", transcript.session, "--yes")
    machine("project", "set", "off", "--path", machine.home / "clients")

    assert machine("ledger", "restore", machine.home / "backup.db", "--yes")["erased_again"] == 1
    assert machine.read(transcript)["inserted"] == 0
    assert machine.files_holding("zanzibar") == []
    assert machine("project", "show", cwd=machine.folder("clients/a"))["mode"] == "off"
    machine.assert_sound()


@pytest.mark.parametrize("erased_first", [True, False])
def test_an_erasure_outlasts_the_restore_of_a_backup_that_never_had_the_text(
    machine, backup, erased_first
):
    machine.save("The word is zanzibar")
    machine("ledger", "backup", later := machine.home / "later.db")
    (secret := machine.home / "secret").write_text("zanzibar")
    steps = [("erase", "--text-file", secret), ("ledger", "restore", backup)]
    for step in steps if erased_first else reversed(steps):
        machine(*step, "--yes")
    assert machine("ledger", "restore", later, "--yes")["erased_again"] == 1
    assert machine.files_holding("zanzibar") == []
    machine.assert_sound()


def test_a_barred_provider_and_a_text_to_redact_outlast_a_restore(machine, backup):
    machine("project", "forbid", "openai")
    (secret := machine.home / "secret").write_text("zanzibar")
    machine("erase", "--text-file", secret, "--redact", "--yes")
    machine("ledger", "restore", backup, "--yes")
    machine.save("The word is zanzibar")
    assert machine.files_holding("zanzibar") == []
    assert machine("project", "show")["forbidden"] == ["openai"]
