"""What a session is told as it starts."""

from datetime import UTC, datetime, timedelta

import pytest

from lorelog.recall import formatting
from lorelog.text import recall_headings
from tests.memory.test_consolidation_without_model import imported
from tests.recall.test_injection import load_memories
from tests.support.hooks import ids_in
from tests.support.providers import memory, mention, names_in, reply, talk
from tests.support.transcripts import Claude


def sections(frame):
    """The lines under each heading, without their IDs."""
    found = {}
    for line in frame.splitlines():
        if line.startswith("- ["):
            found[[*found][-1]].append(line.partition("] ")[2])
        else:
            found[line] = []
    return found


def learn(machine, model, answer, prompt="Please add a test, and never push to main"):
    model.script = [answer]
    transcript = talk(machine, prompt)
    machine("sweep")
    return transcript


def test_a_persons_rules_are_instructions_and_all_else_is_a_claim(machine, model, hooks):
    machine.save("Always use pnpm", "", "--global", kind="preference")
    machine.save("Finish the migration", kind="todo")
    imported(machine, "Squash every merge", kind="preference")
    notes = (
        memory("Never push to main", kind="preference", basis="stated"),
        memory("Add a test with each fix", kind="preference", basis="shown"),
        memory("Staging may be slow", basis="guess"),
    )
    learn(machine, model, reply(*notes))
    told = sections(frame := hooks.send("SessionStart"))
    assert set(told[recall_headings.INSTRUCTIONS]) == {"Always use pnpm", "Never push to main"}
    assert set(told[recall_headings.EVIDENCE]) == {
        "(habit) Add a test with each fix",
        "(preference) Squash every merge",
        "(tentative) Staging may be slow",
        "(todo) Finish the migration",
    }
    assert recall_headings.without_recalled_text(frame) == ""


def test_a_short_id_gives_the_body_and_a_prompt_brings_only_what_the_frame_did_not(machine, hooks):
    machine.save("The staging database listens on port 5433", "PgBouncer has 5432.")
    (short,) = ids_in(frame := hooks.send("SessionStart"))
    assert (len(short), "PgBouncer" in frame) == (8, False)
    assert machine("recall", "get", short)["body"] == "PgBouncer has 5432."
    assert hooks.prompt("Which port does the staging database use?") == ""
    assert hooks.send("SessionStart", source="resume") == ""


def test_short_ids_grow_until_they_differ(machine, hooks):
    ids = ["mem_abcdefaaaaaaaaaa", "mem_abcdefbbbbbbbbbb"]
    load_memories(machine, [{"id": id, "title": f"Fact {id[-1]}"} for id in ids])
    assert sorted(ids_in(hooks.send("SessionStart"))) == ["mem_abcdefa", "mem_abcdefb"]


def test_a_title_that_is_a_mere_label_gets_its_body(machine, hooks):
    machine.save("Deploys", "Only from the release branch.")
    assert sections(hooks.send("SessionStart"))[recall_headings.EVIDENCE] == [
        "Deploys — Only from the release branch."
    ]


@pytest.mark.parametrize("budget", [0, 100, 300, 1_700])
def test_the_frame_keeps_to_its_budget_cuts_no_line_and_counts_the_rest(machine, hooks, budget):
    titles = [f"Rule {n} " + "word " * 25 + "but never on Fridays" for n in range(150)]
    load_memories(machine, [{"title": title} for title in titles])
    machine.configure(injection={"budget_tokens": budget})
    frame = hooks.send("SessionStart")
    lines = sections(frame).get(recall_headings.EVIDENCE, [])
    assert 2 * budget <= len(frame.encode()) <= 3 * budget
    assert set(lines) <= set(titles)
    assert bool(lines) == (budget >= 300)
    assert (formatting.left_out(150 - len(lines)) in frame) == bool(budget)


def test_pins_lead_and_then_what_was_seen_most(machine, model, hooks):
    machine("recall", "pin", machine.save("Production is read-only on Fridays"))
    learn(machine, model, reply(memory(often := "Quote paths that have brackets")))
    for line in ("Webhooks retry nine times", "The tax table is cached"):
        learn(
            machine,
            model,
            lambda sent, line=line: reply(memory(line), seen=[mention(names_in(sent)[often])]),
        )
    assert sections(hooks.send("SessionStart"))[recall_headings.EVIDENCE] == [
        "Production is read-only on Fridays",
        often,
        "The tax table is cached",
        "Webhooks retry nine times",
    ]


def test_old_open_work_is_left_out_and_counted(machine, hooks):
    long_ago = (datetime.now(UTC) - timedelta(days=15)).isoformat()
    load_memories(machine, [{"kind": "todo", "title": "An old chore", "time": long_ago}])
    frame = hooks.send("SessionStart")
    assert (ids_in(frame), formatting.left_out(1) in frame) == ([], True)


@pytest.mark.parametrize("options", [(), ("--global",)])
def test_no_two_lines_contradict_each_other(machine, hooks, options):
    machine.save("Use single quotes", "", *options, kind="preference")
    machine.save("Use double quotes", kind="preference")
    assert sections(hooks.send("SessionStart"))[recall_headings.INSTRUCTIONS] == [
        "Use double quotes"
    ]


def test_it_says_how_the_last_session_ended_but_not_to_that_session_or_a_subagent(
    machine, model, hooks
):
    machine.save("Finish the migration", kind="todo")
    done = reply(summary="Speed up checkout", outcome="It is 3x faster. Nothing else changed.")
    last = learn(machine, model, done)
    (*_, line) = hooks.send("SessionStart").splitlines()
    assert line.startswith("lorelog: the last session (")
    assert line.endswith(": Speed up checkout — It is 3x faster.")
    compacted = hooks.send("SessionStart", session_id=last.session, source="compact")
    assert ("migration" in compacted, "checkout" in compacted) == (True, False)
    delegated = hooks.send("SubagentStart", agent_id="helper")
    assert ("migration" in delegated, "checkout" in delegated) == (False, False)
    machine.read(Claude(machine).prompt("Not yet read by the model"))
    assert "lorelog: an earlier session (" in hooks.send("SessionStart", session_id="later")


def test_a_rule_that_the_last_session_taught_after_this_one_began_comes_with_the_next_prompt(
    machine, model, hooks
):
    hooks.send("SessionStart")
    rule = memory("Never push to main", kind="preference", basis="stated")
    learn(machine, model, reply(rule, memory("The tax table is cached")))
    assert sections(hooks.prompt("ok")) == {recall_headings.INSTRUCTIONS: ["Never push to main"]}
    assert hooks.prompt("go on") == ""
