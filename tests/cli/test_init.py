import pytest

from tests.support.agents import SESSIONS
from tests.support.terminal import converse
from tests.support.transcripts import Claude, Codex, fix_the_tests


@pytest.fixture
def history(machine):
    fix_the_tests(Claude(machine)).prompt("From now on, never commit directly to main.")
    Codex(machine, machine.folder("client")).prompt("Remember that the flamingo launch is in May.")
    return machine


def test_init_asks_installs_imports_and_shows_real_memories(history):
    answers = [
        ("Go on?", ""),
        ("Leave any out", "9"),
        ("Leave any out", "2"),
        ("Import the", "y"),
        ("Drop any?", "1"),
    ]
    status, screen = converse(history, ["init"], answers)
    assert status == 0
    assert screen.index("settings.json") < screen.index("Go on?")
    assert "docker compose up -d redis" in screen
    assert "commit directly to main" in screen
    assert "/hooks" in screen
    assert history.titles("--kind", "preference") == history.files_holding("flamingo") == []
    assert history("project", "show", cwd=history.home / "client")["mode"] == "off"
    standings = list(history("status")["agents"].values())
    assert standings[:3] == ["installed", "hooks untrusted", "not installed"]


def test_init_changes_nothing_without_an_answer(history):
    assert history.error("init")["code"] == "confirmation_required"
    assert history("init", "--dry-run")["changes"]["claude"]
    assert converse(history, ["init"], [("Go on?", "n")])[0] == 1
    assert not (history.home / ".claude/settings.json").exists()
    assert not history.paths.data.exists()


def test_init_runs_unattended_and_again(history):
    result = history("init", "--yes", "--exclude", "~/client")
    assert result["agents"] == ["claude", "codex"]
    assert len(result["preferences"]) == 1
    assert history.files_holding("flamingo") == []
    again = history("init", "--yes")
    assert (again["changes"], again["imported"]["inserted"]) == ({"claude": [], "codex": []}, 0)


def test_init_finds_every_agent_and_names_a_shared_file_once(machine):
    for kind in SESSIONS.values():
        kind(machine).prompt("Hello")
    plan = machine.cli("init", "--dry-run")[1]
    assert plan.count("/.agents/skills/{lorelog,") == plan.count("/hook.py") == 1
    result = machine("init", "--yes")
    assert (result["agents"], result["imported"]["inserted"]) == (list(SESSIONS), len(SESSIONS))


def test_init_can_leave_history_alone(history):
    assert history("init", "--yes", "--no-import")["memories"] == []
    assert history("sweep")["inserted"] == 0


def test_init_says_when_there_is_no_agent(machine):
    machine.environment["PATH"] = ""
    assert machine.error("init", "--yes")["code"] == "no_agents"


def test_the_demo_shows_a_digest_and_leaves_nothing_behind(machine):
    result = machine("demo")
    assert "docker compose up -d redis" in result["digest"]
    assert "seen 2x) “Can you update the changelog too?”" in result["digest"]
    assert result["unrelated"]["digest"] == ""
    assert not machine.paths.data.exists()


def test_erase_offers_an_export_on_a_terminal(machine):
    machine.save("The word is zanzibar")
    answers = [
        ("The text to erase", "zanzibar"),
        ("for good?", "y"),
        ("Export them first?", "~/copy.jsonl"),
        ("Redact this text", "y"),
    ]
    assert converse(machine, ["erase", "--text"], answers)[0] == 0
    assert "zanzibar" in (machine.home / "copy.jsonl").read_text()
    machine.save("Again zanzibar")
    assert machine.files_holding("zanzibar") == []
