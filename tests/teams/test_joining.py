"""Joining a team: interrupted, repeated, and after a removal."""

from pathlib import Path

from identity.codes import decode_code, encode_token
from lorelog.sync.teams import JoiningMember
from relay.server.options import Quota
from tests.support.relays import Site, rows
from tests.support.teams import Office, joining, meet, roles


def test_a_join_that_fails_after_making_a_kit_says_where_that_is(office):
    ben, code = office.device("ben"), office.code()
    office.proxy.lose_replies = 9
    status, _, said = ben.cli(*joining(ben, code))
    assert status == 1
    assert str(ben.home / "lorelog-recovery-kit.txt") in said


def test_a_typed_relay_is_kept_in_its_usual_form(office):
    ben = office.device("ben")
    ben(*joining(ben, office.code()), "--relay", f"{office.proxy.url.removeprefix('http://')}/")
    assert office.state_on(ben)["relay"] == office.proxy.url


def test_a_used_code_does_not_lead_back_to_a_relay_that_the_pool_has_left(office, ana, tmp_path):
    ben, code = office.device("ben"), office.code()
    ben(*joining(ben, code))
    meet(ana, ben)
    (tmp_path / "second").mkdir()
    with Site(tmp_path / "second") as site:
        token = ana.new_file(encode_token(site.relay.issue_token()))
        ana("sync", "enrol", site.relay.url, "--token-file", token, "--yes")
        ana("pool", "move", site.relay.url, "--yes")
        meet(ana, ben)
        ben(*joining(ben, code))
        assert office.state_on(ben)["relay"] == site.relay.url


def test_the_other_device_of_someone_invited_back_waits_to_be_added(office, ana):
    """Were it told that it is removed, its service would never ask again."""
    ben = office.admit("ben", enrolling=True)
    tablet = office.pair("tablet", inviter=ben)
    meet(ana, ben, tablet)
    ana("member", "remove", "Ben", "--yes")
    assert tablet.error("sync", "now")["code"] == "removed"

    code = office.code()
    with ben.link() as link:
        JoiningMember(link.store, decode_code(Path(code).read_text(), "member"), None).join(
            link, "Ben"
        )
        link.round()
    assert tablet.error("sync", "now")["code"] == "not_added"
    assert office.state_on(tablet)["state"] == "not_added"
    office.share(ana, "Welcome back")
    for device in (ben, ana, tablet):
        device.sync()
    assert tablet.titles() == ["Welcome back"]


def test_the_last_member_leaves_no_code_that_nobody_would_answer(office, ana):
    ben, code = office.device("ben"), office.code()
    ana("pool", "leave", "--yes")
    assert ben.error(*joining(ben, code))["code"] == "code_refused"


def test_a_default_invite_is_enough_to_pair_a_device_and_to_recover(office, ana, ben):
    ben.save("His own")
    office.share(ana, "The team's")
    tablet = office.pair("tablet", inviter=ben)
    meet(ana, ben, tablet)
    spare = office.device("spare")
    spare(*spare.recovering(ben.home / "lorelog-recovery-kit.txt"))
    assert sorted(tablet.titles()) == sorted(spare.titles()) == ["His own", "The team's"]
    assert ana.titles() == ["The team's"]


def test_a_members_own_pool_comes_back_after_the_relay_lost_everything(office, ana, ben):
    ben.save("His own")
    ben.sync()
    office.restore_relay()
    office.enrol(ana)
    meet(ana, ben)
    spare = office.device("spare")
    spare(*spare.recovering(ben.home / "lorelog-recovery-kit.txt"))
    assert spare.titles() == ["His own"]


def test_a_kit_is_not_praised_until_it_works_and_enrolling_later_needs_no_token(office, ana):
    ben = office.device("ben")
    joined = ben(*joining(ben, office.code()), "--no-enrol")
    notes = " ".join(joined["notes"])
    assert not joined["enrolled"] and "do not work" in notes and "only way back" not in notes
    meet(ana, ben)
    assert ben("sync", "enrol", office.proxy.url, "--yes")["kit_updated"]
    assert ben.pool()["state"] == "synced"


def test_a_relay_that_wants_tokens_still_lets_a_member_join(quick_folder):
    with Office(quick_folder, quota=Quota(account_members=0)) as office:
        ben = office.device("ben")
        joined = ben(*joining(ben, office.code()))
        assert not joined["enrolled"] and "relay token" in " ".join(joined["notes"])
        assert office.admit("cleo", enrolling=True).pool()["state"] == "synced"


def test_a_reader_is_told_that_their_name_waits_until_they_can_write(office, ana):
    ben = office.device("ben")
    joined = ben(*joining(ben, office.code("--role", "reader", "--name", "Auditor")))
    assert "will not see the name Ben" in " ".join(joined["notes"])
    meet(ana, ben)
    assert roles(ana) == roles(ben) == {"Ana": "admin", "Auditor": "reader"}
    ana("member", "role", "Auditor", "writer", "--yes")
    meet(ben, ana)
    assert roles(ana) == roles(ben) == {"Ana": "admin", "Ben": "writer"}


def test_creating_a_pool_again_after_a_lost_reply_makes_no_second(office, ana):
    office.proxy.unanswered = "/v1/pools"
    assert ana.error("pool", "create", "second")["code"] == "relay_down"
    count = "SELECT count(*) FROM pools"
    assert rows(office.site.database, count) == [(3,)]
    office.proxy.behave()
    office.pool = ana("pool", "create", "second")["id"]
    assert rows(office.site.database, count) == [(3,)]
    office.share(ana, "In the second")
    assert office.admit("ben").titles() == ["In the second"]
    assert ana("pool", "create", "third")["id"] != office.pool
