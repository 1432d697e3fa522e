"""A restriction holds wherever its project's work happens, however that is named."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.other_tools import write
from tests.support.parts import require
from tests.support.providers import talk
from tests.support.transcripts import Claude

REMOTE = "git@git.example:client/app.git"
JUJUTSU = Path(__file__).parents[2] / ".cache/jujutsu/bin"
CLIENTS = ("--remote", "git.example/client/*")


def is_recorded(machine, folder, then=lambda: None):
    """Whether work in the folder is stored by an import. Work in the user's own project must be."""
    Claude(machine, folder).prompt("The flamingo plan")
    Claude(machine).prompt("The heron plan")
    then()
    machine("claude", "import")
    held = machine.words_held("flamingo", "heron")
    assert "heron" in held
    return "flamingo" in held


def run(machine, folder, program, *arguments):
    found = shutil.which(program) or shutil.which(program, path=JUJUTSU)
    require(found, f"{program} is not installed.")
    command = [found, *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=machine.environment, check=True, capture_output=True)


def test_a_changed_remote_says_where_the_memories_went(machine, hooks):
    app = machine.repository("app", REMOTE)
    machine.save("Staging listens on 5433", cwd=app)
    old = machine("project", "show", cwd=app)["id"]
    machine.git(app, "remote", "set-url", "origin", "git@git.example:client/storefront.git")
    for command in (["project", "show"], ["recall", "list"], ["recall", "search", "staging"]):
        assert "project merge" in "".join(machine.cli(*command, cwd=app)[1:])
    told = [hooks.raw("SessionStart", cwd=app, session_id=id) for id in ("first", "second")]
    assert [b"project merge" in each for each in told] == [True, False]
    machine("project", "merge", old, app)
    assert machine.titles(cwd=app) == ["Staging listens on 5433"]


@pytest.mark.parametrize("place", ["app-task", "scratch/x", "conductor/workspaces/app/oslo"])
@pytest.mark.parametrize("rule", [(), CLIENTS], ids=["project", "remote"])
def test_a_removed_worktree_of_a_project_that_is_off(machine, place, rule):
    app, tree = machine.repository("app", REMOTE), machine.home / place
    machine("project", "set", "off", *rule, cwd=app)
    machine.git(app, "worktree", "add", "-q", "-b", "task", tree)
    assert not is_recorded(machine, tree, lambda: machine.git(app, "worktree", "remove", tree))


def test_a_deleted_clone_under_a_rule_for_its_remote_until_it_is_vouched_for(machine):
    machine("project", "set", "off", *CLIENTS)
    clone = machine.repository("clone", REMOTE)
    assert not is_recorded(machine, clone, lambda: shutil.rmtree(clone))
    machine("project", "set", "normal", "--path", clone)
    assert is_recorded(machine, clone)


