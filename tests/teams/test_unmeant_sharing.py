"""Nothing reaches a team by a guess about a folder, or by being learned again."""

import shutil

import pytest

from tests.support.teams import meet
from tests.support.transcripts import Claude

REMOTE = "git@git.example:client/app.git"
LESSON = "Remember that the flamingo job must run at night."


def backed_up(machine):
    machine("ledger", "backup", file := machine.home / "backup.db")
    return file


@pytest.mark.parametrize("withdrawal", ["recall edit --private", "recall retract", "erase --yes"])
def test_a_restore_does_not_learn_a_withdrawn_memory_again_for_the_team(office, withdrawal):
    ana, bo = office.ana, office.admit("bo")
    ana("pool", "bind", office.pool, "--yes")
    ana.read(transcript := Claude(ana).prompt("Hello"))
    backup = backed_up(ana)
    transcript.prompt(LESSON)
    ana("sweep")
    (id,) = ana.search("flamingo")
    ana(*withdrawal.split(), id)
    meet(ana, bo)
    assert bo.titles("--all-projects") == []
    ana("ledger", "restore", backup, "--yes")
    ana("sweep")
    meet(ana, bo)
    assert bo.titles("--all-projects") == []


@pytest.mark.parametrize("gone", ["worktree", "nested clone"])
def test_a_binding_does_not_reach_another_repositorys_vanished_folder(office, gone):
    ana, bo = office.ana, office.admit("bo")
    ours = ana.repository("work/app", "git@git.example:team/app.git")
    ana("pool", "bind", office.pool, "--yes", cwd=ours)
    if gone == "worktree":
        theirs = ana.repository("clients/app", REMOTE)
        folder = ana.home / "conductor/workspaces/app/oslo"
        ana.git(theirs, "worktree", "add", "-q", "-b", "fix", folder)
    else:
        folder = ana.repository("work/app/tmp/client", REMOTE)
    Claude(ana, folder).message("user", LESSON, gitBranch="fix")
    if gone == "worktree":
        ana.git(theirs, "worktree", "remove", folder)
    else:
        shutil.rmtree(folder)
    ana("claude", "import")
    meet(ana, bo)
    assert bo.titles("--all-projects") == []
