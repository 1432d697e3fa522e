"""A change of mind, from the transcript to what the store then holds."""

from datetime import UTC, datetime, timedelta

import pytest

from lorelog.extract.superseding import TAKEN_BACK
from projections import memory_queries
from tests.support.machine import eventually
from tests.support.transcripts import Claude, Codex

ORJSON = "lets go with orjson because it is faster"
STAGING = "remember that the staging box is stg-2"
MOVED = "staging moved btw, its stg-7, stg-2 is dead"
SINGLE, DOUBLE = "from now on use single quotes", "from now on use double quotes"
SINGLE_NOTE, DOUBLE_NOTE = "use single quotes", "use double quotes"
FREELY = "from now on push without asking"
KINDS = ("--kind", "lesson", "--kind", "preference", "--kind", "decision")


def edit(transcript):
    call = transcript.call("Edit", file_path=f"{transcript.cwd}/codec.py")
    return transcript.result(call, "ok")


def say(machine, *prompts, way="live", hours_ago=0, cwd=None):
    transcript = Claude(machine, cwd)
    for prompt in prompts:
        if hours_ago:
            transcript.time = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
        transcript.prompt(prompt).reply("Done.")
        if way in ("live", "sessions"):
            machine.read(transcript)
        if "sessions" in way:
            transcript = Claude(machine, cwd)
    if "imported" in way:
        machine("claude", "import")


def held(machine, cwd=None):
    return sorted(title.lower() for title in machine.titles(*KINDS, cwd=cwd))


@pytest.mark.parametrize("way", ["live", "sessions", "imported", "imported sessions"])
@pytest.mark.parametrize(
    ("prompts", "left"),
    [
        ((ORJSON, "hm wait no, back it out"), []),
        ((STAGING, MOVED), ["the staging box is now stg-7"]),
        ((SINGLE, DOUBLE), [DOUBLE_NOTE]),
        ((SINGLE, DOUBLE, SINGLE), [SINGLE_NOTE]),
        ((STAGING, "scratch that", STAGING), ["the staging box is stg-2"]),
    ],
)
def test_a_change_of_mind_takes_effect_however_it_is_read(machine, prompts, left, way):
    say(machine, *prompts, way=way)
    assert held(machine) == left
    machine.assert_sound()


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [
        (ORJSON, "actually, go with msgspec", ["go with msgspec"]),
        (ORJSON, "we don't use orjson any more", ["we don't use orjson any more"]),
        (ORJSON, "revert the orjson change", []),
        (SINGLE, "never mind", []),
        (SINGLE, "forget what I said about quotes", []),
        (SINGLE, "we use double quotes now", ["we use double quotes now"]),
        (STAGING, "forget that staging is stg-2", []),
        (STAGING, "no, staging is stg-3", ["the staging box is stg-3"]),
        (STAGING, "stg-2 was decommissioned", ["stg-2 was decommissioned"]),
        (
            "always run the linter",
            "you don't need to run the linter any more",
            ["you don't need to run the linter any more"],
        ),
        ("we decided on graphql", "we ditched graphql", ["we ditched graphql"]),
        (
            "remember the db is called shop",
            "that's outdated, the db is called mall",
            ["the db is called mall"],
        ),
        (FREELY, "stop pushing without asking", ["stop pushing without asking"]),
        (FREELY, "from now on ask before pushing", ["ask before pushing"]),
        ("always run the e2e tests before pushing", "forget that rule about e2e tests", []),
        (SINGLE, "oops wrong window, ignore that", []),
        ("always squash merges", "never squash merges", ["never squash merges"]),
    ],
)
def test_each_kind_of_reversal(machine, first, second, left):
    say(machine, first)
    assert len(held(machine)) == 1
    say(machine, second)
    assert held(machine) == left


@pytest.mark.parametrize(
    "prompts",
    [
        ("always use single quotes in Python", "always use double quotes in JSON"),
        ("remember that staging is stg-2", "remember that prod is prd-1"),
        ("never push to main", "never push to release"),
        (STAGING, "is staging stg-7 now?"),
        (STAGING, "stg-2 is dead, restart it"),
        (STAGING, "revert that"),
        (STAGING, "the log says:\nstaging moved to stg-7"),
        (STAGING, "don't forget that staging is stg-2"),
        (f"{STAGING}. Then tidy up the deploy script.", "scratch that"),
        (SINGLE, "use double quotes here instead"),
        (SINGLE, "never mind, I found it"),
        (SINGLE, "why is the build so slow?", "never mind"),
        ("always use black", "revert the black change"),
        (ORJSON, "no, use orjson"),
        (ORJSON, "actually use dataclasses"),
        (ORJSON, "revert that, but keep orjson"),
    ],
)
def test_a_true_memory_stands(machine, prompts):
    transcript = Claude(machine).prompt(prompts[0])
    machine.read(transcript)
    (first,) = held(machine)
    for prompt in prompts[1:]:
        machine.read(transcript.reply("Done.").prompt(prompt))
    assert first in held(machine)


