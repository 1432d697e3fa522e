"""A pool changes its relay, and every device, code and kit ends up at the right one."""

from identity.codes import encode_token
from ledger.event import PERSONAL, Draft
from ledger.kinds import PoolMoved
from tests.support.devices import FILE_STORE, settle


def certificate(site):
    return ["--certificate", site.database.with_name("relay.crt")] if site.relay.pin else []


def move(device, site):
    token = device.new_file(encode_token(site.relay.issue_token()))
    url = site.relay.url
    return device("sync", "enrol", url, "--token-file", token, *certificate(site), "--yes")


def test_a_newcomer_is_not_sent_to_a_relay_that_was_left_while_it_was_down(house, laptop, site):
    second, third = site("second"), site("third")
    move(laptop, second)
    second.relay.stop()
    move(laptop, third)
    assert house.pair("tablet").pool()["relay"] == third.relay.url
    bare = house.device("bare")
    assert bare(*bare.recovering(house.kit))["relay"] == third.relay.url


def test_a_new_identity_does_not_follow_the_moves_of_the_one_before(house, laptop, site):
    move(laptop, site("second"))
    laptop.paths.identity.unlink()
    laptop("identity", "init", "--name", "laptop", *FILE_STORE, "--kit", laptop.new_file())
    house.enrol(laptop)
    assert laptop.sync()["relay"] == house.proxy.url


def test_a_pool_can_move_back(house, laptop, desktop, site):
    move(laptop, site("second"))
    settle(laptop, desktop)
    desktop("sync", "enrol", house.proxy.url, "--yes")
    settle(laptop, desktop)
    assert laptop.pool()["relay"] == desktop.pool()["relay"] == house.proxy.url


def test_a_thiefs_move_blocks_no_recovery_and_binds_nobody_after_its_removal(
    house, laptop, desktop, site
):
    move(house.pair("stolen"), hideout := site("hideout"))
    hideout.relay.stop()
    bare = house.device("bare")
    assert f"--relay {house.proxy.url}" in bare.error(*bare.recovering(house.kit))["hint"]
    bare(*bare.recovering(house.kit), "--relay", house.proxy.url, "--lost", "stolen")
    assert desktop.sync()["relay"] == house.proxy.url


def test_a_writer_that_loses_its_turn_to_a_move_writes_to_the_new_relay(
    house, laptop, desktop, site
):
    second = site("second")
    token = laptop.new_file(encode_token(second.relay.issue_token()))

    def move_meanwhile():
        laptop.start("sync", "enrol", second.relay.url, "--token-file", token, "-y").communicate()

    desktop.save("From the desktop")
    house.proxy.before_append = move_meanwhile
    desktop.sync()
    laptop.save("From the laptop")
    settle(laptop, desktop)
    assert len(laptop.titles()) == 2


def test_a_move_to_what_is_no_address_is_ignored(house, laptop, desktop):
    with laptop.link() as link:
        word = PoolMoved(relay="http://relay.invalid/\x1b[2J", device=link.keys.public)
        link.store.append([Draft(word, PERSONAL)])
        link.sync.push()
    assert desktop.sync()["relay"] == house.proxy.url


def test_a_kit_works_with_another_relay_whether_or_not_either_is_pinned(house, laptop, site):
    unpinned_kit = laptop.new_file(house.kit.read_text())
    move(laptop, second := site("second", tls=True))
    pinned_kit = laptop.new_file(house.kit.read_text())
    one, two = house.device("one"), house.device("two")
    one(*one.recovering(unpinned_kit), "--relay", second.relay.url, *certificate(second))
    move(laptop, third := site("third"))
    two(*two.recovering(pinned_kit), "--relay", third.relay.url)
    assert two.names() == ["laptop", "one", "two"]


def test_a_device_that_wrote_to_the_old_relay_can_follow_when_that_is_gone(
    house, laptop, desktop, site
):
    desktop.save("Only the old relay had this")
    desktop.sync()
    house.proxy.down = True
    move(laptop, second := site("second"))
    assert "bring 1 event" in desktop.cli("sync", "enrol", second.relay.url, "--yes")[2]
    settle(desktop, laptop)
    assert laptop.titles() == ["Only the old relay had this"]


def test_a_repair_follows_a_move_that_is_early_in_the_relays_history(house, laptop, desktop, site):
    snapshot = house.snapshot_relay()
    for number in range(5):
        laptop.save(f"Lost by the relay {number}")
    move(laptop, site("second"))
    laptop("sync", "enrol", house.proxy.url, "--yes")
    house.restore_relay(snapshot)
    move(desktop, third := site("third"))
    laptop("sync", "repair", "--yes")
    settle(laptop, desktop)
    assert (laptop.pool()["relay"], len(desktop.titles())) == (third.relay.url, 5)
