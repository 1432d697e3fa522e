import json

import pytest

from tests.support.machine import Machine
from tests.support.mcp import McpClient


def test_a_saved_memory_records_where_it_was_learned_but_no_local_path(machine):
    root = machine.repository("shop", "https://user:hunter2pass@example.com/acme/shop.git")
    id = machine.save(
        "Use WAL", "Readers never wait.", "--file", "db.py", cwd=machine.folder("shop/api")
    )
    memory = machine("recall", "get", id[:9])
    assert (memory["subdirectory"], memory["branch"], memory["files"]) == (
        "api",
        "main",
        ["api/db.py"],
    )
    assert memory["commit"] == machine.git(root, "rev-parse", "HEAD")
    assert memory.keys() >= {"id", "kind", "title", "body", "author", "pool", "sources"}
    assert str(machine.home) not in json.dumps(machine("ledger", "show", id))
    assert machine.files_holding("hunter2pass") == []


@pytest.mark.parametrize(
    "options",
    [
        ["--title", "  "],
        ["--title", "x" * 1001],
        ["--title", "x", "--body", "y" * 200_000],
        ["--title", "x", "--file", "/etc/hosts"],
    ],
)
def test_a_bad_memory_is_refused(machine, options):
    assert machine.error("recall", "save", *options)["code"] == "invalid_memory"
    assert machine("status")["events"] == 0


def test_a_save_reports_near_duplicates(machine):
    id = machine.save("The staging database listens on port 5433", "Not the default port.")
    machine.save("The staging site needs a VPN")
    receipt = machine("recall", "save", "--title", "Staging database is on port 5433")
    assert [other["id"] for other in receipt["near_duplicates"]] == [id]
    assert machine("recall", "save", "--title", "Use pnpm")["near_duplicates"] == []


def test_an_edit_supersedes_and_keeps_the_pin(machine):
    old = machine.save("Use npm", "For the lock file.")
    machine("recall", "pin", old)
    new = machine("recall", "edit", old, "--title", "Use pnpm")["id"]
    assert machine.search("lock") == [new]
    assert machine("recall", "get", new)["pinned"]
    assert machine("recall", "get", old)["superseded_by"] == [new]
    assert new in machine.error("recall", "edit", old, "--title", "Use yarn")["message"]


def test_a_correction_stays_in_its_memorys_project(machine):
    elsewhere = machine.folder("elsewhere")
    machine.save("Use pnpm", "", "--supersedes", machine.save("Use npm"), cwd=elsewhere)
    assert (machine.titles(), machine.titles(cwd=elsewhere)) == (["Use pnpm"], [])


def test_in_a_local_project_only_a_person_makes_a_global_memory_travel(machine):
    machine("project", "set", "local")
    with McpClient(machine) as agent:
        by_agent = agent.call("memory_save", kind="lesson", title="Use uv", **{"global": True})
    ids = (by_agent["id"], machine.save("Use pnpm", "", "--global"))
    assert [machine("recall", "get", id)["scope"] for id in ids] == ["device", "personal"]


def test_retract_restore_and_done(machine):
    id = machine.save("Finish the migration", kind="todo")
    machine("recall", "retract", id, "--reason", "noise")
    assert machine.titles() == []
    assert machine("recall", "get", id)["retractions"] == ["noise"]
    assert machine("recall", "retract", id)["changed"] == []
    machine("recall", "restore", id)
    machine("recall", "done", id)
    assert (machine.search("migration"), machine.titles("--open")) == ([id], [])
    machine("recall", "done", id, "--undo")
    assert len(machine.titles("--open")) == 1
    assert machine.error("recall", "done", machine.save("A lesson"))["code"] == "not_a_todo"
    assert machine.error("recall", "pin", "mem_zzzzzzzz")["code"] == "not_found"


def test_only_a_todo_is_ever_done_since_nothing_could_open_another_kind(machine):
    machine("recall", "done", todo := machine.save("Find the leak", kind="todo"))
    still_a_todo = machine("recall", "edit", todo, "--body", "In the pool")["id"]
    assert machine.titles("--open") == []
    machine.save("The pool leaks", "", "--supersedes", still_a_todo)
    (file := machine.home / "m.jsonl").write_text('{"kind": "lesson", "title": "L", "done": true}')
    machine("import", "jsonl", file)
    assert machine.titles("--open") == ["L", "The pool leaks"]


def test_a_memory_moves_to_another_project_or_to_all(machine):
    other = machine.folder("other")
    moved = machine("recall", "move", machine.save("Use pnpm"), "--project", other)["id"]
    assert (machine.titles(), machine.titles(cwd=other)) == ([], ["Use pnpm"])
    everywhere = machine("recall", "move", moved, "--global")["id"]
    assert machine.titles() == machine.titles(cwd=other) == ["Use pnpm"]
    assert "project" not in machine("ledger", "show", everywhere)["body"]


def test_an_export_comes_back_whole_on_another_machine(machine, tmp_path):
    machine("recall", "pin", machine.save("Use WAL ☕", "Two\nlines", "--file", "db.py"))
    machine("recall", "done", machine.save("Migrate", kind="todo"))
    machine("recall", "retract", machine.save("Noise"))
    machine("recall", "edit", machine.save("Use npm", "", "--global"), "--title", "Use pnpm")
    file = tmp_path / "all.jsonl"
    assert machine("export", "--all", "--out", file)["exported"] == 5
    assert machine("import", "jsonl", file)["existing"] == 5

    other = Machine(tmp_path / "other")
    assert other("import", "jsonl", file)["inserted"] == 5

    def view(device):
        listed = device("recall", "list", "--all")["memories"]
        return [memory | {"project": bool(memory["project"])} for memory in listed]

    assert view(other) == view(machine)
    assert other("recall", "get", view(other)[0]["id"])["scope"] == "device"


