import re
import shutil
import textwrap

import pytest

from ledger.event import DEVICE
from ledger.kinds import MemoryFiled
from tests.support.machine import Machine
from tests.support.other_tools import contents, write
from tests.support.transcripts import Claude, fix_the_tests

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
AWKWARD = "# Heading\n<script>x</script> ![a](http://b) `a<b>`\n\n*lesson*\n\n```\nunclosed"


class Wiki:
    def __init__(self, machine):
        self.machine, self.root = machine, machine.project / "wiki"

    def export(self, *options, status=0):
        command = ("export", "--format", "markdown", "--out", self.root, *options)
        return self.machine(*command, status=status)

    def read_in(self, *options, status=0):
        return self.machine("import", "markdown", self.root, *options, status=status)

    def text(self, name):
        return (self.root / name).read_text("utf-8")

    def replace(self, name, old, new):
        assert old in self.text(name)
        write(self.root / name, self.text(name).replace(old, new))

    def append(self, name, text):
        write(self.root / name, self.text(name) + text)

    def cut(self, name, title):
        section = re.search(rf"## {title}\n.*?mem_\w+\*\n", self.text(name), re.DOTALL)[0]
        self.replace(name, section, "")
        return section

    def pages(self):
        return {path.relative_to(self.root).as_posix() for path in self.root.rglob("*.md")}


@pytest.fixture
def wiki(machine):
    wiki = Wiki(machine)
    wiki.port = machine.save("Staging port", "Staging listens on 5433.\n\n    indented \\* code")
    wiki.vpn = machine.save("Deploys need the VPN")
    wiki.todo = machine.save("Add rate limits", kind="todo")
    wiki.export()
    return wiki


def actions(report):
    return sorted((change["title"], *change["actions"]) for change in report["changes"])


def reasons(report):
    return [one["reason"] for one in report["unplaced"]]


def test_exporting_and_importing_unedited_changes_nothing(machine, wiki):
    machine.read(fix_the_tests(Claude(machine)))
    machine("recall", "pin", machine.save("A <b>title</b> with `code` and [x] #", AWKWARD))
    machine.save("Short answers", "", "--global", kind="preference")
    machine.save("Elsewhere", cwd=machine.folder("blog"))
    machine("recall", "edit", wiki.vpn, "--body", "Since May.")
    machine("recall", "retract", wiki.port)
    machine("recall", "done", wiki.todo)
    events = machine("status")["events"]

    for number, options in enumerate([(), ("--all",), ("--all-projects", "--all")]):
        wiki.root = machine.home / f"wiki{number}"
        exported, files = wiki.export(*options)["exported"], contents(wiki.root)
        report = wiki.read_in("--check")
        assert (report["existing"], report["changes"], report["unplaced"]) == (exported, [], [])
        wiki.read_in()
        assert wiki.export(*options)["written"] == []
        assert contents(wiki.root) == files

        single = wiki.root.with_suffix(".md")
        machine("export", "--format", "markdown", "--out", single, *options)
        report = machine("import", "markdown", single)
        assert (report["existing"], report["unplaced"]) == (exported, [])
        for manifest in wiki.root.rglob(".lorelog-wiki.jsonl"):
            manifest.unlink()
        assert wiki.read_in()["existing"] == exported
    assert machine("status")["events"] == events


def test_a_topic_with_accents_round_trips_in_an_ascii_locale(machine, wiki):
    write(wiki.root / "topics/new.md", "# Café\n\n- Opens at nine")
    wiki.read_in()
    machine.environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for command in ("export --format markdown --out wiki", "import markdown wiki --check"):
        process = machine.start(*command.split())
        output = process.communicate()
        assert process.returncode == 0, output
    assert "topics/café.md" in wiki.pages()


def test_saving_pages_in_another_editor_is_no_edit(machine, wiki):
    for file in wiki.root.rglob("*.md"):
        text = re.sub(r"(?m)^\*(.*)\*$", r"_\1_", file.read_text()).replace(
            "listens on", "listens\non"
        )
        file.write_bytes(text.replace("\n", "  \r\n").encode("utf-16"))
    report = wiki.read_in()
    assert (report["existing"], report["changes"], report["unplaced"]) == (3, [], [])


