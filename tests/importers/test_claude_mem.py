import json
import shutil
import subprocess
import sys
import time

import pytest

from ledger.errors import LorelogError
from lorelog.importers.databases import ForeignDatabase
from lorelog.memory import publishing
from lorelog.recall.memory_search import find
from tests.support.other_tools import ClaudeMem, contents, write
from tests.support.transcripts import Claude, Codex

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def mem(machine):
    return ClaudeMem(machine)


@pytest.fixture
def session(machine, mem):
    """One whose transcript says that it was in the machine's project."""
    return mem.session(Claude(machine).reply("Ready.").session, "shop")


def counts(report):
    return tuple(report[name] for name in ("inserted", "existing", "conflicts", "skipped"))


def only(machine, query, **where):
    (id,) = machine.search(query, **where)
    return machine("recall", "get", id)


def test_rows_become_memories_with_their_own_times_and_stay_on_this_device(machine, mem, session):
    files = [f"{machine.project}/db/pool.py", "README.md", "/etc/passwd", "../other/x.py"]
    mem.observe(
        session,
        "Chose WAL",
        "decision",
        narrative=f"Readers never wait. Tested with {TOKEN}.",
        facts=["One writer"],
        files_modified=files,
    )
    mem.summarise(
        session, request="Speed up checkout", learned="Cache rates", next_steps="Add TTLs"
    )
    mem.summarise(session, request="Tidy imports", next_steps="None.")
    before = contents(mem.path.parent)

    assert counts(machine("import", "claude-mem", "--dry-run")) == (4, 0, 0, 0)
    assert machine("status")["events"] == 0
    assert counts(machine("import", "claude-mem")) == (4, 0, 0, 0)
    wal = only(machine, "readers")
    assert wal["body"] == "Readers never wait. Tested with [REDACTED:github-token].\n\n- One writer"
    assert (wal["kind"], wal["time"], wal["scope"]) == (
        "decision",
        "2026-10-01T10:00:00Z",
        "device",
    )
    assert (wal["agent"], wal["session"]) == ("claude", session)
    assert wal["files"] == ["db/pool.py", "README.md"]
    assert machine.titles("--kind", "todo") == ["Add TTLs"]
    assert only(machine, "rates")["body"] == "Request: Speed up checkout\n\nLearned: Cache rates"

    events = machine("status")["events"]
    mem.execute("UPDATE observations SET narrative = 'Reworded.'")
    assert counts(machine("import", "claude-mem")) == (0, 3, 1, 0)
    assert machine("status")["events"] == events
    assert contents(mem.path.parent).keys() == before.keys()
    assert machine.files_holding(TOKEN) == []
    machine.assert_sound()


def test_two_folders_of_one_name_stay_apart_and_a_name_alone_joins_neither(machine, mem):
    a, b = machine.folder("a/app"), machine.folder("b/app")
    mem.observe(mem.session(Claude(machine, a).reply("Hi").session, "app"), "Alpha fact")
    mem.observe(mem.session(Codex(machine, b).reply("Hi").session, "app", "codex"), "Beta fact")
    mem.observe(mem.session("expired", "app"), "Orphan fact")
    mem.observe(mem.session("in-a-tree", "blog/draft"), "Worktree fact")
    mem.observe(mem.session("merged", "old"), "Merged fact", merged_into_project="acme/site")
    blog, site = machine.folder("blog"), machine.folder("work/acme/site")

    options = ("--map", f"blog={blog}", "--workspace-root", machine.home / "work")
    report = machine("import", "claude-mem", *options)
    assert [machine.titles(cwd=folder) for folder in (a, b, blog, site)] == [
        ["Alpha fact"],
        ["Beta fact"],
        ["Worktree fact"],
        ["Merged fact"],
    ]
    assert [p["unplaced"] for p in report["projects"] if p["unplaced"]] == ["app"]
    assert machine.titles("--project", "claude-mem:app") == ["Orphan fact"]


