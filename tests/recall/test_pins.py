from tests.support.transcripts import Claude


def test_pinning_says_how_many_pins_a_session_starts_with(machine):
    machine.configure(injection={"budget_tokens": 400})
    ids = [machine.save(f"Topic{n} matters", f"Reason{n} " * 15) for n in range(8)]
    assert machine.cli("recall", "pin", ids[0])[2] == ""
    warning = machine.cli("recall", "pin", *ids)[2]
    given = machine.hook("SessionStart", Claude(machine)).count("matters")
    assert 0 < given < 8
    assert f"Sessions in shop start with only {given} of 8 pinned memories" in warning
    everywhere = machine.save("Answer briefly", "", "--global")
    assert "of 9 pinned" in machine.cli("recall", "pin", everywhere)[2]


def test_pinning_says_when_another_pin_contradicts_it(machine):
    old, new = machine.save("Use npm"), machine.save("Never use npm")
    machine("recall", "pin", new)
    assert "contradicts it" in machine.cli("recall", "pin", old)[2]
    assert old[:8] not in machine.hook("SessionStart", Claude(machine))
