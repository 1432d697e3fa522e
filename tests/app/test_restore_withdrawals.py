"""A restore takes memories back in time, and never undoes a later withdrawal."""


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