def test_a_submodule_of_a_project_that_is_off(machine):
    app, library = machine.repository("app", REMOTE), machine.repository("library")
    machine("project", "set", "off", cwd=app)
    machine.git(app, "-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "lib")
    assert not is_recorded(machine, app / "lib")
    assert is_recorded(machine, library)


@pytest.mark.parametrize("made", ["before", "after"])
def test_the_repositories_below_a_plain_folder_that_is_off(machine, made):
    clients = machine.folder("clients")
    if made == "before":
        machine.repository("clients/acme/app", REMOTE)
    machine("project", "set", "off", cwd=clients)
    assert not is_recorded(machine, machine.repository("clients/acme/app"))


@pytest.mark.parametrize(
    ("file", "text", "url"),
    [
        (".gitconfig", '[url "git@git.example:client/"]\ninsteadOf = work:\n', "work:app"),
        (".ssh/config", "Host work\n  HostName git.example\n", "git@work:client/app.git"),
        ("unused", "", "ssh://git@Git.Example:2222/client/app.git/"),
        ("unused", "", "https://ana:pw@git.example/Client/app"),
    ],
)
def test_a_remote_however_it_is_spelled(machine, file, text, url):
    write(machine.home / file, text)
    machine("project", "set", "off", *CLIENTS)
    assert not is_recorded(machine, machine.repository("app", url))


def test_a_second_remote_and_a_clone_of_a_clone(machine):
    machine("project", "set", "off", *CLIENTS)
    fork = machine.repository("fork", "git@git.example:me/app.git")
    machine.git(fork, "remote", "add", "upstream", REMOTE)
    machine.git(machine.home, "clone", "-q", fork, "copy")
    assert not is_recorded(machine, fork)
    assert not is_recorded(machine, machine.home / "copy")


def test_a_path_in_another_case_or_behind_a_link(machine):
    app, linked = machine.repository("Clients/app"), machine.repository("disk/tool")
    (machine.home / "work").mkdir()
    (machine.home / "work/tool").symlink_to(linked)
    for pattern in ("~/clients/*", "~/work/*"):
        assert "No folder" not in "".join(
            machine.cli("project", "set", "off", "--path", pattern)[1:]
        )
    assert not is_recorded(machine, app)
    assert not is_recorded(machine, linked)


@pytest.mark.parametrize("rule", [("--path", "~/cleints/*"), ("--remote", "git.exmaple/*")])
def test_a_rule_that_covers_nothing_says_so(machine, rule):
    machine.save("A note", cwd=machine.repository("clients/app", REMOTE))
    said = "".join(machine.cli("project", "set", "off", *rule)[1:])
    assert "No folder matches" in said or "No project that" in said
    assert machine("project", "set", "off", *CLIENTS)["note"] == "That changes the mode of app."


def test_mercurial_by_its_remote_and_in_a_share(machine):
    app = machine.folder("app")
    run(machine, app, "hg", "init")
    write(app / ".hg/hgrc", "[paths]\ndefault = ssh://hg@git.example/client/app\n")
    run(machine, machine.home, "hg", "--config", "extensions.share=", "share", app, "task")
    machine("project", "set", "off", *CLIENTS)
    assert not is_recorded(machine, machine.folder("app/src"))
    assert not is_recorded(machine, machine.home / "task")


def test_subversion_in_a_second_working_copy(machine):
    run(machine, machine.home, "svnadmin", "create", "server")
    url = (machine.home / "server").as_uri()
    run(
        machine,
        machine.home,
        "svn",
        "mkdir",
        "--parents",
        "-m",
        "x",
        f"{url}/trunk",
        f"{url}/branches/b",
    )
    run(machine, machine.home, "svn", "checkout", f"{url}/trunk", "app")
    machine("project", "set", "off", cwd=machine.home / "app")
    run(machine, machine.home, "svn", "checkout", f"{url}/branches/b", "task")
    assert not is_recorded(machine, machine.home / "task")


def test_jujutsu_by_its_remote_and_in_a_workspace(machine):
    run(machine, machine.home, "jj", "git", "init", "--no-colocate", "app")
    run(machine, app := machine.home / "app", "jj", "git", "remote", "add", "origin", REMOTE)
    run(machine, app, "jj", "workspace", "add", "../task")
    machine("project", "set", "off", *CLIENTS)
    assert not is_recorded(machine, app)
    assert not is_recorded(machine, machine.home / "task")


@pytest.mark.parametrize(
    "rule", ["", "project set off", "project set local", "pause", "project forbid openai"]
)
@pytest.mark.parametrize("has_transcript", [True, False])
def test_a_planner_after_a_step_into_a_plain_folder(machine, model, hooks, rule, has_transcript):
    far = {"base_url": f"http://0.0.0.0:{model.server_port}/v1", "allow_insecure_http": True}
    model.choose_on(machine, far | {"allow_remote": True}, prompt_context={"planner": "provider"})
    model.usual = {"queries": []}
    app, plain = machine.repository("app"), machine.folder("downloads")
    machine.save("Sign every commit", "", "--global")
    if rule:
        machine(*rule.split(), cwd=app)
    transcript = Claude(machine, app).prompt("Start")
    session = {"transcript": transcript} if has_transcript else {}
    hooks.send("SessionStart", cwd=app, **session)
    hooks.send("SessionStart", cwd=plain, source="compact", **session)
    hooks.prompt("Why does the flamingo gateway drop requests?", cwd=plain, **session)
    assert len(model.requests) == (0 if rule else 1)


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "glm-4.6:cloud", "cloudy:7b"])
def test_ollamas_cloud_models_are_not_on_this_machine(machine, model, embedder, name):
    server = {"kind": "ollama", "base_url": embedder.url, "model": name}
    search = {"backend": "hybrid:mock", "embeddings": {"mock": server}}
    model.choose_on(machine, {"model": name}, recall_search=search)
    del machine.environment["LORELOG_RECALL_BACKEND"]
    machine("project", "set", "local")
    talk(machine, "Why is the flamingo gateway slow?")
    machine("extract", "history", "--yes")
    machine("sweep")
    sent = ["flamingo" in " ".join(texts) for texts in (model.texts, embedder.texts)]
    assert sent == [name == "cloudy:7b"] * 2


