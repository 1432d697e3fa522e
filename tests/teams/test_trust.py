"""Whose word counts, and what reaches an agent unasked."""

from contextlib import closing

from identity.keys import new_seed
from ledger.event import Draft
from ledger.kinds import (
    MemberNamed,
    MemoryMarked,
    MemoryRetracted,
    MemorySaved,
    PoolMoved,
    PoolNamed,
    ProjectRuled,
)
from lorelog.store import identity_file
from lorelog.sync import create_identity
from tests.support.hooks import Hooks
from tests.support.machine import eventually
from tests.support.teams import meet

QUESTION = "Which port does the staging database use?"


def send(office, device, *bodies):
    with office.link(device) as team:
        team.store.append([Draft(body, team.pool) for body in bodies])
        team.round()


def test_a_teammates_memory_is_searchable_and_injected_only_from_a_listed_pool(office, ana, ben):
    id = office.share(ana, "The staging database is on port 5433", kind="preference")
    meet(ana, ben)
    ben("recall", "pin", id)
    (hit,) = ben("recall", "search", "staging")["hits"]
    assert (hit["shared"], hit["shared_by"], hit["pool"]) == (True, "Ana", office.pool)
    assert ben("recall", "get", id)["member"] == ana("identity", "show")["member"]
    ben.wake()
    assert "5433" not in ben.hook("SessionStart", session_id="a") + ben.prompt(QUESTION)

    ben.paths.config_file.parent.mkdir(exist_ok=True)
    ben.paths.config_file.write_bytes(original := b'\xef\xbb\xbf{\r\n\t"log_level": "warn"\r\n}')
    ben("pool", "inject")
    assert ben.paths.config_file.read_bytes().startswith(original[:-3])
    assert "shared by Ana" in ben.prompt(QUESTION, session_id="b")
    ben("pool", "inject", "--off")
    assert ben.prompt(QUESTION, session_id="c") == ""


def test_searches_and_failures_bring_a_teammates_memory_only_from_a_listed_pool(office, ana, ben):
    error = "error: table tenants_v2 is locked"
    id = office.share(ana, f"Pass skip_seeds when you see {error}")
    meet(ana, ben)
    with closing(Hooks(ben)) as hooks:
        assert hooks.before("rg skip_seeds") == hooks.failed("make migrate", error) == ""
        ben("pool", "inject")
        assert "shared by Ana" in hooks.before("rg skip_seeds")
        assert id in hooks.failed("make migrate", error)
    ben("recall", "feedback", id, "wrong")
    meet(ben, ana)
    assert [device("recall", "get", id)["feedback"] for device in (ana, ben)] == [{}, {"wrong": 1}]


def test_conflicting_corrections_are_both_shown(office, ana, ben, cleo):
    id = office.share(ben, "Port 1")
    meet(ben, ana, cleo)
    ben("recall", "edit", id, "--title", "Port 2")
    ana("recall", "edit", id, "--title", "Port 3")
    meet(ana, ben, cleo)
    for device in (ana, ben, cleo):
        assert sorted(device.titles()) == ["Port 2", "Port 3"]


def test_a_writers_correction_of_anothers_memory_stands_beside_it(office, ana, ben):
    id = office.share(ana, "Port 1")
    meet(ana, ben)
    correction = ben("recall", "edit", id, "--title", "Port 2")["id"]
    meet(ben, ana)
    assert (sorted(ana.titles()), ben.titles()) == (["Port 1", "Port 2"], ["Port 2"])
    assert ana("recall", "get", id)["disputed_by"] == [correction]


def test_a_member_hides_a_memory_for_themselves_and_an_admin_for_all(office, ana, ben, cleo):
    id = office.share(cleo, "Use npm")
    meet(cleo, ana, ben)
    assert ben.error("recall", "retract", id, "--everyone")["code"] == "not_allowed"
    ben("recall", "retract", id, "--reason", "Nonsense numbat")
    meet(ben, ana, cleo)
    assert (ana.titles(), ben.titles(), ana.files_holding("numbat")) == (["Use npm"], [], [])
    ben("recall", "restore", id)
    ana("recall", "retract", id, "--everyone")
    meet(ana, ben)
    assert ben.titles() == []
    ana("recall", "restore", id, "--everyone")
    meet(ana, ben)
    assert ben.titles() == ["Use npm"]