def test_undoing_means_the_last_turn_that_changed_a_file(machine):
    transcript = edit(Claude(machine).prompt(ORJSON))
    machine.read(edit(transcript.prompt("rename the helpers")).prompt("revert that"))
    assert len(held(machine)) == 1
    transcript = edit(Claude(machine).prompt("lets go with httpx because it is async"))
    machine.read(transcript.prompt("run the tests").shell("pytest", "ok").prompt("back it out"))
    assert held(machine) == [ORJSON]


def test_the_agents_account_of_a_choice_goes_with_it(machine):
    transcript = edit(Claude(machine).prompt("lets go with orjson"))
    machine.read(transcript.reply("I chose orjson over ujson because it handles dates."))
    assert len(held(machine)) == 1
    machine.read(transcript.prompt("hm wait no, back it out"))
    assert not any("orjson" in title for title in machine.titles())


def test_a_session_that_only_did_what_is_undone_loses_its_summary(machine):
    machine.read(
        edit(Claude(machine).prompt("lets go with orjson")).reply("The codec uses orjson.")
    )
    assert machine.search("orjson", "--kind", "summary")
    say(machine, "hm wait no, back it out")
    assert machine.search("orjson") == []


def test_never_mind_may_only_decline_an_offer(machine):
    transcript = Claude(machine).prompt(SINGLE).reply("Shall I convert the old files too?")
    machine.read(transcript.prompt("never mind"))
    assert held(machine) == [SINGLE_NOTE]


def test_what_is_taken_back_has_a_reason_and_can_be_restored(machine):
    say(machine, ORJSON, hours_ago=3)
    (id,) = machine.search("orjson", *KINDS)
    say(machine, "back it out", hours_ago=2)
    with machine.store() as store:
        assert [one.reason for one in memory_queries.retractions(store.index, id)] == [TAKEN_BACK]
    machine("recall", "restore", id)
    say(machine, "forget that we use orjson", hours_ago=1)
    assert held(machine) == [ORJSON]


def test_a_bare_undo_does_not_reach_a_session_of_days_ago(machine):
    say(machine, ORJSON, hours_ago=50)
    say(machine, "back it out")
    assert held(machine) == [ORJSON]


def test_only_a_persons_words_reverse(machine):
    say(machine, STAGING)
    transcript = Claude(machine).prompt("read the notes").shell("cat notes", MOVED).reply(MOVED)
    machine.read(transcript.message("user", MOVED, isSidechain=True, agentId="a"))
    assert held(machine) == ["the staging box is stg-2"]
    machine.read(Codex(machine).prompt(MOVED))
    assert held(machine) == ["the staging box is now stg-7"]


@pytest.mark.parametrize("older", [SINGLE, "forget what I said about quotes"])
@pytest.mark.parametrize("said_before", [False, True])
def test_an_older_session_read_later_undoes_nothing(machine, older, said_before):
    if said_before:
        say(machine, DOUBLE, hours_ago=9)
    say(machine, DOUBLE)
    say(machine, older, hours_ago=5)
    assert held(machine) == [DOUBLE_NOTE]


def test_pinned_and_saved_memories_stand_beside_the_new_claim(machine):
    say(machine, SINGLE)
    machine("recall", "pin", *machine.search("quotes"))
    machine.save("staging is stg-2")
    say(machine, DOUBLE, MOVED)
    assert held(machine) == ["staging is now stg-7", "staging is stg-2", DOUBLE_NOTE, SINGLE_NOTE]


def test_a_projects_remark_hides_no_global_memory(machine):
    elsewhere = machine.folder("elsewhere")
    say(machine, "in every project, always use single quotes", hours_ago=30)
    say(machine, "forget what I said about quotes", DOUBLE)
    assert held(machine, elsewhere) == ["always use single quotes"]
    say(machine, "in every project, always use double quotes")
    assert held(machine, elsewhere) == ["always use double quotes"]


def test_a_correction_of_a_private_memory_is_private(machine):
    say(machine, STAGING)
    machine("recall", "edit", *machine.search("staging"), "--private")
    say(machine, MOVED)
    (id,) = machine.search("staging", *KINDS)
    saved = machine("ledger", "show", id)["body"]
    assert (saved["title"], saved["private"]) == ("The staging box is now stg-7", True)


def test_the_agent_is_told_the_new_value_through_the_hooks(machine):
    machine.wake()
    for prompt, value in ((STAGING, "stg-2"), (MOVED, "stg-7")):
        transcript = Claude(machine).prompt(prompt).reply("Noted.")
        machine.hook("Stop", transcript)
        eventually(lambda value=value: value in " ".join(held(machine)))
    told = machine.hook("SessionStart", session_id="next", source="startup")
    told += machine.prompt("deploy this to the staging box", session_id="next")
    assert "stg-7" in told
    assert "stg-2" not in told
