"""A member's removal or demotion holds through a relay that is down or restored."""

import re

import pytest

from tests.support.teams import joining, meet, roles


def without_ids(text):
    return re.sub(r" \([0-9a-f]{12}\)", "", text)


def fork(office, snapshot, writer):
    office.restore_relay(snapshot)
    office.share(writer, "Forks")
    writer.sync()


def test_a_repair_demotes_and_revokes_again_and_its_plan_lists_every_change(office, ana, cleo):
    ben, code = office.admit("ben", "admin"), office.code()
    hers = office.share(ana, "Hers")
    meet(ana, ben, cleo)
    snapshot = office.snapshot_relay()
    ana("member", "role", "Ben", "writer")
    ana("member", "invite", "--revoke")
    office.admit("dan")
    fork(office, snapshot, ben)
    ben("erase", hers, "--yes")
    ben("member", "role", "Cleo", "admin", "--yes")
    friend = office.device("friend")
    friend(*joining(friend, office.code(by=ben)))
    meet(ben, friend)

    plan = without_ids(ana.cli("sync", "repair")[2])
    for change in (
        "make Ben a writer",
        "make Cleo a writer",
        "revoke a code",
        f"remove {friend('identity', 'show')['member'][:12]}",
        "leave out Dan",
        "ignore the erasure of 1 event",
    ):
        assert change in plan
    ana("sync", "repair", "--yes")
    meet(ana, cleo)
    assert roles(cleo) == {"Ana": "admin", "Ben": "writer", "Cleo": "writer"}
    assert sorted(ana.titles()) == sorted(cleo.titles()) == ["Forks", "Hers"]
    late = office.device("late")
    assert late.error(*joining(late, code))["code"] == "code_refused"


def test_a_late_repair_leaves_a_member_who_was_invited_back(office, ana, ben, cleo):
    meet(ana, ben, cleo)
    snapshot = office.snapshot_relay()
    ana("member", "remove", "Cleo", "--yes")
    ben.sync()
    fork(office, snapshot, cleo)
    ana("sync", "repair", "--yes")
    office.admit(cleo)
    office.share(cleo, "After her return")
    cleo.sync()
    ben("sync", "repair", "--yes")
    assert (ben.titles(), "Cleo" in roles(ben)) == (["After her return"], True)


def test_an_admin_who_stepped_down_on_the_lost_history_can_name_her_successor_again(
    office, ana, ben, cleo
):
    meet(ana, ben, cleo)
    snapshot = office.snapshot_relay()
    ana("member", "role", "Ben", "admin", "--yes")
    ana("member", "role", "Ana", "writer", "--yes")
    ben.sync()
    fork(office, snapshot, cleo)
    for device in (ben, ana):
        assert device.error("sync", "repair", "--yes")["code"] == "removal_missing"
    ana("member", "role", "Ben", "admin", "--yes")
    meet(ben, ana)
    assert roles(ben) == {"Ana": "writer", "Ben": "admin", "Cleo": "writer"}


@pytest.mark.parametrize(
    ("words", "field", "shown"),
    [
        (("member", "remove", "Ben"), "pending_removals", "Ben"),
        (("member", "role", "Ben", "reader"), "pending_changes", "make Ben a reader"),
        (("member", "invite", "--revoke"), "pending_changes", "revoke a code"),
    ],
)
def test_a_withdrawal_is_pending_while_the_relay_is_down(office, ana, ben, words, field, shown):
    office.code()
    office.proxy.down = True
    error = ana.error(*words, *["--yes"] * (words[1] != "invite"))
    assert (error["code"], "pending" in error["hint"]) == ("relay_down", True)
    assert [*map(without_ids, office.state_on(ana)[field])] == [shown]
    assert shown in without_ids(ana.cli("sync", "status")[1])
    assert shown in without_ids(ana("member", "list")["pending"][0])
    office.share(ana, "The next memory")
    office.proxy.behave()
    ana.sync()
    ben.cli("sync", "now")
    listed = ana("member", "list")
    assert (office.state_on(ana)[field], listed["pending"]) == ([], [])
    assert (ben.titles(), roles(ana).get("Ben"), listed["open_invites"]) == {
        "remove": ([], None, 1),
        "role": (["The next memory"], "reader", 1),
        "invite": (["The next memory"], "writer", 0),
    }[words[1]]


