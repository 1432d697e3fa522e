import shutil
import textwrap
from pathlib import Path

import pytest

from identity.encryption import Undecryptable, unseal
from identity.entries import decode_entry
from identity.refusals import Refusal
from relay.errors import RelayError
from tests.support.devices import FILE_STORE, settle
from tests.support.faulty import failing_at_each_commit
from tests.support.terminal import converse


def is_untouched(device):
    with device.store() as store:
        chains = store.ledger.database.value("SELECT count(*) FROM entries")
    return chains == 0 and {p.name for p in device.paths.data.glob("keys/*")} <= {"ledger.key"}


def test_two_commands_and_one_code_pair_a_device_and_both_ends_show_it(house, laptop):
    laptop.save("From the laptop")
    desktop, code = house.device("desktop"), house.folder / "code.txt"
    desktop.save("From the desktop")
    inviter = laptop.start("device", "invite", "--out", code)
    while "Waiting" not in inviter.stderr.readline():
        assert inviter.poll() is None
    assert code.stat().st_mode & 0o777 == 0o600
    arguments = ["device", "join", "--name", "desktop", *FILE_STORE]
    status, screen = converse(
        desktop, arguments, [("Code", code.read_text().strip()), ("Join?", "y")]
    )
    said = inviter.communicate(timeout=30)[0]
    pool = laptop.pool()["id"][:12]
    assert (status, inviter.returncode) == (0, 0)
    assert "1 memory from this device will be shared" in screen
    assert f"has joined the pool {pool}, with laptop" in screen
    assert "`desktop`" in said
    assert pool in said
    settle(laptop, desktop)
    assert len(laptop.titles()) == len(desktop.titles()) == 2


def test_a_joiner_waits_for_its_key_and_can_neither_read_nor_rotate(house, laptop):
    laptop.save("Secret so far")
    desktop = house.device("desktop")
    assert desktop(*desktop.joining(laptop.invite()))["keyed"] is False
    assert (desktop.sync()["state"], desktop.titles()) == ("waiting_for_key", [])
    assert desktop.error("sync", "repair", "--yes")["code"] == "not_keyed"
    settle(laptop, desktop)
    assert desktop.titles() == ["Secret so far"]


def test_nothing_joins_or_leaves_unasked(house, laptop):
    desktop = house.device("desktop")
    assert desktop.error(*desktop.joining(laptop.invite())[:-1])["code"] == "confirmation_required"
    assert is_untouched(desktop)


def test_a_code_is_read_however_it_was_saved(house, laptop):
    code = Path(laptop.invite())
    wrapped = "\r\n".join(textwrap.wrap(code.read_text().upper(), 40, break_on_hyphens=False))
    code.write_bytes(f"Here it is:\r\n\r\n{wrapped}\r\n".encode("utf-16"))
    desktop = house.device("desktop")
    assert desktop(*desktop.joining(code))["device"]


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (
            lambda house, code: code.write_text(code.read_text()[:60] + code.read_text()[61:]),
            "mistyped_code",
        ),
        (lambda house, code: code.write_text(house.kit.read_text()), "wrong_code_kind"),
        (lambda house, code: setattr(house.site, "skew", 3700), "code_expired"),
        (lambda house, code: house.laptop("device", "invite", "--revoke"), "code_refused"),
        (
            lambda house, code: (other := house.device("first"))(*other.joining(code)),
            "code_refused",
        ),
        (lambda house, code: setattr(house.proxy, "down", True), "relay_down"),
        (
            lambda house, code: (house.folder / "desktop/passphrase").write_text("password1234"),
            "weak_passphrase",
        ),
    ],
    ids=["mistyped", "a kit", "expired", "revoked", "used", "relay down", "weak passphrase"],
)
def test_a_join_that_fails_names_the_cause_and_changes_nothing(house, laptop, spoil, expected):
    code, desktop = Path(laptop.invite()), house.device("desktop")
    spoil(house, code)
    error = desktop.error(*desktop.joining(code))
    assert (error["code"], bool(error["hint"])) == (expected, True)
    assert is_untouched(desktop)


