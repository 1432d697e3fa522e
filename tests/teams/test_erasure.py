"""Erasure in a team's pool, and the notices that it leaves on one's own devices."""

import contextlib
import os

import apsw
import pytest

from identity.entries import Erase
from identity.refusals import Refusal
from ledger.database import Database
from relay.server.options import Quota
from tests.support.teams import Office, meet
from tests.support.transcripts import Claude

SECRET = "zanzibar-4417"


def erase_text(device, *options, text=SECRET):
    return device("erase", "--text-file", device.new_file(text), "--yes", *options)


def notices(device):
    return device("status")["notices"]


def test_one_erase_clears_every_peer_and_it_stays_erased(office, ana, ben, cleo, monkeypatch):
    monkeypatch.setattr(Database.empty_log, "__defaults__", (0.2,))
    id = office.share(ben, f"The word is {SECRET}")
    backup = ben("ledger", "backup", ben.new_file())["path"]
    meet(ben, ana, cleo)
    with contextlib.closing(apsw.Connection(str(cleo.paths.index))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM memories").fetchall()
        reached = ben("erase", id, "--yes")["pools"]
        counts = [(pool["cleared"], pool["pending"], pool["devices"]) for pool in reached]
        assert sorted(counts) == [(1, 0, 0), (1, 0, 2)]
        cleo.sync()
        assert cleo.titles() == []
    ben("ledger", "restore", backup, "--yes")
    newcomer = office.admit("dan")
    meet(ben, ana, cleo, newcomer)
    for device in (ana, ben, cleo, newcomer):
        assert (device.files_holding(SECRET), office.state_on(device)["set_aside"]) == ([], [])
        device.assert_sound()


def test_erase_pulls_first_and_an_admin_reaches_an_original_written_for_the_pool(office, ana, ben):
    office.share(ben, f"Written for the team: {SECRET}")
    older = ben.save(f"His own, published later: {SECRET}")
    ben("pool", "publish", older, "--yes")
    ben.sync()
    assert len(erase_text(ana)["memories"]) == 2
    ben.sync()
    assert (list(ben.view()), len(notices(ben))) == ([older], 1)
    erase_text(ben)
    assert (ben.files_holding(SECRET), notices(ben)) == ([], [])


def test_an_admin_of_one_pool_does_not_reach_an_original_that_another_has_too(office, ana):
    ben = office.admit("ben", enrolling=True)
    id = office.share(ben, f"The word is {SECRET}")
    ben("pool", "publish", id, "--pool", ben("pool", "create", "ops")["id"], "--yes")
    ben.sync()
    erase_text(ana)
    ben.sync()
    assert (list(ben.view()), len(notices(ben))) == ([id], 1)


def test_an_erasure_reaches_a_restored_ledger_and_the_one_that_it_replaced(office, ana, ben):
    office.share(ben, f"Unsent in his backup: {SECRET}")
    backup = ben("ledger", "backup", ben.new_file())["path"]
    office.share(ana, f"Newer than his backup: {SECRET}")
    meet(ana, ben)
    ben("ledger", "restore", backup, "--yes")
    erase_text(ana)
    ben.sync()
    assert (ben.files_holding(SECRET), len(notices(ben))) == ([], 1)


def test_a_device_that_has_only_the_original_hears_that_an_admin_erased_the_copy(office, ana):
    ben = office.admit("ben", enrolling=True)
    meet(ben, desktop := office.pair("desktop", ben))
    office.share(ben, f"The word is {SECRET}")
    ben.sync()
    erase_text(ana)
    desktop.sync()
    assert len(notices(desktop)) == 1
    erase_text(desktop)
    assert notices(desktop) + desktop.files_holding(SECRET) == []


def test_a_writer_cannot_erase_anothers_memory_for_the_team_and_is_told_so(office, ana, ben):
    id = office.share(ana, f"The word is {SECRET}")
    meet(ana, ben)
    assert ben.error("erase", id, "--yes")["code"] == "not_allowed"
    event = bytes.fromhex(ben("recall", "get", id)["event"])
    with office.link(ben) as team, pytest.raises(Refusal):
        team.commit(lambda batch: batch.add(team.keys, Erase((event,))))
    (reach,) = erase_text(ben)["pools"]
    meet(ben, ana)
    assert (reach["refused"], ben.files_holding(SECRET), list(ana.view())) == (1, [], [id])


def test_an_erase_that_names_an_event_of_another_scope_clears_nothing(office, ana, ben):
    event = office.smuggle(ana, ben, ben.save("His own"))
    with office.link(ana) as team:
        team.commit(lambda batch: batch.add(team.keys, Erase((event,))))
    ben.sync()
    assert ben.titles() == ["His own"]


def test_erasing_a_shared_correction_brings_its_target_back_for_nobody(office, ana, ben):
    ben("recall", "edit", office.share(ben, "Use npm"), "--title", f"Use {SECRET}")
    meet(ben, ana)
    erase_text(ana)
    meet(ana, ben, newcomer := office.admit("dan"))
    assert ana.titles() == ben.titles() == newcomer.titles() == []


def test_erasing_a_project_leaves_what_teammates_know_of_it(office, ana, ben):
    office.share(ana, "Hers")
    office.share(ben, "His")
    meet(ana, ben)
    ana("erase", "--project", ana.project, "--yes")
    meet(ana, ben)
    assert ben.titles() == ["His"]


def test_erase_says_what_it_has_not_reached_and_never_can(office, ana, ben, cleo):
    office.share(ana, f"The word is {SECRET}")
    meet(ana, ben, cleo)
    ana("member", "remove", "Cleo", "--yes")
    office.proxy.down = True
    report = erase_text(ana)
    assert [(r["cleared"], r["pending"], r["leavers"]) for r in report["pools"]] == [
        (0, 1, False),
        (0, 1, True),
    ]
    assert all(
        words in " ".join(report["notes"])
        for words in ("still holds", "not searched", "for good", "rotate")
    )
    assert ana.files_holding(SECRET) == []
    office.proxy.behave()
    meet(ana, ben)
    assert ben.files_holding(SECRET) == []


def test_a_locked_key_does_not_stop_an_erasure_here(office, ana):
    office.share(ana, f"The word is {SECRET}")
    ana.sync()
    (ana.home / "passphrase").write_text("not the right one at all")
    assert all("passphrase" in reach["why_pending"] for reach in erase_text(ana)["pools"])
    assert ana.files_holding(SECRET) == []


def test_a_full_pool_keeps_events_waiting_and_can_still_erase_and_remove(tmp_path):
    with Office(tmp_path, quota=Quota(account_bytes=60_000)) as office:
        ana, ben = office.ana, office.admit("ben")
        first = office.share(ben, f"The word is {SECRET}")
        meet(ben, ana)
        for number in range(60):
            office.share(ben, f"Filler {number}", os.urandom(1500).hex())
            if ben.cli("sync", "now")[0]:
                break
        assert ben.error("sync", "now")["code"] == "quota_full"
        assert office.state_on(ben)["waiting"] == 1
        assert ben("erase", first, "--yes")["pools"][0]["cleared"] == 1
        ana("member", "remove", "Ben", "--yes")
        assert ana.files_holding(SECRET) == []


def test_erasing_a_text_leaves_a_notice_on_each_other_device_until_it_is_answered(office, ana):
    desktop, tablet = office.pair("desktop"), office.pair("tablet")
    meet(ana, desktop, tablet)
    desktop.read(Claude(desktop).prompt(f"Try {SECRET} on the vault"))
    assert [device["name"] for device in erase_text(ana)["other_devices"]] == ["desktop", "tablet"]
    meet(desktop, tablet)
    assert [notice["sender"] for notice in notices(desktop) + notices(tablet)] == ["laptop"] * 2
    assert "erased text" in str(desktop("doctor")["checks"])
    erase_text(desktop, text=SECRET.upper())
    assert tablet("erase", "--dismiss")["dismissed"] == 1
    meet(desktop, tablet, ana)
    assert notices(ana) + notices(desktop) + notices(tablet) + desktop.files_holding(SECRET) == []


def test_a_value_is_redacted_from_then_on_without_being_kept(office, ana):
    desktop = office.pair("desktop")
    assert not erase_text(ana, text="another text")["redacted"]
    assert erase_text(ana, "--redact")["redacted"]
    meet(ana, desktop)
    for device in (ana, desktop):
        device.read(Claude(device).prompt(f"export WORD=x{SECRET.upper()}y; another text"))
        assert (device.files_holding(SECRET), len(device.turns("another text"))) == ([], 1)
