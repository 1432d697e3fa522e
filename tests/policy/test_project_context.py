import shutil
from pathlib import Path

import pytest

from lorelog.git.remote_urls import normalise
from tests.support.transcripts import Claude, Codex

SHOP = "git@example.com:acme/shop.git"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("git@Example.com:Acme/Shop.git", "example.com/acme/shop"),
        ("ssh://git@example.com:2222/acme/shop.git/", "example.com/acme/shop"),
        ("https://user:p@ss@example.com/acme/shop", "example.com/acme/shop"),
        ("git@ssh.dev.azure.com:v3/acme/web/shop", "https://acme@dev.azure.com/acme/web/_git/shop"),
        ("file:///srv/git/shop.git", "/srv/git/shop.git"),
    ],
)
def test_a_remote_has_one_spelling(one, other):
    assert normalise(one, Path("/")) == normalise(other, Path("/"))
    assert not any(private in normalise(one, Path("/")) for private in ("@", "srv"))


@pytest.mark.parametrize("kind", ["remotes", "repositories", "folders"])
def test_two_clients_apps_never_cross(machine, kind):
    def make(client):
        remote = f"git@example.com:{client}/app.git" if kind == "remotes" else None
        name = f"{client}/app"
        return machine.folder(name) if kind == "folders" else machine.repository(name, remote)

    first, second = make("clientA"), make("clientB")
    machine.read(Claude(machine, first).prompt("Remember that the billing service needs a VPN."))
    assert machine.search("billing", cwd=first)
    assert machine.search("billing", cwd=second) == machine.turns("billing", cwd=second) == []


def test_worktrees_subfolders_renames_clones_and_a_later_remote_are_one_project(machine):
    root = machine.repository("origin/shop")
    id = machine.save("Use WAL", cwd=root)
    project = machine("project", "show", cwd=root)["id"]

    def is_the_project(folder):
        return (
            machine.search("wal", cwd=folder) == [id]
            and machine("project", "show", cwd=folder)["id"] == project
        )

    assert is_the_project(machine.folder("origin/shop/src/api"))
    root = root.rename(machine.home / "renamed")
    assert is_the_project(root)
    machine.git(root, "worktree", "add", "-q", machine.home / "tree")
    assert is_the_project(machine.home / "tree")
    machine.git(root, "remote", "add", "origin", SHOP)
    machine.save("Anything", cwd=root)
    assert is_the_project(machine.repository("clone", "https://example.com/acme/shop"))
    assert not is_the_project(machine.repository("origin/shop"))
    assert len(machine("project", "list")["projects"]) == 1


@pytest.mark.parametrize(
    "remote", ["git@example.com:acme/shop378.git", "git@example.com:acme/shop859.git"]
)
def test_two_projects_that_turn_out_to_share_a_remote_become_one(machine, remote):
    """These remotes give a very low and a very high ID, so either project may lead."""
    early, clone = machine.repository("early"), machine.repository("clone", remote)
    machine.save("From the early one", cwd=early)
    machine.save("From the clone", cwd=clone)
    machine.git(early, "remote", "add", "origin", remote)
    assert len(machine.titles(cwd=early)) == 2
    machine.save("A third", cwd=early)
    assert len(machine.titles(cwd=clone)) == 3
    assert len(machine("project", "list")["projects"]) == 1


def test_clones_of_one_template_part_when_their_remotes_do(machine):
    first, second = (machine.repository(name, "git@example.com:me/template") for name in "ab")
    machine.save("From the template", cwd=first)
    machine.git(first, "remote", "set-url", "origin", "git@example.com:a/app")
    machine.save("For A", cwd=first)
    assert machine.titles(cwd=second) == ["From the template"]


def test_a_copy_or_a_new_clone_in_an_old_place_is_another_project(machine):
    root = machine.repository("app", SHOP)
    machine.save("For the shop", cwd=root)
    shutil.rmtree(root)
    assert machine.titles(cwd=machine.repository("app", "git@example.com:b/app")) == []
    machine.save("For the first", cwd=machine.repository("first"))
    assert machine.titles(cwd=shutil.copytree(machine.home / "first", machine.home / "copy")) == []


def test_dotfiles_in_the_home_folder_do_not_swallow_other_folders(machine):
    machine.repository(".")
    machine.save("For A", cwd=machine.folder("a"))
    assert machine.titles(cwd=machine.folder("b")) == []


def test_clones_join_only_on_request_when_remotes_do_not_join_them(machine):
    machine.configure(projects={"join_by_remote": False})
    first, second, third = (machine.repository(name, SHOP) for name in "abc")
    machine.save("Use WAL", cwd=first)
    assert machine.titles(cwd=second) == []
    machine("project", "link", "a", second)
    assert (machine.titles(cwd=second), machine.titles(cwd=third)) == (["Use WAL"], [])
    machine("project", "alias", "a", SHOP)
    assert machine.titles(cwd=third) == ["Use WAL"]


def test_an_alias_joins_a_fork(machine):
    machine.save("Use WAL", cwd=machine.repository("shop", SHOP))
    machine("project", "alias", "shop", "https://example.com/me/fork.git")
    assert machine.titles(cwd=machine.repository("fork", "git@example.com:me/fork")) == ["Use WAL"]
    assert machine.error("project", "alias", "shop", "nonsense")["code"] == "invalid_remote"


def test_a_deleted_checkout_is_placed_by_the_remote_in_its_transcript(machine):
    gone = Codex(machine, machine.home / "gone", git={"repository_url": SHOP})
    machine.read(gone.prompt("Where is the flamingo?"))
    assert machine.turns("flamingo", cwd=machine.repository("shop", SHOP))


def test_a_session_that_steps_into_a_mere_folder_stays_in_its_project(machine):
    transcript = Claude(machine).prompt("Start")
    transcript.cwd = machine.folder("scratch")
    machine.read(transcript.prompt("Where is the flamingo?"))
    assert machine.turns("flamingo")
    assert len(machine("project", "list")["projects"]) == 1


def test_a_projects_aliases_are_its_remotes_and_folders_oldest_first(machine):
    machine.project = machine.repository("app", "git@example.com:acme/app.git")
    machine.save("Known here")
    machine("project", "alias", "app", "https://example.com/acme/fork.git")
    machine("project", "link", "app", scratch := machine.folder("scratch"))
    shown = machine("project", "show")
    assert [(alias["kind"], alias["value"]) for alias in shown["aliases"]] == [
        ("path", str(machine.project)),
        ("remote", "example.com/acme/app"),
        ("remote", "example.com/acme/fork"),
        ("path", str(scratch)),
    ]
    assert {alias["project_id"] for alias in shown["aliases"]} == {shown["id"]}
