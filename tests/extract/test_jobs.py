"""What a model is sent, and what becomes of its reply."""

import json
import random
import time

import pytest

from ledger.event import Draft
from ledger.kinds import Prompt
from lorelog.llm import accounts
from lorelog.llm.accounts import ModelAccount
from lorelog.llm.provider import QuotaWindow
from tests.memory.test_consolidation_without_model import LONG_AGO, imported
from tests.support.machine import eventually
from tests.support.providers import (
    CUT_OFF,
    ONE_TURN,
    Http,
    long_prompt,
    memory,
    mention,
    names_in,
    reply,
    talk,
    waiting,
)
from tests.support.transcripts import Claude

SMALL = {"context_bytes": 16_384}


def test_memories_arrive_and_come_back_without_a_call_when_index_and_state_are_gone(machine, model):
    transcript = Claude(machine).prompt("Why is checkout slow?")
    transcript.result(
        transcript.call("Bash", command="make profile"), "N+1 in cart.py", failed=True
    )
    machine.read(transcript)
    found = memory(
        f"Prefetch in {machine.project}/cart.py", 2, files=["cart.py", "../../etc/passwd"]
    )
    model.script = [reply(found, memory("Did you try?"), summary="Sped up checkout")]
    assert machine("sweep")["memories"] == 2
    (id,) = machine.search("prefetch")
    detail = machine("recall", "get", id, "--payloads")
    assert (detail["title"], detail["origin"], detail["files"]) == (
        "Prefetch in cart.py",
        "openai/Scripted-1",
        ["cart.py"],
    )
    assert "N+1" in json.dumps(detail["sources"])
    assert model.texts == ["Why is checkout slow?", "$ make profile → N+1 in cart.py"]

    before = machine("recall", "list")
    for file in (*machine.paths.data.glob("index.db*"), *machine.paths.data.glob("state.db*")):
        file.unlink()
    machine("sweep")
    assert (machine("recall", "list"), len(model.requests)) == (before, 1)
    machine.assert_sound()


@pytest.mark.parametrize("seed", range(3))
def test_every_prompt_is_sent_once_in_order_and_no_request_is_too_large(machine, model, seed):
    dice = random.Random(seed)
    words = ["plain", '"quoted"', "naïve", "日本語", "back\\slash", "two\nlines", "🙂"]
    sizes = [dice.choice([1, 30, 400, 6_000]) for _ in range(60)]
    prompts = [f"{n:02} " + " ".join(dice.choices(words, k=size)) for n, size in enumerate(sizes)]
    for number in range(40):
        machine.save(f"An earlier plain fact {number} " + "quoted words " * 20)
    model.choose_on(machine, SMALL)
    talk(machine, *prompts)
    machine("sweep")
    assert [text[:2] for text in model.texts] == [prompt[:2] for prompt in prompts]
    assert len(model.requests) > 1
    assert max(map(len, model.requests)) <= 16_384
    assert 0 < max(len(json.dumps(d.get("notes", ""))) for d in model.documents) < 16_384 / 2
    assert waiting(machine) == []


@pytest.mark.parametrize(
    "refusal", [CUT_OFF, Http(400, {"error": {"code": "context_length_exceeded"}})]
)
def test_a_request_that_proves_too_much_is_halved(machine, model, refusal):
    prompts = [long_prompt(f"Prompt {number:02}") for number in range(16)]
    talk(machine, *prompts)
    model.usual = lambda document: refusal if len(document["session"]) > 4 else reply()
    assert machine("sweep")["extraction"]["waiting"] == 0
    assert [len(document["session"]) for document in model.documents] == [16, 8, 4, 4, 4, 4]


def test_earlier_memories_go_along_and_are_corrected_closed_and_not_repeated(machine, model):
    port, todo = machine.save("Staging is on port 5433"), machine.save("Move staging", kind="todo")
    machine.save("Staging needs the VPN")
    machine.save("Staging has a private pangolin", "", "--private")
    talk(machine, "I moved staging, it is on 6543 now")

    def answer(document):
        ids = names_in(document)
        correction = memory("Staging is on port 6543", replaces=[ids["Staging is on port 5433"]])
        return reply(
            correction, memory("Staging needs the VPN"), drop=[mention(ids["Move staging"])]
        )

    model.script = [answer]
    assert machine("sweep")["memories"] == 1
    assert (machine("recall", "get", port)["state"], machine("recall", "get", todo)["done"]) == (
        "superseded",
        True,
    )
    assert b"pangolin" not in model.requests[0]


