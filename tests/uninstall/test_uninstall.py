import json
import shutil
import subprocess

import pytest

from identity.system_keystore import SystemKeyStore
from ledger.errors import LorelogError
from lorelog.agents.registry import INSTALLABLE, installer_of
from lorelog.client import control
from lorelog.store import identity_file
from tests.support.installs import CODEX_CONFIG, OWN_GROUP, snapshot, write
from tests.support.secret_service import secret_service  # noqa: F401
from tests.support.teams import Office


@pytest.fixture
def manager(machine, tmp_path):
    """A scripted service manager, which logs its calls."""
    for name in ("systemctl", "launchctl"):
        write(tmp_path / "bin" / name, f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n').chmod(0o755)
    machine.environment["PATH"] = f"{tmp_path / 'bin'}:{machine.environment['PATH']}"
    return tmp_path / "calls"


def outside(machine):
    ours = machine.home / "lorelog"
    return {path: what for path, what in snapshot().items() if not path.is_relative_to(ours)}


def connect_all(machine):
    write(".claude/settings.json", {"hooks": {"Stop": [OWN_GROUP]}})
    write(".codex/config.toml", CODEX_CONFIG)
    before = outside(machine)
    for agent in INSTALLABLE:
        machine(agent, "install", "--yes")
        for scope in installer_of(agent).scopes[1:]:
            machine(agent, "install", "--scope", scope, "--yes")
    return before


def test_every_agent_is_left_as_it_was_and_open_sessions_start_no_service(machine, manager):
    machine.folder(".config/systemd/user")
    machine.folder("Library/LaunchAgents")
    before = connect_all(machine)
    unit = machine("serve", "install", "local", "--yes")["path"]
    memory, hook = machine.save("Staging listens on 5434"), machine.hook_command()
    machine.wake()

    connected = outside(machine)
    plan = machine("uninstall", "--dry-run")
    assert machine.error("uninstall")["code"] == "confirmation_required"
    assert outside(machine) == connected and control.status(machine.paths).running

    done = machine("uninstall", "--yes")
    assert outside(machine) == before
    assert set(done["changes"]) == set(plan["changes"]) == set(INSTALLABLE)
    assert done["units"] == plan["units"] == [unit]
    assert {"stop", "bootout"} & set(manager.read_text().split())
    late = subprocess.run(hook, shell=True, input=machine.payload("Stop"), env=machine.environment)
    assert late.returncode == 0
    assert not control.status(machine.paths).running and not machine.paths.socket.exists()
    assert machine.search("staging") == [memory]
    assert machine("uninstall")["changes"] == {}


def test_installs_are_found_without_their_receipts_or_their_data(machine):
    machine("claude", "install", "--yes")
    machine("pi", "install", "--yes", "--data-dir", machine.home / "moved")
    (machine.paths.data / "installs.json").unlink()
    shutil.rmtree(machine.home / "moved")
    assert set(machine("uninstall", "--yes")["changes"]) == {"claude", "pi"}
    assert not [what for _, what in outside(machine).values() if what and b"lorelog" in what]


def test_what_serves_other_data_stays_with_the_skills_that_it_shares(machine, manager):
    other = ("--data-dir", machine.home / "other")
    machine("codex", "install", "--yes", *other)
    machine("serve", "install", "local", "--yes", *other)
    before = outside(machine)
    machine("pi", "install", "--yes")
    done = machine("uninstall", "--purge", "--yes")
    assert outside(machine) == before
    assert any(f"--data-dir {machine.home / 'other'} uninstall" in note for note in done["notes"])


def test_a_broken_file_stops_the_purge_and_not_the_other_agents(machine):
    for agent in ("claude", "gemini"):
        machine(agent, "install", "--yes")
    machine.save("Staging listens on 5434")
    settings = machine.home / ".claude/settings.json"
    whole = settings.read_text()
    settings.write_text(whole[:-5])
    done = machine("uninstall", "--purge", "--yes", status=1)
    assert [str(settings) in error["message"] for error in done["errors"]] == [True]
    assert list(done["changes"]) == ["gemini"] and machine.titles()
    settings.write_text(whole)
    assert machine("uninstall", "--purge", "--yes")["purged"]
    assert not settings.exists() and not machine.paths.data.exists()


def test_a_purge_leaves_nothing_of_a_store_that_has_seen_much_use(tmp_path, embedder):
    with Office(tmp_path) as office:
        ana = office.ana
        ana.environment["LORELOG_LOCAL_LISTEN"] = "127.0.0.1:0"  # The usual port may be taken.
        ana("claude", "install", "--yes")
        office.share(ana, "Staging listens on 5434")
        write(ana.project / "docs/keys.md", "# Keys\n\nRotate the signing key each spring.\n")
        ana("knowledge", "add", "docs", "--path", "docs", "--wait")
        ana("ledger", "backup", tmp_path / "backup.db")
        ana("ledger", "restore", tmp_path / "backup.db", "--yes")
        ana("relay", "token", "--out", tmp_path / "token")
        embedder.use_on(ana)
        ana("sweep")
        warnings = " ".join(ana("uninstall", "--purge", "--dry-run")["purge"]["warnings"])
        for expected in ("`shop-team` has not been sent", "only device", str(office.kit), "relay"):
            assert expected in warnings

        office.pair("desktop")
        warnings = " ".join(ana("uninstall", "--purge", "--dry-run")["purge"]["warnings"])
        assert "not been sent" not in warnings and "only device" not in warnings
        ana.wake()
        ana("ui", "--no-open")
        assert list(ana.paths.vectors.iterdir())
        assert ana("uninstall", "--purge", "--yes")["purge"]["left"] == []
        assert list((ana.home / "lorelog").iterdir()) == [] and office.kit.exists()


def test_a_purge_takes_only_our_files_from_folders_that_hold_others(machine):
    folder = machine.folder("work")
    theirs = ["notes.md", "keys/deploy.key", "models/user.py", "logs/app.log", "my-backup.db"]
    for name in theirs:
        write(folder / name, name)
    write("disk/local/memories.db", "theirs")
    (folder / "vectors").symlink_to(machine.home / "disk")
    before = snapshot()
    write(folder / "lorelog.json", {"recall_search": {"backend": "fts"}})
    here = ("--data-dir", folder, "--config", folder / "lorelog.json")
    machine.save("Staging listens on 5434", "", *here)
    machine("claude", "install", "--yes", *here)
    purge = machine("uninstall", "--purge", "--yes", *here)["purge"]
    assert snapshot() == before
    assert sorted(purge["left"]) == sorted(str(folder / name) for name in [*theirs, "vectors"])
    assert "Only this device has 1 memory" in purge["warnings"][0]


def test_a_folder_that_lorelog_never_used_is_not_touched_whatever_its_files_are_called(machine):
    for name in ("ledger.db", "index.db", "relay.db", "hook.py", "logs/service.log"):
        write(machine.project / name, name)
    write(machine.project / "config.json", {"port": 8080})
    before = snapshot()
    here = ("--data-dir", machine.project, "--config", machine.project / "config.json")
    assert not machine("uninstall", "--purge", "--yes", *here)["purged"]
    assert snapshot() == before


def test_damage_does_not_stop_a_purge_and_linked_settings_keep_their_target(machine):
    machine.save("Staging listens on 5434")
    machine.paths.ledger.write_bytes(b"damaged" * 999)
    target = write(machine.home / "dotfiles/lorelog.json", "{broken")
    machine.paths.config_file.parent.mkdir()
    machine.paths.config_file.symlink_to(target)
    assert "cannot be told" in machine("uninstall", "--purge", "--yes")["purge"]["warnings"][0]
    assert list((machine.home / "lorelog").iterdir()) == [] and target.read_text() == "{broken"


@pytest.mark.parametrize("is_away", [False, True])
def test_the_key_leaves_the_keyring_or_its_entry_is_named(machine, secret_service, is_away):  # noqa: F811
    machine.environment |= secret_service.environment
    machine("identity", "init", "--name", "laptop", "--kit", machine.home / "kit.txt")
    name = identity_file.require(machine.paths).device.hex()
    if is_away:
        secret_service.stop_daemon()
    done = machine("uninstall", "--purge", "--yes", status=int(is_away))
    assert not machine.paths.data.exists()
    if is_away:
        assert name in json.dumps(done["errors"])
    else:
        with pytest.raises(LorelogError, match="is not in the system keyring"):
            SystemKeyStore(False).load(name)
