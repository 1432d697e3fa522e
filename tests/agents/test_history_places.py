"""Sessions that an agent has compressed, moved or labelled in another way."""

import json
import sys

import pytest

from tests.agents.test_transcripts import said
from tests.support.agents import Hermes, Kiro
from tests.support.machine import eventually
from tests.support.transcripts import Codex

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def compressed(session):
    path = session.path.with_suffix(".jsonl.zst")
    path.write_bytes(zstd.compress(session.path.read_bytes()))
    session.path.unlink()
    return path


def test_a_compressed_rollout_is_read_and_is_the_same_session_as_before(machine):
    known = Codex(machine).prompt("Why is the cart slow?").reply("An index.")
    machine("codex", "import")
    compressed(known)
    compressed(Codex(machine).prompt("Why is the queue full?"))
    result = machine("codex", "import", cwd=machine.home)
    assert (result["inserted"], result["existing"], result["skipped"]) == (1, 2, 0)
    assert machine.turns("queue")
    assert machine("codex", "import")["inserted"] == 0


def test_a_compressed_rollout_that_is_cut_is_named(machine):
    path = compressed(Codex(machine).prompt("Hello"))
    path.write_bytes(path.read_bytes()[:-9])
    (error,) = machine("codex", "import", status=1)["errors"]
    assert error["path"] == str(path)
    assert "damaged or cut" in error["reason"]


def test_kiro_is_read_and_installed_where_its_variable_says(machine):
    Kiro(machine).prompt("Hello")
    home = (machine.home / ".kiro").rename(machine.home / "elsewhere")
    machine.environment["KIRO_HOME"] = str(home)
    assert machine("kiro", "import")["inserted"] == 1
    machine("kiro", "install", "--yes")
    assert (home / "hooks/lorelog.json").exists()
    assert not (machine.home / ".kiro").exists()


def test_kiros_hook_has_the_session_read_where_its_variable_says(machine):
    session = Kiro(machine).prompt("Hello").session
    home = (machine.home / ".kiro").rename(machine.home / "elsewhere")
    payload = {"hook_event_name": "stop", "session_id": session, "cwd": str(machine.project)}
    machine.raw_hook(json.dumps(payload).encode(), "kiro", KIRO_HOME=str(home))
    eventually(lambda: [each["id"] for each in machine("session", "list")["sessions"]] == [session])


@pytest.mark.parametrize(
    ("source", "created", "role"),
    [
        ("local", "tui", "user"),
        ("local", None, "user"),
        ("local", "cron", "harness"),
        ("discord", "cli", "harness"),
    ],
)
def test_a_local_hermes_session_is_the_users_if_it_began_so(machine, source, created, role):
    session = Hermes(machine).prompt("Hello")
    session.execute("ALTER TABLE sessions ADD COLUMN created_source")
    session.execute("UPDATE sessions SET source = ?, created_source = ?", source, created)
    machine("hermes", "import")
    assert said(machine, role) == ["Hello"]
