"""One process changes the identity or the ledger while another waits, at a prompt or a lock."""

import pytest

from identity.codes import decode_code, encode_token
from ledger.errors import LorelogError
from lorelog.store import identity_file
from lorelog.sync import code_files, create_identity
from lorelog.sync.create_identity import NewDevice
from lorelog.sync.join_identity import JoiningDevice
from relay.client.outbox import Outbox
from tests.support.devices import FILE_STORE, settle
from tests.support.relays import Site, fails


def test_a_kit_that_is_replaced_during_enrolment_reaches_the_relay(house):
    device, old = house.device("device"), house.folder / "old.txt"
    device("identity", "init", "--name", "device", *FILE_STORE, "--kit", old)
    with device.link(pull=False) as link:
        house.enrol(device)
        create_identity.replace_kit(
            link, code_files.open_kit(old, str), new := device.new_file(), None
        )
    assert device.pool()["relay"] == house.proxy.url
    bare = house.device("bare")
    bare(*bare.recovering(new))


def test_a_waiting_command_goes_on_at_the_relay_that_another_chose(house, laptop):
    with laptop.link() as link, Site(laptop.folder("second")) as second:
        house.proxy.down = True
        token = laptop.new_file(encode_token(second.relay.issue_token()))
        laptop("sync", "enrol", second.relay.url, "--token-file", token, "--yes")
        link.round()
        assert laptop.pool()["state"] == "synced"


def test_a_waiting_command_stops_when_the_device_has_a_new_key(house, laptop, desktop):
    with desktop.link() as link:
        laptop("device", "remove", "desktop", "--yes")
        house.pair(desktop)
        with fails("identity_changed"):
            link.round()
    assert desktop.pool()["state"] == "synced"


def test_an_identity_that_is_made_while_join_asks_is_not_overwritten(house, laptop):
    device = house.device("device")
    code = decode_code(code_files.read(laptop.home / laptop.invite()), "device")
    with device.store() as store:
        newcomer = JoiningDevice(store, device.vault(), NewDevice("device", "file"), code, None)
        made = device("identity", "init", "--name", "device", *FILE_STORE)
        with pytest.raises(LorelogError, match="another identity"):
            newcomer.join(lambda *_: None)
    assert identity_file.require(device.paths).pool.hex() == made["pool"]


def test_a_restore_in_the_middle_of_a_round_hides_nothing_from_the_outbox(laptop, desktop):
    laptop("ledger", "backup", backup := laptop.new_file())
    for number in range(3):
        laptop.save(f"Before the restore {number}")
    with laptop.link() as link:
        outbox = Outbox(link.chain, link.replica.local)
        laptop("ledger", "restore", backup, "--yes")
        outbox.note_empty()
    laptop.save("After the restore")
    settle(laptop, desktop)
    assert "After the restore" in desktop.titles()
