"""Notes that do not fit the frame come back with the request or the error that they arose from."""

import pytest

from tests.recall.test_injection import load_memories
from tests.support.hooks import ids_in
from tests.support.providers import memory, reply
from tests.support.transcripts import Claude

ERROR = "zsh: no matches found: app/[slug]/page.tsx"


@pytest.fixture
def taught(machine, model, hooks):
    model.choose_on(machine, injection={"budget_tokens": 0})
    transcript = Claude(machine).prompt("ship this").shell("git add app", ERROR, failed=True)
    machine.read(transcript)
    model.script = [reply(memory("Quote paths that have brackets", 2))]
    machine("sweep")
    hooks.send("SessionStart")
    return transcript


def test_a_request_that_shares_no_word_with_a_note_brings_it_once(taught, hooks):
    assert hooks.prompt("draw a logo") == ""
    assert "Quote paths" in hooks.prompt("ok, ship it")
    assert hooks.prompt("ship this") == ""


def test_an_error_that_a_note_does_not_quote_brings_it(taught, hooks):
    assert "Quote paths" in hooks.failed("git add x", ERROR.replace("slug", "year"))


def test_a_retracted_note_does_not_come_back(machine, taught, hooks):
    machine("recall", "retract", *machine.search("brackets"))
    assert hooks.prompt("ship this") == ""


def test_in_a_large_store_the_frame_follows_what_is_being_worked_on(machine, hooks):
    old = {"title": "The invoice exporter rounds half to even", "time": "2026-01-01T10:00:00Z"}
    load_memories(
        machine, [old, *({"title": f"Kafka fact {n} " + "word " * 9} for n in range(400))]
    )
    assert old["title"] not in hooks.send("SessionStart")
    machine.read(Claude(machine).prompt("the invoice exporter rounds oddly"))
    assert old["title"] in hooks.send("SessionStart", session_id="next")


def test_a_follow_up_needs_a_closer_match_than_an_opening_prompt(machine, hooks):
    load_memories(machine, [{"title": f"Colour {n} is teal"} for n in range(10)])
    id = machine.save("The invoice page needs a postgres index")
    loose = (
        "Migrate the invoice exporter from cron to kubernetes with postgres, redis, kafka, "
        "grafana, terraform and vault"
    )
    assert ids_in(hooks.prompt(loose, session_id="opening")) == [id]
    hooks.prompt("Draw a logo")
    assert hooks.prompt(loose) == ""
    assert ids_in(hooks.prompt("does the invoice page have its postgres index?")) == [id]
