"""A large import is distilled by a second process."""

import sys
from contextlib import closing

import pytest

from ledger.database import Database
from lorelog.app import import_distiller
from lorelog.capture import recorder
from lorelog.extract import rule_extractor
from tests.support.machine import Machine
from tests.support.transcripts import Claude, fix_the_tests


def history(machine):
    for number in range(12):
        transcript = fix_the_tests(Claude(machine, machine.folder(f"project{number % 2}")))
        transcript.prompt(f"Remember that shard {number} lives in rack {number * 7}.")


@pytest.mark.parametrize("broken", [False, True], ids=["working", "dead"])
def test_a_second_process_changes_no_result(machine, tmp_path, monkeypatch, broken):
    alone = Machine(tmp_path / "alone")
    history(alone)
    expected = alone("claude", "import")

    history(machine)
    monkeypatch.setattr(import_distiller.ImportDistiller, "is_worthwhile", lambda sizes: True)
    monkeypatch.setattr(recorder, "_BATCH_RECORDS", 5)
    made, finish = [], import_distiller.ImportDistiller.finish
    monkeypatch.setattr(
        import_distiller.ImportDistiller,
        "finish",
        lambda self: made.append(finish(self)) or made[0],
    )
    if broken:
        monkeypatch.setattr(sys, "executable", "false")
    assert machine("claude", "import") == expected
    assert (made[0] > 0) != broken
    assert sorted(machine.titles("--all-projects")) == sorted(alone.titles("--all-projects"))
    machine.assert_sound()


def test_an_import_that_adds_much_leaves_no_unused_pages(machine):
    transcript = Claude(machine)
    for number in range(1_200):
        transcript.reply(f"Shard {number} has been checked.")
    machine.read(transcript)
    with closing(Database(machine.paths.index)) as index:
        index.execute("CREATE TABLE gap AS SELECT zeroblob(1e6); DROP TABLE gap")
        transcript.reply("One more.")
        machine.read(transcript)
        assert index.value("PRAGMA freelist_count") > 200
        for number in range(1_300):
            transcript.reply(f"Rack {number} has been checked.")
        machine.read(transcript)
        assert index.value("PRAGMA freelist_count") == 0
    machine.assert_sound()


def test_what_is_erased_while_the_rules_run_does_not_become_a_memory(machine, monkeypatch):
    transcript = Claude(machine).prompt("Remember that the vault code is zanzibar.")
    distil = rule_extractor.distil

    def interrupted(steps, fresh_from):
        monkeypatch.setattr(rule_extractor, "distil", distil)
        machine("erase", "--session", transcript.session, "--yes")
        return distil(steps, fresh_from)

    monkeypatch.setattr(rule_extractor, "distil", interrupted)
    assert machine.read(transcript)["memories"] == 0
    assert machine.files_holding("zanzibar") == []
