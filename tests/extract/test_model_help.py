"""The planner and the judge, which are used only if the user asks."""

import time

import pytest

from tests.support.providers import Http, talk
from tests.support.transcripts import Claude

FACT = "The invoice renderer needs the Noto font"
VAGUE = "Customers in Osaka get empty boxes on their bills"
PLAIN = "Which font does the invoice renderer need?"
PLAN = {"queries": ["invoice renderer font"]}


@pytest.fixture
def planning(machine, model):
    def choose(**settings):
        model.choose_on(machine, prompt_context={"planner": "provider"} | settings)
        machine.wake()

    machine.save(FACT)
    model.usual = PLAN
    return choose


def test_only_a_sessions_first_real_prompt_is_planned_and_only_if_chosen(machine, model, planning):
    planning(planner="rules")
    assert machine.prompt(VAGUE, session_id="unplanned") == ""
    planning()
    model.script = [lambda _: time.sleep(3) or PLAN]  # Longer than a hook otherwise waits.
    assert machine.prompt("thanks") == ""
    assert FACT in machine.prompt(f"{VAGUE}, with the token ghp_{'aB3d' * 9}")
    machine.prompt("And the delivery notes from Kyoto?")
    assert (len(model.requests), b"ghp_" in model.requests[0]) == (1, False)
    machine.hook("SessionStart", source="compact")
    machine.prompt(VAGUE)
    assert len(model.requests) == 2


@pytest.mark.parametrize("failure", ["hang", "nonsense", Http(401)])
def test_a_planner_that_fails_leaves_the_usual_digest(machine, model, planning, failure):
    planning(deadline="300ms" if failure == "hang" else "8s")
    model.usual = model.hang if failure == "hang" else failure
    assert FACT in machine.prompt(PLAIN)
    assert len(model.requests) == 1


@pytest.mark.parametrize("paused", [[], ["--agent", "claude"]])
def test_no_prompt_of_a_pause_is_planned(machine, model, planning, paused):
    machine("pause", *paused)
    planning()
    assert (FACT in machine.prompt(PLAIN), model.requests) == (True, [])


def test_a_project_that_forbids_the_provider_is_not_planned_or_judged(machine, model, planning):
    talk(machine, PLAIN)
    machine("project", "forbid", "openai")
    planning()
    assert (FACT in machine.prompt(PLAIN), model.requests) == (True, [])
    assert (
        machine.error("recall", "compare", "--backend", "fts", "--judge")["code"] == "not_allowed"
    )


def test_the_judge_keeps_to_its_budget_and_is_never_paid_twice(machine, model, monkeypatch):
    def compare(*options):
        return machine("recall", "compare", "--backend", "fts", *options)["judge"]

    model.choose_on(machine, recall_comparison={"judge": {"daily_budget": 2}})
    machine.save(FACT)
    talk(
        machine, PLAIN, f"{PLAIN} Again.", "Rename the invoice renderer's Noto font file", "thanks"
    )
    model.usual = lambda document: {"helpful": [] if "Rename" in document["request"] else ["m1"]}
    assert (compare(), model.requests) == (None, [])
    first = compare("--judge")
    assert (first["judged"], first["unjudged"], first["stopped"]["code"]) == (2, 1, "daily_limit")
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    second = compare("--judge")
    assert (second["calls"], second["scores"]) == (1, {"fts": {"precision": 0.667, "recall": 1}})
    assert (compare("--judge")["calls"], len(model.requests)) == (0, 3)


@pytest.mark.parametrize("forbids", [False, True])
def test_a_related_projects_memory_is_judged_unless_that_forbids_it(machine, model, forbids):
    talk(machine, PLAIN)
    machine.save(FACT, cwd=(other := machine.folder("billing")))
    machine("project", "relate", other)
    if forbids:
        machine("project", "forbid", "openai", cwd=other)
    model.usual = {"helpful": ["m1"]}
    machine("recall", "compare", "--backend", "fts", "--judge")
    assert len(model.requests) == (not forbids)


@pytest.mark.parametrize("change", ["erase", "forbid"])
def test_the_judge_stops_at_an_erasure_or_a_new_bar(machine, model, change):
    machine.save(FACT)
    session = talk(machine, PLAIN, f"{PLAIN} Again.").session
    words = {"erase": ("erase", "--session", session, "-y"), "forbid": ("project", "forbid", "all")}

    def meanwhile(_):
        assert machine.start(*words[change]).wait(30) == 0
        return {"helpful": ["m1"]}

    model.script = [meanwhile]
    judgement = machine("recall", "compare", "--backend", "fts", "--judge")["judge"]
    assert (judgement["stopped"]["code"], len(model.requests)) == ("changed", 1)
    assert bool(machine.files_holding(session)) == (change == "forbid")


def test_the_judge_reads_no_imported_prompt_until_the_user_has_agreed(machine, model):
    def judged():
        return machine("recall", "compare", "--backend", "fts", "--judge")["judge"]

    machine.save(FACT)
    Claude(machine).prompt(PLAIN).reply("Noto.")
    machine("claude", "import")
    assert (judged()["stopped"]["code"], model.requests) == ("held", [])
    machine("extract", "history", "--yes")
    model.usual = {"helpful": ["m1"]}
    assert judged()["judged"] == 1


def test_a_model_can_judge_while_the_rules_extract(machine, model):
    def choose(judge):
        provider = {"openai": {"base_url": model.url, "model": "Scripted-1"}}
        machine.configure(provider=provider, recall_comparison={"judge": {"provider": judge}})

    choose("openai")
    machine.save(FACT)
    talk(machine, PLAIN)
    model.usual = {"helpful": ["m1"]}
    words = ("recall", "compare", "--backend", "fts", "--judge")
    assert (machine(*words)["judge"]["judged"], len(model.requests)) == (1, 1)
    choose("none")
    assert machine.error(*words)["code"] == "no_model"
