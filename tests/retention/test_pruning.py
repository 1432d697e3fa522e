"""What retention removes, when, and what it costs the files."""

import contextlib
import random
import signal
import subprocess
import sys
from unittest import mock

import apsw
import pytest

from ledger.database import Database
from ledger.errors import StorageError, disk_full
from lorelog.erasure import erasing
from lorelog.extract.rule_extractor import distil_sessions
from lorelog.recall.semantic_search import LocalVectorSearch
from lorelog.recall.vector_query import VectorQuery
from lorelog.retention import pruning
from lorelog.service.workers.retention import RetentionWorker
from lorelog.store.live_settings import LiveSettings
from projections import session_queries
from tests.support.ageing import days_ago, distil, keep_for, prune
from tests.support.machine import eventually
from tests.support.providers import Http, reply
from tests.support.transcripts import Claude, fix_the_tests


def chat(machine, turns, words=8, cwd=None):
    transcript, chance = Claude(machine, cwd), random.Random(turns)
    for _ in range(turns):
        said = (" ".join(chance.randbytes(4).hex() for _ in range(words)) for _ in range(2))
        transcript.prompt(next(said)).reply(next(said))
    return transcript


def removed(machine):
    return machine("status")["disk"]["removed"]


def test_the_days_count_from_the_distilling_and_by_default_never_end(machine):
    old = Claude(machine).prompt("Look around").shell("ls", "marker_old")
    late = Claude(machine)
    late.time = "2020-01-01T00:00:00Z"
    distil(machine, old, age=91)
    distil(machine, late.prompt("Look again").shell("ls", "marker_late"), age=89)
    assert machine("sweep")["removed"] == 0 and machine.turns("marker_old")
    assert prune(machine) == 2
    assert machine.files_holding("marker_old") == machine.turns("marker_old") == []
    assert [hit["session"] for hit in machine.turns("marker_late")] == [late.session]
    events = machine("status")["events"]
    assert prune(machine) == 0 and machine("status")["events"] == events
    machine.assert_sound()


def test_only_the_part_of_a_session_that_was_distilled_long_ago_goes(machine):
    transcript = distil(machine, fix_the_tests(Claude(machine)))
    distil(machine, transcript.prompt("Now the wombat export"), age=1)
    assert prune(machine) == 5
    turns = machine("session", "show", transcript.session)["turns"]
    assert [turn["text"] for turn in turns] == [""] * 5 + ["Now the wombat export"]
    machine.assert_sound()


def test_nothing_goes_before_it_is_distilled_and_summarised(machine):
    machine.configure(provider={"kind": "none"})
    distil(machine, fix_the_tests(Claude(machine)))
    assert prune(machine) == 0
    machine.configure(retention={"event_payload_days": 1})
    with machine.store() as store:
        keys = [one.key for one in session_queries.unfinished(store.index, summarised=False)]
        with days_ago(100):
            assert distil_sessions(store, keys, finished=False)
        assert pruning.run(store).removed == 0


def test_a_failed_job_and_one_that_is_to_run_again_keep_their_turns(machine, model):
    done = Claude(machine).prompt("Why is checkout slow?")
    model.script.append(reply(summary="Checkout was slow"))
    distil(machine, done)
    model.usual = Http(400)
    distil(machine, Claude(machine).prompt("Why is the wombat slow?"))
    with days_ago(100):
        machine("extract", "rerun", done.session, "--yes")
    assert prune(machine) == 0
    model.usual = reply()
    with days_ago(100):
        machine("repair", "retry-jobs")
        machine("sweep")
    assert prune(machine) == 2


def test_turns_that_a_model_passed_over_stay_and_count_from_their_own_reading(machine, model):
    transcript = Claude(machine).prompt("An old wombat")
    machine("claude", "import")
    distil(machine, transcript.prompt("A new question"))
    assert (prune(machine), len(machine.turns("wombat"))) == (1, 1)
    machine("extract", "history", "--yes")
    assert (prune(machine), model.texts[-1]) == (0, "An old wombat")


def test_nothing_is_captured_or_distilled_again(machine):
    transcript = distil(machine, fix_the_tests(Claude(machine)))
    prune(machine)
    before = machine.projections()
    for _ in range(2):
        assert machine("claude", "import")["inserted"] == machine.read(transcript)["inserted"] == 0
        machine.paths.state.unlink()
        swept = machine("sweep")
        assert (swept["inserted"], swept["memories"]) == (0, 0)
    machine.paths.index.unlink()
    assert machine.projections() == before


