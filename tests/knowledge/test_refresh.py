"""Files change, builds are killed, and indexes break."""

import os
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from ledger.errors import LorelogError
from lorelog.knowledge import bases, file_walk, indexing
from tests.support.machine import eventually

KILLED_BUILD = """
import os, sys
from lorelog.cli.main import run
from lorelog.knowledge import file_walk
read, count = file_walk.read, iter(range(700))
file_walk.read = lambda *args: os.kill(os.getpid(), 9) if next(count, None) is None else read(*args)
run(sys.argv[1:])
"""


def test_edits_renames_and_deletions_are_stale_until_a_refresh_reads_only_those(docs):
    files = {
        name: docs.write(f"{name}.md", f"The marker of {name}")
        for name in ("edited", "renamed", "deleted", "touched", "same")
    }
    time.sleep(0.05)
    docs.add()
    before = files["edited"].stat()
    files["edited"].write_text("The marker of walrus")
    os.utime(files["edited"], ns=(before.st_atime_ns, before.st_mtime_ns))
    files["renamed"].rename(docs.root / "moved.md")
    files["deleted"].unlink()
    files["touched"].touch()
    assert sorted(hit["path"] for hit in docs.hits("marker") if hit["stale"]) == [
        "deleted.md",
        "edited.md",
        "renamed.md",
    ]
    time.sleep(0.05)
    assert [docs.refresh()["read"], docs.refresh()["read"]] == [3, 0]
    assert docs.paths("marker") == ["edited.md", "moved.md", "same.md", "touched.md"]
    assert (
        docs.paths("walrus"),
        docs.paths("deleted"),
        any(hit["stale"] for hit in docs.hits("marker")),
    ) == (["edited.md"], [], False)


def test_the_service_refreshes_unasked(machine, docs):
    machine.configure(knowledge={"refresh_seconds": 0.1})
    docs.write("a.md", "First")
    docs.add()
    machine.wake()
    docs.write("new/b.md", "The walrus")
    assert eventually(lambda: docs.paths("walrus")) == ["new/b.md"]


def test_a_killed_build_resumes(machine, docs):
    for number in range(800):
        docs.write(f"{number}.md", f"# Page\n\nThe marker page{number}x.")
    time.sleep(0.05)
    command = [sys.executable, "-c", KILLED_BUILD, "knowledge", "add", "docs", "--path", docs.root]
    assert (
        subprocess.run(command, env=machine.environment, cwd=machine.project).returncode
        == -signal.SIGKILL
    )
    (status,) = machine("knowledge", "status")["bases"]
    assert (status["state"], status["files"]) == ("building", 500)
    resumed = docs.refresh()
    assert [resumed[key] for key in ("state", "read", "files", "chunks")] == [
        "ready",
        300,
        800,
        800,
    ]


def test_a_base_is_an_event_so_it_outlives_its_index(machine, docs):
    docs.write("a.md", "The walrus")
    assert docs.add()["id"] == docs.add()["id"]
    assert machine.error("knowledge", "add", "DOCS", "--path", machine.project)["code"] == "exists"
    shutil.rmtree(machine.paths.knowledge)
    assert docs.paths("walrus") == ["a.md"]
    machine("erase", "--project", machine.project, "--yes")
    assert (
        machine("knowledge", "list", "--all-projects")["bases"],
        machine.files_holding("walrus"),
    ) == ([], [])


def test_a_missing_root_or_a_damaged_index_is_named_and_other_bases_answer(machine, docs):
    missing, damaged = docs.another("missing"), docs.another("damaged")
    for base in (docs, missing, damaged):
        base.write("a.md", "The walrus")
        base.add()
    shutil.rmtree(missing.root)
    damaged.index.write_bytes(b"not a database" * 1_000)
    assert [base["state"] for base in machine("knowledge", "list")["bases"]] == [
        "unusable",
        "ready",
        "unusable",
    ]
    found = machine("knowledge", "search", "walrus")
    assert {hit["base"]: hit["stale"] for hit in found["hits"]} == {
        "docs": False,
        "damaged": False,
        "missing": True,
    }
    problems = {base["name"]: base["problem"]["code"] for base in found["bases"] if base["problem"]}
    assert problems == {"missing": "root_missing", "damaged": "index_damaged"}
    assert machine.error("knowledge", "refresh", "--wait")["code"] == "root_missing"
    assert "root missing" in str(machine("doctor"))