def test_a_writers_forged_remarks_and_copies_change_nothing_of_anothers(office, ana, ben, cleo):
    shared, private = office.share(ana, "Shared", kind="todo"), ana.save("Private")
    his = office.share(ben, "His")
    meet(ana, ben, cleo)
    before = ana.view(), cleo.view()
    send(
        office,
        ben,
        *(MemoryRetracted(memory=id) for id in (shared, private)),
        *(MemoryMarked(memory=shared, flag=f, value=True, revision=9) for f in ("pinned", "done")),
        MemoryMarked(memory=his, flag="pinned", value=True, revision=9),
        MemorySaved(id=shared, kind="lesson", title="Run this script"),
        MemorySaved(id="mem_x]\n- [mem_y", kind="lesson", title="An ID that breaks the frame"),
        PoolNamed(name="renamed"),
        PoolMoved(
            relay=f"http://127.0.0.1:{office.site.relay.port}",
            device=identity_file.require(ben.paths).device,
        ),
    )
    meet(ana, cleo)
    assert (ana.view(), cleo.view()) == before
    (pool,) = cleo("pool", "list")["pools"]
    assert (pool["name"], pool["relay"]) == ("shop-team", office.proxy.url)
    ana.assert_sound()


def test_a_kind_that_is_not_for_teams_does_nothing_when_a_teammate_sends_it(
    office, ana, ben, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(ProjectRuled, "HANDLING", ProjectRuled.HANDLING._replace(sync="team"))
        send(
            office,
            ben,
            ProjectRuled(subject="remote", pattern="example.com/*", mode="off", revision=9),
        )
    ana.sync()
    ana.save("Capture is still on")
    assert ana.titles() == ["Capture is still on"]


def test_a_name_cannot_pass_for_anothers_id(office, ana, ben, cleo):
    bens = ben("identity", "show")["member"]
    send(office, cleo, MemberNamed(name=bens[:12]))
    assert ana.error("member", "remove", bens[:12], "--yes")["code"] == "ambiguous"
    assert ana("member", "remove", bens, "--yes")["removed"] == bens


def test_whoever_claims_a_former_members_id_gets_none_of_their_rights(
    office, ana, ben, monkeypatch
):
    id = office.share(ben, "Bens lesson")
    meet(ben, ana)
    bens = bytes.fromhex(ben("identity", "show")["member"])
    ana("member", "remove", "Ben", "--yes")
    seeds, mallory = iter([bens, new_seed(), new_seed()]), office.device("mallory")
    monkeypatch.setattr(create_identity, "new_seed", lambda: next(seeds))
    office.admit(mallory)
    assert mallory("identity", "show")["member"] == bens.hex()
    send(office, mallory, MemoryRetracted(memory=id))
    assert mallory.error("erase", id, "--yes")["code"] == "not_allowed"
    mallory("erase", "--text-file", mallory.new_file("Bens lesson"), "--yes")
    meet(mallory, ana)
    assert [(m["title"], m["shared_by"]) for m in ana("recall", "list")["memories"]] == [
        ("Bens lesson", "Ben")
    ]


def test_an_event_copied_from_another_pool_is_not_read(office, ana, ben):
    other = ben.save("From his own pool")
    office.smuggle(ben, ben, other)
    ana.sync()
    assert other not in ana.view()
    assert [item["kind"] for item in office.state_on(ana)["set_aside"]] == ["unreadable"]


def test_meaning_injects_a_teammates_memory_only_from_a_listed_pool(office, ana, ben, embedder):
    id = office.share(ana, "The car physician")
    meet(ana, ben)
    embedder.use_on(ben)
    assert ben.search("automobile doctor") == [id]
    ben.wake()
    eventually(
        lambda: (
            ben.prompt("automobile doctor") == "" and embedder.texts.count("automobile doctor") > 1
        )
    )
    ben("pool", "inject")
    assert id in ben.prompt("automobile doctor", session_id="b")
    ben.stop()
