"""Remotes, refs and the index of real repositories are read as Git reads them."""

import os
import subprocess
from unittest import mock

import pytest

from ledger.errors import LorelogError
from ledger.kinds import KnowledgeDefined
from lorelog.git import checkout, program
from lorelog.git.checkout import checkout_of
from lorelog.knowledge.file_walk import Walk

SHOP = "git@example.com:acme/shop.git"


@pytest.fixture(autouse=True)
def environment(machine):
    machine.environment["PATH"] = os.environ["PATH"]
    with mock.patch.dict(os.environ, machine.environment, clear=True):
        yield


def abbreviate(machine):
    machine.git(machine.home, "config", "--global", "url.git@example.com:.insteadOf", "ex:")


def remove_git(machine):
    os.environ["PATH"] = machine.environment["PATH"] = str(machine.folder("empty"))
    program._cache.clear()


def walked(machine, root):
    base = KnowledgeDefined(id="", project="", name="", root=str(root), max_file_bytes=999)
    return {path for path, _ in Walk(base, machine.paths.data).files()}


def mode(machine, folder):
    return machine("project", "show", cwd=folder)["mode"]


def test_a_rewritten_or_included_remote_joins_the_other_clones(machine):
    abbreviate(machine)
    id = machine.save("Use WAL", cwd=machine.repository("plain", SHOP))
    included = machine.repository("included")
    (included / ".git/more").write_text(f'[remote "origin"]\nurl = {SHOP} # Ours.\n')
    machine.git(included, "config", "include.path", "more")
    for clone in (machine.repository("short", "ex:acme/shop"), included):
        assert machine.search("wal", cwd=clone) == [id]


def test_memories_and_rules_stay_when_a_remote_starts_to_resolve_differently(machine):
    top, secret = machine.repository("a", "ex:acme/shop"), machine.repository("b", "ex:acme/secret")
    id = machine.save("Use WAL", cwd=top)
    machine("project", "set", "local", cwd=top)
    machine("project", "set", "off", "--remote", "ex:acme/secret")
    abbreviate(machine)
    for number in range(2):
        for clone in (top, machine.repository(f"clone{number}", "ex:acme/shop")):
            assert machine.search("wal", cwd=clone) == [id]
            assert mode(machine, clone) == "local"
        machine.save("Anything else", cwd=top)
    assert machine.search("wal", cwd=machine.repository("long", SHOP)) == [id]
    assert mode(machine, secret) == "off"


def test_a_rule_for_the_resolved_remote_holds(machine):
    abbreviate(machine)
    machine("project", "set", "off", "--remote", "example.com/acme/*")
    assert mode(machine, machine.repository("short", "ex:acme/shop")) == "off"


def test_the_first_remote_of_the_repositorys_own_file_keeps_its_memories(machine):
    top = machine.repository("fork")
    machine.git(top, "remote", "add", "upstream", "git@example.com:other/shop.git")
    id = machine.save("Use WAL", cwd=top)
    (top / ".git/more").write_text(f'[remote "origin"]\nurl = {SHOP}\n')
    machine.git(top, "config", "include.path", "more")
    assert checkout_of(str(top)).resolved_remote == "example.com/acme/shop"
    assert machine.search("wal", cwd=top) == [id]


def test_git_runs_again_only_after_a_config_file_changes(machine):
    top = machine.repository("short", "ex:acme/shop")
    machine.git(top, "config", "--global", "include.path", "~/later")
    assert checkout_of(str(top)).resolved_remote == "ex/acme/shop"
    machine.git(top, "commit", "-q", "--allow-empty", "-m", "More")
    with mock.patch.object(subprocess, "Popen", side_effect=AssertionError):
        assert checkout.head_of(checkout_of(str(top)))[0] == "main"
    (machine.home / "later").write_text('[url "git@example.com:"]\ninsteadOf = ex:\n')
    assert checkout_of(str(top)).resolved_remote == "example.com/acme/shop"