def test_the_layout_is_stable_and_hides_what_was_retracted(machine, wiki):
    assert wiki.pages() == {"index.md", "inbox.md", "archive.md", "log.md", "topics/open-work.md"}
    assert "- [Open work](topics/open-work.md) (1)" in wiki.text("index.md")
    before = {name: wiki.text(name) for name in ("inbox.md", "log.md")}
    machine.save("One more")
    wiki.export()
    assert all(wiki.text(name).startswith(text) for name, text in before.items())

    machine("recall", "retract", wiki.todo)
    assert wiki.export()["removed"] == ["topics/open-work.md"]
    assert not any(b"rate limits" in data for data in contents(wiki.root).values())
    wiki.export("--all")
    assert "Add rate limits" in wiki.text("archive.md")


def test_edits_become_corrections_filings_marks_and_retractions(machine, wiki):
    wiki.replace("inbox.md", "## Staging port", "## Staging's port")
    moved = wiki.cut("inbox.md", "Staging's port").replace(" · mem", " · pinned · mem")
    new = "## Use blue-green\n\nNo downtime.\n\n*decision*\n- Fridays are frozen\n- [ ] Automate it"
    write(wiki.root / "topics/new.md", f"# Deploys & C++\n\n{moved}\n{new}")
    wiki.cut("inbox.md", "Deploys need the VPN")
    wiki.replace("topics/open-work.md", "*todo", "*todo · done")
    expected = [
        ("Add rate limits", "marked"),
        ("Automate it", "added"),
        ("Deploys need the VPN", "retracted"),
        ("Fridays are frozen", "added"),
        ("Staging's port", "corrected", "filed", "marked"),
        ("Use blue-green", "added"),
    ]
    events = machine("status")["events"]
    assert actions(wiki.read_in("--dry-run")) == expected
    assert machine("status")["events"] == events
    assert actions(wiki.read_in()) == expected

    port = machine("recall", "get", *machine.search("5433"))
    assert (port["supersedes"], port["pinned"]) == ([wiki.port], True)
    assert port["body"] == "Staging listens on 5433.\n\n    indented \\* code"
    assert machine.titles("--kind", "decision") == ["Use blue-green"]
    assert machine.titles("--kind", "todo", "--open") == ["Automate it"]
    again = wiki.read_in()
    assert (again["changes"], again["unplaced"]) == ([], [])

    machine("recall", "edit", port["id"], "--body", "Now on 5434.")
    assert wiki.export()["removed"] == ["topics/new.md"]
    assert wiki.text("topics/deploys-c.md").count("\n## ") == 4
    machine.assert_sound()


def test_the_archive_is_entered_and_left_by_moving_a_memory(machine, wiki):
    wiki.append("archive.md", "\n" + wiki.cut("inbox.md", "Staging port"))
    assert actions(wiki.read_in()) == [("Staging port", "marked")]
    assert machine("recall", "get", wiki.port)["archived"]
    wiki.export()
    assert wiki.read_in()["changes"] == []
    write(wiki.root / "topics/ports.md", wiki.cut("archive.md", "Staging port"))
    assert actions(wiki.read_in()) == [("Staging port", "filed", "marked")]
    wiki.export()
    assert wiki.text("topics/ports.md").startswith("# Ports\n")


