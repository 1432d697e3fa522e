import json
import os
import plistlib
import pwd
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from ledger.errors import LorelogError
from lorelog.cli.main import run
from lorelog.client import control
from lorelog.config.paths import Paths
from lorelog.service import unit_files, units
from tests.support.parts import require

AWKWARD = """my "data" it's 100%h ${HOME} $USER \\n é ; &<"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="They expect systemd's layout.")


@pytest.fixture(autouse=True)
def manager(tmp_path, monkeypatch):
    """Scripted `systemctl` and `launchctl`. They log each call, and fail if `down` exists."""
    folder = tmp_path / "manager"
    folder.mkdir()
    (folder / "calls").touch()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(
            '#!/bin/sh\ncd "$(dirname "$0")"\necho "$*" >> calls\n'
            'if [ -e down ]; then echo "Failed to connect to bus" >&2; exit 1; fi\n'
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.delenv("SUDO_USER", raising=False)
    return folder


@pytest.fixture
def serve(capsys):
    def command(*arguments):
        run(["serve", *map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return command


def calls(manager):
    return (manager / "calls").read_text().splitlines()


def as_systemd_reads(path):
    """Checks a unit with systemd's own parser, and returns the command that it would run."""
    require(shutil.which("systemd-analyze"), "systemd-analyze is not installed")
    verify = ["systemd-analyze", "verify", "--man=no", path]
    checked = subprocess.run(verify, capture_output=True, text=True)
    assert checked.returncode == 0 and path.name not in checked.stderr, checked.stderr
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    dump = subprocess.run(verify, capture_output=True, text=True, env=debug).stdout
    (line,) = (line for line in dump.splitlines() if "Command Line: " in line)
    printed = subprocess.check_output(["sh", "-c", "printf '%s\\0' " + line.split(": ", 1)[1]])
    words = printed.decode().split("\0")[:-1]
    # Variables are the one thing that systemd expands later, as it starts the command.
    assert not any("$" in word.replace("$$", "") for word in words)
    return [word.replace("$$", "$") for word in words]


@contextmanager
def running(command, is_up):
    with subprocess.Popen(command, env={"HF_HUB_OFFLINE": "1"}, cwd="/") as process:
        try:
            deadline = time.monotonic() + 30
            while not is_up():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


def test_the_relay_unit_runs_from_an_awkward_directory(serve, scratch_home, manager):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_up():
        """The port is bound before the database is opened, so only an answer counts."""
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/healthz", timeout=30):
            return True

    result = serve("install", "--data-dir", AWKWARD, "--listen", f"127.0.0.1:{port}", "--yes")
    assert result["started"] and "loginctl enable-linger" in result["advice"]
    assert calls(manager) == [
        "--user daemon-reload",
        "--user enable lorelog-remote.service",
        "--user restart lorelog-remote.service",
    ]
    command = as_systemd_reads(scratch_home / ".config/systemd/user/lorelog-remote.service")
    assert command == result["command"]
    with running(command, is_up):
        assert any((scratch_home / AWKWARD).iterdir())


def test_the_local_unit_runs_and_installing_stops_the_service_that_was_up(serve):
    paths = Paths.locate(os.environ)
    command = as_systemd_reads(Path(serve("install", "local", "--yes")["path"]))
    with running(command, lambda: control.status(paths).answering) as service:
        assert serve("install", "local", "--yes")["started"]
        assert service.wait(timeout=10) == 0


@pytest.mark.parametrize("folder", ["my tools 50%", "it's $HOME"])
def test_a_system_unit_runs_a_program_at_an_awkward_path_as_its_user(tmp_path, folder):
    (tmp_path / folder).mkdir()
    program = tmp_path / folder / "echo"
    program.symlink_to("/bin/echo")
    job = unit_files.UnitDefinition("remote", (str(program), ";", AWKWARD), tmp_path, "lorelog")
    unit = tmp_path / "lorelog-remote.service"
    unit.write_bytes(unit_files.systemd_unit(job))
    assert subprocess.check_output(as_systemd_reads(unit), text=True) == f"; {AWKWARD}\n"
    assert {"User=lorelog", "WantedBy=multi-user.target"} <= set(unit.read_text().splitlines())


def test_a_system_unit_is_refused_for_root_and_for_another_users_data(serve):
    Paths.locate(os.environ).data.mkdir(parents=True)
    for user, cause in (("root", "as root"), ("nobody", "nobody owns"), ("no one", "no user")):
        error = serve("install", "local", "--system", "--user", user, "--dry-run")["error"]
        assert cause in error["message"]


def test_a_system_unit_needs_a_user_who_can_run_it(serve):
    data = Paths.locate(os.environ).data
    data.mkdir(parents=True)
    if os.getuid() == 0:
        shutil.chown(data, "nobody")  # The settings stay in a directory that only root can enter.
        result = serve("install", "local", "--system", "--user", "nobody", "--dry-run")
        assert "nobody cannot run lorelog" in result["error"]["message"]
    else:
        result = serve("install", "local", "--system", "--dry-run")
        assert f"User={pwd.getpwuid(os.getuid()).pw_name}\n" in result["content"]


