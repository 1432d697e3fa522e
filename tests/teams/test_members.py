"""Joining, roles, removal and leaving."""

import json

import pytest

from identity.encryption import Undecryptable, unseal
from identity.entries import Rotate, decode_entry
from identity.refusals import Refusal
from relay.errors import RelayError
from tests.support.machine import eventually
from tests.support.teams import joining, meet, roles
from tests.support.terminal import converse


def test_a_newcomer_is_asked_about_injecting_and_binding_and_told_to_keep_the_kit(office, ana):
    ben, code = office.device("ben"), ana.new_file()
    inviter = ana.start("member", "invite", "--out", code, "--json")
    eventually(lambda: code.exists() and code.read_text())
    answers = [("Join?", "y"), ("call you?", "Ben B"), ("Inject them?", "y"), ("Bind shop", "y")]
    status, screen = converse(ben, ["member", "join", "--code-file", code], answers)
    assert (status, "only way back" in screen) == (0, True)
    assert json.loads(inviter.communicate(timeout=60)[0])["joined"]["name"] == "Ben B"
    (pool,) = ben("pool", "list")["pools"]
    assert (pool["injected"], [p["name"] for p in pool["projects"]]) == (True, ["shop"])


def test_yes_neither_injects_nor_binds_and_a_token_enrols(office):
    ben = office.device("ben")
    joined = ben(*joining(ben, office.code(enrolling=True)))
    assert [joined[key] for key in ("injected", "bound", "enrolled", "keyed")] == [
        False,
        False,
        True,
        False,
    ]
    assert office.state_on(ben)["state"] == "waiting_for_key"


@pytest.mark.parametrize("fate", ["used", "revoked", "expired", "issuer removed"])
def test_a_dead_code_is_refused_and_makes_no_identity(office, ana, fate):
    issuer = office.admit("ben", "admin")
    code, late = office.code(by=issuer), office.device("late")
    if fate == "used":
        first = office.device("first")
        first(*joining(first, code))
    elif fate == "revoked":
        assert ana("member", "invite", "--revoke")["revoked"] == 1
    elif fate == "expired":
        office.site.skew = 25 * 3600
    else:
        ana("member", "remove", "Ben", "--yes")
    assert late.error(*joining(late, code))["code"] in ("code_refused", "code_expired")
    assert not late.paths.identity.exists()


def test_a_device_code_does_not_join_a_team(office, ana):
    ben = office.device("ben")
    assert ben.error(*joining(ben, ana.invite()))["code"] == "wrong_code_kind"


def test_a_join_or_a_removal_whose_reply_was_lost_is_finished_by_running_it_again(office, ana):
    ben, code = office.device("ben"), office.code()
    office.proxy.lose_replies = 1
    assert ben.error(*joining(ben, code))["code"] == "relay_down"
    id = ben(*joining(ben, code))["member"]
    meet(ana, ben)
    assert roles(ana) == {"Ana": "admin", "Ben": "writer"}
    office.proxy.lose_replies = 1
    assert ana.error("member", "remove", id, "--yes")["code"] == "relay_down"
    assert ana("member", "remove", id, "--yes")["removed"] == id


def test_each_role_is_told_what_it_may_not_do(office, ana, ben):
    reader = office.device("rita")
    reader(*joining(reader, office.code("--role", "reader", "--name", "Rita")))
    office.share(ana, "For all")
    meet(ana, reader, ben)
    assert (reader.titles(), roles(ben)["Rita"]) == (["For all"], "reader")
    for device, words in (
        (reader, ("recall", "save", "--title", "x", "--pool", "shop-team")),
        (reader, ("pool", "bind")),
        (reader, ("pool", "publish", "--all")),
        (ben, ("member", "invite", "--out", ben.new_file())),
        (ben, ("member", "role", "Ben", "admin")),
        (ben, ("member", "remove", "Rita")),
    ):
        assert device.error(*words, "--yes")["code"] == "not_allowed"


def test_a_writer_who_is_demoted_with_a_full_outbox_loses_nothing(office, ana, ben):
    office.share(ben, "Waiting")
    ana("member", "role", "ben", "reader")
    office.share(ana, "Still arrives")
    ana.sync()
    assert ben.error("sync", "now")["code"] == "read_only"
    assert (sorted(ben.titles()), office.state_on(ben)["waiting"]) == (
        ["Still arrives", "Waiting"],
        1,
    )
    ana("member", "role", "ben", "writer")
    meet(ben, ana)
    assert len(ana.titles()) == 2


