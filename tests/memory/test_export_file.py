"""An export overwrites only its own files, and keeps private memories out of repositories."""

import pytest

from ledger.event import PERSONAL, Draft
from ledger.kinds import MemoryMarked
from lorelog.memory import status
from projections import memory_queries
from tests.support.machine import Machine
from tests.support.other_tools import contents, write


@pytest.mark.parametrize(
    "command",
    [
        "export --out {}",
        "export --format markdown --out {}",
        "erase --project shop --yes --export {}",
        "ledger backup {}",
        "identity init --key-store file --kit {}",
    ],
)
def test_no_command_overwrites_a_file_that_is_not_its_own(machine, command):
    passphrase = write(machine.home / "passphrase", "walrus kettle orbit manual")
    machine.environment["LORELOG_KEY_PASSPHRASE_FILE"] = str(passphrase)
    machine.save("A note")
    file = write(machine.project / "CLAUDE.md", "# Rules\n\nUse tabs.\n")
    assert "exists" in machine.error(*command.format(file).split())["message"]
    assert (file.read_text(), machine.titles()) == ("# Rules\n\nUse tabs.\n", ["A note"])


@pytest.mark.parametrize("format", ["jsonl", "markdown"])
def test_an_export_replaces_an_untouched_earlier_one_or_any_file_with_force(machine, format):
    export = ("export", "--format", format, "--out", file := machine.home / "notes.md")
    for title in ("First", "Second"):
        machine.save(title)
        machine(*export)
    file.write_text(f"{file.read_text()}My own line\n")
    assert machine.error(*export)["code"] == "exists"
    machine(*export, "--force")
    assert ("Second" in file.read_text(), "My own" in file.read_text()) == (True, False)


def test_a_second_erasure_keeps_the_first_ones_export(machine):
    first, second, file = machine.save("First"), machine.save("Second"), machine.home / "erased"
    machine("erase", first, "--export", file, "--yes")
    assert machine.error("erase", second, "--export", file, "--yes")["code"] == "exists"
    assert ("First" in file.read_text(), machine.titles()) == (True, ["Second"])


@pytest.mark.parametrize("out", ["docs/wiki", "docs/notes.md"])
def test_private_and_global_memories_stay_out_of_a_repository(machine, out):
    def written(folder, *options):
        machine.folder(f"{folder}/docs")
        machine("export", "--format", "markdown", "--out", machine.home / folder / out, *options)
        text = b"".join(contents(machine.home / folder / "docs").values()).decode()
        return {word for word in ("heron", "flamingo", "egret") if word in text}

    machine.repository("shop")
    machine.save("The heron job runs at night")
    machine.save("The flamingo job is a mess", "", "--private")
    machine.save("I sign as egret", "", "--global")
    assert written("shop") == {"heron"}
    assert (
        written("shop", "--include-private") == written("vault") == {"heron", "flamingo", "egret"}
    )


def test_a_promotion_outlives_a_move_and_an_export(machine, tmp_path):
    def is_promoted(machine):
        (memory,) = machine("recall", "list", "--all-projects")["memories"]
        with machine.store() as store:
            return "promoted" in status.flags_of(
                store, memory_queries.get(store.index, memory["id"])
            )

    id = machine.save("The heron job runs at night")
    with machine.store() as store:
        store.append(
            [Draft(MemoryMarked(memory=id, flag="promoted", value=True, revision=1), PERSONAL)]
        )
    machine("recall", "move", id, "--to", machine.repository("other"))
    machine("export", "--all-projects", "--out", file := machine.home / "export.jsonl")
    (elsewhere := Machine(tmp_path / "elsewhere"))("import", "jsonl", file)
    assert [is_promoted(machine), is_promoted(elsewhere)] == [True, True]
