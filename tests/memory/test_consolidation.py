"""Consolidation by a model or an agent."""

import pytest

from tests.memory.test_tidying import standing
from tests.support.mcp import McpClient
from tests.support.teams import Office, meet
from tests.support.terminal import converse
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
        assert refusal("memory_search", query="x") == "not_found"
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
