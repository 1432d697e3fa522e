"""Restored backups, cloned machines, and relays that lost their data."""

import shutil

import pytest

from identity.codes import encode_token
from relay.server.options import Quota
from tests.support.devices import FILE_STORE, Household, settle
from tests.support.relays import Site


def payloads(device):
    with device.store() as store:
        return [
            row[0]
            for row in store.ledger.database.execute(
                "SELECT payload FROM entries WHERE payload NOTNULL"
            )
        ]


def test_a_restored_backup_catches_up_and_keeps_what_was_written_since(laptop, desktop):
    laptop("ledger", "backup", backup := laptop.new_file())
    laptop.save("After the backup")
    laptop.sync()
    laptop("ledger", "restore", backup, "--yes")
    laptop.save("After the restore")
    settle(laptop, desktop)
    assert laptop.titles() == desktop.titles() == ["After the restore", "After the backup"]
    laptop.assert_sound()


@pytest.mark.parametrize("enrolled", [False, True])
def test_an_identity_outlives_its_ledger(house, enrolled):
    device = house.device("solo")
    device("identity", "init", "--name", "solo", *FILE_STORE)
    if enrolled:
        device.save("Synced")
        house.enrol(device)
    device.paths.ledger.unlink()
    house.enrol(device)
    assert device.titles() == ["Synced"] * enrolled


def test_two_live_clones_lose_nothing(house, laptop):
    laptop.save("Unsent when cloned")
    clone = house.clone(laptop, "clone")
    laptop.save("On the original")
    clone.save("On the clone")
    settle(laptop, clone)
    assert len(laptop.titles()) == 3
    assert laptop.view() == clone.view()


