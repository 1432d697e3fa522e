"""Consolidation by a model or an agent."""

import pytest

from ledger.event import now
from lorelog.memory.consolidation import unused_memories
from lorelog.text.times import DAY
from tests.memory.test_consolidation_without_model import LONG_AGO, imported, standing
from tests.support.ageing import learn_as_0_1
from tests.support.mcp import McpClient
from tests.support.teams import Office, meet
from tests.support.terminal import converse
from tests.support.transcripts import Claude
from tests.sync.conftest import cheap_passphrases  # noqa: F401 - a fixture

RELATED = ("Staging listens on port 5433", "The staging port 5433 needs the VPN")
MERGED = {"kind": "lesson", "title": "Staging is on 5433, behind the VPN", "body": ""}


def advice(merge=(), promote=(), discard=()):
    return {
        "merge": [MERGED | {"ids": merge}] * bool(merge),
        "promote": promote,
        "discard": discard,
    }


def next_ids(agent):
    return [memory["id"] for memory in agent.call("consolidation_next_group")["memories"]]


def test_a_person_sees_the_cost_and_then_the_merge_before_either_happens(machine, model):
    for title in (*RELATED, "Invoices need the Noto font"):
        machine.save(title)
    before, model.usual = standing(machine), advice(merge=["m1", "m2"])
    assert (machine("consolidate")["groups"], model.requests) == (1, [])
    status, screen = converse(machine, ["consolidate"], [("Send them?", "y"), ("Do this?", "n")])
    assert (status, MERGED["title"] in screen, standing(machine)) == (0, True, before)
    assert [memory["title"] for memory in model.documents[0]["memories"]] == list(RELATED)

    (change,) = machine("consolidate", "--yes")["changes"]
    assert machine.search("staging") == [change["into"]]
    assert (machine("consolidate", "--yes")["groups"], len(model.requests)) == (0, 2)
    machine("consolidate", "--undo", "last")
    assert standing(machine) == before | {change["into"]: ("retracted", False, False)}
    machine.assert_sound()


@pytest.mark.parametrize(
    "reply", [advice(discard=["m3"]), advice(["m1", "m2"], discard=["m1"]), "no"]
)
def test_advice_that_reaches_outside_the_group_or_contradicts_itself_changes_nothing(
    machine, model, reply
):
    for title in (*RELATED, "Invoices need the Noto font"):
        machine.save(title)
    before, model.usual = standing(machine), reply
    assert machine("consolidate", "--yes", status=1)["failure"]["code"] == "bad_reply"
    assert (standing(machine), machine("consolidate")["groups"]) == (before, 1)


def test_a_project_that_forbids_the_provider_sends_it_no_group(machine, model):
    for title in RELATED:
        machine.save(title)
    machine("project", "forbid", "openai")
    assert (machine("consolidate", "--yes")["groups"], model.requests) == (0, [])


@pytest.mark.parametrize(("mode", "options"), [("normal", ["--private"]), ("local", [])])
def test_what_is_private_or_local_goes_to_no_other_machine(machine, model, mode, options):
    machine("project", "set", mode)
    for title in RELATED:
        machine.save(title, "", *options)
    machine("project", "set", "normal")
    assert machine("consolidate")["groups"] == 1
    model.choose_on(machine, {"base_url": "https://model.invalid/v1", "allow_remote": True})
    assert machine("consolidate")["groups"] == 0


def test_a_group_is_not_sent_once_one_of_it_is_erased(machine, model):
    secret, _ = map(machine.save, RELATED)
    for title in ("Invoices need the Noto font", "The Noto font of invoices is in assets"):
        machine.save(title)
    model.usual = advice()
    model.script = [lambda _: machine.start("erase", secret, "--yes").wait(30) or advice()]
    machine("consolidate", "--yes")
    assert len(model.requests) == 1


def test_no_merge_leaves_a_project_that_has_become_local(machine):
    for title in RELATED:
        machine.save(title)
    with McpClient(machine, mode="consolidator") as agent:
        held = next_ids(agent)
        machine("project", "set", "local")
        assert "error" in agent.call("consolidation_merge", ids=held, title="New words")
    assert machine("consolidate")["groups"] == 0


def test_a_pinned_memory_is_in_no_group(machine):
    first, _ = map(machine.save, RELATED)
    assert machine("consolidate")["groups"] == 1
    machine("recall", "pin", first)
    assert machine("consolidate")["groups"] == 0


def test_a_preference_is_not_merged_away(machine, model):
    machine.save(RELATED[0], kind="preference")
    machine.save(RELATED[1])
    model.usual = advice(merge=["m1", "m2"])
    assert (machine("consolidate", "--yes")["counts"], len(model.requests)) == ({}, 1)


@pytest.mark.parametrize(("is_promoted", "days_later"), [(False, 0), (True, 200)])
def test_a_merge_of_old_memories_does_not_age_sooner_than_they(
    machine, model, monkeypatch, is_promoted, days_later
):
    model.choose_on(machine, consolidation={"archive_after_days": 0})
    imported(machine, *RELATED, time=LONG_AGO)
    model.script = [advice(promote=["m1"] * is_promoted), advice(merge=["m1", "m2", "m3"])]
    machine("consolidate", "--yes")
    imported(machine, "Staging port 5433 is for Postgres", time=LONG_AGO)
    assert machine("consolidate", "--yes")["counts"] == {"merge": 3}
    model.choose_on(machine)
    monkeypatch.setattr(unused_memories, "now", lambda: now() + days_later * DAY)
    assert machine("consolidate")["counts"] == {}