def test_a_root_that_becomes_a_link_is_not_followed(machine, docs):
    docs.write("a.md", "First")
    docs.add()
    (machine.folder("private") / "diary.md").write_text("The walrus")
    shutil.rmtree(docs.root)
    docs.root.symlink_to(machine.home / "private")
    machine("knowledge", "refresh")
    assert machine.files_holding("walrus") == []


def test_an_unreadable_file_is_named_and_a_base_without_text_is_unusable(
    machine, docs, monkeypatch
):
    def refuse(path, *rest, opened=os.open, **more):  # Permissions do not stop root.
        if str(path).endswith("locked.md"):
            raise PermissionError(13, "Permission denied")
        return opened(path, *rest, **more)

    def refuse_listing(path, listed=os.scandir):
        return listed(path) if not str(path).endswith("closed/") else refuse("locked.md")

    docs.write("locked.md", "The walrus")
    docs.write("closed/a.md", "The walrus")
    time.sleep(0.05)
    with monkeypatch.context() as patch:
        patch.setattr(file_walk.os, "open", refuse)
        patch.setattr(file_walk.os, "scandir", refuse_listing)
        result = machine("knowledge", "add", "docs", "--path", docs.root, "--wait", status=1)
        assert machine("knowledge", "refresh")["bases"][0]["read"] == 0
    assert (result["error"]["code"], result["unreadable"]) == ("empty", ["closed/", "locked.md"])
    assert docs.refresh()["unreadable"] == []
    assert docs.paths("walrus") == ["closed/a.md", "locked.md"]


def test_a_folder_that_becomes_a_link_in_mid_build_is_not_followed(machine, docs):
    docs.write("sub/a.md", "First")
    docs.add()
    (machine.folder("private") / "a.md").write_text("The walrus")
    shutil.rmtree(docs.root / "sub")
    (docs.root / "sub").symlink_to(machine.home / "private")
    (docs.root / "b.md").symlink_to(machine.home / "private/a.md")
    with machine.store() as store:
        for path in ("sub/a.md", "b.md"):
            with pytest.raises(file_walk.Skipped):
                file_walk.read(bases.every(store)[0], path)


def test_a_build_that_was_overtaken_by_a_removal_leaves_no_index(machine, docs):
    docs.write("a.md", "The walrus")
    docs.add()
    with machine.store() as store:
        (base,) = bases.every(store)
        machine("knowledge", "remove", "docs")
        with pytest.raises(LorelogError, match="removed"):
            indexing.refresh(store, base)
    assert list(machine.paths.knowledge.iterdir()) == []


def test_a_base_with_too_many_files_says_so_until_it_has_fewer(machine, docs, monkeypatch):
    monkeypatch.setattr(indexing, "MOST_FILES", 1)
    docs.write("a.md", "The walrus")
    surplus = docs.write("b.md", "The walrus")
    machine("knowledge", "add", "docs", "--path", docs.root)
    for command in (["status"], ["search", "walrus"]):
        assert machine("knowledge", *command)["bases"][0]["problem"]["code"] == "too_large"
    surplus.unlink()
    assert docs.refresh()["state"] == "ready"


def test_sweep_reads_what_changed_unless_the_project_is_off(machine, docs):
    docs.write("a.md", "First")
    docs.add()
    docs.write("b.md", "The walrus")
    machine("sweep")
    assert docs.paths("walrus") == ["b.md"]
    machine("project", "set", "off")
    docs.write("c.md", "Not to be read")
    machine("sweep")
    assert "docs: ready, 2 files" in machine.cli("status")[1]


def test_a_file_that_was_read_in_the_instant_of_its_change_is_read_again(docs, monkeypatch):
    changed = docs.write("a.md", "First").stat().st_ctime_ns
    with monkeypatch.context() as patch:
        patch.setattr(file_walk, "time", SimpleNamespace(time_ns=lambda: changed))
        docs.add()
    assert docs.refresh()["read"] == 1


def test_a_refresh_waits_for_another_build_and_makes_a_damaged_index_afresh(machine, docs):
    docs.write("a.md", "The walrus")
    docs.add()
    with machine.store() as store:
        (base,) = bases.every(store)
        with indexing.writing(machine.paths, base, 0), pytest.raises(LorelogError, match="built"):
            indexing.refresh(store, base, patience=0)
    docs.index.write_bytes(b"not a database" * 1_000)
    assert (docs.refresh()["was_damaged"], docs.paths("walrus")) == (True, ["a.md"])
