"""Pausing one agent, or one session."""

import pytest

from tests.support.agents import Gemini, OpenCode, Pi


@pytest.mark.parametrize("kind", [Pi, OpenCode])
def test_nothing_of_a_paused_agent_is_ever_recorded_and_the_others_go_on(kind, machine):
    followed = kind(machine).prompt("Before")
    machine(kind.AGENT, "import")
    assert machine("pause", "--agent", kind.AGENT)["changed"]
    assert not machine("pause", "--agent", kind.AGENT)["changed"]
    followed.prompt("The flamingo plan")
    kind(machine, machine.folder("other")).prompt("A flamingo that no hook announced")
    assert machine.read(Gemini(machine).prompt("Meanwhile"))["inserted"] == 1
    machine("resume", "--all-projects")
    assert [each["agent"] for each in machine("agents")["agents"] if each["paused"]] == [kind.AGENT]
    assert machine("resume", "--agent", kind.AGENT)["changed"]
    followed.prompt("Afterwards")
    machine.paths.state.unlink()
    assert machine(kind.AGENT, "import")["inserted"] == 1
    assert machine.files_holding("flamingo") == []


def test_a_paused_session_spares_the_agents_others(machine):
    quiet, other = Pi(machine).prompt("Before"), Pi(machine).prompt("Before")
    machine("pi", "import")
    assert machine("pause", "--session", quiet.session[:8])["session"] == quiet.session
    assert machine("status")["paused"] == [f"session {quiet.session}"]
    quiet.prompt("The flamingo plan")
    other.prompt("Meanwhile")
    machine("resume", "--session", quiet.session)
    quiet.prompt("Afterwards")
    machine("sweep")
    assert machine.turns("meanwhile")
    assert machine.turns("afterwards")
    assert machine.files_holding("flamingo") == []


def test_an_agent_pauses_its_own_session_before_any_of_it_is_recorded(machine):
    assert machine.error("pause", "--self")["code"] == "no_session"
    session = OpenCode(machine)
    machine.environment |= {"OPENCODE_SESSION_ID": session.session, "PI_SESSION_ID": "outer"}
    assert machine.error("pause", "--self")["code"] == "ambiguous"
    machine("pause", "--self", "--agent", "opencode")
    session.prompt("The flamingo plan")
    assert machine("opencode", "import")["reasons"] == {"capture is paused": 1}
    assert machine("resume", "--session", session.session)["changed"]
    assert machine("opencode", "import")["inserted"] == 0


def test_resuming_a_session_says_that_its_agent_is_still_paused(machine):
    machine.read(session := Pi(machine).prompt("Before"))
    machine("pause", "--agent", "pi")
    assert machine("resume", "--session", session.session)["paused"]


def test_a_pause_outlives_a_restore(machine):
    machine.save("Something")
    machine("ledger", "backup", "--out", machine.home / "backup.db")
    machine("pause", "--agent", "pi")
    machine("ledger", "restore", machine.home / "backup.db", "--yes")
    assert machine("status")["paused"] == ["pi"]


def test_an_unknown_session_or_two_choices_pause_nothing(machine):
    for session in ("absent", ""):
        assert machine.error("pause", "--session", session)["code"] == "not_found"
    assert machine.cli("pause", "--agent", "pi", "--all-projects")[0] == 2
    assert machine("status")["paused"] == []
