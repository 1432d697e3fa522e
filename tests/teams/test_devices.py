"""A person's devices and kit in their teams, and relays that are down, restored or left."""

import pytest

from identity.codes import encode_token
from tests.support.relays import Site
from tests.support.teams import meet, roles
from tests.sync.test_services import pair


def device_counts(device):
    return [member["devices"] for member in device("member", "list")["members"]]


def test_a_new_device_gets_the_pools_and_a_removed_one_loses_them(office, ana, ben):
    ana("pool", "bind", "--yes")
    id = ana.save("From her laptop")
    office.share(ben, "From Ben")
    meet(ben, ana)
    pair(ana, desktop := office.device("desktop"))
    assert desktop.view() == ana.view()
    assert desktop("recall", "get", id)["shared_by"] is None
    desktop("recall", "edit", id, "--title", "From her desktop")
    meet(desktop, ana, ben)
    assert (sorted(ben.titles()), device_counts(ben)) == (["From Ben", "From her desktop"], [2, 1])

    assert ana("device", "remove", "desktop", "--yes")["pending"] == []
    office.share(ben, "After the removal")
    meet(ben, ana)
    assert desktop.error("sync", "now")["code"] == "removed"
    assert (desktop.files_holding("After the removal"), device_counts(ben)) == ([], [1, 1])


@pytest.fixture
def abroad(office, tmp_path):
    """Dan is enrolled on a relay of his own, and is in Ana's team."""
    (tmp_path / "second").mkdir()
    with Site(tmp_path / "second") as site:
        dan = office.admit("dan")
        token = dan.new_file(encode_token(site.relay.issue_token()))
        dan("sync", "enrol", site.relay.url, "--token-file", token, "--yes")
        dan.relay_url = site.relay.url
        yield dan


def test_a_removal_is_pending_while_a_teams_relay_is_down(office, ana, abroad):
    tablet = office.pair("tablet", inviter=abroad)
    meet(abroad, tablet)
    office.proxy.down = True
    (pending,) = abroad("device", "remove", "tablet", "--yes")["pending"]
    assert (pending["pool"], office.state_on(abroad)["pending_removals"]) == (
        office.pool,
        ["tablet"],
    )
    abroad.save("Goes on")
    result = abroad("sync", "now", status=1)
    assert [pool["state"] for pool in result["pools"]] == ["synced", "failing"]
    office.proxy.behave()
    meet(abroad, ana)
    assert (office.state_on(abroad)["pending_removals"], device_counts(ana)) == ([], [1, 1])


def test_an_old_kit_is_retired_in_a_team_once_its_relay_is_back(office, ana, abroad):
    old, new = abroad.home / "lorelog-recovery-kit.txt", abroad.new_file()
    office.proxy.down = True
    assert abroad("identity", "replace-kit", "--kit", old, "--out", new, "--yes")["pending"]
    office.proxy.behave()
    assert office.state_on(abroad)["old_kit"]
    assert abroad("identity", "replace-kit", "--kit", old)["pending"] == []
    assert not office.state_on(abroad)["old_kit"]
    office.share(ana, "For the new kit")
    ana.sync()
    bare = office.device("bare")
    bare(*bare.recovering(new), "--all-lost")
    assert bare.titles() == ["For the new kit"]


def test_the_kit_brings_back_a_teams_history_and_its_admin(office, ana, ben, cleo):
    hers = office.share(ana, "Hers")
    ana("member", "remove", "Cleo", "--yes")
    office.share(ben, "His")
    meet(ben, ana)
    bare = office.device("bare")
    bare(*bare.recovering(office.kit), "--all-lost")
    assert bare.view() == ana.view()
    assert bare("pool", "unpublish", hers, "--yes")["unpublished"] == 1
    bare("member", "role", "Ben", "reader")
    assert ana.error("sync", "now")["code"] == "removed"
    assert office.state_on(ana)["state"] == "removed"


