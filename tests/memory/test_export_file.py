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


def text_in(folder):
    return "".join(file.read_text() for file in folder.rglob("*") if file.is_file())


def test_a_wiki_leaves_out_the_earlier_version_of_a_private_memory(machine):
    app = machine.repository("app")
    machine("recall", "edit", machine.save("The flamingo plan", cwd=app), "--private", cwd=app)
    machine("export", "--all", "--format", "markdown", "--out", "docs/wiki", cwd=app)
    assert "flamingo" not in text_in(app / "docs")


def test_an_export_keeps_an_edited_page_after_its_folder_is_renamed(machine):
    app, export = machine.repository("app"), ("export", "--format", "markdown", "--out", "notes.md")
    machine.save("The job", "It runs at night.", cwd=app)
    machine(*export, cwd=app)
    page = app.rename(machine.home / "store") / "notes.md"
    page.write_text(page.read_text().replace("at night", "when the flamingo says"))
    machine.cli(*export, cwd=page.parent)
    assert "flamingo" in page.read_text()


@pytest.mark.parametrize("name", ["index.md", "log.md"])
def test_an_export_keeps_front_matter_that_a_person_added(machine, name):
    export, page = (
        ("export", "--format", "markdown", "--out", "wiki"),
        machine.project / "wiki" / name,
    )
    machine.save("A note")
    machine(*export)
    page.write_text(f"---\ntags: flamingo\n---\n{page.read_text()}")
    machine.cli(*export)
    assert "flamingo" in page.read_text()
