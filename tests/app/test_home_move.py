import shutil

import pytest

from ledger.backup import back_up
from lorelog.app.home_move import Move
from tests.support.installs import write
from tests.support.machine import Machine


@pytest.fixture
def moved(machine, tmp_path):
    """A new home with copies of the folders, and a backup that was made in the old one."""
    machine.save("Staging listens on 5434")
    write(machine.project / "docs/keys.md", "# Keys\n\nRotate the signing key each spring.\n")
    machine("knowledge", "add", "docs", "--path", "docs", "--wait")
    machine("project", "set", "off", "--path", "~/clients/*", "--yes")
    machine("project", "set", "local", "--path", "~/drafts", "--yes")
    machine("ledger", "backup", tmp_path / "backups/ledger.db")
    machine.stop()
    new = Machine(tmp_path / "new home")
    shutil.copytree(machine.project, new.project, dirs_exist_ok=True)
    yield new
    new.stop()


def mode_in(machine, folder):
    return machine("project", "show", cwd=machine.folder(folder))["mode"]


def test_rules_folders_and_bases_follow_a_backup_into_another_home(moved, tmp_path):
    moved("project", "set", "off", "--path", "~/drafts", "--yes")
    moved("ledger", "restore", tmp_path / "backups/ledger.db", "--yes")
    assert [mode_in(moved, name) for name in ("clients/a", "drafts", "x")] == [
        "off",
        "off",
        "normal",
    ]
    assert moved.titles() == ["Staging listens on 5434"]
    shutil.rmtree(tmp_path / "home/shop")
    moved("knowledge", "refresh", "--wait")
    assert moved("knowledge", "search", "signing key")["hits"]
    moved.stop()
    moved.assert_sound()


def test_a_bare_copy_of_the_ledger_warns_of_its_rules_until_its_home_is_named(
    machine, moved, tmp_path
):
    with machine.store() as store:
        back_up(store.ledger.database, copy := tmp_path / "copy.db")
    assert moved("ledger", "restore", copy, "--yes")["rules_astray"] == [
        f"{machine.home}/clients/*"
    ]
    assert mode_in(moved, "clients/a") == "normal"
    moved("ledger", "restore", copy, "--old-home", machine.home, "--yes")
    assert mode_in(moved, "clients/a") == "off"


@pytest.mark.parametrize(
    ("old", "new", "path", "now"),
    [
        ("/h/ana", "/u/a", "/h/ana/shop", "/u/a/shop"),
        ("/h/ana", "/u/a", "/h/ana", "/u/a"),
        ("/h/ana", "/u/a", "/h/anatol/shop", None),
        ("/h/ana", "/h/ana/new", "/h/ana/new/shop", None),
        ("/h/ana/old", "/h/ana", "/h/ana/old/shop", "/h/ana/shop"),
    ],
)
def test_only_paths_in_the_old_home_move(old, new, path, now):
    assert Move(old, new).of(path) == now