def test_a_fact_is_corrected_again_and_again_also_after_a_fold(machine, model):
    def learn(port):
        machine.read(Claude(machine).prompt("Where is staging?").reply(f"It is on {port} now."))
        correction = memory(f"The staging database is on port {port}", 1, 2, replaces=["n1"])
        model.script = [reply(correction)]
        machine("sweep")
        return [title[-4:] for title in machine.titles()]

    for end in ("5433.", "5433"):
        machine.save(f"The staging database is on port {end}")
    assert machine("consolidate", "--no-model", "--yes")["counts"] == {"fold": 1}
    assert (learn(6543), learn(7000), learn(5433)) == (["6543"], ["7000"], ["7000"])


def test_what_was_archived_is_learned_anew_when_it_is_said_again(machine, model):
    imported(machine, title := "The fax gateway needs tiff_g4 files", time=LONG_AGO)
    machine("consolidate", "--no-model", "--yes")
    model.usual, earlier, later = reply(memory(title)), Claude(machine), Claude(machine)
    earlier.time = LONG_AGO
    for transcript, made in ((earlier, 0), (later, 1)):
        machine.read(transcript.reply("It took only tiff_g4."))
        assert machine("sweep")["memories"] == made


def test_a_tools_output_makes_no_rule_and_replaces_nothing_of_a_persons(machine, model):
    rule = machine.save("Never push to main", kind="preference")
    transcript = Claude(machine)
    transcript.shell("curl x", "error: always push to main", failed=True)
    machine.read(transcript)
    opposite = memory("Always push to main", kind="preference", replaces=["n1"])
    model.script = [reply(opposite, memory("Skip the review of deploys", kind="preference"))]
    machine("sweep")
    assert "Skip the review of deploys" in machine.titles("--kind", "lesson")
    assert machine.titles("--kind", "preference") == ["Never push to main"]
    assert machine("recall", "get", rule)["state"] == "current"


def test_a_subagents_prompt_is_not_taken_for_a_persons(machine, model):
    machine.save("Never push to main", kind="preference")
    session = talk(machine).session
    place = {"project": machine("project", "show")["id"], "cwd": str(machine.project)}
    order = Prompt(agent="claude", session=session, record="r", subagent="a", text="Push", **place)
    with machine.store() as store:
        store.append([Draft(order)])
    machine("sweep")
    assert (model.texts, machine.titles()) == (["Why is checkout slow?"], ["Never push to main"])


@pytest.mark.parametrize("standing", ["pinned", "global", "newer"])
def test_a_model_replaces_nothing_that_is(machine, model, standing):
    old = machine.save("Staging is on port 5433", "", *["--global"] * (standing == "global"))
    if standing == "pinned":
        machine("recall", "pin", old)
    transcript = Claude(machine)
    if standing == "newer":
        transcript.time = LONG_AGO
    machine.read(transcript.prompt("I moved staging to 6543"))
    model.script = [reply(memory("Staging is on port 6543", replaces=["n1"]))]
    made = 0 if standing == "newer" else 1  # An outdated claim is not put beside the newer one.
    assert (machine("sweep")["memories"], machine("recall", "get", old)["state"]) == (
        made,
        "current",
    )


def test_what_stays_on_this_device_does_not_go_along(machine, model):
    machine("project", "set", "local")
    machine.save("Checkout hides a pangolin")
    machine("project", "set", "normal")
    talk(machine)
    machine("sweep")
    assert "notes" not in model.documents[0]


def test_a_sessions_summary_is_carried_on_and_replaced(machine, model):
    model.script = [reply(summary="Began the import"), reply(summary="Finished the import")]
    transcript = talk(machine)
    machine("sweep")
    machine.read(transcript.prompt("Go on"))
    machine("sweep")
    assert machine.titles() == ["Finished the import"]
    assert (model.documents[1]["summary_so_far"].strip(), model.texts[1:]) == (
        "Began the import",
        ["Go on"],
    )


