import os
import signal

from lorelog.service import logs
from lorelog.store import failure_log
from tests.support.machine import eventually


def test_the_log_is_rotated_and_never_quotes_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MOST_BYTES", 500)
    monkeypatch.setattr(failure_log.log, "handlers", [])
    logs.start(tmp_path / "logs" / "service.log")
    for _ in range(100):
        try:
            raise ValueError("a user's words")
        except ValueError as error:
            failure_log.log_failure("capture", error)
    files = list((tmp_path / "logs").iterdir())
    assert len(files) == 1 + logs.KEPT_FILES
    for file in files:
        assert "ValueError" in file.read_text()
        assert "words" not in file.read_text()
        assert file.stat().st_mode & 0o777 == 0o600


def test_a_signal_has_the_service_write_down_its_stacks_and_go_on(machine):
    machine.wake()
    pid = machine("status")["service"]["pid"]
    os.kill(pid, signal.SIGUSR1)
    eventually(lambda: "server.py" in machine.paths.log.with_name("stacks.log").read_text())
    assert machine("status")["service"]["pid"] == pid
