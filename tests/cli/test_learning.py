"""Choosing who keeps the notes. The agents' programs are scripts that note what they are sent."""

import json
from unittest import mock

import pytest

from ledger.event import Draft
from ledger.kinds import SessionServed
from lorelog.app.ingest import IngestResult, import_transcripts, read_transcripts
from lorelog.capture import reader
from lorelog.capture.cursors import Transcript
from lorelog.capture.recorder import Recorder
from lorelog.extract.rule_extractor import distil_sessions
from tests.support.agents import SESSIONS
from tests.support.providers import memory, reply
from tests.support.terminal import converse
from tests.support.transcripts import Claude, Codex

CLAUDE = {"type": "result", "structured_output": reply(memory("A note by Claude Code"))}
ITEM = {"type": "agent_message", "text": json.dumps(reply(memory("Codex wrote this one")))}
ANSWERS = {
    "claude": [CLAUDE],
    "codex": [{"type": "item.completed", "item": ITEM}, {"type": "turn.completed"}],
}


@pytest.fixture
def sent(machine):
    folder = machine.folder("bin")
    machine.environment["PATH"] += f":{folder}"
    for name, lines in ANSWERS.items():
        (folder / f"{name}.out").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        (folder / name).write_text(
            '#!/bin/sh\ncase "$1" in -p|exec) cat >>"$0.in"; cat "$0.out";; *) exit 1;; esac\n'
        )
        (folder / name).chmod(0o755)
        (folder / f"{name}.in").touch()
    Claude(machine).prompt("we use pnpm here, not npm").reply("Noted.")
    Codex(machine).prompt("Why is the flamingo slow?")
    return lambda name: (folder / f"{name}.in").read_text()


def test_each_session_is_read_by_the_program_that_it_was_held_in(machine, sent):
    SESSIONS["pi"](machine).prompt("never use tabs here")
    learning = machine("init", "--yes", "--learn-with", "agent")["learning"]
    assert (learning["provider"], learning["queued"]) == ("agent", 2)
    assert 0 < learning["tokens_a_day"] <= learning["tokens"] < 10_000
    machine("sweep")
    assert ("Noted." in sent("claude"), "flamingo" in sent("claude")) == (True, False)
    assert ("Noted." in sent("codex"), "flamingo" in sent("codex")) == (False, True)
    notes = {"A note by Claude Code", "Codex wrote this one", "Never use tabs here"}
    assert set(machine.titles()) == {*notes, "We use pnpm here, not npm"}
    assert machine("init", "--yes", "--learn-with", "agent")["learning"]["queued"] == 0


def test_a_dry_run_says_who_would_get_the_sessions_and_turns_nothing_on(machine, sent):
    assert "Codex's sessions go to" in machine.cli("init", "--dry-run", "--learn-with", "agent")[1]
    assert machine("init", "--yes")["learning"]["provider"] == "rules"


def test_other_agents_sessions_go_to_the_provider_that_the_user_names(machine, sent):
    machine.configure(provider={"kind": "agent", "other_agents": "codexcli"})
    machine.read(SESSIONS["pi"](machine).prompt("Where is the pangolin?"))
    machine("sweep")
    assert ("pangolin" in sent("codex"), sent("claude")) == (True, "")


def held_with(machine, id, model, text="never use tabs here"):
    session = Claude(machine)
    session.REPLIES = {"id": id, "model": model}
    return session.prompt(text).reply("Noted.")


@pytest.mark.parametrize(
    "hold",
    [
        lambda machine: held_with(machine, "msg_bdrk_01XqT7bKd4RzWm9H", "claude-sonnet-4-6"),
        lambda machine: held_with(machine, "msg_vrtx_01XqT7bKd4RzWm9H", "claude-sonnet-4-6"),
        lambda machine: held_with(machine, "msg_01a4c09e77b2d5f3816e90cd", "claude-sonnet-4-6"),
        lambda machine: held_with(machine, "msg_01XqT7bKd4RzWm9HcYe2NvLs", "glm-5"),
        lambda machine: Claude(machine).prompt("never use tabs here"),
        lambda machine: Codex(machine, model_provider="ollama").prompt("never use tabs here"),
        lambda machine: Codex(machine, model_provider=None).prompt("never use tabs here"),
        lambda machine: (
            Codex(machine)
            .prompt("Hello")
            .line("event_msg", thread_settings={"model_provider_id": "ollama"})
            .prompt("never use tabs here")
        ),
    ],
    ids=["bedrock", "vertex", "local", "third party", "no reply", "oss", "untold", "resumed"],
)
def test_a_session_that_may_have_been_held_elsewhere_goes_to_the_rules(machine, sent, hold):
    hold(machine)
    assert machine("init", "--yes", "--learn-with", "agent")["learning"]["queued"] == 2
    machine("sweep")
    assert "never use tabs" not in sent("claude") + sent("codex")
    assert "Never use tabs here" in machine.titles()