def test_a_merge_joins_two_projects_until_it_is_undone(machine, mem):
    mem.observe(mem.session("expired", "app"), "Orphan fact")
    mem.prompt("expired", "Why is the orphan slow?")
    machine.save("Own fact")
    machine("import", "claude-mem")
    shop = machine("project", "show")

    merged = machine("project", "merge", "claude-mem:app", machine.project)
    assert machine.titles() == ["Own fact", "Orphan fact"]
    assert machine.turns("orphan")
    assert [(p["id"], p["name"]) for p in machine("project", "list")["projects"]] == [
        (shop["id"], "shop")
    ]
    assert machine.error("project", "merge", merged["id"])["code"] == "same_project"
    machine.save("Later fact")
    machine.assert_sound()

    assert machine("project", "merge", "--undo", "claude-mem:app")["merged"] is False
    assert machine.titles() == ["Later fact", "Own fact"]
    assert machine.titles("--project", merged["id"]) == ["Orphan fact"]
    assert machine.error("project", "merge", "--undo", merged["id"])["code"] == "not_found"


def test_a_merge_that_would_loosen_a_rule_or_could_not_be_undone_is_refused(machine):
    cloned = machine.repository("cloned", "git@example.com:acme/cloned.git")
    assert "has a remote" in machine.error("project", "merge", cloned)["message"]
    other = machine.folder("other")
    machine("project", "forbid", "openai", cwd=other)
    machine("project", "forbid", "codexcli")
    assert "providers" in machine.error("project", "merge", other)["message"]
    machine("project", "set", "local", cwd=other)
    assert "is local" in machine.error("project", "merge", other)["message"]


def test_filters_choose_by_key_project_time_and_number(machine, mem, session):
    for title in ("First", "Second", "Third"):
        mem.observe(session, title)
    mem.observe(mem.session("elsewhere", "blog"), "Fourth")

    def found(*options):
        return machine("import", "claude-mem", "--dry-run", *options)["inserted"]

    assert (found("--project", "blog"), found("--project", ".")) == (1, 3)
    mistyped = machine("import", "claude-mem", "--project", "bolg")
    assert mistyped["reasons"] == {"--project names another project": 4}
    assert found("--since", "2026-10-03T00:00Z") == 2
    for _ in range(2):
        machine("import", "claude-mem", "--project", "shop", "--limit", "2")
    assert machine.titles() == ["Third", "Second"]


def test_prompts_are_searchable_but_never_distilled_or_stored_twice(machine, mem):
    read, unread = Claude(machine).prompt("Fix the walrus"), Claude(machine).prompt("Feed the yak")
    machine.read(read)
    mem.prompt(mem.session(read.session, "shop"), "Fix the walrus")
    mem.prompt(mem.session(unread.session, "shop"), "Feed the yak")
    for text in (
        "Remember that llamas spit.",
        "<task-notification>done</task-notification>",
        "/init",
    ):
        mem.prompt(mem.session("expired", "shop"), text)
    mapped = ("import", "claude-mem", "--map", f"shop={machine.project}")

    assert machine(*mapped, "--no-prompts")["prompts"]["inserted"] == 0
    prompts = machine(*mapped)["prompts"]
    assert (prompts["inserted"], prompts["live"]) == (3, 2)
    machine("claude", "import")
    machine("sweep")
    assert [len(machine.turns(word)) for word in ("walrus", "yak", "llamas")] == [1, 1, 1]
    assert [s["prompts"] for s in machine("session", "list")["sessions"]] == [1, 1, 1]
    assert machine.titles() == []


def test_a_sensitive_observation_is_private_and_a_prompt_is_redacted(machine, mem, session):
    mem.observe(session, "Found a leak", "security_alert")
    mem.prompt(session, f"Rotate {TOKEN}")
    assert machine("import", "claude-mem")["prompts"]["inserted"] == 1
    assert only(machine, "leak")["private"]
    assert machine.files_holding(TOKEN) == []