def test_of_two_devices_that_use_one_code_at_once_one_gets_in(house, laptop):
    code, first, second = laptop.invite(), house.device("first"), house.device("second")
    house.proxy.before_append = lambda: first.start(*first.joining(code)).communicate()
    assert second.error(*second.joining(code))["code"] == "code_refused"
    assert is_untouched(second)
    settle(laptop, first)
    assert laptop.names() == ["laptop", "first"]


def test_an_invite_closes_when_it_expires_or_its_issuer_is_removed(house, laptop, desktop):
    laptop.invite("--minutes", 1)
    code = desktop.invite()
    house.site.skew = 120
    laptop.sync()
    assert laptop("device", "list")["open_invites"] == 1
    laptop("device", "remove", "desktop", "--yes")
    tablet = house.device("tablet")
    assert tablet.error(*tablet.joining(code))["code"] == "code_refused"


def test_a_machine_with_another_identity_is_refused_untouched(house, laptop):
    other = house.device("other")
    other("identity", "init", "--name", "other", *FILE_STORE)
    before = other.paths.identity.read_bytes()
    for command in (other.joining(laptop.invite()), other.recovering(house.kit)):
        assert other.error(*command)["code"] == "other_identity"
    assert other.paths.identity.read_bytes() == before


def test_a_join_whose_reply_was_lost_is_finished_by_running_it_again(house, laptop):
    code, desktop = laptop.invite(), house.device("desktop")
    house.proxy.lose_replies = 1
    assert desktop.error(*desktop.joining(code))["code"] == "relay_down"
    desktop(*desktop.joining(code))
    settle(laptop, desktop)
    assert laptop.names() == ["laptop", "desktop"]


@pytest.mark.long
def test_a_join_killed_at_any_step_is_finished_by_running_it_again(house, laptop):
    laptop.save("Use WAL")
    desktop, codes = house.device("desktop"), []

    def fresh_start():
        shutil.rmtree(desktop.paths.data, ignore_errors=True)
        desktop.save("Brought along")
        codes.append(laptop.invite())
        return desktop.joining(codes[-1])

    for _ in failing_at_each_commit(desktop, "kill", fresh_start):
        desktop(*desktop.joining(codes[-1]))
        settle(laptop, desktop)
        assert desktop.view() == laptop.view()
        assert len(laptop.names()) == 1 + len(codes)


def test_an_invite_or_a_removal_killed_at_any_step_is_finished_by_running_it_again(house, laptop):
    for _ in failing_at_each_commit(
        laptop, "kill", lambda: ("device", "invite", "--no-wait", "--out", laptop.new_file())
    ):
        assert laptop.sync()["state"] == "synced"
    ids = []

    def a_device_to_remove():
        ids.append(house.pair(f"old{len(ids)}")("identity", "show")["device"])
        return ("device", "remove", ids[-1], "--yes")

    for _ in failing_at_each_commit(laptop, "kill", a_device_to_remove):
        laptop("device", "remove", ids[-1], "--yes")
        assert laptop.names() == ["laptop"]


def test_a_removed_device_can_read_nothing_newer_and_write_nothing_more(house, laptop, desktop):
    desktop.save("Sent before")
    settle(desktop, laptop)
    desktop.save("Never sent")
    with desktop.link() as thief:
        laptop("device", "remove", "desktop", "--yes")
        laptop.save("After the removal")
        laptop.sync()
        with laptop.link() as link:
            roster, handed = link.replica.roster, list(link.chain.entries())[-1]
        entry = decode_entry(handed.entry)
        for key in thief.replica.keys.values():
            with pytest.raises(Undecryptable):
                unseal(roster, key, entry.signer, entry.op, handed.payload)
        with pytest.raises((RelayError, Refusal)):
            thief.sync.commit(lambda batch: batch.rotate(thief.keys))

    assert desktop.error("sync", "now")["code"] == "removed"
    assert (desktop.pool()["state"], desktop.pool()["waiting"]) == ("removed", 1)
    assert desktop.files_holding("After the removal") == laptop.files_holding("Never sent") == []
    house.pair(desktop)
    assert len(laptop.titles()) == len(desktop.titles()) == 3