def test_paths_are_made_absolute_and_certificates_must_exist(serve, scratch_home):
    options = ["--listen", "127.0.0.1:8443", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    assert "cert.pem" in serve("install", *options, "--yes")["error"]["message"]
    (scratch_home / "key.pem").touch()
    (scratch_home / "cert.pem").symlink_to("key.pem")
    command = serve("install", *options, "--database", "my.db", "--dry-run")["command"]
    assert command[command.index("--database") + 1] == str(scratch_home / "my.db")
    assert command[command.index("--tls-cert") + 1] == str(scratch_home / "cert.pem")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--listen", "7792"], "invalid_address"),
        (["--listen", "0.0.0.0:7792"], "tls_required"),
        (["--tls-cert", "."], "usage"),
    ],
)
def test_a_relay_that_could_not_start_is_not_installed(serve, scratch_home, options, code):
    assert serve("install", *options, "--yes")["error"]["code"] == code
    assert list(scratch_home.iterdir()) == []


def test_nothing_is_written_without_consent_or_after_a_mistake(serve, scratch_home, manager):
    assert serve("install", "local", "--dry-run")["written"] is False
    assert serve("install", "local")["error"]["code"] == "confirmation_required"
    assert serve("install", "local", "--listen", "127.0.0.1:1", "-y")["error"]["code"] == "usage"
    assert serve("install", "local", "--data-dir", "a\nb", "-y")["error"]["code"] == "bad_argument"
    assert (list(scratch_home.iterdir()), calls(manager)) == ([], [])


def test_without_a_service_manager_the_file_stays_and_the_commands_are_given(serve, manager):
    (manager / "down").touch()
    result = serve("install", "local", "--yes")
    assert Path(result["path"]).read_text() == result["content"]
    assert not result["started"] and "Failed to connect to bus" in result["problem"]
    assert [shlex.split(line)[2] for line in result["to_run"]] == [
        "daemon-reload",
        "enable",
        "restart",
    ]


def test_uninstalling_stops_and_removes_the_unit_once(serve, manager):
    path = Path(serve("install", "local", "--yes")["path"])
    link = path.parent / "default.target.wants" / path.name
    link.parent.mkdir()
    link.symlink_to(path)
    assert not serve("uninstall", "local", "--dry-run")["removed"] and path.exists()
    assert serve("uninstall", "local", "--yes")["removed"]
    assert not path.exists() and not link.is_symlink()
    assert not serve("uninstall", "local", "--yes")["removed"]
    assert calls(manager)[3:] == [f"--user stop {path.name}", "--user daemon-reload"]


def test_a_unit_that_was_edited_or_written_by_another_is_left_alone(serve, manager):
    path = Path(serve("install", "local", "--yes")["path"])
    assert serve("install", "local", "--data-dir", "other", "-y")["error"]["code"] == "other_unit"
    for content in (path.read_text() + "# mine\n", "[Service]\nExecStart=/bin/true\n", ""):
        path.write_text(content)
        for verb in ("install", "uninstall"):
            assert serve(verb, "local", "--yes")["error"]["code"] == "foreign_unit"
        assert path.read_text() == content
    assert len(calls(manager)) == 3


def test_a_launchd_job_is_written_replaced_and_guarded(scratch_home, manager):
    paths = Paths.under(scratch_home / AWKWARD)
    unit, job = units.launchd("remote", system=False), units.job_for("remote", paths, [])
    units.install(unit, job, paths)
    units.install(unit, job, paths)
    assert plistlib.loads(unit.path.read_bytes())["ProgramArguments"] == list(job.command)
    verbs = [call.split()[0] for call in calls(manager)]
    assert verbs == ["enable", "bootstrap", "bootout", "enable", "bootstrap"]
    unit.path.write_bytes(unit.path.read_bytes().replace(b"<true/>", b"<false/>"))
    with pytest.raises(LorelogError, match="edited"):
        units.uninstall(unit)


def test_the_local_unit_has_the_shells_path_and_the_agents_folders_and_no_key(
    serve, scratch_home, monkeypatch
):
    folder = scratch_home / AWKWARD
    monkeypatch.setenv("PATH", f"{folder}:.:/new\nline:{os.environ['PATH']}")
    monkeypatch.setenv("CODEX_HOME", str(folder))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-secret")
    path = Path(serve("install", "local", "--yes")["path"])
    as_systemd_reads(path)
    verify = ["systemd-analyze", "verify", "--man=no", path]
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    dump = subprocess.run(verify, capture_output=True, text=True, env=debug).stdout
    lines = (line.strip() for line in dump.splitlines() if "Environment: " in line)
    read = dict(line.removeprefix("Environment: ").split("=", 1) for line in lines)
    assert (read["PATH"].split(":")[0], read["CODEX_HOME"]) == (str(folder), str(folder))
    assert all(entry.startswith("/") and "line" not in entry for entry in read["PATH"].split(":"))
    assert "sk-secret" not in path.read_text()
    job = units.job_for("local", Paths.locate(os.environ), [])
    assert plistlib.loads(unit_files.launchd_plist(job))["EnvironmentVariables"] == read
    assert "Environment" not in serve("install", "remote", "--dry-run")["content"]
