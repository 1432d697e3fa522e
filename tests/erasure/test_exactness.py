"""An erasure takes all that holds or retells its target, and nothing else."""

import pytest

from tests.support.other_tools import write
from tests.support.providers import memory, reply, talk
from tests.support.transcripts import Claude


def erase_text(machine, text, *options):
    file = write(machine.home / "text.txt", text)
    return machine.cli("erase", "--text-file", file, "--no-redact", *options)


@pytest.mark.parametrize("text", ["4821", "main", "lesson", "claude", "person", "shop"])
def test_only_what_holds_the_text_goes(machine, text):
    machine.project = machine.repository("workshop")
    for branch in ("main", "feature/4821-cart"):
        machine.git(machine.project, "switch", "-qC", branch)
        machine.save(f"Saved on the {len(branch)}th try")
        machine.read(Claude(machine).message("user", "A heron", gitBranch=branch))
    machine.save("The door", f"Its code is {text}.")
    assert erase_text(machine, text, "--yes")[0] == 0
    assert sorted(machine.titles()) == ["Saved on the 17th try", "Saved on the 4th try"]
    assert len(machine.turns("heron")) == 2


def test_the_preview_shows_titles_and_where_each_matched_and_not_the_text(machine):
    machine.save("The door's code is zanzibar")
    machine.save("The gate", "Its code is zanzibar.")
    lines = erase_text(machine, "zanzibar", "--dry-run")[1].splitlines()
    assert any("The door's code is […]" in line and "title" in line for line in lines)
    assert any("The gate" in line and "body" in line for line in lines)
    assert "zanzibar" not in "".join(lines)


def test_a_models_later_summary_goes_with_the_capture_that_it_drew_on(machine, model):
    model.script = [reply(summary="Plan the flamingo takeover")]
    transcript = talk(machine, "Plan how we buy the pink bird company")
    machine("extract", "history", "--yes")
    machine("sweep")
    later = memory("Deploys need a ticket", 1)
    model.script = [reply(later, summary="Plan the flamingo takeover, and deploy")]
    machine.read(transcript.prompt("Now deploy, and note that deploys need a ticket"))
    machine("sweep")
    assert (len(model.requests), bool(machine.files_holding("flamingo"))) == (2, True)
    (turn,) = machine.turns("pink bird")
    machine("erase", turn["event"], "--yes")
    assert machine.files_holding("flamingo", "pink bird") == []
    assert len(machine.turns("deploy")) == 1


@pytest.mark.parametrize("named", range(3))
def test_all_versions_of_a_memory_go(machine, named):
    ids, other = [machine.save("The flamingo is at port 1")], machine.save("The heron stays")
    for port in (2, 3):
        title = f"The flamingo is at port {port}"
        ids.append(machine("recall", "edit", ids[-1], "--title", title)["id"])
    machine("erase", ids[named], "--yes")
    assert [each["id"] for each in machine("recall", "list", "--all")["memories"]] == [other]
    assert machine.files_holding("flamingo") == []


@pytest.mark.parametrize("route", ["import", "restore"])
def test_erased_text_does_not_return_from_an_older_file(machine, route):
    machine.save("The door's code is zanzibar")
    machine.save("The heron stays")
    machine("export", "--out", export := machine.home / "export.jsonl")
    machine("ledger", "backup", backup := machine.home / "backup.db")
    erase_text(machine, "zanzibar", "--yes")
    machine(
        *("import", "jsonl", export)
        if route == "import"
        else ("ledger", "restore", backup, "--yes")
    )
    assert machine.words_held("zanzibar", "heron") == {"heron"}


def test_erasing_a_word_spares_memories_that_have_it_only_in_their_remote(machine):
    app = machine.repository("app", "git@github.com:acme/app.git")
    machine.save("Staging listens on 5433", cwd=app)
    machine.save("The staging login is acme", cwd=app)
    erase_text(machine, "acme", "--yes")
    assert machine.titles(cwd=app) == ["Staging listens on 5433"]


def test_erasing_a_project_takes_the_earlier_version_of_a_moved_memory(machine):
    app = machine.repository("app")
    machine("recall", "move", machine.save("The flamingo plan"), "--project", app)
    machine("erase", "--project", app, "--yes")
    assert not machine.files_holding("flamingo")


def test_a_memory_goes_for_a_path_only_if_the_text_is_long(machine):
    app = machine.repository("app")
    machine.save("A note", "", "--file", write(app / "src/main/rates.py", "RATE = 1\n"), cwd=app)
    erase_text(machine, "main", "--yes")
    assert machine.titles(cwd=app) == ["A note"]
    erase_text(machine, "src/main/rates.py", "--yes")
    assert not machine.files_holding("rates.py")
