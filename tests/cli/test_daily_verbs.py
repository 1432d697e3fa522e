"""`search`, `remember`, `forget`, `config set` and `report`."""

import json

import pytest

from tests.support.ageing import days_ago
from tests.support.other_tools import write
from tests.support.providers import memory, reply, talk
from tests.support.terminal import converse
from tests.support.transcripts import Claude, fix_the_tests


def sources(machine, *words):
    return [(hit["source"], hit["id"]) for hit in machine("search", *words)["hits"]]


def test_one_search_covers_memories_sessions_and_knowledge_and_finds_an_id(machine):
    id = machine("remember", "The heron queue is drained at night")["id"]
    machine.read(session := Claude(machine).prompt("Is the queue slow?").reply("The heron one is."))
    write(machine.project / "docs/ops.md", "# Operations\n\nDrain the heron queue by hand.\n")
    machine("knowledge", "add", "docs", "--path", "docs")
    found = sources(machine, "heron", "queue")
    assert found[0] == ("memory", id)
    assert {source for source, _ in found} == {"memory", "knowledge", "session"}
    assert sources(machine, f"[{id[:8]}]") == [("memory", id)]
    assert sources(machine, session.session) == [("session", session.session)]
    assert "Nothing found" in machine.cli("search", "heron", cwd=machine.folder("other"))[2]


def test_the_service_answers_a_search_as_the_command_does(machine):
    machine.save("The heron queue is drained at night")
    machine.wake()
    for options in ([], ["--json"]):
        printed, _ = machine.start("search", "heron", *options).communicate(timeout=60)
        assert "drained" in printed and printed == machine.cli("search", "heron", *options)[1]


@pytest.mark.parametrize(
    ("text", "kind", "title"),
    [
        ("Never push to main", "preference", "Never push to main"),
        ("that staging listens on 5433.", "lesson", "staging listens on 5433"),
    ],
)
def test_remembering_needs_no_options(machine, text, kind, title):
    saved = machine("recall", "get", machine("remember", *text.split())["id"])
    assert (saved["kind"], saved["title"]) == (kind, title)
    assert title in machine.hook("SessionStart")


def test_forgetting_by_words_shows_the_match_and_can_be_undone(machine):
    machine.save("Staging listens on 5433")
    machine.save("Staging needs the VPN")
    assert machine.error("forget", "staging", "--yes")["code"] == "ambiguous"
    assert machine.error("forget", "staging", "zebra", "--yes")["code"] == "ambiguous"
    assert machine.error("forget", "zebra", "--yes")["code"] == "not_found"
    status, screen = converse(machine, ["forget", "vpn"], [("Forget it?", "y")])
    assert (status, screen.count("Staging needs the VPN")) == (0, 2)
    assert machine.titles() == ["Staging listens on 5433"]
    assert machine("forget", "--undo")["title"] == "Staging needs the VPN"
    assert machine.error("forget", "--undo")["code"] == "not_found"
    assert converse(machine, ["forget", "staging"], [("Forget which?", "1")])[0] == 0
    assert len(machine.titles()) == 1


def test_a_forgotten_note_stays_away_and_the_model_is_told(machine, model):
    line = "The changelog is sorted by date"
    model.choose_on(machine)
    model.usual = reply(memory(line))
    talk(machine, "Please sort the changelog by date, as we always do")
    machine("sweep")
    machine("forget", *machine.search("changelog", "--kind", "lesson"))
    talk(machine, "Sort the changelog by date again, please")
    machine("sweep")
    assert model.documents[-1]["unwanted"] == [line]
    assert machine.titles("--kind", "lesson") == []
    machine.read(Claude(machine).prompt(f"Remember that {line.lower()}."))
    machine("sweep")
    assert machine.titles("--kind", "lesson") == [line]


def test_a_setting_is_changed_in_place_and_read_back(machine):
    file = write(machine.paths.config_file, '{\n    "log_level": "debug"\n}\n')
    assert machine("config", "set", "injection.budget_tokens", "2000")["value"] == 2000
    assert machine.cli("config", "get", "injection.budget_tokens")[1] == "2000\n"
    assert '    "log_level": "debug"' in file.read_text()
    machine("config", "set", "redaction.patterns", '["acme-\\\\d+"]')
    assert machine("config", "get", "redaction.patterns")["value"] == ["acme-\\d+"]
    machine("config", "set", "injection.budget_tokens", "default")
    assert "budget_tokens" not in file.read_text()


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("injection.budget_tokens", "-5", "whole number"),
        ("notices.enabled", "perhaps", "notices.enabled"),
        ("injection.budget", "5", "budget_tokens"),
        ("injection", "5", "several settings"),
        ("redaction.patterns", '["("]', "regular expression"),
        ("prompt_context.deadline", "soon", "not a duration"),
    ],
)
def test_a_wrong_setting_is_refused_by_its_cause(machine, key, value, cause):
    machine.configure(log_level="debug")
    assert cause in machine.error("config", "set", key, value)["message"]
    assert json.loads(machine.paths.config_file.read_text()) == {"log_level": "debug"}


def test_a_broken_setting_can_be_mended(machine):
    machine.configure(log_level="loud")
    machine("config", "set", "log_level", "warn")
    assert machine("config", "get", "log_level")["value"] == "warn"


def test_the_report_counts_a_failure_before_and_after_its_note_was_given(machine, hooks):
    assert machine("report")["learned"] == 0
    with days_ago(20):
        machine.save("An old note")
    for _ in range(2):
        machine.read(fix_the_tests(Claude(machine)))
    machine("sweep")
    assert "docker compose" in hooks.send("SessionStart")
    machine.read(fix_the_tests(Claude(machine)))
    machine("sweep")
    hooks.restart()
    found = machine("report")
    (failure,) = (each for each in found["recurring"] if each["what"] == "failure")
    assert (failure["before"], failure["after"], failure["given_to"]) == (2, 1, 1)
    assert (found["sessions"], found["tokens_spent"], found["tokens_injected"] > 0) == (1, 0, True)
    assert machine("report", "--days", "30")["learned"] == found["learned"] + 1
    assert failure["title"][:40] in machine.cli("report")[1]


def test_init_offers_the_memories_that_claude_keeps_itself(machine):
    Claude(machine).prompt("Hello")
    note = "---\nname: Port\ntype: project\n---\nStaging listens on 5433.\n"
    write(machine.home / Claude.FOLDER / "memory/port.md", note)
    assert machine("init", "--yes", "--agent", "claude")["imported_memories"] == {"claude": 1}
    assert machine.search("5433")
    assert "lorelog import claude" in machine.cli("claude", "import")[2]
    assert "lorelog claude import" in machine.cli("import", "claude")[2]
