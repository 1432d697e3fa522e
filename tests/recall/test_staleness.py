import os
import subprocess

import pytest

from ledger.kinds import FileSketch
from lorelog.memory.team_copy import copy_for
from lorelog.recall import memory_search
from lorelog.recall.file_fingerprints import LARGEST_FILE, change_since, sketch_of
from tests.support.hooks import ids_in
from tests.support.mcp import McpClient
from tests.support.transcripts import Claude

FILLER = "".join(
    f"\n\ndef step_{n}(order):\n    return order.total * {n} + fee_{n}\n" for n in range(20)
)
CODE = f"""\
from net import send_batch  # MAX_RETRIES is below

__all__ = ["flush_queue"]
MAX_RETRIES = 3
timeout = 30


def flush_queue(queue, limit=10):
    batch = queue.take(limit, 'oldest')
    for attempt in range(MAX_RETRIES):
        if send_batch(batch, attempt):
            return len(batch)
    raise GaveUp(batch)
{FILLER}"""
CLAIM = "flush_queue gives up after MAX_RETRIES, and its timeout is 30 seconds"
BODY = CODE[CODE.index("    batch =") : CODE.index("    raise")]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("    ", "\t", None),
        ("\n", "  \r\n\r\n", None),
        ("(limit, 'oldest')", '(\n        limit,\n        "oldest",\n    )', None),
        ("* 7 + fee_7", "- discount", None),
        ("is below", "stands below", None),
        ("from net", FILLER.replace("step", "new") * 3 + "from net", None),
        ("len(batch)", "batch.size", None),
        ("MAX_RETRIES = 3", "MAX_RETRIES = 5", "changed"),
        ("timeout = 30", "timeout = 60", "changed"),
        ("flush_queue", "drain", "changed"),
        (BODY, "    publish(queue)\n", "changed"),
        (FILLER, "", "changed"),
        (CODE, "", "changed"),
    ],
    ids=range(13),
)
def test_only_a_material_change_counts(tmp_path, old, new, change):
    (tmp_path / "queue.py").write_text(CODE)
    sketch = sketch_of(str(tmp_path), "queue.py", CLAIM, str)
    assert old in CODE
    (tmp_path / "queue.py").write_text(CODE.replace(old, new))
    assert change_since(str(tmp_path), sketch) == change


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saving_in_another_encoding_changes_nothing(tmp_path, encoding):
    (tmp_path / "a.py").write_text("MAX_RETRIES = 3\n")
    sketch = sketch_of(str(tmp_path), "a.py", CLAIM, str)
    (tmp_path / "a.py").write_text("MAX_RETRIES = 3\n", encoding)
    assert sketch.lines and change_since(str(tmp_path), sketch) is None


@pytest.mark.parametrize(
    "make", [os.mkdir, os.mkfifo, b"\0a = b", b"a = b\n" * LARGEST_FILE], ids=range(4)
)
def test_of_what_is_no_modest_text_only_its_being_there_is_known(tmp_path, make):
    make(tmp_path / "it") if callable(make) else (tmp_path / "it").write_bytes(make)
    sketch = sketch_of(str(tmp_path), "it", "", str)
    assert (sketch, change_since(str(tmp_path), sketch)) == (FileSketch(path="it"), None)
    (tmp_path / "it").rename(tmp_path / "moved")
    assert change_since(str(tmp_path), sketch) == "gone"


def test_a_teammates_sketch_cannot_look_outside_the_project(machine):
    (machine.home / "notes").write_text("a = b")
    (machine.project / "link").symlink_to(machine.home / "notes")
    for path in ("../notes", "../absent", str(machine.home / "notes"), "link"):
        assert change_since(str(machine.project), FileSketch(path=path, lines=b"12345")) is None


@pytest.fixture
def file(machine):
    (machine.project / "queue.py").write_text(CODE)
    return machine.project / "queue.py"


