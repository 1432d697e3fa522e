import contextlib
import random
import shutil
from unittest import mock

import apsw
import pytest

from ledger.event import Draft
from ledger.kinds import Body, MemorySaved
from projections import labels
from tests.support.machine import Machine
from tests.support.transcripts import Claude, Codex, fix_the_tests


def sql(statement):
    def run(path):
        with contextlib.closing(apsw.Connection(str(path))) as connection:
            connection.execute(statement)

    return run


def overwrite_middle(path):
    data = path.read_bytes()
    path.write_bytes(data[:20_480] + b"\xff" * (len(data) - 20_480))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        lambda path: path.write_bytes(b"not a database" * 500),
        overwrite_middle,
        sql("PRAGMA user_version = 999"),
        sql("DROP TABLE memories"),
        sql("DELETE FROM progress"),
        sql("UPDATE progress SET link = x'00'"),
    ],
)
def test_a_missing_damaged_or_outdated_index_heals_itself(machine, damage):
    id = machine.save("The relay drops leases")
    before = machine.projections()
    damage(machine.paths.index)
    assert machine.search("leases") == [id]
    assert machine.projections() == before


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda p: p.write_bytes(b"x" * 9999)]
)
def test_lost_cursors_are_found_again_and_duplicate_nothing(machine, damage):
    transcript = fix_the_tests(Claude(machine))
    machine.read(transcript)
    lessons = machine.titles("--kind", "lesson")
    damage(machine.paths.state)
    transcript.reply("One more thing, about flamingos.")
    assert machine("sweep")["inserted"] == 1
    assert machine.titles("--kind", "lesson") == lessons


def test_an_event_of_an_unknown_kind_is_kept_and_counted(machine):
    class Future(Body, frozen=True, kw_only=True):
        KIND = "memory.future"

    with machine.store() as store:
        store.ledger.append([Draft(Future())])
    id = machine.save("Life goes on")
    assert machine("status")["unknown_events"] == 1
    assert machine.search("life") == [id]
    machine.assert_sound()


def test_standing_depends_on_the_set_of_events_and_not_their_order(machine, tmp_path):
    first = machine.save("Use npm")
    machine("recall", "pin", first)
    second = machine("recall", "edit", first, "--title", "Use pnpm")["id"]
    machine("recall", "retract", second)
    machine("recall", "restore", second)
    machine("recall", "unpin", second)
    machine("recall", "retract", machine.save("Noise"))

    def standing(device):
        found = device("recall", "list", "--all", "--all-projects")["memories"]
        return {memory["id"]: (memory["state"], memory["pinned"]) for memory in found}

    with machine.store() as store:
        rows = store.ledger.database.execute("SELECT id, kind, header, signature, body FROM events")
    for seed in range(5):
        other = Machine(tmp_path / str(seed))
        for row in random.Random(seed).sample(rows, len(rows)):
            with other.store() as store:
                insert = "INSERT INTO events (id, kind, header, signature, body, link)"
                store.ledger.database.execute(f"{insert} VALUES (?1, ?2, ?3, ?4, ?5, ?1)", row)
                store.index.refresh()
        assert standing(other) == standing(machine)


WORDS = "relay lease cache getUserById naïve 时钟偏差 sqlite/busy.py pnpm token_ttl docker".split()  # noqa: SIM905


