import json

import pytest

from ledger.event import Draft
from ledger.kinds import Capture, MemorySaved
from lorelog.memory.validation import new_id
from tests.support.orchestrators import INBOX, delivered, dispatched
from tests.support.transcripts import Claude

FARM = {"name": "färm", "action": "task", "pattern": r"(?s)<job \d+>.*?TASK:", "closing": "</job>"}
JOB = "<job 7>\nBe brief.\nTASK: Löse den Fehler\n</job>"


def write_rules(machine, content, encoding="utf-8"):
    machine.paths.filter_rules.parent.mkdir(parents=True, exist_ok=True)
    text = (
        content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=1)
    )
    machine.paths.filter_rules.write_text(text, encoding, newline="\r\n")


def decided(machine, *arguments):
    found = machine("rules", "explain", *arguments)
    return found["rule"], found["action"], found["text"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_users_rules_come_first_and_can_switch_others_off(machine, encoding):
    write_rules(machine, {"disable": ["orca-inbox"], "rules": [FARM]}, encoding)
    assert machine("rules", "check")["rules"][0]["name"] == "färm"
    assert decided(machine, JOB) == ("färm", "task", "Löse den Fehler")
    for text in (f"{JOB} Who wrote this?", f"See {JOB}", INBOX):
        assert decided(machine, text) == (None, "keep", text)
    assert decided(machine, JOB, "--as", "reply")[0] is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"rules": [}', "line 1, column 12"),
        ({"rule": []}, "unknown field `rule`"),
        ({"disable": ["orca"]}, "`disable` names `orca`"),
        ({"rules": [FARM, FARM]}, "already a rule `färm`"),
        ({"rules": [FARM | {"action": "hide"}]}, "rules[0].action"),
        ({"rules": [FARM | {"pattern": "(?=a)"}]}, "not valid for RE2"),
        ({"rules": [FARM | {"pattern": "a*"}]}, "matches an empty text"),
        ({"rules": [FARM | {"pattern": "a.{900}"}]}, "too large"),
        ('{"rules": [{"name": "a", "pattern": "\\ud800"}]}', "surrogate"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(machine, content, cause):
    write_rules(machine, content)
    error = machine.error("rules", "check")
    assert error["code"] == "invalid_rules"
    assert cause in error["message"]
    assert "event-filter-rules.json" in error["message"]
    assert machine.error("rules", "cleanup", "--apply") == error


def test_doctor_names_a_broken_file(machine):
    write_rules(machine, "[")
    (check,) = [one for one in machine("doctor", status=1)["checks"] if one["status"] == "fail"]
    assert "event-filter-rules.json" in check["detail"]


def test_replay_tries_a_draft_on_history_and_changes_nothing(machine):
    machine.configure(provider={"kind": "none"})
    machine.read(Claude(machine).prompt(dispatched("Add an index.")).prompt(INBOX).prompt(JOB))
    draft = machine.home / "draft.json"
    draft.write_text(json.dumps({"rules": [FARM]}))
    events = machine("status")["events"]
    found = machine("rules", "replay", "--rules", draft, "--limit", 1)
    assert (found["sessions"], found["events"], found["dropped"], found["cut"]) == (1, 3, 1, 2)
    assert found["by_rule"] == {"orca-introduction": 1, "orca-inbox": 1, "färm": 1}
    assert "färm" not in machine("rules", "replay")["by_rule"]
    assert machine("status")["events"] == events
    (match,) = found["matches"]
    assert decided(machine, "--event", match["event"][:12])[2] == "Add an index."
    machine("erase", match["event"], "--yes")
    error = machine.error("rules", "explain", "--event", match["event"])
    assert error["code"] == "nothing_to_explain"


@pytest.fixture
def cite(machine):
    """Saves a memory as a model might, citing captures by their number in one session."""
    machine.configure(provider={"kind": "none"})
    report = delivered(("worker_done", "Indexed", "The slow query lacked an index on orders."))
    session = Claude(machine).prompt(dispatched("Find the slow query.")).prompt(INBOX)
    machine.read(session.reply("Standing by.").prompt(report).prompt("Why is mail so slow?"))

    def cite(title, *numbers, origin="openai", elsewhere=()):
        with machine.store() as store:
            ids = [event.id for event in store.ledger.read() if isinstance(event.body, Capture)]
            sources = (*(ids[number] for number in numbers), *elsewhere)
            saved = MemorySaved(
                id=new_id(), kind="lesson", title=title, origin=origin, sources=sources
            )
            store.append([Draft(saved)])
        return saved.id

    return cite


def chatter(machine, *options):
    return {memory["id"] for memory in machine("rules", "cleanup", *options)["chatter"]}


def test_cleanup_takes_only_what_nothing_but_chatter_supports(machine, cite):
    noise = {cite("Mail was waiting", 1, 2), cite("Send a heartbeat every five minutes", 0)}
    cite("The slow query lacked an index", 0, 3)
    cite("Mail is slow", 1, 4)
    cite("Saved on purpose", 1, origin="agent")
    machine("recall", "pin", cite("Pinned", 1))
    machine("recall", "feedback", cite("Useful", 1), "useful")
    cite("Cites nothing")
    cite("Partly on another device", 1, elsewhere=[bytes(32)])
    found = machine("rules", "cleanup")
    assert {memory["id"] for memory in found["chatter"]} == noise
    assert (found["examined"], found["unavailable"], found["cleanup"]) == (6, 2, None)
    assert len(machine.titles()) == 9
    assert chatter(machine, "--apply") == noise
    assert len(machine.titles()) == 7
    assert machine("rules", "cleanup", "--apply")["cleanup"] is None


def test_a_memory_whose_evidence_was_partly_erased_is_never_chatter(machine, cite):
    cite("Mail is slow", 1, 4)
    with machine.store() as store:
        question = [event.id for event in store.ledger.read() if isinstance(event.body, Capture)][4]
        store.ledger.erase([question])
    found = machine("rules", "cleanup")
    assert (found["chatter"], found["unavailable"]) == ([], 1)


def test_an_undo_needs_only_the_ledger_and_cancels_only_its_own_retractions(machine, cite):
    first, second = cite("Mail was waiting", 1), cite("The agent stood by", 2)
    cleanup = machine("rules", "cleanup", "--apply")["cleanup"]
    machine("recall", "restore", second)
    machine("recall", "retract", second)
    cite("More mail was waiting", 1)
    assert machine("rules", "cleanup", "--apply")["cleanup"] not in (None, cleanup)
    for file in (*machine.paths.data.glob("index.db*"), *machine.paths.data.glob("state.db*")):
        file.unlink()
    assert machine.error("rules", "cleanup", "--undo", "cln_")["code"] == "ambiguous"
    assert cleanup in machine.error("rules", "cleanup", "--undo", "cln_0")["hint"]
    assert machine("rules", "cleanup", "--undo", cleanup[:12])["restored"] == [first]
    assert machine("rules", "cleanup", "--undo", cleanup)["restored"] == []
    assert machine.titles() == ["Mail was waiting"]
    machine.assert_sound()
