"""The choice to have a team's memories injected, and what agents are told of a correction."""

from contextlib import closing

import pytest

from tests.support.hooks import Hooks
from tests.support.teams import joining, meet
from tests.support.terminal import converse

QUESTION = "Which port does the staging database use?"
OLD, NEW = "The staging database is on port 5432", "The staging database is on port 5433"


def injected(*devices):
    return [device("pool", "list", "--all")["pools"][0]["injected"] for device in devices]


def told(device):
    """What a session is told as it starts, and what another is told for a prompt."""
    with closing(Hooks(device)) as hooks:
        return hooks.send("SessionStart", session_id=""), hooks.prompt(QUESTION, session_id="")


@pytest.mark.parametrize("answer", ["", "n"])
def test_a_founder_is_asked_and_their_other_device_follows(office, ana, answer):
    desktop = office.pair("desktop")
    words = ["pool", "create", "second", "--as", "Ana"]
    assert converse(ana, words, [("Inject them?", answer)])[0] == 0
    desktop.sync()
    for device in (ana, desktop):
        chosen = {pool["name"]: pool["injected"] for pool in device("pool", "list")["pools"]}
        assert chosen == {"shop-team": False, "second": answer == ""}


def test_the_choice_reaches_a_paired_and_a_recovered_device_and_no_teammate(office, ana):
    ben, spare = office.device("ben"), office.device("spare")
    ben(*joining(ben, office.code()), "--inject")
    office.share(ana, NEW)
    meet(ana, ben)
    tablet = office.pair("tablet", inviter=ben)
    spare(*spare.recovering(ben.home / "lorelog-recovery-kit.txt"))
    meet(ben, tablet, spare, ana)
    assert injected(ben, tablet, spare, ana) == [True, True, True, False]
    assert all("5433" in text for text in (*told(tablet), *told(spare)))
    tablet("pool", "inject", "--off")
    meet(tablet, ben, spare)
    assert injected(ben, tablet, spare) == [False] * 3
    assert "5433" not in "".join(told(ben))


def test_of_two_choices_made_apart_injecting_loses(office, ana):
    desktop = office.pair("desktop")
    ana("pool", "inject", "--off")
    desktop("pool", "inject")
    meet(ana, desktop)
    assert injected(ana, desktop) == [False, False]


def test_a_devices_own_settings_hold_until_the_next_choice(office, ana):
    desktop = office.pair("desktop")
    ana("pool", "inject")
    meet(ana, desktop)
    desktop.configure(prompt_context={"shared_pools": []})
    meet(ana, desktop)
    assert injected(ana, desktop) == [True, False]
    ana("pool", "inject")
    meet(ana, desktop)
    assert injected(desktop) == [True]


def test_leaving_ends_injection_on_every_device(office, ana, ben):
    tablet = office.pair("tablet", inviter=ben)
    ben("pool", "inject")
    meet(ben, tablet)
    ben("pool", "leave", "--yes")
    meet(ben, tablet)
    assert injected(ben, tablet) == [False, False]


@pytest.mark.parametrize("kind", ["lesson", "preference"])
@pytest.mark.parametrize("corrector", ["admin", "writer"])
def test_a_teammates_correction_is_given_with_the_original(office, ana, ben, corrector, kind):
    author, editor = (ben, ana) if corrector == "admin" else (ana, ben)
    id = office.share(author, OLD, kind=kind)
    author("recall", "pin", id)
    meet(author, editor)
    first = editor("recall", "edit", id, "--title", "Ask the ops channel")["id"]
    latest = editor("recall", "edit", first, "--title", NEW)["id"]
    meet(editor, author)
    label = f"corrected by a teammate in {latest[:8]}"
    for text in told(author):  # The teammate's words wait for the choice, and the warning does not.
        assert (label in text, "5432" in text, "5433" in text) == (True, True, False)
    assert label in author("recall", "get", id)["caveats"][0]

    author("pool", "inject")
    for text in told(author):
        assert (label in text, "5433" in text, "ops channel" in text) == (True, True, False)
    author("recall", "retract", latest)
    assert "corrected" not in "".join(told(author))


def test_a_correction_in_other_words_comes_with_what_the_prompt_found(office, ana, ben):
    id = office.share(ben, OLD)
    meet(ben, ana)
    ana("recall", "edit", id, "--title", "Connect through pgbouncer, at 6543")
    meet(ana, ben)
    ben("pool", "inject")
    assert 0 < told(ben)[1].find("6543") < told(ben)[1].find("5432")


@pytest.mark.parametrize(("kind", "is_given"), [("lesson", True), ("preference", False)])
def test_a_teammates_newer_claim_is_outranked_only_by_a_rule(office, ana, ben, kind, is_given):
    ben.save(OLD, kind=kind)
    office.share(ana, NEW, kind=kind)
    meet(ana, ben)
    ben("pool", "inject")
    frame = told(ben)[0]
    assert ("5432" in frame, "5433" in frame) == (True, is_given)