def test_an_export_that_the_shell_appends_to_a_file_leaves_its_start(machine):
    machine.save("Use WAL")
    (file := machine.home / "all.jsonl").write_text('{"title": "Earlier"}\n')
    with file.open("a") as end, machine.start("export", "--out", "/dev/stdout", stdout=end) as run:
        assert run.wait(30) == 0
    titles = [json.loads(line)["title"] for line in file.read_text().splitlines()]
    assert titles == ["Earlier", "Use WAL"]


def test_an_export_of_several_projects_keeps_them_apart(machine, tmp_path):
    machine.save("For A", cwd=machine.repository("a", "git@example.com:a/app.git"))
    machine.save("For B", cwd=machine.repository("b", "git@example.com:b/app.git"))
    machine("export", "--all-projects", "--out", tmp_path / "all.jsonl")
    other = Machine(tmp_path / "other")
    other("import", "jsonl", tmp_path / "all.jsonl")
    assert other.titles() == []
    assert other.titles(cwd=other.repository("x", "https://example.com/a/app")) == ["For A"]


def test_an_export_of_several_projects_brings_nothing_into_one_that_is_off(machine, tmp_path):
    for name in "ab":
        machine.save(f"For {name}", cwd=machine.repository(name, f"git@example.com:{name}/app.git"))
    machine("export", "--all-projects", "--out", tmp_path / "all.jsonl")
    other = Machine(tmp_path / "other")
    other("project", "set", "off", "--remote", "example.com/a/*")
    assert other("import", "jsonl", tmp_path / "all.jsonl")["reasons"] == {"its project is off": 1}
    assert other.files_holding("For a") == [] != other.files_holding("For b")


def test_an_archived_memory_stays_so_through_an_export(machine, tmp_path):
    (file := tmp_path / "in.jsonl").write_text(
        '{"kind": "lesson", "title": "Old", "archived": true}'
    )
    machine("import", "jsonl", file)
    machine("export", "--out", tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["archived"] is True


def test_an_import_counts_what_it_cannot_use_and_is_safe_to_repeat(machine):
    file = machine.home / "notes.jsonl"
    good = '{"kind": "Lesson", "title": "One", "source_id": 7}\n{"kind": "todo", "title": "Two"}\n'
    file.write_text(f'{good}\n{{torn\n{{"kind": "fact", "title": "x"}}\n{{"title": "x"}}\n')
    result = machine("import", "jsonl", file)
    assert (result["inserted"], result["skipped"]) == (2, 3)
    assert sorted(error["line"] for error in result["errors"]) == [4, 5, 6]
    file.write_text(good.replace("One", "Changed"))
    again = machine("import", "jsonl", file)
    assert (again["inserted"], again["existing"], again["conflicts"]) == (0, 1, 1)
    assert machine("recall", "search", "one")["hits"][0]["source_id"] == "7"
    assert machine("import", "jsonl", file, cwd=machine.folder("other"))["inserted"] == 2


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [
        ("utf-8-sig", "\n"),
        ("utf-16", "\r\n"),
        ("utf-16-be", "\n"),
        ("utf-8", "\r"),
    ],
)
def test_an_import_reads_a_file_however_it_was_saved(machine, encoding, newline):
    lines = ['{"kind": "lesson", "title": "Café"} ', "", '{"kind": "todo", "title": "Naïve"}']
    (machine.home / "notes.jsonl").write_bytes(newline.join(lines).encode(encoding))
    assert machine("import", "jsonl", machine.home / "notes.jsonl")["skipped"] == 0
    assert sorted(machine.titles()) == ["Café", "Naïve"]


def test_an_import_names_the_lines_that_it_cannot_decode_and_reads_the_others(machine):
    lines = ["\0" * 4096, *(f'{{"kind": "todo", "title": "{title}"}}' for title in ("Café", "Tea"))]
    (machine.home / "notes.jsonl").write_bytes("\n".join(lines).encode("cp1252"))
    assert "not UTF-8" in machine.cli("import", "jsonl", machine.home / "notes.jsonl")[2]
    assert machine.titles() == ["Tea"]


@pytest.mark.parametrize(
    ("encoding", "note"),
    [
        ("shift_jis", "デプロイの前に必ずデータベースのバックアップを取ってください。"),
        ("cp1251", "Перед выкладкой всегда делайте резервную копию базы данных."),
        ("gbk", "每次部署之前都必须先备份数据库，然后再运行迁移脚本。"),
        ("cp1252", "Vor jeder Veröffentlichung müssen die Änderungen geprüft werden."),
    ],
)
def test_notes_in_a_legacy_encoding_are_imported_as_they_were_written(machine, encoding, note):
    (machine.home / "notes.md").write_bytes(f"- {note}\r\n".encode(encoding))
    machine("import", "markdown", machine.home / "notes.md")
    assert machine.titles() == [note]


def test_markdown_shows_stored_text_as_text(machine):
    machine.save(
        "A <b>title</b> with user_id", "# Heading\n<script>x</script> ![a](http://b) `a<b>`"
    )
    machine("export", "--format", "markdown", "--out", machine.home / "out.md")
    page = (machine.home / "out.md").read_text()
    assert "### A \\<b\\>title\\</b\\> with user_id" in page
    assert "> # Heading\n> \\<script>x\\</script> \\![a](http://b) `a<b>`" in page
