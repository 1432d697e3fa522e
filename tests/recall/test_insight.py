"""What was served, what it was worth, and what was known when."""

import json

import pytest

from ledger import signing
from lorelog.text import times
from tests.support.hooks import ids_in
from tests.support.mcp import McpClient


def test_served_shows_what_each_session_got_and_how(machine, hooks):
    pinned = machine.save("Deploys need two approvals")
    machine("recall", "pin", pinned)
    hooks.send("SessionStart", session_id="one")
    asked, searched = machine.save("cart_total is in cents"), machine.save("tax_rate is cached")
    fix = machine.save("Run make db if you see: relation tenants does not exist")
    elsewhere = machine.save("cart_total is a float", cwd=machine.folder("other"))
    hooks.prompt("Where is cart_total?", session_id="one")
    hooks.before("rg tax_rate", session_id="one", agent_id="helper")
    hooks.failed("make", "ERROR: relation tenants does not exist", session_id="two")
    hooks.prompt("Where is cart_total?", session_id="three", cwd=machine.home / "other")

    def served(*options):
        rows = machine("recall", "served", *options)["served"]
        return [(row["session"], row["subagent"], row["via"], row["id"]) for row in rows]

    rows = [
        ("two", None, "fix", fix),
        ("one", "helper", "search", searched),
        ("one", None, "prompt", asked),
        ("one", None, "frame", pinned),
    ]
    assert served() == rows
    assert served("--session", "on", "--limit", "2") == rows[1:3]
    assert served("--memory", elsewhere) == [("three", None, "prompt", elsewhere)]
    assert served("--agent", "codex") == served("--until", "1d") == []
    assert "tax_rate is cached" in machine.cli("recall", "served")[1]
    machine("erase", searched, "--yes")
    assert served() == [rows[0], *rows[2:]]


def test_feedback_moves_a_memory_and_a_wrong_one_is_no_longer_pushed(machine, hooks):
    older, newer = machine.save("cart_total holds cents"), machine.save("cart_total skips tax")
    assert machine.search("cart_total") == [newer, older]
    with McpClient(machine) as mcp:
        assert mcp.call("memory_feedback", id=older, verdict="useful")["changed"] is True
        assert mcp.call("memory_feedback", id=older, verdict="useful")["changed"] is False
        assert mcp.call("memory_feedback", id=older, verdict="ok")["error"]
        assert machine.search("cart_total") == ids_in(hooks.prompt("cart_total")) == [older, newer]
        mcp.call("memory_feedback", id=newer, verdict="wrong")
    assert ids_in(hooks.prompt("cart_total", session_id="later")) == [older]
    assert ids_in(hooks.before("rg cart_total", session_id="searching")) == [older]
    assert machine("recall", "search", "cart_total")["hits"][1]["caveats"] == ["reported wrong"]
    assert machine("recall", "get", newer)["feedback"] == {"wrong": 1}

    machine("recall", "feedback", newer, "clear")
    machine("recall", "feedback", older, "clear")
    machine("recall", "feedback", newer, "irrelevant")
    assert ids_in(hooks.prompt("cart_total", session_id="cleared")) == [older, newer]
    machine.assert_sound()
    machine("erase", newer, "--yes")
    assert machine.files_holding(newer) in ([], ["state.db"], ["state.db-wal"])
    machine.assert_sound()


def test_pages_of_a_reweighed_search_neither_overlap_nor_skip(machine):
    lines = (json.dumps({"kind": "lesson", "title": f"Cache rule {n}"}) for n in range(60))
    (machine.home / "rules.jsonl").write_text("\n".join(lines))
    machine("import", "jsonl", machine.home / "rules.jsonl")
    plain = machine.search("cache", "--limit", "60")
    for id in (plain[30], plain[55]):
        machine("recall", "feedback", id, "useful")
    pages = [machine.search("cache", "--limit", "20", "--offset", n) for n in (0, 20, 40)]
    assert pages[0][0] == plain[30]
    assert sorted(id for page in pages for id in page) == sorted(plain)


@pytest.fixture
def on(monkeypatch):
    def on(day):
        monkeypatch.setattr(signing, "now", lambda: times.parse(f"{day}T12:00Z"))

    return on


def test_as_of_answers_from_what_was_known_then(machine, on):
    on("2025-01-10")
    npm, todo = machine.save("Install with npm"), machine.save("Install a linter", kind="todo")
    doubted = machine.save("Install needs sudo")
    on("2025-02-10")
    pnpm = machine.save("Install with pnpm", "", "--supersedes", npm)
    machine("recall", "retract", doubted)
    on("2025-03-10")
    machine("recall", "restore", doubted)
    machine("recall", "done", todo)

    def known(day, *options):
        return set(machine.search("install", "--as-of", day, *options))

    assert known("2025-01-09") == set()
    assert known("2025-01-10") == {npm, todo, doubted}
    assert known("2025-02-10T11:00Z") == {npm, todo, doubted}
    assert known("2025-02-10", "--open") == {pnpm, todo}
    assert known("2025-03-10", "--open") == {pnpm, doubted}
    assert machine.titles("--as-of", "2025-01-31", "--kind", "todo") == ["Install a linter"]
    assert machine.error("recall", "search", "a", "--as-of", "2025-02-30")["code"] == "invalid_time"
    with McpClient(machine) as mcp:
        hits = mcp.call("memory_search", query="install with", as_of="2025-01-31")["hits"]
    assert [(hit["id"], hit["state"]) for hit in hits] == [(npm, "superseded")]


def test_status_counts_what_was_served_in_the_last_day(machine, hooks):
    hooks.send("SessionStart")
    machine.save("redirect_uri must match exactly")
    hooks.before("rg redirect_uri")
    status = machine("status")
    assert (status["served"], status["search_context"]["enabled"]) == ({"search": 1}, True)
