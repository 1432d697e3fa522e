import shutil

import pytest

from tests.support.other_tools import ClaudeMem
from tests.support.transcripts import Claude, Codex


@pytest.mark.parametrize(("kind", "words"), [(Claude, "--resume"), (Codex, "resume")])
def test_the_agent_takes_over_where_the_session_began(machine, kind, words):
    began = machine.folder("shop/it's here")
    transcript = kind(machine, cwd=began).prompt("Hello")
    machine.read(transcript)
    machine.environment["PATH"] = str(machine.folder("bin"))
    assert "not on the PATH" in machine.cli("session", "open", transcript.session)[2]
    program = machine.folder("bin") / kind.AGENT
    program.write_text('#!/bin/sh\necho "$(pwd -P) $*"; exit 7\n')
    program.chmod(0o755)
    process = machine.start("session", "open", transcript.session[:8])
    assert process.communicate()[0] == f"{began} {words} {transcript.session}\n"
    assert process.returncode == 7


def test_what_cannot_be_resumed_says_why_and_names_the_way_out(machine):
    option = Claude(machine, session="--dangerously-skip-permissions").prompt("One")
    deleted = Claude(machine).prompt("Two")
    moved = Claude(machine, cwd=machine.folder("gone")).prompt("Three")
    for transcript in (option, deleted, moved):
        machine.read(transcript)
    deleted.path.unlink()
    shutil.rmtree(moved.cwd)
    for transcript, cause in ((option, "No agent"), (deleted, "no longer"), (moved, "is gone")):
        error = machine.error("session", "open", "--", transcript.session)
        assert cause in error["message"]
        assert "session context" in error["hint"]


def test_a_session_that_only_another_tool_recorded_has_no_directory(machine):
    mem = ClaudeMem(machine)
    mem.prompt(mem.session("expired", "shop"), "Hello")
    machine("import", "claude-mem")
    assert machine.error("session", "open", "expired")["message"] == "Its directory is not known."
