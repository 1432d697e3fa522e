import contextlib
import json
from unittest import mock

import apsw
import pytest

from ledger.database import Database
from lorelog.app import ingest
from tests.support.transcripts import Claude, fix_the_tests


def tamper(path, sql):
    with contextlib.closing(apsw.Connection(str(path))) as connection:
        for (name,) in connection.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'trigger'"
        ).fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        connection.execute(sql)


@pytest.fixture
def stored(machine):
    for number in range(5):
        machine.save(f"Lesson {number}", "Long enough to be compressed. " * 50 * (number == 3))
    return machine


def test_capture_needs_no_identity_keyring_or_network(machine):
    transcript = fix_the_tests(Claude(machine))
    machine.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    output, imports = machine.start("claude", "import", transcript.path, "--json").communicate()
    assert json.loads(output)["inserted"] == 5
    assert "nacl" in imports
    assert not any(name in imports for name in ("keyring", "aiohttp", " ssl", " identity"))
    assert machine("ledger", "verify")["ok"]
    assert [path.name for path in machine.paths.ledger_key.parent.iterdir()] == ["ledger.key"]


@pytest.mark.parametrize(
    ("change", "position", "words"),
    [
        ("UPDATE events SET header = x'c1' WHERE position = 3", 3, "header cannot be read"),
        (
            "UPDATE events SET header = CAST(replace(header, 'saved', 'saVed') AS BLOB)"
            " WHERE position = 3",
            3,
            "signature",
        ),
        ("UPDATE events SET signature = zeroblob(64) WHERE position = 2", 2, "signature"),
        ("UPDATE events SET signature = x'00' WHERE position = 2", 2, "signature"),
        ("UPDATE events SET body = body || 'x' WHERE position = 4", 4, "does not match its hash"),
        ("UPDATE events SET body = x'00' WHERE position = 5", 5, "cannot be decompressed"),
        ("UPDATE events SET body = NULL WHERE position = 4", 4, "no erasure names it"),
        ("UPDATE events SET kind = 'capture.reply' WHERE position = 4", 4, "kind"),
        ("UPDATE events SET link = zeroblob(32) WHERE position = 2", 2, "link"),
        ("DELETE FROM events WHERE position = 3", 3, "missing"),
        ("DELETE FROM events WHERE position = 1", 1, "missing"),
        ("DELETE FROM events WHERE position >= 5", 5, "missing"),
    ],
)
def test_damage_is_reported_by_position(stored, change, position, words):
    assert stored("ledger", "verify") == {"ok": True, "events": 6, "erased": 0, "problems": []}
    tamper(stored.paths.ledger, change)
    problem = stored("ledger", "verify", status=1)["problems"][0]
    assert problem["position"] == position
    assert words in problem["problem"]
    assert "ledger" in [
        c["name"] for c in stored("doctor", status=1)["checks"] if c["status"] == "fail"
    ]


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM events",
        "UPDATE events SET body = x'00'",
        "UPDATE events SET header = x'00'",
        "UPDATE events SET position = position + 100",
    ],
)
def test_the_table_refuses_every_change_but_erasure(stored, change):
    with contextlib.closing(apsw.Connection(str(stored.paths.ledger))) as connection:  # noqa: SIM117
        with pytest.raises(apsw.ConstraintError, match="append-only"):
            connection.execute(change)


def test_an_import_that_compacts_the_files_loses_nothing(machine, monkeypatch):
    monkeypatch.setattr(ingest, "_EVENTS_TO_COMPACT", 0)
    transcript = Claude(machine).prompt("Where is the flamingo?")
    with mock.patch.object(Database, "purge", autospec=True, side_effect=Database.purge) as purge:
        assert machine("claude", "import", transcript.path)["inserted"] == 1
        assert machine("claude", "import", transcript.path)["inserted"] == 0
    assert [call.args[0].path.name for call in purge.call_args_list] == ["ledger.db", "index.db"]
    assert len(machine.turns("flamingo")) == 1
    machine.assert_sound()


def test_a_lost_key_is_replaced_and_old_events_still_verify(machine):
    before = machine.save("Before")
    machine.paths.ledger_key.unlink()
    after = machine.save("After")
    assert len({machine("recall", "get", id)["author"] for id in (before, after)}) == 2
    assert machine("ledger", "verify")["ok"]


def test_a_ledger_of_a_later_format_is_refused_untouched(stored):
    tamper(stored.paths.ledger, "PRAGMA user_version = 99")
    before = stored.paths.ledger.read_bytes()
    assert stored.error("recall", "save", "--title", "x")["code"] == "newer_format"
    assert stored.paths.ledger.read_bytes() == before


def test_log_and_show_describe_events(stored):
    latest = stored("ledger", "log", "--limit", 1)["events"][0]
    assert (latest["position"], latest["kind"], latest["scope"]) == (6, "memory.saved", "personal")
    shown = stored("ledger", "show", latest["id"][:14])
    assert shown["body"]["title"] == "Lesson 4"
    assert shown == stored("ledger", "show", 6) == stored("ledger", "show", shown["body"]["id"])
    assert len(stored("ledger", "log", "--kind", "project")["events"]) == 1


def test_every_file_is_private(machine):
    machine.hook("Stop", fix_the_tests(Claude(machine)))
    machine("sweep")
    for path in [machine.paths.data, *machine.paths.data.rglob("*")]:
        with contextlib.suppress(FileNotFoundError):
            assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path


def test_an_erasure_cannot_be_erased(machine):
    machine("erase", machine.save("Use WAL"), "--yes")
    with machine.store() as store:
        store.ledger.erase([event.id for event in store.ledger.read(kinds=["ledger.erased"])])
    assert machine("ledger", "verify")["problems"] == []