@pytest.mark.parametrize("is_edited_later", [False, True])
def test_claudes_auto_memory_of_a_pause(machine, is_edited_later):
    transcript = Claude(machine).prompt("Start")
    folder = transcript.path.parent / "memory"
    write(folder / "before.md", "The heron job runs at night.")
    machine("pause")
    note = write(folder / "during.md", "The flamingo job runs at night.")
    transcript.result(transcript.call("Write", file_path=str(note), content=note.read_text()), "")
    machine("resume")
    if is_edited_later:
        note.write_text(f"{note.read_text()} It takes an hour.")
    machine("import", "claude")
    assert machine.words_held("flamingo", "heron") == {"heron"}


@pytest.mark.parametrize(
    "text",
    [
        "A heron <private>and a flamingo</private>.",
        "A heron <PRIVATE>\nand <private>one</private> flamingo\n</PRIVATE>",
        "A heron <private>and a flamingo, with no end",
    ],
)
def test_private_passages_are_not_stored(machine, text):
    machine.read(Claude(machine).prompt(text).reply(text).shell(f"echo '{text}'", text))
    machine.save("A note", f"{text}</private>")
    assert machine.words_held("flamingo", "heron") == {"heron"}


@pytest.mark.parametrize(
    "layout", ["conductor/workspaces/app/{}", "app/.claude/worktrees/{}", "app-{}"]
)
def test_removed_worktrees_belong_to_their_project(machine, layout):
    app = machine.repository("app", REMOTE)
    Claude(machine, app).prompt("Work in the main checkout")
    for task in ("oslo", "lima", "cairo"):
        machine.git(
            app, "worktree", "add", "-q", "-b", task, tree := machine.home / layout.format(task)
        )
        Claude(machine, tree).message("user", f"Work on {task}", gitBranch=task)
        machine.git(app, "worktree", "remove", tree)
    machine("claude", "import")
    assert [project["name"] for project in machine("project", "list")["projects"]] == ["app"]
    assert len(machine.turns("work", cwd=app)) == 4


def test_secrets_in_the_names_of_files_and_branches(machine):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"
    app = machine.repository("app")
    machine.git(app, "switch", "-qc", f"fix/{token}")
    file = write(app / f"{token}.txt", "")
    transcript = Claude(machine, app).message("user", "A heron", gitBranch=f"fix/{token}")
    machine.read(transcript.result(transcript.call("Edit", file_path=str(file)), "Done"))
    machine.save("A note", "", "--file", file, cwd=app)
    assert machine.words_held(token.lower(), "heron") == {"heron"}