def test_old_pages_do_not_undo_what_happened_since(machine, wiki):
    newer = machine("recall", "edit", wiki.port, "--body", "Now on 5434.")["id"]
    machine("recall", "pin", wiki.vpn)
    machine("recall", "retract", wiki.todo)
    machine.save("Saved after the export")
    report = wiki.read_in()
    assert (report["changes"], report["unplaced"]) == ([], [])

    wiki.replace("inbox.md", "5433", "6000")
    wiki.replace("topics/open-work.md", "rate limits", "quotas")
    assert reasons(wiki.read_in()) == [
        f"it was edited, but {wiki.port} has been replaced by {newer}",
        f"it was edited, but {wiki.todo} has been retracted",
    ]
    wiki.cut("inbox.md", "Staging port")
    assert f"{wiki.port} was deleted, but has been replaced by {newer}" in reasons(wiki.read_in())
    assert machine.search("6000") == machine.search("quotas") == []


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda w: w.append("inbox.md", "\nA loose remark.\n"), "text outside any memory"),
        (lambda w: w.append("inbox.md", "\n[a]: https://example.com\n"), "outside any memory"),
        (lambda w: w.replace("inbox.md", "(index.md)", "(index.md) Mind this"), "outside any"),
        (lambda w: w.append("index.md", "\n- A remark\n"), "lorelog writes this page"),
        (lambda w: w.replace("inbox.md", "*lesson", "*lesson · pined"), "`pined`"),
        (lambda w: w.replace("inbox.md", "*lesson", "*lesson · done"), "only a todo"),
        (lambda w: w.replace("inbox.md", "5433.", "5433.\n```"), "code fence left open"),
        (lambda w: w.replace("inbox.md", "## Deploys need the VPN", ""), "without a `##` heading"),
        (lambda w: w.replace("inbox.md", "## Staging port", "##"), "title is empty"),
        (lambda w: w.append("archive.md", "\n" + w.text("inbox.md")), "stands 2 times"),
        (lambda w: w.append("inbox.md", "<<<<<<< a\n- b\n=======\n>>>>>>> c\n"), "merge conflict"),
        (lambda w: w.replace("inbox.md", "# Inbox", "---\ntags: a\n---\n# Inbox"), "front matter"),
        (lambda w: (w.root / "inbox.md").unlink(), "gone or empty"),
        (lambda w: (w.root / "inbox.md").write_bytes(b"\xff\0\0\0\0"), "is not text"),
        (lambda w: w.append("archive.md", w.cut("inbox.md", "Staging port") + "\0"), "is not text"),
        (lambda w: write(w.root / "Untitled.md", "- A note"), "move it to `topics/`"),
    ],
)
def test_what_cannot_be_placed_is_reported_and_changes_nothing(machine, wiki, damage, reason):
    events = machine("status")["events"]
    damage(wiki)
    assert any(reason in given for given in reasons(wiki.read_in()))
    assert machine("status")["events"] == events


def test_an_export_never_overwrites_an_edit_or_another_file(machine, wiki):
    wiki.replace("inbox.md", "5433", "5434")
    assert "inbox.md, line 5" in wiki.export(status=1)["error"]["message"]
    wiki.read_in()
    wiki.export()
    wiki.append("inbox.md", "\nA loose remark.\n")
    assert wiki.export(status=1)["error"]["code"] == "unsaved_edits"
    write(wiki.root / "README.md", "Ours")
    notes = write(wiki.root / "topics/notes.md", "- Never imported")
    assert wiki.export("--force")["removed"] == []
    notes.unlink()
    stub = write(wiki.root / "topics/ideas.md", "# Ideas\n")
    assert wiki.export()["removed"] == []
    stub.unlink()
    stub.symlink_to(write(machine.home / "private.md", "- Not for the wiki"))
    assert wiki.read_in(status=1)["error"]["code"] == "unsafe_link"
    stub.unlink()
    assert ("loose" in wiki.text("inbox.md"), wiki.text("README.md")) == (False, "Ours")

    assert (
        "another project"
        in wiki.export("--project", machine.folder("blog"), status=1)["error"]["message"]
    )
    wiki.root = write(machine.home / "docs/index.md", "# Our docs").parent
    assert wiki.export(status=1)["error"]["code"] == "exists"
    wiki.root = machine.paths.data / "wiki"
    assert wiki.export(status=1)["error"]["code"] == "invalid_path"


def test_an_export_that_fails_half_way_leaves_nothing_that_reads_as_a_deletion(machine, wiki):
    machine("recall", "edit", wiki.todo, "--title", "Add quotas")
    elsewhere = Wiki(machine)
    elsewhere.root = machine.home / "copy"
    elsewhere.export()
    write(elsewhere.root / "topics/ports.md", elsewhere.cut("inbox.md", "Staging port"))
    elsewhere.read_in()
    (obstacle := wiki.root / "topics/ports.md").mkdir()
    wiki.export(status=1)
    assert "Staging port" not in wiki.text("inbox.md")

    obstacle.rmdir()
    assert wiki.read_in()["changes"] == []
    wiki.export()
    assert "Staging port" in wiki.text("topics/ports.md")


def test_a_projects_folder_that_is_a_link_gets_no_memories(machine, wiki):
    wiki.root = machine.folder("all")
    (wiki.root / "shop").symlink_to(outside := machine.folder("public"))
    assert wiki.export("--all-projects", status=1)["error"]["code"] == "unsafe_link"
    assert contents(outside) == {}


