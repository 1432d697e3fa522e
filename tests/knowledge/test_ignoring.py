"""What is ignored is what Git ignores."""

import os
import random
from unittest import mock

import pytest

from ledger.kinds import KnowledgeDefined
from lorelog.knowledge.file_walk import Walk

COMMON = ["*", "**", "a", "b", "a.md", "*.md", "?"]
RARE = ["[ab]", "[!a]*", "[[:digit:]]", "\\a", "[z-a]", "é", "[", "a ", "a\\ ", "[]a]", "[\\]b]"]


@pytest.fixture
def walked(machine):
    def walk(root, **patterns):
        base = KnowledgeDefined(
            id="", project="", name="", root=str(root), max_file_bytes=999, **patterns
        )
        with mock.patch.dict(os.environ, machine.environment, clear=True):
            return {path for path, _ in Walk(base, machine.paths.data).files()}

    return walk


def fill(top, *paths):
    for path in paths:
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text("Text")


def untracked(machine, folder):
    return set(machine.git(folder, "ls-files", "-zo", "--exclude-standard").split("\0")) - {""}


def test_any_patterns_leave_the_files_that_git_leaves(machine, walked):
    top, dice = machine.repository("shop"), random.Random(8)
    names = ["a.md", "c.md", "2", "é", "a ", "]"]
    fill(top, *(folder + name for folder in ("", "a/", "b/", "a/b/", "a/a/") for name in names))

    def pattern():
        parts = dice.choices(COMMON * 3 + RARE, k=dice.choice([1, 1, 2, 3]))
        return dice.choice(["", "", "!", "/", "!/"]) + "/".join(parts) + dice.choice(["", "", "/"])

    for _ in range(80):
        files = {file: [pattern() for _ in range(3)] for file in (".gitignore", "a/.gitignore")}
        for file, lines in files.items():
            (top / file).write_text("\n".join(lines), "utf-8")
        assert walked(top) == untracked(machine, top), files


def test_the_users_and_the_repositorys_own_lists_apply_in_a_worktree(machine, walked):
    main, top = machine.repository("shop"), machine.home / "feature"
    machine.git(main, "worktree", "add", "-q", top)
    fill(top, "docs/a.md", "docs/a.log", "docs/a.local", "docs/a.tmp", "docs/drafts/a.md")
    (machine.folder("shop/.git/info") / "exclude").write_text("*.log")
    (machine.folder(".config/git") / "ignore").write_text("*.local")
    (top / ".gitignore").write_text("/docs/drafts/*")
    assert walked(top / "docs") == untracked(machine, top / "docs") == {"a.md", "a.tmp"}
    (machine.home / "ignored").write_text("*.tmp")
    machine.git(top, "config", "--global", "core.excludesFile", "~/ignored")
    assert walked(top / "docs") == untracked(machine, top / "docs") == {"a.md", "a.local"}


def test_a_repository_within_has_its_own_rules_and_a_linked_file_has_none(machine, walked):
    top = machine.repository("shop")
    machine.repository("shop/vendor")
    fill(top, "a.log", "vendor/a.log", "sub/a.md")
    (top / ".gitignore").write_text("*.log")
    (machine.home / "outside").write_text("*.md")
    (top / "sub/.gitignore").symlink_to(machine.home / "outside")
    assert walked(top) == {".gitignore", "vendor/a.log", "sub/a.md"}


@pytest.mark.parametrize("line", ["vendor", "/vendor/*", "vendor/**", "*"])
def test_a_folder_that_git_ignores_can_still_be_chosen(machine, walked, line):
    (machine.folder("shop/.git").parent / ".gitignore").write_text(line)
    fill(machine.project, "vendor/redis/a.md")
    assert walked(machine.project / "vendor") == {"redis/a.md"}
    assert walked(machine.project / "vendor/redis") == {"a.md"}


def test_an_included_folder_brings_what_it_holds(machine, walked):
    fill(machine.project, "a.md", "docs/a.md", "docs/deep/a.md", "docs/old/a.md", "docs/a.csv")
    found = walked(machine.project, include=("docs/", "!old/", "!*.csv"))
    assert found == {"docs/a.md", "docs/deep/a.md"}


def test_the_data_directory_is_not_read_even_if_a_link_leads_to_it(machine, walked):
    fill(machine.project, "a.md", "store/service.log")
    machine.paths.data.parent.mkdir(exist_ok=True)
    machine.paths.data.symlink_to(machine.project / "store")
    assert walked(machine.project) == {"a.md"}
