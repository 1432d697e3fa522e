"""What an earlier parser missed is added by an import, but not to what must stay out."""

from contextlib import contextmanager
from unittest import mock

import pytest

from ledger.kinds import SessionImported
from lorelog.capture import reader, recorder
from lorelog.capture.recorder import Recorder
from tests.support.prompts import REASON, bodies, command, queue, typed
from tests.support.transcripts import Claude

EVERYTHING = ["/fix the cart", "Go on", "use tabs", "not npm", "/ship it"]


@contextmanager
def earlier_parser():
    """It knew only plain prompts, and left no version in its cursors."""
    add = Recorder.add

    def add_plain(self, record, *rest):
        return "" if record.via else add(self, record, *rest)

    with (
        mock.patch.object(Recorder, "add", add_plain),
        mock.patch.object(reader, "PARSER_VERSION", 0),
    ):
        yield


def talk(session):
    command(session, "fix", "the cart").reply("Looking").prompt("Go on")
    queue(queue(session, "enqueue", "use tabs"), "remove").reply("Yes")
    session.shell("npm i wombat", f"{REASON}not npm", failed=True).reply("Fine")
    return command(session, "ship", "it")


def hear_live(machine, session):
    with machine.store() as store:
        transcript = reader.Transcript(str(session.path), "claude", session.session, "/")
        reader.cursors.follow(store.state, [transcript])
    machine("sweep")


@pytest.fixture(params=[2, 2_500], ids=["small batches", "one batch"])
def session(machine, request, monkeypatch):
    monkeypatch.setattr(recorder, "_BATCH_RECORDS", request.param)
    session = talk(Claude(machine))
    with earlier_parser():
        hear_live(machine, session)
    assert typed(machine) == ["Go on"]
    return session


def test_an_import_adds_what_was_missed_once_and_in_its_place(machine, session):
    assert [machine("claude", "import")["inserted"] for _ in range(2)] == [4, 0]
    shown = machine("session", "show", session.session)
    assert [turn["text"] for turn in shown["turns"] if turn["role"] == "user"] == EVERYTHING
    assert shown["title"] == "/fix the cart"


def test_catching_up_reads_only_what_is_new_and_leaves_the_rest_to_an_import(machine, session):
    command(session, "undo", "that")
    assert machine("sweep")["inserted"] == 1
    assert bodies(machine, SessionImported) == []
    assert machine("claude", "import")["inserted"] == 4


def test_what_a_service_without_its_cursors_adds_is_history(machine, session):
    with machine.store() as store:
        store.state.execute("UPDATE transcripts SET cursor = NULL")
    assert machine("sweep")["inserted"] == 4
    assert bodies(machine, SessionImported)


def test_an_erased_session_gains_only_what_was_said_later(machine, session):
    machine("erase", "--session", session.session, "--yes")
    command(session, "begin", "again")
    machine("claude", "import")
    assert typed(machine) == ["/begin again"]


def test_an_erased_text_does_not_come_back_in_or_beside_what_was_missed(machine):
    session = talk(command(Claude(machine), "add", "wombat").reply("Soon"))
    with earlier_parser():
        machine("claude", "import")
    (file := machine.home / "text").write_text("wombat")
    machine("erase", "--text-file", file, "--yes")
    machine.read(session)
    assert machine.files_holding("wombat") == []


def test_what_a_pause_barred_stays_out_whatever_its_date(machine):
    session = Claude(machine).prompt("Before").reply("Yes")
    with earlier_parser():
        hear_live(machine, session)
        machine("pause")
        session.time = "2020-01-01T00:00:00Z"
        talk(session)
        machine("resume")
    session.time = None
    command(session, "after", "that")
    machine("claude", "import")
    assert typed(machine) == ["Before", "/after that"]


def test_a_project_that_is_off_gains_nothing(machine, session):
    machine("project", "set", "off")
    assert machine("claude", "import")["inserted"] == 0