def test_a_stale_memory_says_so_everywhere_and_ranks_lower(machine, hooks, file, monkeypatch):
    machine.repository("shop")
    other = machine.save("Raising MAX_RETRIES floods the broker", "It happened in March.")
    id = machine.save("MAX_RETRIES is 3", "", "--file", "queue.py")
    machine("recall", "pin", id)
    assert machine.search("MAX_RETRIES") == ids_in(hooks.prompt("MAX_RETRIES?")) == [id, other]
    assert machine("recall", "get", id)["stale"] is False

    file.write_text(CODE.replace("= 3\n", "= 5\n"))
    with monkeypatch.context() as patched:
        patched.setattr(subprocess, "Popen", None)
        given = [
            hooks.prompt("MAX_RETRIES?", session_id="a"),
            hooks.before("rg MAX_RETRIES", session_id="b"),
            hooks.send("SessionStart", session_id="c"),
        ]
    assert [ids_in(text) for text in given] == [[other, id], [other, id], [id[:8], other[:8]]]
    shown = [
        machine.cli("recall", *words)[1] for words in (["search", "max"], ["list"], ["get", id])
    ]
    assert all(text.count("stale: queue.py changed") == 1 for text in given + shown)
    hits = machine("recall", "search", "MAX_RETRIES")["hits"]
    assert [(hit["id"], hit["stale"]) for hit in hits] == [(other, False), (id, True)]
    with McpClient(machine) as mcp:
        assert mcp.call("memory_search", query="MAX_RETRIES")["hits"] == hits
        assert mcp.call("memory_get", id=id)["stale_files"] == {"queue.py": "changed"}

    file.unlink()
    assert machine("recall", "get", id, cwd=machine.home)["stale_files"] == {"queue.py": "gone"}
    file.write_text(CODE)
    assert machine("recall", "get", id)["stale"] is False
    machine.assert_sound()


def test_new_words_renew_a_memory_and_an_export_keeps_what_it_knew(machine, file):
    id = machine.save("MAX_RETRIES in queue.py is 3", "Check with `python other.py`.")
    (machine.project / "other.py").touch()
    file.write_text(CODE.replace("= 3\n", "= 5\n"))
    machine("export", "--out", machine.home / "all.jsonl")
    machine("erase", id, "--yes")
    machine("import", "jsonl", machine.home / "all.jsonl")
    assert machine("recall", "get", id)["stale"] is True
    id = machine("recall", "edit", id, "--kind", "decision")["id"]
    assert machine("recall", "get", id)["stale"] is True
    id = machine("recall", "edit", id, "--title", "MAX_RETRIES in queue.py is 5")["id"]
    (machine.project / "other.py").unlink()
    assert machine("recall", "get", id)["stale"] is False
    file.write_text(CODE)
    assert machine("recall", "get", id)["stale"] is True


@pytest.mark.parametrize(("time", "stale"), [(None, True), ("2020-01-01T00:00:00Z", False)])
def test_a_distilled_memory_knows_its_file_unless_that_is_newer(machine, file, time, stale):
    session = Claude(machine)
    session.time = time
    machine.read(session.prompt("Remember that MAX_RETRIES in queue.py must stay odd."))
    (id,) = machine.search("odd", "--kind", "lesson", "--kind", "preference")
    file.write_text("")
    assert machine("recall", "get", id)["stale"] is stale
    file.unlink()
    assert machine("recall", "get", id)["stale"] is True


def test_no_secret_is_sketched_and_a_team_gets_only_what_git_tracks(machine, file):
    machine.repository("shop")
    machine.git(machine.project, "add", "queue.py")
    (machine.project / ".env").write_text("A = b\nDB_PASSWORD=hunter2hunter2")
    id = machine.save("DB_PASSWORD is in .env", "", "--file", ".env", "--file", "queue.py")
    (machine.project / ".env").write_text("A = b\nDB_PASSWORD=another1another")
    assert machine("recall", "get", id)["stale"] is False
    with machine.store() as store:
        saved = memory_search.as_saved(store, memory_search.find(store.index, id))
        assert [sketch.path for sketch in saved.sketches] == [".env", "queue.py"]
        assert copy_for(store, saved, b"p" * 32, at=0).sketches == saved.sketches[1:]


def test_confirming_a_stale_memory_compares_it_with_the_file_as_it_is_now(machine, file):
    old = machine.save("MAX_RETRIES in queue.py limits the retries")
    machine("recall", "pin", old)
    assert machine("recall", "confirm", old)["changed"] == []
    file.write_text(CODE.replace("= 3\n", "= 5\n"))
    assert machine("recall", "get", old)["stale"] is True
    new = machine("recall", "confirm", old, cwd=machine.home)["renewed"][old]
    (hit,) = machine("recall", "list")["memories"]
    assert (hit["id"], hit["stale"], hit["pinned"]) == (new, False, True)
    assert hit["title"] == "MAX_RETRIES in queue.py limits the retries"
    file.unlink()
    assert machine("recall", "get", new)["stale"] is True
    assert "has been replaced by" in machine.cli("recall", "confirm", new)[1]
    assert [hit["stale"] for hit in machine("recall", "list")["memories"]] == [False]
