"""Devices that run the code of 0.1.0 sync with this version's, through this version's relay."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from identity import keyfile
from ledger.event import PERSONAL, Draft
from ledger.kinds import MemorySaved
from tests.support.devices import FILE_STORE, Device, Household, settle
from tests.support.teams import joining, meet, roles
from tests.sync.conftest import cheap_passphrases  # noqa: F401 - a fixture

pytestmark = pytest.mark.long

FIRST_RELEASE = "52bdd70a75be7d13a9a305043edb73de0b426669"
PACKAGES = ("ledger", "identity", "projections", "relay", "lorelog")
LAUNCHER = """\
import sys
sys.path.insert(0, {source!r})
from identity import keyfile
from lorelog.cli import main
assert main.__file__.startswith({source!r})
keyfile.PASSES, keyfile.MEMORY_KIB = {costs}
main.main()
"""


class OldDevice(Device):
    """Runs each command as a process of 0.1.0, until it is upgraded."""

    source = None

    def upgrade(self):
        self.source = None

    def cli(self, *arguments, cwd=None, stdin=b""):
        if self.source is None:
            return super().cli(*arguments, cwd=cwd, stdin=stdin)
        costs = (keyfile.PASSES, keyfile.MEMORY_KIB)
        launcher = LAUNCHER.format(source=str(self.source), costs=costs)
        command = [sys.executable, "-P", "-c", launcher, *map(str, arguments)]
        where = {"cwd": cwd or self.project, "env": self.environment}
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, **where)
        return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-release")
    git = ["git", "-C", Path(__file__).parents[2]]
    if subprocess.run([*git, "cat-file", "-e", FIRST_RELEASE], capture_output=True).returncode:
        pytest.skip("This checkout lacks the commit of 0.1.0. Run `git fetch --unshallow`.")
    subprocess.run([*git, "archive", "-o", folder / "a.tar", FIRST_RELEASE, *PACKAGES], check=True)
    with tarfile.open(folder / "a.tar") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def house(quick_folder):
    with Household(quick_folder) as house:
        yield house


@pytest.fixture
def old(house, source):
    device = OldDevice(house.folder / "old")
    device.source = source
    house.callback(device.stop)
    return device


@pytest.fixture(params=["0.1.0 invites", "0.1.0 is invited"])
def host_and_guest(request, house, old):
    """An enrolled device, and one without an identity. One of the two is the old one."""
    if request.param == "0.1.0 is invited":
        return house.laptop, old
    old("identity", "init", "--name", "old", *FILE_STORE, "--kit", old.new_file())
    house.enrol(old)
    return old, house.device("new")


def found_team(founder, guest, role="writer"):
    founder("pool", "create", "shop-team", "--as", founder.name.title())
    words = ("member", "invite", "--role", role, "--out", founder.new_file(), "--no-wait")
    guest(*joining(guest, founder(*words)["file"]))
    meet(founder, guest)


def exchange_changes(one, other, *options):
    """Each saves three memories, and later corrects one, retracts one and erases one."""
    words = ("Outdated", "Wrong", "Zebra")
    ids = {
        device: [device.save(f"{word} by {device.name}", "", *options) for word in words]
        for device in (one, other)
    }
    meet(one, other)
    assert len(one.titles()) == len(other.titles()) == 6
    for device, (outdated, wrong, secret) in ids.items():
        device("recall", "edit", outdated, "--title", f"Corrected by {device.name}")
        device("recall", "retract", wrong, "--reason", "It is wrong.")
        device("erase", secret, "--yes")
    meet(one, other)
    for device in (one, other):
        assert set(device.titles()) == {f"Corrected by {each.name}" for each in (one, other)}
        assert device.files_holding("Zebra") == []
    assert one.view() == other.view()


def test_own_devices_pair_exchange_changes_and_remove_each_other(house, host_and_guest):
    host, guest = host_and_guest
    house.pair(guest, host)
    exchange_changes(host, guest)
    guest("device", "remove", host.name, "--yes")
    guest.save("After the removal")
    guest.sync()
    assert host.error("sync", "now")["code"] == "removed"
    assert "After the removal" not in host.titles()


def test_teammates_join_exchange_changes_and_remove_each_other(host_and_guest):
    founder, guest = host_and_guest
    found_team(founder, guest)
    assert roles(founder) == roles(guest)
    exchange_changes(founder, guest, "--pool", "shop-team")
    founder("member", "remove", guest.name, "--yes")
    founder.save("After the removal", "", "--pool", "shop-team")
    founder.sync()
    assert guest.error("sync", "now")["code"] == "removed"
    assert "After the removal" not in guest.titles()


def test_an_old_admin_sees_a_token_as_a_reader_writes_for_it_and_revokes_it(house, old):
    found_team(house.laptop, old, "admin")
    token = house.laptop("pool", "token", "--name", "ci", "--out", old.new_file())["file"]
    old.save("From 0.1.0", "", "--pool", "shop-team")
    old.sync()
    assert roles(old)["ci"] == "reader"
    job = house.device("job")
    job("pool", "pull", "--token-file", token)
    assert job.titles() == ["From 0.1.0"]
    old("member", "remove", "ci", "--yes")
    assert job.error("pool", "pull", "--token-file", token)["code"] == "token_revoked"


def test_newer_kinds_of_event_are_named_kept_passed_on_and_applied_after_an_upgrade(house, old):
    new = house.laptop
    house.pair(old)
    with new.store() as store:
        guess = MemorySaved(id="mem_" + "a" * 16, kind="lesson", title="A guess", tentative=True)
        store.append([Draft(guess, PERSONAL)])
    new("recall", "confirm", guess.id)
    old.save("The password is hunter-two-secret")
    new("erase", "--text-file", new.new_file("hunter-two-secret"), "--yes")
    settle(new, old)
    assert old.files_holding("hunter-two-secret") == []
    assert old.set_aside().keys() == {"unknown"}
    assert "from a newer lorelog, and appear when you upgrade" in old.cli("sync", "now")[1]

    house.restore_relay()
    house.enrol(old)
    spare = house.device("spare")
    spare(*spare.recovering(house.kit))
    assert spare("recall", "get", guess.id)["tentative"] is False

    old.upgrade()
    settle(old, new, spare)
    assert (old.set_aside(), old.view()) == ({}, new.view())
    assert old("recall", "get", guess.id)["tentative"] is False
    old.assert_sound()