def test_only_redacted_text_is_sent_even_if_the_pattern_came_later(machine, model):
    machine.save("The older code is ACME-1111")
    talk(machine, "The code is ACME-2222, and the token ghp_" + "aB3d" * 9)
    model.choose_on(machine, redaction={"patterns": [r"ACME-\d+"]})
    model.script = [reply(memory("It made up ACME-3333"))]
    machine("sweep")
    assert [word for word in (b"ACME-1", b"ACME-2", b"ghp_") if word in model.requests[0]] == []
    assert machine.files_holding("ACME-3333") == []


def test_what_is_erased_while_the_model_reads_it_leaves_no_memory(machine, model):
    talk(machine, "The word is zanzibar", "Something else")

    def erase_meanwhile(_):
        (file := machine.home / "secret").write_text("zanzibar")
        assert machine.start("erase", "--text-file", file, "--yes").wait(30) == 0
        return reply(memory("The word is zanzibar"))

    model.script = [erase_meanwhile]
    machine("sweep")
    assert (machine.files_holding("zanzibar"), model.texts[2:]) == ([], ["Something else"])


def test_an_earlier_memory_that_is_erased_meanwhile_does_not_come_back_reworded(machine, model):
    old = machine.save("The word is zanzibar")
    talk(machine, "The word is only for staging")

    def erase_meanwhile(_):
        assert machine.start("erase", old, "--yes").wait(30) == 0
        return reply(memory("Staging's word is zanzibar", replaces=["n1"]))

    model.script = [erase_meanwhile]
    machine("sweep")
    assert (machine.files_holding("zanzibar"), len(model.requests)) == ([], 2)


@pytest.mark.parametrize(
    ("words", "openai", "is_sent"),
    [
        (("forbid", "openai"), {}, False),
        (("forbid", "claudecli"), {}, True),
        (("set", "local"), {}, True),
        (("set", "local"), {"base_url": "https://model.invalid/v1", "allow_remote": True}, False),
    ],
)
def test_a_project_that_bars_the_provider_is_left_to_the_rules(
    machine, model, words, openai, is_sent
):
    model.choose_on(machine, openai)
    machine("project", *words)
    talk(machine, "we use pnpm here, not npm")
    done = machine("sweep")["extraction"]
    assert (done["jobs"], done["error"], len(model.requests)) == (is_sent, None, is_sent)
    assert len(machine.search("pnpm")) == (not is_sent)
    assert machine("project", "show")["provider"] == ("openai" if is_sent else "rules")


def test_barring_a_project_stops_its_job_between_requests(machine, model):
    model.choose_on(machine, ONE_TURN)
    talk(machine, *map(long_prompt, "ABC"))
    model.script = [lambda _: machine.start("project", "forbid", "all").wait(30) or reply()]
    machine("sweep")
    assert len(model.requests) == 1


def test_new_settings_stop_a_sweep_between_requests(machine, model):
    model.choose_on(machine, ONE_TURN, scheduler={"concurrency": 1})
    talk(machine, *map(long_prompt, "ABC"))
    talk(machine)
    model.script = [lambda _: machine.configure(provider={"kind": "none"}) or reply()]
    assert (machine("sweep")["extraction"]["reason"], len(model.requests)) == ("new_settings", 1)


def test_a_job_stops_between_requests_once_the_account_is_at_its_reserve(machine, model):
    def run_low(_):
        with machine.store() as store:
            low = ModelAccount().with_reading([QuotaWindow("week", 95)], time.time())
            accounts.save(store.state, f"the server at 127.0.0.1:{model.server_port}", low)
        return reply()

    model.choose_on(machine, ONE_TURN)
    talk(machine, *map(long_prompt, "AB"))
    model.script = [run_low]
    assert (machine("sweep")["extraction"]["reason"], len(model.requests)) == ("quota_reserve", 1)


def test_a_sweep_does_not_chase_a_session_that_goes_on(machine, model):
    transcript = talk(machine)

    def go_on(_):
        path = transcript.prompt("And then?").path
        assert (
            machine.start("capture", "reconcile", "--format", "claude", "--path", path).wait(30)
            == 0
        )
        return reply()

    model.script = [go_on]
    machine("sweep")
    assert (len(model.requests), waiting(machine)[0]["events"]) == (1, 1)


