"""Parts of a monorepo, branches, and related projects."""

import itertools
import subprocess
import threading

import pytest

from tests.support.hooks import ids_in
from tests.support.machine import eventually
from tests.support.mcp import McpClient

UNMERGED = "from unmerged branch feat/cart"


def test_the_part_that_the_agent_works_in_comes_first(machine, hooks):
    root = machine.repository("shop")
    api, web = (machine.folder(f"shop/packages/{name}/src").parent for name in ("api", "api-web"))
    (api / "package.json").write_text("{}")
    of_api = machine.save("build_cache must be off here", cwd=machine.folder(api / "tests"))
    of_web = machine.save("build_cache needs more disk", "", "--file", web / "src", cwd=root)
    for number, (folder, order) in enumerate([(api, [of_api, of_web]), (web, [of_web, of_api])]):
        assert machine.search("build_cache", cwd=folder / "src") == order
        assert ids_in(hooks.prompt("build_cache?", cwd=folder, session_id=f"p{number}")) == order
        assert ids_in(hooks.before(f"rg build_cache {folder}", session_id=f"s{number}")) == order


class Repository:
    """With one memory, learned on a branch of two commits, and a trunk that has moved on."""

    def __init__(self, machine):
        self._machine, self.path = machine, machine.repository("shop")
        self.commit("cart.py", "".join(f"line_{n} = {n}\n" for n in range(30)))
        self.git("checkout", "-qb", "feat/cart")
        self.commit("total.py", "cents = True\n")
        self.memory = machine.save("Carts round in cents_total", "", "--file", "total.py")
        self.change("line_3 = 3", "line_3 = 33")
        self.git("checkout", "-q", "main")
        self.change("line_20 = 20", "line_20 = 0")

    def git(self, *arguments):
        return self._machine.git(self.path, *arguments)

    def commit(self, name, text):
        (self.path / name).write_text(text)
        self.git("add", name)
        self.git("commit", "-qm", f"Write {name}")

    def change(self, old, new):
        self.commit("cart.py", (self.path / "cart.py").read_text().replace(old, new))

    def caveats(self):
        return self._machine("recall", "get", self.memory)["caveats"]


@pytest.fixture
def repository(machine):
    return Repository(machine)


@pytest.mark.parametrize(
    "merge",
    [
        [("merge", "-q", "--no-edit", "feat/cart")],
        [("merge", "-q", "--squash", "feat/cart"), ("commit", "-qm", "Squashed")],
        [("cherry-pick", "main..feat/cart")],
    ],
    ids=["merge", "squash", "rebase"],
)
def test_a_branch_is_named_until_it_is_merged_in_any_way(repository, merge):
    assert repository.caveats() == [UNMERGED]  # And not stale, though its file is not here.
    for step in merge:
        repository.git(*step)
    assert repository.caveats() == []
    repository.change("line_3 = 33", "line_3 = 333")
    repository.git("branch", "-qD", "feat/cart")
    assert repository.caveats() == []


def test_a_squash_may_bring_other_files_but_not_only_part_of_the_branch(repository):
    repository.git("cherry-pick", "feat/cart~")
    assert repository.caveats() == [UNMERGED]
    repository.git("reset", "-q", "--hard", "HEAD~")
    repository.git("merge", "-q", "--squash", "feat/cart")
    repository.commit("CHANGES", "Carts round in cents.\n")
    assert repository.caveats() == []


def test_a_branch_that_was_thrown_away_stays_unmerged(repository):
    repository.git("checkout", "-q", "feat/cart")
    assert repository.caveats() == []
    repository.git("checkout", "-q", "main")
    repository.git("branch", "-qD", "feat/cart")
    assert repository.caveats() == [UNMERGED]
    repository.git("reflog", "expire", "--expire=now", "--all")
    repository.git("gc", "-q", "--prune=now")
    assert repository.caveats() == ["stale: total.py gone"]


def test_later_work_on_a_merged_branch_does_not_unmerge_the_earlier(machine, repository):
    repository.git("merge", "-q", "--no-edit", "feat/cart")
    repository.git("checkout", "-q", "feat/cart")
    repository.commit("more.py", "more = 1\n")
    repository.git("checkout", "-qb", "fresh", "main")
    before_any_commit = machine.save("Learned before the branch had a commit")
    repository.commit("fresh.py", "fresh = 1\n")
    repository.git("checkout", "-q", "main")
    assert repository.caveats() == []
    assert machine("recall", "get", before_any_commit)["caveats"] == ["from unmerged branch fresh"]


def test_a_hook_names_the_branch_and_leaves_git_to_another_thread(repository, hooks, monkeypatch):
    sessions, askers, run = map(str, itertools.count()), set(), subprocess.run

    def watched(command, **options):
        if "--no-optional-locks" in command:
            askers.add(threading.current_thread().name)
        return run(command, **options)

    def digest():
        text = hooks.prompt("Where is cents_total?", session_id=next(sessions))
        assert repository.memory in text
        return text

    monkeypatch.setattr(subprocess, "run", watched)
    assert "from branch feat/cart" in digest()
    eventually(lambda: UNMERGED in digest())
    repository.git("merge", "-q", "--no-edit", "feat/cart")
    assert "feat/cart" not in digest()
    assert askers == {"branches_0"}


def test_related_projects_recall_from_each_other_until_they_are_parted(machine, hooks):
    api, billing = machine.folder("api"), machine.folder("billing")
    ours = machine.save("The client sends order_ref twice")
    theirs = machine.save("The server trims order_ref always", cwd=api)
    machine.save("We indent with tabs", kind="preference", cwd=api)
    machine.save("Invoices print order_ref", cwd=billing)
    assert machine.search("order_ref") == [ours]

    assert machine("project", "relate", api)["changed"] is True
    assert machine("project", "relate", "api", "shop")["changed"] is False
    machine("project", "relate", "api", "billing")
    assert machine.search("order_ref") == [ours, theirs]
    assert ours in machine.search("order_ref", cwd=api)
    assert machine("project", "show")["related"] == [machine("project", "show", "api")["id"]]
    digest = hooks.prompt("What of order_ref?")
    assert (ids_in(digest), digest.count("from project api")) == ([ours, theirs], 1)
    assert "tabs" not in hooks.send("SessionStart")
    assert len(machine.titles()) == 1
    with McpClient(machine) as mcp:
        assert mcp.call("memory_get", id=theirs)["caveats"] == ["from project api"]
        assert mcp.call("memory_retract", id=theirs)["error"]["code"] == "not_found"

    machine("project", "set", "off", "--project", "api")
    assert ids_in(hooks.prompt("What of order_ref?", session_id="off")) == [ours]
    machine("project", "set", "normal", "--project", "api")
    machine("project", "relate", "shop", "--undo", cwd=api)
    assert ids_in(hooks.before("rg order_ref", session_id="parted")) == [ours]
    assert machine.error("project", "relate", ".")["code"] == "same_project"
    machine("erase", "--project", "billing", "--yes")
    machine.save("Billing starts afresh", cwd=billing)
    assert machine("project", "show", "api")["related"] == []
    machine.assert_sound()
