"""A slash command's template is not taken for the person's words."""

import pytest

TEMPLATE = "Review $ARGUMENTS. Never modify any files.\n"


def said(machine):
    (session,) = machine.lorelog("session", "list")["sessions"]
    turns = machine.lorelog("session", "show", session["id"])["turns"]
    return [turn["text"] for turn in turns if turn["role"] == "user"]


@pytest.mark.parametrize("agent", ["pi", "pi-0"])
def test_pis_extension_notes_a_command_wherever_its_template_is(machine, agent):
    (template := machine.home / "look.md").write_text(TEMPLATE)
    machine.install("pi")
    run = machine.ask(agent, "/look the cart", {"Review the": []}, "--prompt-template", template)
    assert "Never modify" in run.sent("Review the")[0]
    machine.lorelog("pi", "import")
    assert said(machine) == ["/look the cart"]


def test_opencodes_command_is_known_by_its_template(machine):
    (folder := machine.project / ".opencode/commands").mkdir(parents=True)
    (folder / "look.md").write_text(TEMPLATE)
    machine.ask("opencode-1", "the cart", {"Never modify": []}, "--command", "look")
    machine.lorelog("opencode", "import")
    assert said(machine) == ["/look the cart"]


def test_opencodes_plugin_notes_a_command_whose_template_is_then_gone(machine):
    (folder := machine.project / ".opencode/commands").mkdir(parents=True)
    (folder / "look.md").write_text("Never edit.")  # Too short to be known by its words.
    machine.install("opencode")
    machine.ask("opencode-1", "the cart", {"Never edit": []}, "--command", "look")
    (folder / "look.md").unlink()
    machine.lorelog("opencode", "import")
    assert said(machine) == ["/look the cart"]