@pytest.mark.parametrize(
    ("variables", "id", "model"),
    [
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, "msg_bdrk_01XqT7bKd4RzWm9H", "claude-sonnet-4-6"),
        ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_MODEL": "GLM-5"}, "m1", "glm-5"),
    ],
)
def test_the_party_of_the_users_settings_gets_only_its_own(machine, sent, variables, id, model):
    (machine.home / ".claude/settings.json").write_text(json.dumps({"env": variables}))
    held_with(machine, id, model, "Where is the pangolin?")
    machine("init", "--yes", "--learn-with", "agent")
    machine("sweep")
    assert ("pangolin" in sent("claude"), "we use pnpm" in sent("claude")) == (True, False)


@pytest.mark.parametrize(
    "provider", [{"kind": "claudecli"}, {"kind": "agent", "other_agents": "claudecli"}]
)
def test_a_provider_that_the_user_names_gets_sessions_held_elsewhere(machine, sent, provider):
    machine.configure(provider=provider)
    machine.read(held_with(machine, "m1", "glm-5", "Where is the pangolin?"))
    machine("sweep")
    assert "pangolin" in sent("claude")


def test_the_opening_prompt_waits_for_the_reply_that_tells_the_party(machine, sent):
    machine.configure(provider={"kind": "agent"})
    session = Claude(machine).prompt("Where is the pangolin?")
    with machine.store() as store:
        recorder = Recorder(store, IngestResult(), live=True)
        read_transcripts(
            recorder, [Transcript(str(session.path), "claude", "", str(machine.project))]
        )
        distil_sessions(store, recorder.sessions, finished=False)
    machine.read(session.reply("In the garden."))
    machine("sweep")
    assert "pangolin" in sent("claude")


def test_a_new_import_tells_the_party_of_sessions_that_were_stored_without_one(machine, sent):
    with (
        mock.patch.object(reader, "PARSER_VERSION", 0),
        mock.patch.object(Recorder, "_party_drafts", lambda *_: []),
        machine.store() as store,
    ):
        (path,) = machine.home.glob(".claude/projects/*/*.jsonl")
        import_transcripts(store, [Transcript(str(path), "claude", "", "/")], IngestResult())
    machine("init", "--yes", "--learn-with", "agent")
    machine("sweep")
    assert "we use pnpm" in sent("claude")


def parties(machine):
    with machine.store() as store:
        events = store.ledger.read(kinds=[SessionServed.KIND])
        return [event.body.party for event in events if isinstance(event.body, SessionServed)]


def test_an_erased_session_leaves_no_party_even_after_a_new_import(machine):
    session = Claude(machine).prompt("Hello").reply("Hello.")
    machine("claude", "import", "--yes")
    assert parties(machine) == ["anthropic"]
    machine("erase", "--session", session.session, "--yes")
    machine("claude", "import", "--yes")
    assert parties(machine) == []