def test_an_undo_leaves_a_merge_that_was_merged_again(machine, model):
    model.usual, runs = advice(merge=["m1", "m2"]), []
    for titles in (RELATED, ["The VPN for staging on 5433 is WireGuard"]):
        imported(machine, *titles)
        runs.append(machine("consolidate", "--yes")["run"])
    assert len(machine("consolidate", "--undo", runs[0])["left"]) == len(machine.titles()) == 1


def test_an_agent_acts_within_the_group_that_it_holds_and_nowhere_else(machine):
    persons, outsider = machine.save(RELATED[0]), machine.save("Invoices need the Noto font")
    with McpClient(machine) as agent:
        noise, sound = (
            agent.call("memory_save", kind="lesson", title=t)["id"]
            for t in ("Checked the staging port 5433", RELATED[1])
        )
        assert "consolidation" not in str(agent.request("tools/list"))
    with McpClient(machine, mode="consolidator") as agent:

        def refusal(tool, **arguments):
            return agent.call(tool, **arguments)["error"]["code"]

        assert len(agent.request("tools/list")["tools"]) == 4
        assert agent.response("tools/call", name="memory_search")["error"]["code"] == -32602
        assert refusal("consolidation_discard", ids=[noise]) == "outside_group"
        assert next_ids(agent) == [persons, noise, sound]
        assert refusal("consolidation_merge", ids=[sound, outsider], title="x") == "outside_group"
        assert refusal("consolidation_discard", ids=[persons]) == "not_allowed"
        assert (
            refusal("consolidation_merge", ids=[noise, sound], title="x", kind="preference")
            == "not_allowed"
        )
        agent.call("consolidation_discard", ids=[noise])
        assert refusal("consolidation_merge", ids=[noise, sound], title="x") == "changed_meanwhile"
        agent.call("consolidation_promote", ids=[sound])
        assert next_ids(agent) == []
    assert machine("consolidate", "--runs")["runs"][0]["counts"] == {"discard": 1, "promote": 1}


def test_an_abandoned_run_is_taken_over_and_one_undo_covers_both_parts(machine):
    for title in (
        *RELATED,
        "Invoices need the Noto font",
        "The Noto font of invoices is in assets",
    ):
        machine.save(title)
    before = set(machine.titles())
    with (
        McpClient(machine, mode="consolidator") as first,
        McpClient(machine, mode="consolidator") as second,
    ):
        first.call("consolidation_merge", ids=next_ids(first), title="Fonts")
        held = next_ids(first)
        assert next_ids(second) == held
        assert (
            first.call("consolidation_merge", ids=held, title="x")["error"]["code"] == "taken_over"
        )
        second.call("consolidation_merge", ids=held, title="Ports")
    assert set(machine.titles()) == {"Fonts", "Ports"}
    machine("consolidate", "--undo", "last")
    assert set(machine.titles()) == before


def test_erasing_a_part_takes_the_merge_with_it(machine, model):
    part, _ = map(machine.save, RELATED)
    model.usual = advice(merge=["m1", "m2"])
    machine("consolidate", "--yes")
    machine("erase", part, "--yes")
    assert machine.files_holding("behind the VPN") == []
    machine("consolidate", "--undo", "last")
    assert machine.titles() == [RELATED[1]]


def test_a_merge_never_widens_who_can_read_something(tmp_path):
    with Office(tmp_path) as office:
        ana, ben = office.ana, office.admit("ben")
        shared = [office.share(ana, title) for title in RELATED]
        unshared = [ana.save(f"{title} unshared") for title in RELATED]
        private = [ana.save(f"{title} privately", "", "--private") for title in RELATED]
        office.share(ben, "The staging port 5433, says Ben")
        ana("pool", "bind", "--yes")
        meet(ben, ana)
        with McpClient(ana, mode="consolidator") as agent:
            for expected, title in (
                (private, "Pangolin"),
                (unshared, "Unicorn"),
                (shared, "For all"),
            ):
                assert next_ids(agent) == expected
                agent.call("consolidation_merge", ids=expected, title=title)
            assert next_ids(agent) == []
        meet(ana, ben)
        assert sorted(ben.titles()) == ["For all", "The staging port 5433, says Ben"]
        assert ben.files_holding("pangolin") == ben.files_holding("unicorn") == []
        assert ana.error("pool", "publish", *ana.search("pangolin"), "--yes")["code"] == "private"
        ana("consolidate", "--undo", "last")
        meet(ana, ben)
        assert set(shared) < set(ben.search("staging"))
        assert "For all" not in ben.titles()


def test_a_merge_for_a_team_is_made_of_nothing_that_was_kept_from_it(tmp_path):
    with Office(tmp_path) as office:
        ana = office.ana
        ana("pool", "bind", "--yes")
        ana.save("Ben's contract ends in March", "", "--private")
        lesson = "The root cause was that staging listens on port 5433"
        learn_as_0_1(ana, Claude(ana), lesson, "Fix staging before the pangolin audit")
        ana.save("The root cause: staging port 5433 needs the VPN")
        assert "pangolin" in str([ana("recall", "get", id)["body"] for id in ana.search("5433")])
        with McpClient(ana, mode="consolidator") as agent:
            group = agent.call("consolidation_next_group")["memories"]
            assert (len(group), "pangolin" in str(group)) == (2, False)
            echo = {
                "ids": [m["id"] for m in group],
                "title": "Port 5433; Ben's contract ends in March",
            }
            assert agent.call("consolidation_merge", **echo)["error"]["code"] == "not_allowed"
        ana("pool", "bind", "--review", "--yes")
        assert ana("consolidate")["groups"] == 0
        ana("pool", "unbind")
        with McpClient(ana, mode="consolidator") as agent:
            assert (ana("consolidate")["groups"], next_ids(agent)) == (1, [])
