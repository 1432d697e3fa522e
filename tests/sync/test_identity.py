import json
import shutil

import pytest

from identity.cards import make_card
from identity.entries import AddDevice, Invite
from identity.keys import DeviceKeys, InviteKey, new_seed
from ledger.event import PERSONAL, Draft
from ledger.kinds import DeviceNamed
from relay.wire import MOST_DEVICES
from tests.support.devices import FILE_STORE, PASSPHRASE, Device, settle
from tests.support.machine import eventually
from tests.support.terminal import converse


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path / "device")


def test_init_writes_a_private_kit_and_nothing_secret_in_the_open(device):
    assert device.error("identity", "show")["code"] == "no_identity"
    made = device("identity", "init", "--name", "My laptop", *FILE_STORE)
    kit = device.home / "lorelog-recovery-kit.txt"
    assert kit.stat().st_mode & 0o777 == 0o600
    assert device("identity", "check", "--kit", kit)["device"] == made["device"]
    assert device("identity", "show")["member"] == made["member"]
    assert device.names() == ["My laptop"]
    assert device.files_holding(kit.read_text().split()[-1][-80:-20]) == []
    assert (
        device.error("identity", "init", *FILE_STORE, "--kit", device.new_file())["code"]
        == "identity_exists"
    )
    assert device.error("sync", "now")["code"] == "not_enrolled"


def test_the_kit_of_an_earlier_identity_is_neither_replaced_nor_in_the_way(device):
    (earlier := device.home / "lorelog-recovery-kit.txt").write_text("Still needed")
    made = device("identity", "init", *FILE_STORE)
    kit = device.home / "lorelog-2-recovery-kit.txt"
    assert device("identity", "check", "--kit", kit)["device"] == made["device"]
    assert earlier.read_text() == "Still needed"


def test_init_asks_for_a_passphrase_until_it_is_strong(device):
    del device.environment["LORELOG_KEY_PASSPHRASE_FILE"]
    answers = [("assphrase", "password1234"), ("assphrase:", PASSPHRASE), (":", PASSPHRASE)]
    status, screen = converse(device, ["identity", "init", *FILE_STORE], answers)
    assert (status, PASSPHRASE in screen) == (0, False)
    assert "password manager" in screen
    assert device.error("identity", "check")["code"] == "passphrase_required"


@pytest.mark.parametrize(
    ("passphrase", "options", "code"),
    [
        ("short", FILE_STORE, "weak_passphrase"),
        ("passwordpassword", FILE_STORE, "weak_passphrase"),
        (PASSPHRASE, (), "no_keyring"),
        (PASSPHRASE, (*FILE_STORE, "--kit", "no/such/folder/kit.txt"), "not_found"),
        (PASSPHRASE, (*FILE_STORE, "--kit", "../passphrase"), "exists"),
        (PASSPHRASE, (*FILE_STORE, "--name", " "), "invalid_name"),
    ],
)
def test_an_init_that_fails_leaves_nothing(device, passphrase, options, code):
    (device.home / "passphrase").write_text(passphrase)
    assert device.error("identity", "init", *options)["code"] == code
    assert list(device.paths.data.glob("keys/*")) == list(device.home.glob("*kit*")) == []


def test_a_wrong_passphrase_changes_nothing(house, laptop):
    before = laptop.paths.identity.read_bytes()
    (laptop.home / "passphrase").write_text("another long passphrase")
    for command in (("identity", "check"), ("sync", "now"), laptop.recovering(house.kit)):
        assert laptop.error(*command)["code"] == "wrong_passphrase"
    assert laptop.paths.identity.read_bytes() == before
    assert laptop.save("Saving needs no key")


def test_the_system_keyring_serves_commands_and_a_service_until_it_is_locked(
    house, laptop, secret_service
):
    desktop = house.device("desktop")
    desktop.environment |= secret_service.environment

    def run(*arguments):
        return json.loads(desktop.start(*arguments, "--json").communicate()[0])

    joining = (
        "device",
        "join",
        "--code-file",
        laptop.invite(),
        "--name",
        "desktop",
        "--no-wait",
        "--yes",
    )
    key = run(*joining)["device"]
    assert [path.name for path in desktop.paths.data.glob("keys/*") if key in path.name] == []
    laptop.save("Use WAL")
    laptop.sync()
    desktop.wake()
    eventually(lambda: desktop.titles() == ["Use WAL"])

    desktop.stop()
    secret_service.lock()
    for command in (("identity", "check"), joining):
        assert run(*command)["error"]["code"] == "keyring_locked"
    desktop.wake()
    assert eventually(lambda: desktop.pool()["error"])["code"] == "keyring_locked"
    assert desktop("identity", "show")["device"] == key
    secret_service.unlock()
    eventually(lambda: desktop.pool()["state"] == "synced")


def test_the_kit_brings_everything_back_after_several_rotations(house, laptop):
    for number in range(3):
        laptop.save(f"Epoch {number}")
        house.pair(f"old{number}")
        laptop("device", "remove", f"old{number}", "--yes")
    survivor = house.pair("survivor")
    bare = house.device("bare")
    bare.save("Already here")
    assert [
        d["name"] for d in bare(*bare.recovering(house.kit), "--lost", "laptop")["other_devices"]
    ] == ["survivor"]
    settle(bare, survivor)
    assert len(bare.titles()) == len(survivor.titles()) == 4
    assert laptop.error("sync", "now")["code"] == "removed"
    bare.assert_sound()