def test_an_ignore_file_that_an_include_names_applies(machine):
    top = machine.repository("shop")
    for name, text in {"shop/a.md": "A", "shop/a.log": "B", "ignored": "*.log"}.items():
        (machine.home / name).write_text(text)
    (machine.home / "work").write_text("[core]\nexcludesFile = ~/ignored\n")
    machine.git(top, "config", "--global", "includeIf.gitdir:~/shop/.path", "work")
    assert walked(machine, top) == {"a.md"}
    remove_git(machine)
    with pytest.raises(LorelogError, match="Git could not read the config"):
        walked(machine, top)


def test_without_git_known_projects_stay_and_no_rule_for_a_remote_is_missed(machine):
    known, new = machine.repository("known", SHOP), machine.repository("new", "ex:secret/app")
    id = machine.save("Use WAL", cwd=known)
    (new / ".gitignore").write_text("*.log")
    (new / "a.log").write_text("Text")
    remove_git(machine)
    assert machine.search("wal", cwd=known) == [id]
    assert mode(machine, new) == "normal" and walked(machine, new) == {".gitignore"}
    machine("project", "set", "off", "--remote", "ex/secret/*")
    assert (mode(machine, known), mode(machine, new)) == ("normal", "off")


@pytest.mark.parametrize("version", ["2", "4"])
def test_tracked_files_are_found_and_the_repositorys_config_runs_nothing(machine, version):
    top, script = machine.repository("shop", SHOP), machine.home / "monitor"
    for name in ("cart.py", "cart_test.py", "untracked.py"):
        (top / name).write_text("pass")
    machine.git(top, "add", "cart.py", "cart_test.py")
    machine.git(top, "update-index", "--index-version", version)
    script.write_text(f"#!/bin/sh\ntouch {machine.home}/ran\n")
    script.chmod(0o755)
    machine.git(top, "config", "core.fsmonitor", script)
    found = checkout_of(str(top))
    names = ("cart.py", "cart_test.py", "untracked.py", "test.py")
    assert [checkout.is_tracked(found, name) for name in names] == [True, True, False, False]
    assert not (machine.home / "ran").exists()
    machine.git(top, "add", "untracked.py")
    assert (machine.home / "ran").exists() and checkout.is_tracked(found, "untracked.py")


@pytest.mark.skipif(os.getuid() != 0, reason="Only root can give files.")
def test_a_repository_of_another_owner_keeps_its_remote(machine):
    top = machine.repository("theirs", SHOP)
    for path in (top, *top.rglob("*")):
        os.chown(path, 54_321, 54_321)
    assert checkout_of(str(top)).resolved_remote == "example.com/acme/shop"


@pytest.mark.parametrize("storage", ["files", "reftable"])
def test_branches_and_the_reflog_are_read_however_refs_are_stored(machine, storage):
    top = machine.repository("shop", SHOP)

    def git(*arguments):
        return machine.git(top, *arguments)

    if storage == "reftable":
        try:
            git("refs", "migrate", "--ref-format=reftable")
        except subprocess.CalledProcessError:
            pytest.skip("This Git cannot make reftables.")
    found, start = checkout_of(str(top)), git("rev-parse", "HEAD")
    assert checkout.head_of(found) == ("main", start) and found.remote == "example.com/acme/shop"
    git("checkout", "-qb", "feat/cart")
    git("commit", "-q", "--allow-empty", "-m", "Cart")
    tip = git("rev-parse", "HEAD")
    assert checkout.head_of(found) == ("feat/cart", tip)
    assert checkout.commit_at(found, "refs/heads/feat") == ""
    git("checkout", "-q", "main")
    assert checkout.last_tip_of(found, "feat/cart") == tip
    assert not checkout.was_merged_here(found, "feat/cart")
    git("merge", "-q", "feat/cart")
    assert checkout.was_merged_here(found, "feat/cart")
    assert [commit for _, commit in checkout.history_of(found)] == [start, start, tip, start, tip]
    git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    assert "trunk" in checkout.trunks_of(found)
    git("worktree", "add", "-q", "--detach", machine.home / "tree", start)
    assert checkout.head_of(checkout_of(str(machine.home / "tree"))) == ("", start)
