"""claude-mem's next steps, hand-saved notes and settings."""

import json
import time
from unittest import mock

import pytest

from lorelog.importers import claude_mem
from tests.support.other_tools import ClaudeMem, write
from tests.support.transcripts import Claude


@pytest.fixture
def mem(machine):
    return ClaudeMem(machine)


@pytest.fixture
def session(machine, mem):
    return mem.session(Claude(machine).reply("Ready.").session, "shop")


@pytest.mark.parametrize(
    ("text", "is_todo"),
    [
        ("No pending work; the task is complete.", False),
        ("No further action needed. Awaiting the user's next request.", False),
        ("None - work is complete", False),
        ("Nothing pending, and ready for new instructions.", False),
        ("The task is complete. Deploy it to staging.", True),
        ("No tests exist yet; add them.", True),
        ("None of the migrations has been run", True),
        ("Waiting for the certificate from IT", True),
    ],
)
def test_next_steps_are_a_todo_only_if_something_is_left(machine, mem, session, text, is_todo):
    mem.summarise(session, request="Tidy up", next_steps=text)
    assert machine("import", "claude-mem")["inserted"] == 1 + is_todo
    assert len(machine.titles("--kind", "todo")) == is_todo


def test_only_a_projects_latest_next_steps_reach_the_frame(machine, mem, session):
    def told():
        machine("import", "claude-mem")
        frame = machine.hook("SessionStart")
        return [word for word in ("TTLs", "metrics", "alerts") if word in frame]

    mem.clock = int(time.time() - 5 * 86_400) * 1000
    for steps in ("Add TTLs", "Add metrics"):
        mem.summarise(session, request="Cache rates", next_steps=steps)
    assert told() == ["metrics"]
    mem.summarise(session, request="Cache rates", next_steps="Add alerts")
    assert told() == ["alerts"]
    mem.summarise(session, request="Cache rates", next_steps="No pending work.")
    assert told() == []
    assert machine.search("TTLs")
    events = machine("status")["events"]
    machine("import", "claude-mem")
    assert machine("status")["events"] == events


def test_an_empty_todo_that_the_first_release_stored_is_archived(machine, mem, session):
    mem.summarise(session, request="Tidy up", next_steps="No pending work.")
    with mock.patch.object(claude_mem, "_is_idle", return_value=False):
        machine("import", "claude-mem")
    assert machine("import", "claude-mem")["existing"] == 2
    assert machine("recall", "get", *machine.search("pending"))["archived"]


def test_a_hand_saved_note_joins_its_keys_sessions_if_they_agree(machine, mem, session):
    for name in ("a/app", "b/app"):
        mem.session(Claude(machine, machine.folder(name)).reply("Hi").session, "app")
    for key in ("shop", "app"):
        by_hand = mem.session(f"manual-content-{key}", key)
        mem.observe(by_hand, "Ask...", subtitle="Manual memory", narrative=f"Ask Kim about {key}")
    with mock.patch.object(claude_mem, "_SAVED_BY_HAND", "as the first release did"):
        machine("import", "claude-mem")
    assert machine.titles() == []

    machine("import", "claude-mem")
    assert machine.titles() == ["Ask Kim about shop"]
    assert machine.titles("--project", "claude-mem:app") == ["Ask Kim about app"]
    assert len(machine.titles("--all-projects")) == 2
    assert machine("import", "claude-mem")["inserted"] == 0
    machine.assert_sound()


@pytest.mark.parametrize("nested", [False, True])
def test_its_settings_say_where_its_data_is(machine, mem, session, nested):
    mem.observe(session, "Moved")
    mem.path.parent.rename(machine.home / "elsewhere")
    settings = {"CLAUDE_MEM_DATA_DIR": "~/elsewhere"}
    text = json.dumps({"env": settings} if nested else settings)
    write(machine.home / ".claude-mem/settings.json", text)
    assert machine("import", "claude-mem")["inserted"] == 1