def test_what_a_member_shared_before_a_pending_removal_stays_and_they_can_return(office, ana, ben):
    office.share(ben, "Shared in good time")
    ben.sync()
    office.proxy.down = True
    ana.error("member", "remove", "Ben", "--yes")
    office.proxy.behave()
    ana.sync()
    meet(office.admit(ben), ana)
    assert (ana.titles(), "Ben" in roles(ana)) == (["Shared in good time"], True)


def test_a_pending_removal_of_a_device_reaches_the_team_first(office, ana, ben):
    desktop = office.pair("desktop")
    meet(ana, desktop)
    office.proxy.down = True
    ana.error("device", "remove", "desktop", "--yes")
    assert office.state_on(ana)["pending_removals"] == ["desktop"]
    office.share(ana, "Not for the desktop")
    office.proxy.behave()
    with office.link(ana) as team:  # Its worker may run before the personal pool's.
        team.round()
    desktop.cli("sync", "now")
    ben.sync()
    assert (desktop.titles(), ben.titles()) == ([], ["Not for the desktop"])


def test_whoever_a_device_invites_while_its_removal_is_pending_is_removed_with_it(office, ana):
    desktop, friend = office.pair("desktop"), office.device("friend")
    meet(ana, desktop)
    office.proxy.down = True
    ana.error("device", "remove", "desktop", "--yes")
    office.proxy.behave()
    friend(*joining(friend, office.code(by=desktop)))
    meet(desktop, friend)
    office.share(ana, "Not for the friend")
    ana.sync()
    friend.cli("sync", "now")
    assert (friend.titles(), roles(ana)) == ([], {"Ana": "admin"})


def test_restoring_a_newer_backup_withdraws_nothing(office, ana, ben):
    ana("ledger", "backup", older := ana.new_file())
    ana("member", "role", "Ben", "admin", "--yes")
    ana("ledger", "backup", newer := ana.new_file())
    for backup in (older, newer):
        ana("ledger", "restore", backup, "--yes")
    ana.sync()
    assert roles(ana)["Ben"] == "admin"


def test_a_member_whom_a_restored_relay_forgot_can_be_invited_again(office, ana):
    cleo, snapshot = office.admit("cleo"), office.snapshot_relay()
    ben = office.admit("ben")
    fork(office, snapshot, cleo)
    ana("sync", "repair", "--yes")
    assert "Ben" in roles(office.admit(ben))


def test_a_removal_that_can_no_longer_be_made_holds_events_until_it_is_given_up(office, ana, cleo):
    ben = office.admit("ben", "admin")
    office.proxy.down = True
    ben.error("member", "remove", "Cleo", "--yes")
    office.proxy.behave()
    ana("member", "role", "Ben", "writer")
    office.share(ben, "Held")
    assert ben.error("sync", "now")["code"] == "removal_missing"
    assert ben.error("sync", "repair", "--yes")["code"] == "removal_missing"
    cleo.sync()
    assert cleo.titles() == []
    ben("sync", "repair", "--give-up", "--yes")
    cleo.sync()
    assert cleo.titles() == ["Held"]


@pytest.mark.parametrize("knows", [False, True])
def test_a_removed_device_cannot_take_its_owner_out_of_a_team(office, ana, knows):
    desktop = office.pair("desktop")
    meet(ana, desktop)
    ana("device", "remove", "desktop", "--yes")
    if knows:
        _, out, err = desktop.cli("sync", "now")
        assert "pool leave" not in out + err + desktop.cli("sync", "status")[1]
    assert "device join" in desktop.error("pool", "leave", "--yes")["hint"]
    office.pair(desktop)
    meet(ana, desktop)
    for device in (ana, desktop):
        assert [pool["role"] for pool in device("pool", "list")["pools"]] == ["admin"]


def test_a_member_who_returns_with_any_new_key_has_a_new_seat(office, ana):
    ben = office.admit("ben", enrolling=True)
    id = office.share(ben, "His")
    meet(ben, ana)
    ana("member", "remove", "Ben", "--yes")
    tablet = office.device("tablet")
    tablet(*tablet.recovering(ben.home / "lorelog-recovery-kit.txt"))
    office.admit(tablet)
    assert tablet("erase", id, "--yes")["pools"][-1]["refused"] == 1
    ana.sync()
    assert ana.titles() == ["His"]
