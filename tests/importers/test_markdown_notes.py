import subprocess
from hashlib import sha256

import pytest

from lorelog.text import times
from tests.support.other_tools import contents, write

NOTES = """\
---
date: 2026-03-04
---
# Deploys

- Staging needs the VPN. It times out without it.
  - Ask for access first
- [x] Rotate the keys
- [[Runbook]]

## Decisions

*\xa0We deploy on Tuesdays, see [the calendar](calendar.md)

## Rolling back

Do these in order:

1. Freeze the queue
2. Run `make rollback`

```sh
# not a heading
```
"""


def stored(machine, *options, **where):
    hits = machine("recall", "list", *options, **where)["memories"]
    found = (machine("recall", "get", hit["id"]) for hit in hits)
    return sorted((m["kind"], m["title"], m["body"], m["done"]) for m in found)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_notes_become_a_memory_for_each_item_or_section(machine, encoding, end):
    file = write(machine.home / "notes/deploys.md", "")
    file.write_bytes(NOTES.replace("\n", end).encode(encoding))
    write(machine.home / "notes/.obsidian/hidden.md", "- Not a note")
    (machine.home / "notes/binary.md").write_bytes(b"\x89PNG\0\0\0\1")

    report = machine("import", "markdown", file.parent)
    assert stored(machine) == [
        ("decision", "Deploys: We deploy on Tuesdays, see [the calendar](calendar.md)", "", False),
        ("lesson", "Deploys › Rolling back", NOTES.partition("back\n\n")[2].strip(), False),
        (
            "lesson",
            "Deploys: Staging needs the VPN.",
            "Deploys: Staging needs the VPN. It times out without it.\n- Ask for access first",
            False,
        ),
        ("todo", "Deploys: Rotate the keys", "", True),
    ]
    listed = machine("recall", "list")["memories"]
    assert {times.shown(hit["time"]) for hit in listed} == {"2026-03-04"}
    assert [(b["line"], b["target"]) for b in report["broken_links"]] == [
        (9, "Runbook"),
        (13, "calendar.md"),
    ]
    assert report["reasons"] == {"the file is not text.": 1}

    write(file, NOTES.replace("- Staging", "- A new first line\n- Staging"))
    again = machine("import", "markdown", file)
    assert (again["inserted"], again["existing"], again["conflicts"]) == (1, 4, 0)
    machine("export", "--format", "markdown", "--out", "wiki")
    assert (machine.project / "wiki/topics/deploys.md").read_text().count("\n## ") == 5
    machine("import", "undo", "markdown", "--yes")
    assert machine.files_holding("Deploys") == []


def test_an_erased_note_does_not_come_back_from_the_same_file(machine):
    file = write(machine.home / "notes.md", "- The door code is 4711\n" * 2)
    machine("import", "markdown", file)
    machine("erase", *machine.search("door"), "--yes")
    assert machine("import", "markdown", file)["inserted"] == 0


def test_a_mehmory_store_keeps_its_projects_pages_and_times(machine):
    root = machine.folder(".mehmory")
    remote = root / "projects/example.com/Acme/Site"
    local = root / "projects/local" / sha256(bytes(machine.project)).hexdigest()[:12]
    write(root / "SCHEMA.md", "# Schema\n\n- Guidance, and no memory")
    write(root / "global/identity.md", "# Identity\n\n- Prefers tabs")
    write(remote / "index.md", "- [[queue]] — about it\n- [[missing]] — gone")
    write(remote / "log.md", "## 2026-07-01 integrate\n\n3 entries")
    write(
        remote / "pages/queue.md", "---\nupdated: 2026-07-29\ntype: decision\n---\n- SQS, for cost"
    )
    comment = "<!--mehmory id=0123456789abcdef src=s-1 host=codex ts=2026-08-01T09:00:00Z-->"
    write(local / "inbox.md", f"# Inbox\n\n- Port is 81\\nsince May {comment}\n- Added by hand\n")
    write(root / "projects/local/0123456789ab/project.md", "- Of a folder that is gone")
    write(remote / "archive/old.md", "- We ran on Heroku")
    before = contents(root)

    report = machine("import", "markdown", root)
    assert [link["target"] for link in report["broken_links"]] == ["missing"]
    assert stored(machine) == [
        ("lesson", "Added by hand", "", False),
        ("lesson", "Port is 81", "Port is 81\nsince May", False),
        ("preference", "Prefers tabs", "", False),
    ]
    port = machine("recall", "get", *machine.search("port"))
    assert (port["agent"], port["session"], port["time"]) == (
        "codex",
        "s-1",
        "2026-08-01T09:00:00Z",
    )
    clone = machine.repository("site", "git@example.com:acme/site.git")
    assert machine.titles("--kind", "decision", cwd=clone) == ["SQS, for cost"]
    assert [p["unplaced"] for p in report["projects"] if p["unplaced"]] == ["local/0123456789ab"]
    assert machine("recall", "get", *machine.search("heroku", cwd=clone))["archived"]
    assert machine("import", "markdown", remote)["existing"] == 2
    assert contents(root) == before


def test_the_placeholders_of_a_new_mehmory_store_are_no_memories(machine):
    root = machine.folder(".mehmory")
    lead = "Your preferences, tools, and style guide for memory."
    identity = f"# Identity\n\n{lead}\n\n- TODO: Add your preferences here\n- Prefers tabs"
    write(root / "global/identity.md", identity)
    write(root / "global/inbox.md", "# Inbox\n\nCaptured entries awaiting integration.\n")
    stub = "Seeded by `mehmory onboard`. Run `/mehmory:integrate` to turn the inbox into pages."
    write(root / "projects/example.com/a/b/project.md", f"# example.com/a/b\n\n{stub}\n")
    machine("import", "markdown", root)
    assert machine.titles("--all-projects") == ["Prefers tabs"]


def test_notes_of_two_projects_do_not_contradict_each_other(machine):
    root = machine.folder(".mehmory")
    for name, port in (("a", 81), ("b", 82)):
        write(root / f"projects/example.com/acme/{name}/project.md", f"- Staging uses port {port}")
    assert machine("import", "markdown", root, "--check")["contradictions"] == []


def test_a_folder_that_cannot_be_listed_beside_a_note_does_not_fail_its_import(machine):
    file = write(machine.home / "notes/a.md", "- See [[b]] and [[c]]")
    write(machine.home / "notes/z/b.md", "")
    subprocess.run(["mkdir", "-p", "/".join(["d" * 200] * 25)], cwd=file.parent, check=True)
    report = machine("import", "markdown", file)
    assert [link["target"] for link in report["broken_links"]] == ["c"]


def test_a_path_without_notes_fails_with_its_cause(machine):
    assert "does not exist" in machine.error("import", "markdown", "nowhere")["message"]
    assert "no Markdown" in machine.error("import", "markdown", machine.project)["message"]