def test_recovery_asks_which_devices_are_lost(house, desktop):
    bare = house.device("bare")
    answers = [("Recover?", "y"), ("`laptop`", "y"), ("`desktop`", "n")]
    assert converse(bare, bare.recovering(house.kit)[:-1], answers)[0] == 0
    assert bare.names() == ["desktop", "bare"]


def test_a_recovery_whose_reply_was_lost_is_finished_by_running_it_again(house):
    bare = house.device("bare")
    house.proxy.lose_replies = 1
    assert bare.error(*bare.recovering(house.kit), "--all-lost")["code"] == "relay_down"
    bare(*bare.recovering(house.kit), "--all-lost")
    assert bare.names() == ["bare"]


def test_a_kit_from_before_enrolment_needs_the_address(house):
    first, bare = house.device("first"), house.device("bare")
    kit = first("identity", "init", *FILE_STORE)["kit"]
    copy = shutil.move(kit, house.folder / "in-the-safe.txt")
    first.save("Use WAL")
    assert house.enrol(first)["kit_updated"] is False
    assert bare.error(*bare.recovering(copy))["code"] == "no_relay"
    assert bare(*bare.recovering(copy), "--relay", house.proxy.url)["memories"] == 1


def test_a_replaced_kit_opens_nothing_and_a_protected_one_needs_its_passphrase(house, laptop):
    laptop.save("Use WAL")
    laptop.sync()
    new, right = laptop.new_file(), laptop.new_file("a second lantern under violet")
    laptop(
        "identity",
        "replace-kit",
        "--kit",
        house.kit,
        "--out",
        new,
        "--new-kit-passphrase-file",
        right,
        "--yes",
    )
    again = (
        "identity",
        "replace-kit",
        "--kit",
        house.kit,
        "--out",
        other := laptop.new_file(),
        "--yes",
    )
    assert (laptop.error(*again)["code"], other.exists()) == ("wrong_kit", False)

    bare = house.device("bare")
    assert bare.error(*bare.recovering(house.kit))["code"] == "wrong_kit"
    assert bare.error(*bare.recovering(new))["code"] == "passphrase_required"
    wrong = ("--kit-passphrase-file", bare.home / "passphrase")
    assert bare.error(*bare.recovering(new), *wrong)["code"] == "wrong_passphrase"
    assert (bare.paths.identity.exists(), bare("status")["events"]) == (False, 0)
    assert bare(*bare.recovering(new), "--kit-passphrase-file", right)["memories"] == 1


def test_a_kit_can_be_replaced_before_enrolment(house):
    first, bare = house.device("first"), house.device("bare")
    old, new = first("identity", "init", *FILE_STORE)["kit"], first.new_file()
    first("identity", "replace-kit", "--kit", old, "--out", new, "--yes")
    assert house.enrol(first)["kit_updated"]
    assert bare(*bare.recovering(new))["device"]


def test_a_stolen_device_that_fills_the_pool_does_not_block_recovery(house, laptop):
    def fill(batch):
        for _ in range(min(200, MOST_DEVICES - len(batch.roster.devices))):
            batch.add(link.keys, AddDevice(make_card(link.identity.member, DeviceKeys(new_seed()))))

    with laptop.link() as link:
        for _ in range(3):
            link.commit(fill)
    bare = house.device("bare")
    bare(*bare.recovering(house.kit), "--all-lost")
    assert bare.names() == ["bare"]


def test_more_expired_invites_than_a_batch_holds_do_not_stop_sync(house, laptop):
    def invite(batch):
        for _ in range(150):
            batch.add(link.keys, Invite(InviteKey(new_seed()).public, "admin", 1))

    with laptop.link() as link:
        link.commit(invite)
        link.commit(invite)
    laptop.sync()
    assert laptop("device", "list")["open_invites"] == 0


def test_a_name_that_another_device_sent_cannot_drive_the_terminal(laptop, desktop):
    with desktop.link() as link:
        named = DeviceNamed(device=link.keys.public, name="x\x1b[2J\nIs `laptop`")
        link.store.append([Draft(named, PERSONAL)])
        link.round()
    laptop.sync()
    assert all(name.isprintable() for name in laptop.names())


def test_a_recovery_names_the_devices_for_a_typo_and_can_be_repeated_as_it_was_typed(house):
    bare = house.device("bare")
    assert "laptop" in bare.error(*bare.recovering(house.kit), "--lost", "lapotp")["hint"]
    house.proxy.lose_replies = 1
    bare.error(*bare.recovering(house.kit), "--lost", "laptop")
    bare(*bare.recovering(house.kit), "--lost", "laptop")
    assert bare.names() == ["bare"]


def test_a_recovery_without_a_working_key_store_fetches_nothing(house, laptop):
    laptop.save("Use WAL")
    laptop.sync()
    bare = house.device("bare")
    assert bare.error("identity", "recover", "--kit", house.kit, "--yes")["code"] == "no_keyring"
    (bare.home / "passphrase").write_text("password")
    assert bare.error(*bare.recovering(house.kit))["code"] == "weak_passphrase"
    assert (bare("status")["events"], list(bare.paths.data.glob("keys/*"))) == (0, [])


def test_a_new_kit_that_the_relay_did_not_take_is_not_left_to_pass_for_the_valid_one(house, laptop):
    laptop("relay", "catch-up", "on", "--database", house.site.database)
    words = ("identity", "replace-kit", "--kit", house.kit, "--out", laptop.new_file(), "--yes")
    error = laptop.error(*words)
    assert (error["code"], "Keep both kits" in error["hint"]) == ("catching_up", True)