def test_an_emptied_relay_gets_the_team_back_without_what_was_erased(office, ana, ben):
    office.share(ben, "Kept")
    ben("erase", office.share(ben, "Erased zanzibar"), "--yes", "--offline")
    erased_later = office.share(ana, "Later zanzibar")
    meet(ana, ben)
    ana("erase", erased_later, "--yes")
    office.restore_relay()
    assert ben.error("sync", "now")["code"] == "unknown_pool"
    office.enrol(ana)
    meet(ana, ben)
    cleo = office.admit("cleo")
    assert (cleo.titles(), ben.files_holding("zanzibar")) == (["Kept"], [])


def test_after_a_rollback_nothing_is_sent_until_a_lost_removal_is_made_again(
    office, ana, ben, cleo
):
    meet(ana, ben, cleo)
    snapshot = office.snapshot_relay()
    ana("member", "remove", "Cleo", "--yes")
    office.share(ben, "Not for Cleo")
    meet(ben, ana)
    office.restore_relay(snapshot)
    office.share(cleo, "Written on the old history")
    cleo.sync()
    assert ben.error("sync", "now")["code"] == "diverged"
    assert ben.error("sync", "repair", "--yes")["code"] == "removal_missing"
    cleo.sync()
    assert ana("sync", "repair", "--yes")["forked"]
    meet(ben, ana)
    assert roles(ben) == {"Ana": "admin", "Ben": "writer"}
    assert cleo.error("sync", "now")["code"] == "removed"
    assert cleo.files_holding("Not for Cleo") == []
    hits = office.admit("dan")("recall", "list")["memories"]
    assert ("Not for Cleo", "Ben") in [(hit["title"], hit["shared_by"]) for hit in hits]


def test_an_admin_moves_the_pool_and_members_follow(office, ana, ben, abroad):
    assert abroad.error("pool", "move", abroad.relay_url, "--yes")["code"] == "not_allowed"
    ana("member", "role", "Dan", "admin", "--yes")
    abroad.sync()
    assert abroad("pool", "move", abroad.relay_url, "--yes")["others_told"]
    ben.sync()
    office.proxy.down = True
    office.share(ben, "Through the new relay")
    ben.error("sync", "now")  # His own pool is still at the old relay.
    abroad.sync()
    assert abroad.titles() == ["Through the new relay"]
    assert ben("sync", "enrol", abroad.relay_url, "--yes")["kit_updated"]
    meet(ben, abroad)


def test_what_a_device_without_the_pools_copy_does_reaches_the_team(office, ana, ben):
    def seen():
        found = ben("recall", "list", "--all")["memories"]
        return {memory["title"]: (memory["state"], memory["done"]) for memory in found}

    desktop = office.pair("desktop")
    todo = ana.save("Todo", kind="todo")
    back, gone = ana.save("Back"), ana.save("Gone")
    meet(ana, desktop)
    ana("pool", "publish", todo, back, gone, "--yes")
    meet(ana, ben)
    for verb, id in (("retract", back), ("retract", gone), ("restore", gone)):
        ana("recall", verb, id)
    meet(ana, ben)
    with desktop.link():  # It reads the personal pool alone.
        pass
    assert desktop("recall", "get", todo)["pool"] is None
    for verb, id in (("done", todo), ("restore", back), ("retract", gone)):
        desktop("recall", verb, id)
    meet(desktop, ana, ben)
    assert seen() == {
        "Todo": ("current", True),
        "Back": ("current", False),
        "Gone": ("retracted", False),
    }


def test_recovery_takes_a_lost_device_out_of_the_teams_though_no_event_can_be_sent(
    office, ana, ben
):
    ana("relay", "accounts", "suspend", office.pool, "--database", office.site.database)
    bare = office.device("bare")
    bare(*bare.recovering(office.kit), "--all-lost")
    ben.sync()
    with office.link(ben) as team:
        assert bytes.fromhex(ana("identity", "show")["device"]) in team.replica.roster.removed


def test_repair_and_unpublish_name_a_team_that_they_could_not_reach(office, abroad):
    office.proxy.down = True
    assert [p["pool"] for p in abroad("sync", "repair", "--yes")["pending"]] == [office.pool]
    assert "was not searched" in abroad.cli("pool", "unpublish", "--all", "--yes")[2]