def test_adopting_several_wikis_is_one_import(machine, wiki, tmp_path):
    machine.save("Short answers", "", "--global", kind="preference")
    other = Wiki(Machine(tmp_path / "other"))
    wiki.root = other.root
    wiki.export("--all-projects")
    report = other.read_in("--adopt")
    assert sum(project["memories"] for project in report["projects"]) == report["inserted"] == 4
    assert other.machine("import", "undo", report["id"], "--yes")["memories"] == 4


def test_a_wiki_cannot_change_another_projects_memory(machine, wiki):
    id = machine.save("Elsewhere", cwd=machine.folder("blog"))
    wiki.append("inbox.md", f"\n## Rewritten\n\n*lesson · {id}*\n")
    assert reasons(wiki.read_in()) == [f"{id} belongs to another project"]


def test_the_topic_of_a_local_project_is_redacted_and_stays_on_the_device(machine, wiki):
    machine("project", "set", "local")
    write(wiki.root / "topics/a.md", f"# Key {TOKEN}\n\n{wiki.cut('inbox.md', 'Staging port')}")
    wiki.read_in()
    with machine.store() as store:
        (filed,) = store.ledger.read(kinds=[MemoryFiled.KIND])
    assert (filed.header.scope, filed.body.topic) == (DEVICE, "Key [REDACTED:github-token]")


def test_what_was_erased_leaves_the_wiki_and_does_not_come_back(machine, wiki):
    write(
        wiki.root / "topics/a.md",
        f"# Okapi\n\n{wiki.cut('inbox.md', 'Staging port')}\n- Zebra fact",
    )
    wiki.read_in()
    machine("erase", wiki.port, *machine.search("zebra"), "--yes")
    assert wiki.read_in()["changes"] == []
    assert [machine.files_holding(word) for word in ("5433", "zebra", "okapi")] == [[], [], []]
    assert wiki.export()["dropped"] == 1
    assert not any(b"5433" in data for data in contents(wiki.root).values())


def test_links_and_contradictions_are_checked(machine, wiki):
    write(machine.project / "Makefile", "")
    text = """\
        # Ports

        - Staging listens on 5434.
        - See [[inbox#Staging port]], [that](../inbox.md#staging-port), [[Open work]], `[[code]]`,
          [make](../../Makefile), [web](https://example.com/x), [[nowhere]]
          and [this](../inbox.md#no-such-heading)
    """
    write(wiki.root / "topics/ports.md", textwrap.dedent(text))
    report = wiki.read_in("--check", status=1)
    assert [(link["line"], link["target"]) for link in report["broken_links"]] == [
        (5, "nowhere"),
        (6, "../inbox.md#no-such-heading"),
    ]
    assert [(c["one"], c["other_says"]) for c in report["contradictions"]] == [
        (wiki.port, "Staging listens on 5434.")
    ]


def test_another_store_takes_a_wiki_in_only_when_asked(machine, wiki, tmp_path):
    other = Wiki(Machine(tmp_path / "other"))
    shutil.copytree(wiki.root, other.root)
    assert len(other.read_in()["unplaced"]) == 3
    assert other.export(status=1)["error"]["code"] == "exists"
    assert other.read_in("--adopt")["inserted"] == 3
    other.replace("inbox.md", "5433", "5434")
    assert actions(other.read_in()) == [("Staging port", "corrected")]
    other.export()


def test_an_edit_to_the_single_page_is_a_correction(machine, wiki):
    page = write(machine.home / "out/memories.md", "")
    machine("export", "--format", "markdown", "--out", page.parent)
    page.write_text(page.read_text().replace("5433", "5434"))
    assert actions(machine("import", "markdown", page)) == [("Staging port", "corrected")]
    assert machine("recall", "get", *machine.search("5434"))["supersedes"] == [wiki.port]