def test_of_two_devices_that_remove_each_other_the_first_wins(house, laptop, desktop):
    house.proxy.before_append = lambda: desktop.start(
        "device", "remove", "laptop", "--yes"
    ).communicate()
    assert laptop.error("device", "remove", "desktop", "--yes")["code"] == "removed"
    assert desktop.sync()["devices"] == 1


def test_two_rotations_at_once_both_hold(house, laptop, desktop):
    house.proxy.before_append = lambda: desktop.start("sync", "repair", "--yes").communicate()
    laptop.save("Use WAL")
    laptop("sync", "repair", "--yes")
    settle(laptop, desktop)
    assert desktop.titles() == ["Use WAL"]


def test_a_device_cannot_remove_the_recovery_key_but_can_leave(laptop, desktop):
    with laptop.link() as link:
        (recovery,) = (
            key for key, device in link.replica.roster.devices.items() if device.is_recovery
        )
    assert laptop.error("device", "remove", recovery.hex(), "--yes")["code"] == "not_found"
    desktop("device", "remove", "desktop", "--yes")
    laptop.save("After it left")
    assert (laptop.sync()["devices"], desktop.pool()["state"]) == (1, "removed")


def test_a_few_letters_are_not_taken_for_the_start_of_a_devices_id(laptop, desktop):
    (id,) = (device["id"] for device in laptop("device", "list")["devices"] if not device["this"])
    assert laptop.error("device", "remove", id[:2], "--yes")["code"] == "not_found"
    laptop("device", "remove", id[:4], "--yes")
    assert laptop.names() == ["laptop"]


def test_an_invite_without_a_file_name_writes_a_new_one_outside_the_project(house, laptop):
    files = [Path(laptop("device", "invite", "--no-wait")["file"]) for _ in range(2)]
    assert files[0] != files[1] and {file.parent for file in files} == {laptop.home}
    desktop = house.device("desktop")
    assert desktop(*desktop.joining(files[1]))["device"]


def test_a_devices_removal_brings_a_new_key_at_once(laptop, desktop):
    with laptop.link() as link:
        before = link.replica.roster.epoch
    laptop("device", "remove", "desktop", "--yes")
    with laptop.link() as link:
        assert (link.replica.roster.epoch, link.replica.roster.stale) == (before + 1, False)


def test_a_device_without_the_key_cannot_invite(house, laptop):
    desktop = house.device("desktop")
    desktop(*desktop.joining(laptop.invite()))
    assert desktop.error("device", "invite", "--no-wait")["code"] == "not_keyed"


def test_a_waiting_joiner_says_what_brings_its_key(house, laptop):
    desktop = house.device("desktop")
    words = [word for word in desktop.joining(laptop.invite()) if word != "--no-wait"]
    joiner = desktop.start(*words)
    said = next(line for line in joiner.stderr if "waiting" in line.lower())
    laptop.sync()
    joiner.communicate(timeout=30)
    assert ("`lorelog sync now`" in said, joiner.returncode) == (True, 0)


def test_a_device_named_after_anothers_id_is_not_removed_in_its_place(house, laptop):
    lost = house.pair("tablet")("identity", "show")["device"]
    house.pair(lost[:12])
    error = laptop.error("device", "remove", lost[:12], "--yes")
    assert (error["code"], lost in error["hint"]) == ("ambiguous", True)
    assert laptop("device", "remove", lost, "--yes")["removed"] == lost