@pytest.mark.parametrize("case", ["leftover", "reused", "manifest above", "repository above"])
def test_a_removed_worktree_of_a_project_that_is_off_stays_out(machine, case):
    app, tree = machine.repository("app", REMOTE), machine.home / "scratch/review"
    machine("project", "set", "off", cwd=app)
    if case == "manifest above":
        write(tree.parent / "package.json", "{}")
    if case == "repository above":
        machine.repository("scratch")
    machine.git(app, "worktree", "add", "-q", "-b", "task", tree)
    Claude(machine, tree).message("user", "The flamingo plan", gitBranch="task")
    machine.git(app, "worktree", "remove", tree)
    if case == "leftover":
        write(tree / ".idea/workspace.xml", "")
    if case == "reused":
        machine.git(machine.repository("mine"), "worktree", "add", "-q", "-b", "other", tree)
    machine("claude", "import")
    assert not machine.words_held("flamingo")


def test_off_follows_a_move_to_another_disk(machine):
    app = machine.repository("app")
    machine("project", "set", "off", cwd=app)
    moved = shutil.copytree(app, machine.home / "disk/app")  # What `mv` does between disks.
    shutil.rmtree(app)
    assert not is_recorded(machine, moved)


def test_off_follows_a_plain_folder_through_two_renames(machine):
    machine("project", "set", "off", cwd=machine.folder("notes"))
    folder = (machine.home / "notes").rename(machine.home / "diary")
    assert not is_recorded(machine, folder, lambda: folder.rename(machine.home / "journal"))


def test_a_path_rule_follows_its_renamed_folder_to_a_new_repository(machine):
    machine.repository("clients/app")
    machine("project", "set", "off", "--path", "~/clients/*")
    (machine.home / "clients").rename(machine.home / "customers")
    assert not is_recorded(machine, machine.repository("customers/new"))


def test_a_path_rule_covers_a_link_further_down(machine):
    app = machine.repository("disk/app")
    (machine.folder("clients/acme") / "app").symlink_to(app)
    machine("project", "set", "off", "--path", "~/clients/*")
    assert not is_recorded(machine, app)


def test_off_holds_in_a_working_copy_of_a_subversion_subfolder(machine):
    run(machine, machine.home, "svnadmin", "create", "server")
    url = (machine.home / "server").as_uri()
    run(machine, machine.home, "svn", "mkdir", "--parents", "-m", "x", f"{url}/app/src")
    run(machine, machine.home, "svn", "checkout", f"{url}/app", "app")
    machine("project", "set", "off", cwd=machine.home / "app")
    run(machine, machine.home, "svn", "checkout", f"{url}/app/src", "task")
    assert not is_recorded(machine, machine.home / "task")


def test_off_holds_over_gitlabs_other_ssh_host(machine):
    machine("project", "set", "off", cwd=machine.repository("app", "git@gitlab.com:c/app.git"))
    clone = machine.repository("clone", "ssh://git@altssh.gitlab.com:443/c/app.git")
    assert not is_recorded(machine, clone)


def test_a_removed_worktree_is_not_given_to_a_namesake_of_a_project_that_is_off(machine):
    machine.save("A note", cwd=machine.repository("mine/app"))
    app, tree = machine.repository("app", REMOTE), machine.home / "conductor/workspaces/app/oslo"
    machine("project", "set", "off", cwd=app)
    machine.git(app, "worktree", "add", "-q", "-b", "task", tree)
    assert not is_recorded(machine, tree, lambda: machine.git(app, "worktree", "remove", tree))


def test_setting_a_mode_names_the_other_projects_that_it_changes_or_misses(machine):
    template, theirs, mine = machine.repository("template"), machine.home / "a", machine.home / "b"
    machine.git(machine.home, "clone", "-q", template, mine)
    machine.git(mine, "remote", "set-url", "origin", "git@git.example:me/blog.git")
    machine.save("A note", cwd=mine)
    machine.git(machine.home, "clone", "-q", template, theirs)
    assert machine("project", "set", "off", cwd=theirs)["note"] == "That changes the mode of blog."
    machine("project", "set", "normal", cwd=mine)
    assert is_recorded(machine, mine)
    note = machine("project", "set", "off", "--path", mine)["note"]
    assert note == "A rule of their own decides for these: blog."
