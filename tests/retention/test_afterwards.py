"""What is left of a session after retention, and how the rest of lorelog treats it."""

import random

import pytest

from tests.support.ageing import days_ago, distil, prune
from tests.support.mcp import McpClient
from tests.support.orchestrators import INBOX
from tests.support.other_tools import ClaudeMem
from tests.support.providers import memory, reply
from tests.support.transcripts import Claude, fix_the_tests


@pytest.fixture
def session(machine):
    return distil(machine, fix_the_tests(Claude(machine)))


def memories(machine, *options):
    return [one["id"] for one in machine("recall", "list", *options)["memories"]]


def listed(machine):
    return machine("session", "list")["sessions"]


def test_memories_stay_and_say_what_became_of_their_sources(machine, session):
    (id,) = memories(machine, "--kind", "lesson")
    before = machine("recall", "get", id, "--payloads")
    assert all(source["payload"] for source in before["sources"])
    prune(machine)
    after = machine("recall", "get", id, "--payloads")
    sources = [{key: source[key] for key in ("id", "kind", "time")} for source in before["sources"]]
    assert after == before | {"sources": [source | {"payload_pruned": True} for source in sources]}
    assert "(removed by retention)" in machine.cli("recall", "get", id, "--payloads")[1]
    with McpClient(machine) as client:
        assert (
            client.call("memory_get", id=id, include_payloads=True)["sources"] == after["sources"]
        )
        assert (
            "removed by retention: 5 of 5"
            in client.call("session_context", id=session.session)["text"]
        )
    assert id in machine.search("redis")


def test_a_session_stays_listed_and_shows_who_spoke_and_when(machine, session):
    (before,), shown = listed(machine), machine("session", "show", session.session)
    prune(machine)
    (after,), now = listed(machine), machine("session", "show", session.session)
    assert after == before | {"title": "", "removed": 5, "summary": after["summary"]}
    assert after["summary"].startswith("Get the checkout")
    assert "(removed by retention) Get the checkout" in machine.cli("session", "list")[1]
    assert (now["memories"], now["derived"]) == (shown["memories"], {})
    for old, new in zip(shown["turns"], now["turns"], strict=True):
        gone = {"text": "", "source_id": "", "tool": None, "input": None, "failed": None}
        assert new == old | gone | {"removed": True}
    assert "(5 records removed by retention)" in machine.cli("session", "show", session.session)[1]
    assert machine("session", "open", session.session, "--dry-run")["cwd"] == str(machine.project)


def test_the_rules_judge_nothing_that_was_removed(machine, model):
    model.script += [
        reply(memory("Mail was waiting", 1)),
        reply(memory("Mail is slow", 1, 2)),
    ]
    model.choose_on(machine, event_filter={"mode": "off"})
    chatter = distil(machine, Claude(machine).prompt(INBOX))
    distil(machine, Claude(machine).prompt(INBOX).prompt("Why is the mail slow?"))
    event = machine("session", "show", chatter.session)["turns"][0]["event"]
    assert [one["title"] for one in machine("rules", "cleanup")["chatter"]] == ["Mail was waiting"]
    prune(machine)
    found = machine("rules", "cleanup", "--apply")
    assert (found["chatter"], found["unavailable"], len(machine.titles())) == ([], 2, 2)
    replayed = machine("rules", "replay")
    assert (replayed["events"], replayed["pruned"]) == (0, 3)
    assert "removed by retention" in machine.error("rules", "explain", "--event", event)["message"]
    requests = len(model.documents)
    machine("extract", "rerun", chatter.session, "--yes")
    assert machine("sweep")["extraction"]["waiting"] == 0 and len(model.documents) == requests


def test_a_session_that_goes_on_keeps_the_summary_of_its_removed_turns(machine, session):
    first = memories(machine, "--kind", "summary")
    prune(machine)
    machine("extract", "rerun", session.session, "--yes")
    for task in ("Rename the wombat export", "Document the wombat export"):
        session.prompt(task).shell("make", "ok").shell("make test", "ok").reply(f"{task}: done.")
        machine("sweep")
        now = memories(machine, "--kind", "summary")
        assert len(now) == 2 and first[0] in now
        assert task in machine("recall", "get", now[0])["body"]