class Chaos:
    """Does something at random. Commands may refuse, as they do for a superseded memory."""

    def __init__(self, machine, seed):
        self.machine, self.random = machine, random.Random(seed)
        self.folders = [machine.project, machine.repository("api", "git@example.com:acme/api.git")]
        self.transcripts = [kind(machine, cwd) for kind in (Claude, Codex) for cwd in self.folders]
        self.ids = [machine.save("A first lesson")]
        self.backup = machine.home / "backup.db"
        machine("ledger", "backup", self.backup)

    def text(self):
        return " ".join(self.random.sample(WORDS, 3))

    def run(self, *arguments):
        _, output, _ = self.machine.cli(*arguments, "--json", cwd=self.random.choice(self.folders))
        assert '"internal"' not in output
        assert '"usage"' not in output

    def converse(self):
        transcript = self.random.choice(self.transcripts)
        transcript.prompt(
            f"{self.random.choice(('Remember that', 'Look at'))} {self.text()} matter."
        )
        transcript.shell(f"make {self.text()}", self.text() * 99, failed=self.random.random() < 0.5)
        self.machine.read(transcript.reply(self.text()))

    def erase_text(self):
        (self.machine.home / "text").write_text(self.random.choice(WORDS))
        self.run("erase", "--text-file", self.machine.home / "text", "--yes")

    def step(self):
        choose, id = self.random.choice, self.random.choice(self.ids)
        often = [
            self.converse,
            lambda: self.run(
                "recall", "save", "--kind", choose(("todo", "lesson")), "--title", self.text()
            ),
            lambda: self.run("recall", choose(("retract", "restore", "pin", "unpin", "done")), id),
            lambda: self.run("recall", "edit", id, "--body", self.text()),
        ]
        seldom = [
            self.erase_text,
            lambda: self.run("erase", id, "--yes"),
            lambda: self.run("erase", "--session", choose(self.transcripts).session, "--yes"),
            lambda: self.run("erase", "--project", choose(self.folders), "--yes"),
            lambda: self.run(
                "recall", "move", id, *choose((["--global"], ["--project", choose(self.folders)]))
            ),
            lambda: self.run("project", "set", choose(("off", "local", "normal", "default"))),
            lambda: self.run("project", "alias", ".", "https://example.com/acme/api"),
            lambda: self.run(choose(("pause", "resume", "resume", "sweep"))),
            lambda: self.run("ledger", "backup", self.backup, "--force"),
            lambda: self.run("ledger", "restore", self.backup, "--yes"),
        ]
        choose(often * 5 + seldom)()
        known = self.machine("recall", "list", "--all", "--all-projects")["memories"]
        self.ids = [memory["id"] for memory in known] or self.ids


@pytest.mark.parametrize("seed", range(8))
def test_after_any_operations_the_projections_equal_a_rebuild(machine, seed):
    chaos = Chaos(machine, seed)
    for _ in range(3):
        for _ in range(15):
            chaos.step()
        machine.assert_sound()


def test_a_memory_is_current_again_when_what_shadowed_it_goes(machine):
    (machine.home / "m.jsonl").write_text('{"kind": "lesson", "title": "Use WAL"}')
    machine("import", "jsonl", machine.home / "m.jsonl")
    machine("pool", "publish", "--pool", "personal", "--all", "--yes")
    (id,) = machine.search("wal")
    machine("erase", machine("recall", "get", id)["event"], "--yes")
    assert machine("recall", "get", id)["scope"] == "device"
    machine.assert_sound()


def test_rows_are_not_kept_without_their_cursor(machine):
    machine.save("Before")
    with machine.store() as store:
        cursor = store.index.position
        store.ledger.append(
            [Draft(MemorySaved(id="mem_interrupted", kind="lesson", title="After"))]
        )
        last_projection_fails = mock.patch.object(labels, "apply", side_effect=KeyboardInterrupt)
        with last_projection_fails, pytest.raises(KeyboardInterrupt):
            store.index.refresh()
        assert store.index.position == cursor
        assert store.index.rows("SELECT title FROM memories") == [("Before",)]
    assert machine.titles("--all-projects") == ["After", "Before"]


def test_a_ledger_with_another_history_of_the_same_length_is_replayed(machine, tmp_path):
    other = Machine(tmp_path / "other")
    machine.save("Ours")
    other.save("Theirs")
    shutil.copy(other.paths.ledger, machine.paths.ledger)
    assert machine.titles("--all-projects") == ["Theirs"]
