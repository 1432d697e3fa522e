import json
import subprocess

from tests.support.installs import read, write
from tests.support.transcripts import Claude


def failures(machine):
    checks = [check for check in machine("doctor", status=1)["checks"] if check["status"] == "fail"]
    assert all(check["fix"] for check in checks)
    return {check["name"]: check["fix"] for check in checks}


def test_a_sound_install_passes_and_no_service_is_left_running(machine):
    machine("claude", "install", "--yes")
    assert {check["status"] for check in machine("doctor")["checks"]} <= {"ok", "warn"}
    assert machine("status")["service"]["running"] is False


def test_each_failure_names_a_fix_that_works(machine):
    machine("claude", "install", "--yes")
    machine.paths.hook_script.unlink()
    assert "lorelog claude install" in failures(machine)["claude"]
    machine("claude", "install", "--yes")
    assert machine("doctor")["ok"]


def test_a_fix_can_be_pasted_whatever_the_folder_is_called(machine):
    def verdict():
        checks = machine("doctor", "--data-dir", data)["checks"]
        return next(check for check in checks if check["name"] == "data")

    (data := machine.folder("ana's data")).chmod(0o755)
    subprocess.run(verdict()["fix"], shell=True, check=True)
    assert verdict()["status"] == "ok"


def test_a_check_that_fails_unexpectedly_does_not_take_the_others_with_it(machine):
    with machine.store() as store:
        store.state.set_milestone("crashes tidy", b"{torn")
    assert list(failures(machine)) == ["provider"]


def test_a_format_that_is_no_longer_understood_is_a_failure(machine):
    Claude(machine).write(*[{"type": "message-v9"}] * 5)
    machine("claude", "import", status=1)
    assert "upgrade lorelog" in failures(machine)["capture"]


def test_the_report_holds_nothing_private(machine):
    Claude(machine, machine.folder("acmecorp")).write(*[{"type": "flamingo"}] * 5)
    machine("claude", "import", status=1)
    machine("codex", "install", "--yes")
    machine.configure(acmecorp=1)
    machine.environment["LORELOG_ACMECORP"] = "1"
    assert "acmecorp" in machine.cli("doctor")[1]
    for options in ([], ["--json"]):
        report = machine.cli("doctor", "--report", *options)[1]
        assert "invalid config" in report
        assert not any(
            word in report.lower() for word in ("acmecorp", "flamingo", str(machine.home))
        )


def test_hooks_of_an_earlier_version_that_still_work_are_only_a_warning(machine):
    machine("claude", "install", "--yes")
    settings = read(".claude/settings.json")
    del settings["hooks"]["PreToolUse"]
    write(".claude/settings.json", settings)
    checks = json.loads(machine.cli("doctor", "--json")[1])["checks"]
    assert [(c["status"], c["summary"]) for c in checks if c["name"] == "claude"] == [
        ("warn", "hooks outdated")
    ]