def test_a_prompt_that_its_source_cut_short_is_still_left_to_its_transcript(machine, mem):
    text = "Read this log. " * 400
    mem.prompt(mem.session(Claude(machine).prompt(text).session, "shop"), f"{text[:3999]}…")
    assert machine("import", "claude-mem")["prompts"]["live"] == 1


def test_undoing_removes_an_import_so_that_it_can_be_made_otherwise(machine, mem):
    expired = mem.session("expired", "shop")
    for title in ("Quokkas smile", "Wombats dig", "Emus run"):
        mem.observe(expired, title)
    mem.prompt(expired, "Count the numbats")
    machine("import", "claude-mem")
    (wombats,) = machine.search("wombats", "--all-projects")
    machine("erase", wombats, "--yes")

    assert machine.error("import", "undo")["code"] == "confirmation_required"
    undone = machine("import", "undo", "--yes")
    assert (undone["memories"], undone["prompts"]) == (2, 1)
    assert machine.files_holding("quokkas") == machine.files_holding("numbats") == []
    assert machine("project", "list")["projects"] == []
    assert [run["undone"] for run in machine("import", "list")["imports"]] == [True]
    assert machine.error("import", "undo", "--yes")["code"] == "not_found"

    for _ in range(2):
        assert machine("import", "claude-mem", "--map", "shop=.")["prompts"]["inserted"] == 1
        assert machine.titles() == ["Emus run", "Quokkas smile"]
        machine.assert_sound()
        machine("import", "undo", "claude-mem", "--yes")


def test_undoing_keeps_what_was_published_or_corrected_since(machine, mem, session):
    for title in ("Quokkas smile", "Wombats dig", "Emus run"):
        mem.observe(session, title)
    machine("import", "claude-mem")
    machine("recall", "edit", *machine.search("emus"), "--title", "Emus sprint")
    with machine.store() as store:
        publishing.publish(store, [find(store.index, *machine.search("wombats"))])
    assert machine("import", "undo", "--yes")["kept"] == 1
    assert machine.titles() == ["Emus sprint", "Wombats dig"]


def test_rules_pauses_and_erasures_hold_for_what_another_tool_recorded(machine, mem, session):
    client, erased = machine.folder("client"), Claude(machine).prompt("Mind the narwhal")
    machine("project", "set", "off", cwd=client)
    mem.observe(mem.session(Claude(machine, client).reply("Hi").session, "client"), "Client work")
    machine.read(erased)
    machine("erase", "--session", erased.session, "--yes")
    mem.observe(mem.session(erased.session, "shop"), "The narwhal")
    machine("pause")
    for during in (session, mem.session("expired", "shop")):
        mem.observe(during, "Paused work", created_at_epoch=time.time() * 1000)
    machine("resume")

    assert machine("import", "claude-mem")["reasons"] == {
        "its project is off": 1,
        "its session was erased": 1,
        "it happened during a pause": 2,
    }
    assert machine.titles("--all-projects") == []


def test_a_pause_of_an_agent_or_a_session_holds_too(machine, mem, session):
    quiet, codex = Claude(machine).prompt("Hello"), mem.session("expired", "shop", "codex")
    machine.read(quiet)
    mem.observe(mem.session(quiet.session, "shop"), "Earlier", created_at_epoch=1e12)
    pauses = (("--session", quiet.session), ("--agent", "codex"))
    for pause in pauses:
        machine("pause", *pause)
    mem.clock = now = time.time() * 1000
    mem.prompt(codex, "Hide the flamingo")
    for during, title in ((quiet.session, "Flamingo"), (codex, "Flamingo"), (session, "Meanwhile")):
        mem.observe(during, title, created_at_epoch=now)
    for pause in pauses:
        machine("resume", *pause)
    mem.summarise(quiet.session, learned="The flamingo plan")
    mem.observe(codex, "Afterwards")

    machine("import", "claude-mem")
    assert sorted(machine.titles("--all-projects")) == ["Afterwards", "Earlier", "Meanwhile"]
    assert machine.files_holding("flamingo") == []


