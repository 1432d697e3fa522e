"""A restore takes memories back in time, and never undoes a later withdrawal."""

import pytest

from tests.policy.test_restrictions_follow import REMOTE, is_recorded


def test_later_withdrawals_are_carried_over_and_losses_are_counted_first(machine):
    retracted, private, moved, todo = (
        machine.save("Retracted later"),
        machine.save("Made private later"),
        machine.save("Moved later", "", "--global"),
        machine.save("Done later", kind="todo"),
    )
    machine("ledger", "backup", backup := machine.home / "backup.db")
    machine("recall", "retract", retracted)
    machine("recall", "done", todo)
    private = machine.save("Made private later", "", "--private", "--supersedes", private)
    machine("recall", "move", moved, "--to", client := machine.repository("client"))
    machine.save("Saved after the backup")

    status, out, err = machine.cli("ledger", "restore", backup)
    assert (status, "1 memory" in out + err, "Saved after the backup" in machine.titles()) == (
        1,
        True,
        True,
    )
    assert machine("ledger", "restore", backup, "--yes")["lost"]["memories"] == 1

    current = {each["title"]: each for each in machine("recall", "list")["memories"]}
    assert sorted(current) == ["Done later", "Made private later"]
    assert (current["Made private later"]["id"], current["Done later"]["done"]) == (private, True)
    assert machine.titles(cwd=client) == ["Moved later"]
    machine.assert_sound()


def backed_up(machine):
    machine("ledger", "backup", file := machine.home / "backup.db")
    return file


def test_a_restore_keeps_the_retraction_of_a_corrected_memory(machine):
    first = machine.save("The flamingo job", "It runs at night.")
    backup = backed_up(machine)
    machine("recall", "retract", machine("recall", "edit", first, "--body", "By day.")["id"])
    machine("ledger", "restore", backup, "--yes")
    assert machine.titles() == []


@pytest.mark.parametrize("how", ["link", "alias"])
def test_a_restore_keeps_a_checkout_in_a_project_that_is_off(machine, how):
    url = "git@git.example:me/fork.git"
    app, fork = machine.repository("app", REMOTE), machine.repository("fork", url)
    machine.save("A note", cwd=app)
    machine("project", "set", "off", cwd=app)
    backup = backed_up(machine)
    machine("project", how, "app", fork if how == "link" else url)
    assert machine("project", "show", cwd=fork)["mode"] == "off"
    machine("ledger", "restore", backup, "--yes")
    assert not is_recorded(machine, fork)