@pytest.mark.parametrize("by", ["--session", "--project"])
def test_erasing_still_takes_the_memories_and_leaves_no_trace(machine, by):
    other = distil(machine, Claude(machine, machine.folder("blog")).prompt("About the blog"))
    session = Claude(machine).prompt("Remember that we always indent with tabs.")
    distil(machine, fix_the_tests(session))
    prune(machine)
    machine("erase", by, session.session if by == "--session" else "shop", "--yes")
    assert machine.titles() == machine.files_holding(session.session) == []
    assert [one["id"] for one in machine("session", "list", "--all-projects")["sessions"]] == [
        other.session
    ]
    machine.assert_sound()


def test_erasing_one_removed_turn_takes_what_was_drawn_from_it_alone(machine, session):
    (lesson,) = memories(machine, "--kind", "lesson")
    cited = machine("recall", "get", lesson)["sources"][-1]["id"]
    kept = machine.save("Unrelated")
    prune(machine)
    assert lesson in machine("erase", cited, "--yes")["memories"] and kept in memories(machine)
    assert [(one["captures"], one["removed"]) for one in listed(machine)] == [(4, 4)]
    assert machine("erase", cited, "--yes")["erased"] == 0
    machine.assert_sound()


def test_erasing_a_text_reaches_what_is_kept_of_removed_turns(machine):
    file, text = machine.home / "turns.jsonl", machine.home / "text"
    line = '{{"id": "{0}", "session": "s", "role": "user", "speaker": "{0}", "text": "Hello"}}\n'
    file.write_text(line.format("marker_name") + line.format("other"))
    with days_ago(100):
        machine("capture", "reconcile", "--path", file)
    assert prune(machine) == 2
    text.write_text("marker_name")
    machine("erase", "--text-file", text, "--yes")
    assert machine.files_holding("marker_name") == []
    assert [turn["speaker"] for turn in machine("session", "show", "s")["turns"]] == ["other"]
    machine.assert_sound()


def test_a_restore_keeps_the_memories_and_brings_no_turn_back(machine, session):
    erased = distil(machine, Claude(machine).prompt("Remember that the walrus is cancelled."))
    backup = machine.home / "backup.db"
    machine("ledger", "backup", backup)
    later = distil(machine, Claude(machine).prompt("marker_later"))
    prune(machine)
    machine("erase", "--session", erased.session, "--yes")
    expected = [title for title in machine.titles() if "marker" not in title]
    machine("ledger", "restore", backup, "--yes")
    assert machine.read(later)["inserted"] == machine("sweep")["inserted"] == 0
    assert machine.titles() == expected != []
    assert [(one["id"], one["removed"]) for one in listed(machine)] == [(session.session, 5)]
    assert machine.turns("redis") == []
    machine.assert_sound()


def test_an_import_is_undone_with_its_removed_prompts(machine):
    mem = ClaudeMem(machine)
    mem.observe(mem.session("expired", "app"), "Orphan fact")
    mem.prompt("expired", "Why is the orphan slow?")
    with days_ago(100):
        machine("import", "claude-mem")
    assert prune(machine) == 1
    assert machine("import", "claude-mem")["prompts"]["inserted"] == 0
    machine("import", "undo", "--yes")
    assert machine("status")["sessions"] == 0
    machine.assert_sound()


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_talk_retention_and_erasure_equals_a_rebuild(machine, seed):
    chance, sessions = random.Random(seed), [Claude(machine) for _ in range(3)]
    counts = dict.fromkeys(sessions, 0)
    for step in range(14):
        session = chance.choice(sessions)
        distil(
            machine, session.prompt(f"Step {step}").reply("Done"), age=chance.choice((1, 100, 100))
        )
        counts[session] += 2
        if (act := chance.random()) < 0.5:
            prune(machine)
        if 0.3 < act < 0.6:
            turn = chance.choice(machine("session", "show", session.session)["turns"])
            machine("erase", turn["event"], "--yes")
            counts[session] -= 1
    expected = {session.session: count for session, count in counts.items() if count}
    assert {one["id"]: one["captures"] for one in listed(machine)} == expected
    assert machine("status")["disk"]["removed"]
    machine.assert_sound()