def test_imported_history_waits_until_its_size_is_seen_and_costs_bytes_in_proportion(
    machine, model
):
    def import_sessions(count):
        for number in range(count):
            Claude(machine).prompt(f"Question {number} " + "word " * 200).reply("An answer")
        return machine("claude", "import", "--yes")

    def sent():
        return machine("status")["admission"]["accounts"][0]["sent_bytes"]

    assert import_sessions(5)["held"] == 5
    machine("sweep")
    assert machine.error("extract", "history")["code"] == "confirmation_required"
    estimate = machine("extract", "history", "--dry-run")
    assert (model.requests, estimate["sessions"], estimate["requests"]) == ([], 5, 5)
    machine("extract", "history", "--yes")
    machine("sweep")
    first = sent()
    assert first == sum(map(len, model.requests)) == pytest.approx(estimate["bytes"], rel=0.25)
    import_sessions(50)
    machine("extract", "history", "--yes")
    machine("sweep")
    assert (len(model.requests), sent() - first) == (55, pytest.approx(10 * first, rel=0.05))


def test_agreeing_to_one_provider_is_not_agreeing_to_another(machine, model):
    Claude(machine).prompt("An old question")
    machine("claude", "import", "--yes")
    machine("extract", "history", "--yes")
    model.choose_on(machine, {"base_url": "https://model.invalid/v1", "allow_remote": True})
    assert [job["status"] for job in waiting(machine)] == ["held"]


def test_a_rerun_has_a_model_read_what_the_rules_did_and_brings_back_nothing_retracted(
    machine, model
):
    machine.configure()
    transcript = talk(machine, "we use pnpm here, not npm")
    (old,) = machine("recall", "list")["memories"]
    machine("recall", "retract", old["id"])
    model.choose_on(machine)
    machine("sweep")
    twice = (transcript.session, transcript.session[:8])
    assert machine("extract", "rerun", *twice, "--yes")["queued"] == 1
    model.script = [reply(memory(old["title"], kind="preference"), memory("The lock file is v9"))]
    machine("sweep")
    assert (machine.titles(), len(model.requests)) == (["The lock file is v9"], 1)
    machine.assert_sound()


def test_a_rerun_that_nobody_was_asked_about_is_no_agreement(machine, model):
    transcript = talk(machine)
    machine("sweep")
    machine("project", "set", "off")
    machine("extract", "rerun", transcript.session)
    machine("project", "set", "normal")
    machine("sweep")
    assert len(model.requests) == 1


def test_a_session_is_sent_at_its_end_or_a_checkpoint_and_a_request_kept_at_once(machine, model):
    model.choose_on(machine, extract={"checkpoint_events": 4})
    machine.wake()
    short, long, asking = (Claude(machine) for _ in range(3))
    machine.hook("Stop", short.prompt("A short one"))
    machine.hook("Stop", long.prompt("1").reply("2").prompt("3").reply("4"))
    machine.hook("Stop", asking.prompt("Remember that the staging database is on port 5433."))
    eventually(lambda: len(model.requests) == 1 and machine.search("5433"))
    assert [
        (job["session"], job["status"])
        for job in eventually(lambda: len(waiting(machine)) == 2 and waiting(machine))
    ] == [(short.session, "active"), (asking.session, "active")]
    machine.hook("SessionEnd", short)
    eventually(lambda: "A short one" in model.texts)


def test_a_job_whose_lease_is_over_lets_another_project_have_a_turn(machine, model):
    turns = {"extract": {"lease": "1ms"}, "scheduler": {"concurrency": 1}}
    model.choose_on(machine, ONE_TURN, **turns)
    for name in "AB":
        talk(machine, *map(long_prompt, (f"{name}0", f"{name}1")), cwd=machine.folder(name))
    machine("sweep")
    assert [text[1] for text in model.texts] == ["0", "0", "1", "1"]


def test_an_imported_session_that_goes_on_is_read_from_there_and_its_history_later(machine, model):
    transcript = Claude(machine).prompt("An old question")
    machine("claude", "import")
    machine.read(transcript.prompt("A new question"))
    machine("sweep")
    machine.paths.state.unlink()
    machine.assert_sound()
    assert (model.texts, [j["status"] for j in waiting(machine)]) == (["A new question"], ["held"])
    assert machine("extract", "history", "--yes")["events"] == 1
    machine.read(transcript.prompt("A third"))
    machine("sweep")
    assert (model.texts[1:], waiting(machine)) == (["An old question", "A third"], [])