def test_an_edit_is_made_once_so_that_it_can_be_taken_back(machine, wiki):
    wiki.cut("inbox.md", "Deploys need the VPN")
    wiki.replace("inbox.md", "5433", "5433, with the password zebra")
    wiki.replace("topics/open-work.md", "*todo", "*todo · pinned")
    assert len(wiki.read_in()["changes"]) == 3
    machine("recall", "restore", wiki.vpn)
    machine("recall", "unpin", wiki.todo)
    machine("erase", *machine.search("zebra"), "--yes")

    report = wiki.read_in()
    assert report["changes"] == []
    assert ["it was erased" in one["reason"] for one in report["unplaced"]] == [True]
    assert machine.files_holding("zebra") == []
    wiki.export()
    assert "zebra" not in wiki.text("inbox.md")
    wiki.cut("inbox.md", "Deploys need the VPN")
    assert actions(wiki.read_in()) == [("Deploys need the VPN", "retracted")]


@pytest.mark.parametrize("place", ["shop/Deploys.md", "blog/inbox.md"])
def test_a_memory_that_was_moved_off_its_wiki_is_not_retracted(machine, wiki, place):
    machine.save("Elsewhere", cwd=machine.folder("blog"))
    wiki.root = machine.home / "all"
    wiki.export("--all-projects")
    file = wiki.root / place
    file.touch()
    wiki.append(place, "\n" + wiki.cut("shop/inbox.md", "Staging port"))
    for path in (wiki.root, wiki.root / "shop/inbox.md"):
        report = machine("import", "markdown", path)
        assert report["changes"] == []
        assert f"{wiki.port} was moved to {file}" in reasons(report)[0]
    assert wiki.export("--all-projects", status=1)["error"]["code"] == "unsaved_edits"


def test_a_signature_says_what_is_private_and_makes_a_new_memory_so(machine, wiki, tmp_path):
    machine.save("Salary talks", "", "--private")
    machine("recall", "retract", wiki.vpn)
    wiki.export("--all")
    assert re.search(r"## Salary talks\n\n.* · private · mem_", wiki.text("inbox.md"))
    wiki.append("inbox.md", "\n## Leaving in May\n\n*decision · private*\n")
    wiki.read_in()
    leaving = machine("recall", "get", *machine.search("leaving"))
    assert (leaving["kind"], leaving["body"], leaving["private"]) == ("decision", "", True)

    other = Wiki(Machine(tmp_path / "other"))
    shutil.copytree(wiki.root, other.root)
    other.read_in("--adopt")
    assert other.machine("recall", "get", *other.machine.search("salary"))["private"]
    assert other.machine.search("VPN") == []


def test_a_check_judges_the_memories_as_the_edits_would_leave_them(machine, wiki):
    machine.save("Deploys do not need the VPN")
    wiki.export()
    assert len(wiki.read_in("--check", status=1)["contradictions"]) == 1
    wiki.cut("inbox.md", "Deploys do not need the VPN")
    assert wiki.read_in("--check")["contradictions"] == []
    wiki.replace("inbox.md", "## Deploys need the VPN", "## Staging listens on 5434")
    (found,) = wiki.read_in("--check", status=1)["contradictions"]
    assert {found["one"], found["other"]} == {wiki.port, wiki.vpn}


def test_memories_of_one_moment_stand_in_the_order_of_their_ids(machine, wiki):
    notes = "".join(f"- Fact {letter}\n" for letter in "abcdefghij")
    machine("import", "markdown", write(machine.home / "facts.md", notes))
    wiki.export()
    ids = re.findall(r"mem_\w+", wiki.text("topics/facts.md"))
    assert (len(ids), ids) == (10, sorted(ids))


def test_names_stay_names(machine, wiki):
    machine.save("Prefer [[ -f x ]] to test")
    notes = "# CLAUDE\n\n- Read by an agent"
    machine("import", "markdown", write(machine.home / "a.md", notes))
    machine("import", "markdown", write(machine.home / "b.md", "# Bell\x07s\n\n- Rung at nine"))
    wiki.export()
    assert "topics/claude.md" not in wiki.pages()
    assert wiki.read_in("--check")["changes"] == []


def test_code_in_a_list_keeps_its_backslashes(machine, wiki):
    steps = "1. Run:\n   ```sh\n   grep 'a\\.b' log\n   ```"
    wiki.append("inbox.md", f"\n## Find it\n\n{steps}\n")
    wiki.read_in()
    assert machine("recall", "get", *machine.search("grep"))["body"] == steps
    wiki.export()
    assert wiki.read_in()["changes"] == []
