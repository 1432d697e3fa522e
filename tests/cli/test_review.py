"""`lorelog review`, at a terminal."""

import pytest

from tests.support.other_tools import write
from tests.support.terminal import converse
from tests.support.transcripts import Claude

HABIT = "Always run the linter before you commit anything"


def teach(machine, *facts, cwd=None):
    for fact in facts:
        machine.read(Claude(machine, cwd).prompt(f"Remember that {fact}."))


def queue(machine, cwd=None):
    return [(item["reason"], item["title"]) for item in machine("review", cwd=cwd)["items"]]


def press(machine, *steps):
    status, screen = converse(machine, ["review"], steps, ending="")
    assert status == 0, screen
    return screen


def test_each_key_decides_one_note_and_undo_takes_it_back(machine):
    teach(machine, "apples are red", "builds take ages", "caches are cold", "deploys are slow")
    machine.save("What a person wrote needs no review")
    screen = press(
        machine,
        ("1/4", "d"),
        ("2/4", "u"),
        ("1/4", "k"),
        ("2/4", "d"),
        ("3/4", "p"),
        ("4/4", "e"),
        ("Say instead", " and green\n"),
        ("That was the last", "s"),
    )
    assert "user: Remember that deploys are slow." in screen
    assert "Saved: 1 kept, 1 dropped, 1 pinned, 1 edited." in screen
    assert machine.titles("--pinned") == ["builds take ages"]
    assert {"deploys are slow", "apples are red and green"} < {*machine.titles()}
    assert not machine.search("caches", "--kind", "lesson")
    assert queue(machine) == []


def test_quitting_saves_what_was_decided_and_a_skipped_note_waits(machine):
    teach(machine, "apples are red", "builds take ages", "caches are cold")
    assert "2 notes left" in press(machine, ("1/3", "s"), ("2/3", "k"), ("3/3", "q"))
    assert queue(machine) == [("new", "caches are cold"), ("new", "apples are red")]


def test_notes_that_conflict_come_first_and_name_each_other(machine):
    machine.save("Use npm")
    machine.save("Never use npm")
    teach(machine, "apples are red")
    first, second, last = machine("review")["items"]
    assert [first["reason"], second["reason"], last["reason"]] == ["conflict", "conflict", "new"]
    assert first["conflicts_with"][0]["title"] == second["title"]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("AGENTS.md", None, "## Standing rules\n\n- {}\n"),
        (
            "CLAUDE.md",
            "# Shop\r\n\r\nHi",
            "# Shop\r\n\r\nHi\r\n\r\n## Standing rules\r\n\r\n- {}\r\n",
        ),
        (
            "AGENTS.md",
            "## Standing rules\n\n- Be brief\n\n## Other\n",
            "## Standing rules\n\n- Be brief\n- {}\n\n## Other\n",
        ),
    ],
)
def test_a_recurring_rule_is_written_to_the_file_after_its_diff(machine, name, before, after):
    machine.git(machine.project, "init", "-q")
    file = machine.project / name
    if before:
        file.write_bytes(before.encode())
    for task in ("Fix the cart.", "Rename the invoice.", "Tidy the tests."):
        machine.read(Claude(machine).prompt(task).reply("Done.").prompt(f"{HABIT}.").reply("Yes."))
        machine("sweep")
    assert queue(machine)[0][0] == "recurring"
    screen = press(machine, (f"[a]dd to {name}", "a"), ("Write this?", "y"), ("the last", "s"))
    assert f"+- {HABIT}" in screen
    assert file.read_bytes().decode() == after.format(HABIT)
    assert queue(machine) == []


def test_no_rule_is_offered_for_a_file_that_leads_out_of_the_project(machine):
    machine.git(machine.project, "init", "-q")
    assert machine("review")["rules_file"] == "AGENTS.md"
    (machine.project / "AGENTS.md").symlink_to(write(machine.home / "elsewhere.md", ""))
    assert machine("review")["rules_file"] is None