def test_a_leaver_cannot_open_what_an_offline_writer_sends_after_two_rotations(
    office, ana, ben, cleo
):
    office.share(cleo, "Sent before")
    meet(cleo, ana, ben)
    office.share(cleo, "Never sent")
    office.share(ben, "Written offline")
    with office.link(cleo) as leaver:
        ana("member", "remove", "Cleo", "--yes")
        office.admit("dan")
        meet(ben, ana)
        with office.link(ana) as team:
            roster, handed = team.replica.roster, list(team.chain.entries())[-1]
        entry = decode_entry(handed.entry)
        for key in leaver.replica.keys.values():
            with pytest.raises(Undecryptable):
                unseal(roster, key, entry.signer, entry.op, handed.payload)
        with pytest.raises((RelayError, Refusal)):
            leaver.sync.commit(lambda batch: batch.rotate(leaver.keys))
    assert cleo.error("sync", "now")["code"] == "removed"
    assert (sorted(ana.titles()), cleo.files_holding("offline")) == (
        ["Sent before", "Written offline"],
        [],
    )
    office.admit(cleo)
    meet(cleo, ana)
    assert len(ana.titles()) == len(cleo.titles()) == 3
    assert cleo("pool", "unpublish", "--all", "--yes")["pools"][0]["cleared"] == 2


def test_of_two_admins_who_remove_each_other_the_first_wins(office, ana):
    ben = office.admit("ben", "admin")
    office.proxy.before_append = lambda: ben.start("member", "remove", "Ana", "--yes").communicate()
    assert ana.error("member", "remove", "Ben", "--yes")["code"] == "removed"
    assert roles(ben) == {"Ben": "admin"}


def test_the_last_admin_must_name_another_before_leaving(office, ana, ben):
    ana("pool", "bind", "--yes")
    ana("pool", "inject")
    office.share(ana, "Stays with the team")
    ana.sync()
    assert ana.error("pool", "leave", "--yes")["code"] == "last_admin"
    ana("member", "role", "Ben", "admin", "--yes")
    ana("pool", "leave", "--yes")
    assert (ana("pool", "list")["pools"], ana("config")["prompt_context"]["shared_pools"]) == (
        [],
        [],
    )
    assert ana("recall", "save", "--title", "Hers alone")["pools"] == []
    office.share(ben, "After she left")
    meet(ben, ana)
    assert (roles(ben), len(ben.titles())) == ({"Ben": "admin"}, 2)
    assert ana.files_holding("After she left") == []


def test_someone_who_lost_everything_is_invited_again(office, ana, ben):
    office.share(ben, "Shared before the loss")
    meet(ben, ana)
    ana("member", "remove", "Ben", "--yes")
    assert office.admit("ben-again").titles() == ["Shared before the loss"]


def test_a_reader_who_takes_back_what_waits_syncs_again(office, ana, ben):
    ben("recall", "done", office.share(ben, "Rotate the logs", kind="todo"))
    ana("member", "role", "Ben", "reader")
    assert ben.error("sync", "now")["code"] == "read_only"
    ben("pool", "unpublish", "--all", "--yes")
    ben.sync()
    assert office.state_on(ben)["state"] == "synced"


def test_a_leavers_last_retraction_is_sent_and_a_returner_is_told_of_a_binding(office, ana, ben):
    wrong = office.share(ben, "Use npm")
    meet(ben, ana)
    ben("recall", "retract", wrong)
    ben("pool", "leave", "--yes")
    ana.sync()
    assert ana.titles() == []
    office.admit(ben)("pool", "bind", "--yes")
    ana("member", "remove", "Ben", "--yes")
    assert ben(*joining(ben, office.code()))["bound"]


def test_a_newcomer_without_a_name_or_an_account_gets_along(office, ana):
    ben, code = office.device("ben"), office.code("--name", "Benedict")
    ben("member", "join", "--code-file", code, "--no-enrol", "--no-wait", "--yes")
    meet(ana, ben)
    id = office.share(ben, "His")
    meet(ben, ana)
    assert ana("recall", "get", id)["shared_by"] == "Benedict"
    assert ben.error("device", "invite", "--out", ben.new_file())["code"] == "not_enrolled"
    assert ben("sync", "repair", "--yes")["pools"][0]["error"] is None
    assert ben.cli("pool", "inject")[2] == ""


def test_a_pools_name_is_not_used_twice(ana):
    assert ana.error("pool", "create", "Shop-Team")["code"] == "exists"


def test_a_members_removal_brings_a_new_key_at_once(office, ana, ben):
    ana("member", "remove", "Ben", "--yes")
    with office.link(ana) as team:
        (removed_at,) = {removal.seq for removal in team.replica.roster.removed.values()}
        assert isinstance(team.chain.entry_at(team.replica.roster.seq).op, Rotate)
        assert team.replica.roster.seq == removed_at + 1