def test_every_file_shrinks_nearly_as_far_as_if_it_were_written_afresh(machine, embedder):
    embedder.use_on(machine)
    embedder.vector = lambda text: [1.0, *[len(text) % 7] * 767]
    distil(machine, chat(machine, 150, words=100))
    machine.read(Claude(machine).prompt("Which car is fastest?"))
    files = (machine.paths.ledger, machine.paths.index, machine.paths.vectors / "mock/turns.db")

    def sizes():
        return [
            sum(f.stat().st_size for f in p.parent.glob(f"{p.name}*") if "shm" not in f.name)
            for p in files
        ]

    before = sizes()
    with contextlib.ExitStack() as held:  # Like a service's, these keep the logs from going.
        open_files = [held.enter_context(contextlib.closing(Database(path))) for path in files]
        assert all(file.version for file in open_files)
        with mock.patch.object(Database, "purge", side_effect=AssertionError):
            assert prune(machine) == 300
        after = sizes()
        assert all(file.purge() for file in open_files)
    for was, now, least in zip(before, after, sizes(), strict=True):
        assert was - now > 0.85 * (was - least) > 100_000
    search = machine("status")["search"]
    assert open_count(files[2]) == 1 and search["made"] == search["wanted"]
    assert machine("sweep")["embedded"] == 0
    machine.assert_sound()


def open_count(path):
    with contextlib.closing(Database(path)) as file:
        return file.value("SELECT count(*) FROM vectors")


def test_the_ledger_is_still_append_only_on_the_connection_that_pruned(machine):
    distil(machine, chat(machine, 2))
    keep_for(machine, 1)
    with machine.store() as store:
        assert pruning.run(store).removed == 4
        with pytest.raises(apsw.ConstraintError):
            store.ledger.database._connection.execute("DELETE FROM events")


def test_a_commit_is_small_others_write_between_and_nothing_is_replayed_or_rewritten(machine):
    distil(machine, chat(machine, 60), chat(machine, 3, words=1500))
    keep_for(machine, 1)
    seen = []
    with machine.store() as store, machine.store() as other:

        def between():
            assert other.ledger.lock.acquire(0)
            other.ledger.lock.release()
            seen.append(removed(machine))
            return True

        revision = store.index.revision
        with mock.patch.object(type(store.index), "_replay", side_effect=AssertionError):
            pruning.run(store, between)
        assert sorted(set(seen)) == [0, 100, 120, 122, 124, 126]
        assert store.index.revision == revision
        with mock.patch.object(Database, "purge", return_value=True) as purge:
            erasing.finish_interrupted(store)
            assert not purge.called
            store.ledger.erase([store.ledger.latest(1, "memory.")[0].id])
            erasing.finish_interrupted(store)
            assert purge.called


KILLED = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
from lorelog.cli.main import run
from {} as owner
name, calls = sys.argv[1], []
real = getattr(owner, name)
def fatal(*arguments, **options):
    calls.append({})
    if sum(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), int(sys.argv[3]))
    return real(*arguments, **options)
