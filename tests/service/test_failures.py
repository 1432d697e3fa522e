"""The service when the disk fills up under it, a hook stops waiting, or it is stopped early."""

import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import closing
from unittest import mock

import pytest

from ledger.errors import disk_full
from lorelog.client import control
from lorelog.embedding import opening
from lorelog.recall import served
from lorelog.recall.embedding_backlog import Backlog
from lorelog.service.workers import embedding
from lorelog.store.live_settings import LiveSettings
from tests.support.machine import eventually
from tests.support.parts import require
from tests.support.transcripts import Claude


def test_a_session_that_begins_and_ends_on_a_full_disk_is_captured_once_there_is_room(machine):
    require(sys.platform == "linux", "only Linux sets another process's limits")
    machine.wake()
    service, limit = control.status(machine.paths).pid, resource.RLIMIT_FSIZE
    before = resource.prlimit(service, limit, (0, resource.RLIM_INFINITY))
    transcript = Claude(machine).prompt("Where is the flamingo?")
    request = b"hook\0claude\0\0" + machine.payload("Stop", transcript)
    control.exchange(str(machine.paths.socket), request, 20)
    eventually(lambda: "disk_full" in str(machine.raw_hook(machine.payload("SessionStart"))))
    with pytest.raises(AssertionError):  # Until the last of its looks at the file has failed.
        eventually(lambda: machine.turns("flamingo"), 2.5)
    resource.prlimit(service, limit, before)
    eventually(lambda: machine.turns("flamingo"))


def test_what_a_hook_did_not_wait_for_is_not_served_and_is_given_later(machine):
    title = "The staging database listens on port 5433"
    machine("recall", "pin", machine.save(title))
    machine.wake()
    service = control.status(machine.paths).pid
    os.kill(service, signal.SIGSTOP)
    with closing(socket.socket(socket.AF_UNIX)) as hook:
        hook.connect(str(machine.paths.socket))
        hook.sendall(b"hook\0claude\0\0" + machine.payload("SessionStart", source="startup"))
    os.kill(service, signal.SIGCONT)
    with machine.store() as store:
        eventually(lambda: store.state.execute("SELECT 1 FROM usage WHERE calls > injections"))
        assert served.history(store.state, "a-session", "", None, None) == []
    assert title in eventually(lambda: machine.hook("SessionStart", source="resume"))


def test_a_service_that_is_stopped_before_any_request_does_not_wait_for_one(machine):
    script = """import os, pathlib
from lorelog.cli import service_entry
from lorelog.config.paths import Paths
service_entry.server._SECONDS_FOR_AN_ANSWER = 600
service_entry.serve(Paths.under(pathlib.Path(os.environ["LORELOG_HOME"])), exit_when_idle=True)"""
    with subprocess.Popen([sys.executable, "-c", script], env=machine.environment) as service:
        try:
            eventually(machine.paths.socket.exists)
            service.terminate()
            assert service.wait(15) == 0
        finally:
            service.kill()


def test_a_full_disk_does_not_unload_the_model(machine, embedder):
    embedder.use_on(machine)
    machine.save("The car")
    settings = LiveSettings(machine.paths.config_file)
    thread = embedding.EmbeddingWorker(machine.paths, settings)
    with (
        mock.patch.object(Backlog, "advance", side_effect=disk_full("vectors")) as advance,
        mock.patch.object(opening, "open_model", wraps=opening.open_model) as opened,
    ):
        thread.start()
        eventually(lambda: advance.call_count > 1)
        assert thread.model_for(settings.valid().recall_search, 0)
        thread.stop(10)
    assert opened.call_count == 1