@pytest.mark.parametrize("lost", ["keys", "keys/*.key"])
def test_a_database_without_its_keys_pairs_again_and_carries_its_outbox(
    house, laptop, desktop, lost
):
    desktop.save("Unsent")
    for path in desktop.paths.data.glob(lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert desktop.error("sync", "now")["code"] in ("no_identity", "key_missing")
    house.pair(desktop)
    assert laptop.titles() == ["Unsent"]


def test_erasure_reaches_the_relay_and_every_device(house, laptop, desktop):
    id = laptop.save("The word is zanzibar")
    settle(laptop, desktop)
    ciphertext = payloads(desktop)[-1]
    assert ciphertext in house.relay_bytes()
    desktop("erase", id, "--yes", "--offline")
    assert desktop.pool()["waiting_erasures"] == 1
    settle(desktop, laptop)
    tablet = house.pair("tablet")
    assert ciphertext not in house.relay_bytes()
    for device in (laptop, desktop, tablet):
        assert (device.files_holding("zanzibar"), device.set_aside()) == ([], {})
        assert ciphertext not in device.paths.ledger.read_bytes()
        device.assert_sound()


def test_an_erasure_takes_an_offline_correction_with_it(laptop, desktop):
    id = laptop.save("The word is zanzibar")
    settle(laptop, desktop)
    laptop("erase", id, "--yes")
    desktop("recall", "edit", id, "--body", "A correction")
    other = desktop.save("Unrelated")
    settle(laptop, desktop)
    assert set(laptop.view()) == set(desktop.view()) == {other}
    assert laptop.files_holding("zanzibar") == desktop.files_holding("zanzibar") == []


def test_erasing_a_correction_brings_its_target_back_nowhere(laptop, desktop):
    new = laptop("recall", "edit", laptop.save("Use npm"), "--title", "Use zanzibar")["id"]
    settle(laptop, desktop)
    desktop("erase", new, "--yes")
    settle(desktop, laptop)
    assert laptop.titles() == desktop.titles() == []


@pytest.mark.parametrize("sent", [False, True])
def test_it_stays_erased_when_a_copy_that_had_not_sent_it_comes_back(house, laptop, desktop, sent):
    id = laptop.save("The word is zanzibar")
    old_copy = house.clone(laptop, "copy")
    if sent:
        laptop.sync()
    laptop("erase", id, "--yes")
    laptop.sync()
    settle(old_copy, desktop, laptop)
    assert [device.files_holding("zanzibar") for device in (laptop, desktop, old_copy)] == [[]] * 3


def test_erasure_and_removal_work_when_the_account_is_full(tmp_path):
    with Household(tmp_path, quota=Quota(account_bytes=20_000)) as house:
        laptop, desktop = house.laptop, house.pair("desktop")
        id = laptop.save("The word is zanzibar")
        settle(laptop, desktop)
        laptop.save("Too much", "x" * 30_000)
        laptop("erase", id, "--yes")
        assert "quota" in laptop.error("sync", "now")["code"]
        waiting = laptop.pool()  # The large memory, and the tombstone behind it.
        assert (waiting["waiting"], waiting["waiting_erasures"]) == (2, 0)
        desktop.sync()
        assert desktop.files_holding("zanzibar") == []
        laptop("device", "remove", "desktop", "--yes")


@pytest.mark.parametrize("emptied", [False, True])
def test_a_relay_that_lost_data_is_refilled_and_erasures_hold(house, laptop, emptied):
    erased = laptop.save("The word is zanzibar")
    laptop.sync()
    ciphertext, snapshot = payloads(laptop)[-1], house.snapshot_relay()
    desktop = house.pair("desktop")
    laptop("erase", erased, "--yes")
    laptop.save("Use WAL")
    settle(laptop, desktop)
    house.site.skew = 86_400  # The desktop's invite has long expired.
    house.restore_relay(None if emptied else snapshot)
    if emptied:
        assert "sync enrol" in desktop.error("sync", "now")["hint"]
        house.enrol(desktop)
    assert desktop.sync()["head"] == laptop.sync()["head"]
    assert ciphertext not in house.relay_bytes()
    assert house.pair("tablet").titles() == ["Use WAL"]


def test_payloads_that_the_refiller_lacked_come_from_another_device(house, laptop, desktop):
    laptop.save("Use WAL")
    laptop.sync()
    house.proxy.hide_payloads = True
    desktop.sync()
    house.restore_relay()
    house.enrol(desktop)
    house.proxy.behave()
    assert desktop.sync()["set_aside"]
    laptop.sync()
    assert (desktop.sync()["set_aside"], desktop.titles()) == ([], ["Use WAL"])


def test_a_fork_halts_and_repair_loses_no_memory_erasure_or_removal(house, laptop, desktop):
    stolen, erased = house.pair("stolen"), laptop.save("The word is zanzibar")
    settle(laptop, desktop, stolen)
    snapshot = house.snapshot_relay()
    laptop("device", "remove", "stolen", "--yes")
    laptop("erase", erased, "--yes")
    laptop.save("On the lost branch")
    laptop.sync()

    house.restore_relay(snapshot)
    desktop.save("On the new branch")
    desktop.sync()
    accomplice = house.pair("accomplice", inviter=stolen)
    laptop.save("Written while halted")
    assert laptop.error("sync", "now")["code"] == "diverged"
    assert laptop.error("sync", "repair")["code"] == "confirmation_required"
    assert laptop("sync", "repair", "--yes")["forked"]

    settle(laptop, desktop)
    assert laptop.names() == desktop.names() == ["laptop", "desktop"]
    assert sorted(desktop.titles()) == [
        "On the lost branch",
        "On the new branch",
        "Written while halted",
    ]
    assert desktop.files_holding("zanzibar") == []
    for thief in (stolen, accomplice):
        assert thief.error("sync", "now")["code"] == "removed"
        assert thief.files_holding("branch") != []
        assert thief.files_holding("lost branch") == thief.files_holding("halted") == []
    laptop.assert_sound()


def test_a_device_that_joined_on_a_lost_branch_pairs_again(house, laptop, desktop):
    snapshot = house.snapshot_relay()
    tablet = house.pair("tablet")
    tablet.save("From the tablet")
    tablet.sync()
    house.restore_relay(snapshot)
    desktop.save("On the new branch")
    desktop.sync()
    assert "pair" in tablet.error("sync", "repair", "--yes")["hint"]
    house.pair(tablet, inviter=desktop)
    assert len(desktop.titles()) == len(tablet.titles()) == 2


@pytest.mark.parametrize("old_is_up", [True, False])
def test_a_pool_moves_to_another_relay(house, laptop, desktop, old_is_up):
    old_kit = laptop.new_file(house.kit.read_text())
    desktop.save("Sent to the old relay")
    desktop.sync()
    house.proxy.down = not old_is_up
    if not old_is_up:
        laptop, desktop = desktop, laptop
    with Site(laptop.folder("new-relay")) as new:
        token = laptop.new_file(encode_token(new.relay.issue_token()))
        result = laptop("sync", "enrol", new.relay.url, "--token-file", token, "--yes")
        assert result["others_told"] is old_is_up
        if not old_is_up:
            desktop("sync", "enrol", new.relay.url, "--yes")
        laptop.save("Sent to the new relay")
        settle(laptop, desktop)
        assert desktop.pool()["relay"] == new.relay.url
        assert len(desktop.titles()) == 2
        bare = house.device("bare")
        bare(*bare.recovering(old_kit if old_is_up else house.kit))
        assert bare.view() == laptop.view()


def test_an_erasure_that_was_not_yet_sent_outlives_backups_from_before_its_memory(laptop, desktop):
    laptop("ledger", "backup", backup := laptop.new_file())
    id = laptop.save("The word is zanzibar")
    settle(laptop, desktop)
    laptop("erase", id, "--yes")
    for _ in range(2):
        laptop("ledger", "restore", backup, "--yes")
    settle(laptop, desktop)
    assert laptop.files_holding("zanzibar") == desktop.files_holding("zanzibar") == []


def test_repair_reissues_an_erasure_of_something_that_this_device_never_held(
    house, laptop, desktop
):
    tablet, snapshot = house.pair("tablet"), house.snapshot_relay()
    id = desktop.save("The word is zanzibar")
    unsent = house.clone(desktop, "copy")
    desktop.sync()
    desktop("erase", id, "--yes")
    settle(desktop, laptop)
    house.restore_relay(snapshot)
    unsent.save("So that the histories differ")
    tablet.save("From the tablet")
    settle(tablet, unsent)
    assert tablet.search("zanzibar")
    laptop("sync", "repair", "--yes")
    tablet.sync()
    assert laptop.files_holding("zanzibar") == tablet.files_holding("zanzibar") == []


def test_repair_sends_nothing_again_of_a_device_that_the_other_history_removed(
    house, laptop, desktop
):
    stolen, snapshot = house.pair("stolen"), house.snapshot_relay()
    stolen.save("Planted by the thief")
    settle(stolen, laptop)
    house.restore_relay(snapshot)
    desktop("device", "remove", "stolen", "--yes")
    laptop("sync", "repair", "--yes")
    settle(laptop, desktop)
    assert desktop.titles() == []