setattr(owner, name, fatal)
run(["sweep"])
"""


@pytest.mark.parametrize(
    ("owner", "name", "counts", "call"),
    [
        ("ledger.store import Ledger", "note", "1", 2),
        ("projections.index import Index", "catch_up", "'erased' in options", 2),
        ("ledger.database import Database", "shrink", "1", 1),
    ],
)
def test_a_pass_that_is_killed_is_finished_by_the_next(machine, owner, name, counts, call):
    transcript = distil(machine, chat(machine, 110, words=12))
    keep_for(machine, 1)
    command = [sys.executable, "-c", KILLED.format(owner, counts), name, str(call), "9"]
    assert subprocess.run(command, env=machine.environment).returncode == -signal.SIGKILL
    assert machine("ledger", "verify")["problems"] == []
    done = removed(machine)
    assert done and machine("sweep")["removed"] == 220 - done
    with machine.store() as store:
        assert store.ledger.database.steps_to_shrink() == 0
    assert machine("session", "show", transcript.session, "--tier", "card")["captures"] == 220
    machine.assert_sound()


def test_ctrl_c_leaves_the_index_level_with_the_ledger(machine):
    distil(machine, chat(machine, 60))
    keep_for(machine, 1)
    script = KILLED.format("projections.index import Index", "'erased' in options")
    command = [sys.executable, "-c", script, "catch_up", "1", str(signal.SIGINT.value)]
    done = subprocess.run(command, env=machine.environment, capture_output=True)
    with mock.patch("projections.index.Index._replay", side_effect=AssertionError):
        assert b"Interrupted" in done.stderr and removed(machine) == 100


def test_a_sweep_stops_when_the_settings_change(machine):
    distil(machine, chat(machine, 60))
    keep_for(machine, 1)
    with mock.patch("time.sleep", lambda _: keep_for(machine, 365)):
        assert machine("sweep")["removed"] == 100


def test_removed_turns_crowd_no_other_out_of_a_search_that_has_seen_them(machine, embedder):
    embedder.use_on(machine)
    old = Claude(machine)
    for number in range(20):
        old.prompt(f"car {number}")
    distil(machine, old)
    new = Claude(machine).prompt("Wash the car with soap, a sponge and plenty of warm water")
    distil(machine, new, age=0)
    with machine.store() as store:
        settings = store.settings.recall_search
        vectors = LocalVectorSearch(store, settings)
        question = VectorQuery(
            settings=settings, text="car", turns=session_queries.SessionFilter(), count=1
        )
        before = [vectors.nearest(question) for _ in range(2)][-1]
        assert prune(machine) == 20
        (found,) = store.ledger.at(vectors.nearest(question))
    assert found.body.session == new.session and found.position not in before


def test_the_running_service_follows_the_setting(machine):
    distil(machine, fix_the_tests(Claude(machine)))
    machine.wake()
    pid = machine("status")["service"]["pid"]
    keep_for(machine, 90)
    eventually(lambda: "retention removed 5," in machine.paths.log.read_text())
    assert "docker compose" in machine.prompt("Why does test_checkout fail with a redis error?")
    assert machine.turns("redis") == [] and machine("status")["service"]["pid"] == pid


def test_the_worker_stops_for_new_or_broken_settings_and_reports_a_failure(machine):
    distil(machine, chat(machine, 110))
    keep_for(machine, 1)
    worker = RetentionWorker(machine.paths, LiveSettings(machine.paths.config_file))
    changes = (lambda: keep_for(machine, 0), lambda: machine.paths.config_file.write_text("{"))
    for change, count in zip(changes, (100, 200), strict=True):
        with mock.patch.object(pruning, "time", monotonic=lambda: 0, sleep=lambda _, c=change: c()):
            assert worker.step() == 3600
        machine.configure(retention={"event_payload_days": 1})
        assert removed(machine) == count
    failing = mock.patch("ledger.store.Ledger.note", side_effect=disk_full("ledger.db"))
    with failing, pytest.raises(StorageError, match="disk is full"):
        worker.step()
    checks = {check["name"]: check for check in machine("doctor", status=1)["checks"]}
    assert checks["retention"]["summary"] == "the last pass failed: disk_full"
    worker.step()
    assert (removed(machine), machine("status")["problems"]) == (220, [])


def test_status_accounts_for_every_file(machine):
    distil(machine, chat(machine, 2))
    for name, size in (("models/a/b.onnx", 9_000_000), ("replaced/old.db", 700), ("stray", 5)):
        (machine.paths.data / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.paths.data / name).write_bytes(bytes(size))
    assert "off; turns are kept for ever" in machine.cli("status")[1]
    prune(machine)
    keep_for(machine, 30)
    disk = machine("status")["disk"]
    assert next(iter(disk["parts"].items())) == ("models", 9_000_000)
    assert disk["parts"].keys() == {"models", "ledger", "index", "replaced ledgers", "other"}
    assert disk["total"] == sum(disk["parts"].values())
    assert disk["parts"]["ledger"] >= machine.paths.ledger.stat().st_size
    assert (disk["retention_days"], disk["removed"]) == (30, 4) and disk["last_removed"]
    assert "models 9.0 MB" in (text := machine.cli("status")[1]) and "4 records removed" in text


@pytest.mark.parametrize("days", [-1, 0.5, "90d", True, 40_000])
def test_days_that_make_no_sense_are_refused(machine, days):
    keep_for(machine, days)
    assert "retention.event_payload_days" in machine.error("sweep")["message"]