def test_init_shows_why_a_program_cannot_be_called_and_does_not_recommend_it(machine, sent):
    machine.environment["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    (config := machine.home / ".codex/config.toml").write_text('profile = "gone"')
    assert machine.error("init", "--yes", "--learn-with", "agent")["code"] == "destination_unknown"
    remark = machine("init", "--yes")["learning"]["remark"]
    assert ("ANTHROPIC_BASE_URL" in remark, "profile" in remark) == (True, True)
    assert "--learn-with" not in remark
    config.write_text("")
    learning = machine("init", "--yes", "--learn-with", "agent")["learning"]
    assert (learning["queued"], "ANTHROPIC_BASE_URL" in learning["remark"]) == (1, True)


def test_a_program_that_is_missing_holds_up_only_its_own_sessions(machine, sent):
    machine.configure(provider={"kind": "agent", "codexcli": {"binary": "/no/such/codex"}})
    assert machine("sweep")["extraction"]["error"] is None
    machine.read(Codex(machine).prompt("First"))
    machine.read(Claude(machine).prompt("Second").reply("Done."))
    done = machine("sweep")["extraction"]
    assert (done["memories"], done["waiting"], done["reason"]) == (1, 1, "provider_unusable")


def test_a_project_that_forbids_one_program_still_uses_the_other(machine, sent):
    machine("project", "forbid", "claudecli")
    machine("init", "--yes", "--learn-with", "agent")
    machine("sweep")
    assert (sent("claude"), "flamingo" in sent("codex")) == ("", True)


@pytest.mark.parametrize(
    "options", [(), ("--learn-with", "rules"), ("--learn-with", "agent", "--no-import")]
)
def test_no_history_is_sent_unless_that_was_asked_for(machine, sent, options):
    machine("claude", "import", "--yes")
    provider = machine("init", "--yes", *options)["learning"]["provider"]
    machine("sweep")
    assert (provider, sent("claude")) == ("agent" if "agent" in options else "rules", "")


@pytest.mark.parametrize("answer", ["", "n"])
def test_init_shows_what_would_be_sent_and_recommends_it(machine, sent, answer):
    answers = [("Go on?", ""), ("Leave any out", ""), ("Import the", ""), ("(recommended)", answer)]
    status, screen = converse(machine, ["init"], [*answers, ("Drop any?", "")])
    offer = screen.partition("(recommended)")[0]
    for words in ("digest", "Claude Code's login", "Codex's login", "2 sessions", "typical day"):
        assert words in offer
    assert (status, bool(sent("claude")), "A note by Claude Code" in screen) == (
        0,
        *[not answer] * 2,
    )


def test_without_a_program_nothing_is_changed(machine):
    Claude(machine).prompt("Hello")
    assert machine.error("init", "--yes", "--learn-with", "agent")["code"] == "no_model"
    assert not (machine.home / ".claude/settings.json").exists()


def test_someone_who_already_uses_the_rules_is_told_once(machine, hooks):
    machine.read(Claude(machine).prompt("Hello"))
    notices = [json.loads(hooks.raw("SessionStart")).get("systemMessage", "") for _ in range(2)]
    assert ("`lorelog init`" in notices[0], notices[1]) == (True, "")


@pytest.fixture
def sent_to_gemini(machine, sent):
    folder = machine.folder("bin")
    said = {
        "type": "message",
        "role": "assistant",
        "content": json.dumps(reply(memory("Gemini's"))),
    }
    lines = [said, {"type": "result", "status": "success"}]
    (folder / "gemini.out").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    (folder / "gemini").write_text('#!/bin/sh\ncat >>"$0.in"; cat "$0.out"\n')
    (folder / "gemini").chmod(0o755)
    (folder / "gemini.in").touch()
    return lambda: sent("gemini")


def held_in_gemini(machine, text, party="google"):
    session = SESSIONS["gemini"](machine).prompt(text).reply("Noted.")
    project = machine("project", "show")["id"]
    with machine.store() as store:
        served = SessionServed(
            agent="gemini", session=session.session, project=project, party=party
        )
        store.append([Draft(served)])
    machine.read(session)
    machine("sweep")


def test_an_earlier_agreement_covers_no_further_agent(machine, sent_to_gemini):
    machine.configure(provider={"kind": "agent"})
    remark = machine("init", "--yes", "--no-import")["learning"]["remark"]
    assert "lets Gemini CLI keep notes too" in remark
    held_in_gemini(machine, "Where is the pangolin?")
    assert sent_to_gemini() == ""

    shown = machine.cli("init", "--dry-run", "--learn-with", "agent")[1]
    assert "Gemini CLI's sessions go to geminicli/flash, on Gemini CLI's login with Google" in shown
    machine("init", "--yes", "--no-import", "--learn-with", "agent")
    held_in_gemini(machine, "Where is the okapi?")
    assert ("okapi" in sent_to_gemini(), "pangolin" in sent_to_gemini()) == (True, False)
    assert "Gemini's" in machine.titles()


@pytest.mark.parametrize("why", ["party", "project's gateway", "forbidden", "all, as once stored"])
def test_gemini_gets_no_session_that_is_not_for_google(machine, sent_to_gemini, why):
    machine.configure(provider={"kind": "agent", "agents": ["gemini"]})
    held_in_gemini(machine, "Where is the okapi?")
    if why == "project's gateway":
        (machine.project / ".env").write_text("GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9")
    if why == "forbidden":
        machine("project", "forbid", "geminicli")
    if why == "all, as once stored":
        machine("project", "forbid", "claudecli", "codexcli", "openai")
    held_in_gemini(machine, "never use tabs here", "model:glm-5" if why == "party" else "google")
    assert ("okapi" in sent_to_gemini(), "tabs" in sent_to_gemini()) == (True, False)
    assert "Never use tabs here" in machine.titles()