def test_a_bad_row_is_counted_without_its_text_and_an_old_schema_is_read(machine, mem, session):
    mem.observe(session, "Huge", narrative="walrus " * 200_000)
    mem.observe(session, None)
    mem.observe(session, "Undated walrus", created_at_epoch="soon")
    mem.observe(session, None, text="Long. " + "é" * 100_000, facts="not JSON")
    mem.observe(session, "Dated", created_at_epoch=None, created_at="2026-01-02T03:04:05Z")
    mem.execute("UPDATE observations SET subtitle = CAST(x'63616665ff' AS TEXT) WHERE id = 5")
    mem.execute("ALTER TABLE observations DROP merged_into_project; DROP TABLE user_prompts")

    report = machine("import", "claude-mem")
    assert counts(report) == (2, 0, 0, 3)
    assert sorted(error["line"] for error in report["errors"]) == [1, 2, 3]
    assert "walrus" not in json.dumps(report)
    assert len(only(machine, "long")["body"].encode()) <= 65_536
    assert only(machine, "dated")["body"] == "cafe\ufffd"


def test_a_database_in_use_is_read_up_to_its_last_commit_and_not_written_to(machine, mem, session):
    script = """if True:
        import sys, apsw
        connection = apsw.Connection(sys.argv[1])
        add = "INSERT INTO observations (project, title, created_at_epoch) VALUES ('a', ?, 1e12)"
        connection.execute(f"{add}; BEGIN; {add}", ["In the log", "Uncommitted"])
        print(flush=True)
        input()
    """
    command = [sys.executable, "-c", script, mem.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        crashed = shutil.copytree(mem.path.parent, machine.home / "after a crash")
        copy = shutil.copytree(mem.path.parent, machine.home / "a copy?#")
        (copy / "claude-mem.db-shm").unlink()
        for folder in (mem.path.parent, crashed, copy):
            before = contents(folder)
            machine("import", "claude-mem", "--db", folder / "claude-mem.db")
            assert machine.titles("--all-projects") == ["In the log"]
            assert contents(folder) == before
            machine("import", "undo", "--yes")
        writer.communicate(b"\n")


def test_a_database_that_is_written_to_while_it_is_read_without_a_lock_is_given_up(mem, session):
    mem.observe(session, "First")
    with ForeignDatabase(mem.path) as database:
        mem.observe(session, "Second", narrative="It grows. " * 2_000)
        with pytest.raises(LorelogError, match="changed while it was being read"):
            database.count("sdk_sessions")


def test_an_unreadable_source_fails_with_its_cause(machine):
    assert "claude-mem.db does not exist" in machine.error("import", "claude-mem")["message"]
    text = write(machine.home / "notes.db", "These are notes, and no database. " * 10)
    assert "not a database" in machine.error("import", "claude-mem", "--db", text)["message"]
    machine.save("Ours")
    ours = machine.error("import", "claude-mem", "--db", machine.paths.index)
    assert "is not claude-mem's" in ours["message"]
    ClaudeMem(machine)
    assert machine.error("import", "claude-mem", "--map", "shop")["code"] == "invalid_map"
    assert machine.error("import", "claude-mem", "--map", "shop=~/nowhere")["code"] == "not_found"


def test_a_map_takes_the_name_that_a_preview_shows_and_an_unknown_key_is_named(machine):
    other = ClaudeMem(machine)
    other.observe(other.session("one", "nowhere"), "Staging runs in Docker")
    (shown,) = machine("import", "claude-mem", "--dry-run")["projects"]
    assert (
        "--map typo had no effect"
        in machine.cli("import", "claude-mem", "--map", "typo=.", "--map", f"{shown['name']}=.")[2]
    )
    assert machine.titles() == ["Staging runs in Docker"]
