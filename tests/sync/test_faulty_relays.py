import time

import msgspec
import pytest

from identity import encryption
from identity.entries import AddEvent, Erase, Rotate, SignedEntry, payload_hash
from identity.keys import new_seed
from identity.rotation import make_rotate
from ledger import kinds
from ledger.event import PERSONAL, Draft
from ledger.kinds import Body, Erased, MemorySaved
from ledger.signing import LedgerKey
from projections import index
from tests.support.devices import Household, settle


@pytest.fixture
def behind(laptop, desktop):
    """The desktop, with five memories waiting for it at the relay."""
    for number in range(5):
        laptop.save(f"Lesson {number}")
    laptop.sync()
    return desktop


def altered(signed):
    return SignedEntry(
        signed.entry[:-1] + bytes([signed.entry[-1] ^ 1]), signed.signature, signed.payload
    )


@pytest.mark.parametrize(
    ("mischief", "code", "arrived"),
    [
        (lambda e: [*e[:2], altered(e[2]), *e[3:]], "bad_signature", 2),
        (lambda e: [*e[:2], *e[3:]], "wrong_seq", 2),
        (lambda e: [e[0], e[2], e[1], *e[3:]], "wrong_seq", 1),
        (lambda e: [*e[:3], *e], "wrong_seq", 3),
        (lambda e: [SignedEntry(b"\xc1", bytes(64))], "malformed_entry", 0),
        (lambda e: [], "bad_relay", 0),
    ],
    ids=["altered", "dropped", "swapped", "repeated", "garbage", "held back"],
)
def test_a_bad_entry_halts_the_pool_at_the_last_good_one(
    house, laptop, behind, mischief, code, arrived
):
    house.proxy.on_page = mischief
    assert behind.error("sync", "now")["code"] == code
    assert len(behind.titles()) == arrived
    assert (behind.pool()["state"], behind.pool()["error"]["code"]) == ("failing", code)
    behind.save("Saving goes on")
    house.proxy.behave()
    settle(behind, laptop)
    assert behind.view() == laptop.view()
    behind.assert_sound()


def test_an_entry_from_another_pool_is_refused(house, behind, tmp_path):
    (tmp_path / "other").mkdir()
    with Household(tmp_path / "other") as other, other.laptop.link() as link:
        foreign = list(link.chain.entries())
    house.proxy.on_page = lambda entries: foreign[2:]
    assert behind.error("sync", "now")["code"] == "wrong_pool"


def test_pages_that_are_cut_short_leave_no_gap(house, laptop, behind):
    house.proxy.on_page = lambda entries: entries[:1]
    assert behind.sync()["head"] == laptop.pool()["head"]
    assert behind.view() == laptop.view()


def test_a_reply_that_is_lost_after_the_commit_duplicates_nothing(house, laptop, desktop):
    before = laptop.pool()["seq"]
    laptop.save("Sent once")
    house.proxy.lose_replies = 1
    assert laptop.error("sync", "now")["code"] == "relay_down"
    assert laptop.sync()["seq"] == desktop.sync()["seq"] == before + 1
    assert laptop.titles() == desktop.titles() == ["Sent once"]


def test_a_relay_that_is_down_loses_nothing_and_status_says_so(house, laptop, desktop):
    laptop.save("Waits")
    house.proxy.down = True
    error = laptop.error("sync", "now")
    assert house.proxy.url in error["message"]
    assert error["message"] in laptop.cli("sync", "status")[1]
    assert (
        laptop.error("device", "invite", "--out", laptop.home / "code.txt")["code"] == error["code"]
    )
    assert not (laptop.home / "code.txt").exists()
    house.proxy.behave()
    settle(laptop, desktop)
    assert desktop.titles() == ["Waits"]


@pytest.mark.parametrize("how", ["absent", "wrong"])
def test_a_withheld_payload_is_reported_and_asked_for_again(house, laptop, behind, how):
    house.proxy.hide_payloads = True
    if how == "wrong":
        house.proxy.on_page = lambda entries: [
            msgspec.structs.replace(e, payload=b"x") for e in entries
        ]
    assert behind.sync()["head"] == laptop.pool()["head"]
    assert (behind.set_aside(), behind.titles()) == ({"withheld": 5}, [])
    house.proxy.behave()
    behind.sync()
    assert (behind.set_aside(), behind.view()) == ({}, laptop.view())


def sealed_anyhow(link, batch, draft):
    """As a faulty device might: signed for the pool, whatever it is."""
    handling = draft.body.HANDLING._replace(sync="personal")
    unchecked = type("Unchecked", (type(draft.body),), {"HANDLING": handling})
    body = unchecked(**msgspec.structs.asdict(draft.body))
    header, event = LedgerKey(new_seed()).sign(msgspec.structs.replace(draft, body=body))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encryption, "decode_header", lambda _: header)
        batch.event(link.keys, event)


def test_bad_records_are_set_aside_and_a_hundred_good_ones_arrive(laptop, desktop, monkeypatch):
    class Future(Body, frozen=True, kw_only=True):
        KIND = "memory.future"
        id: str
        kind: str
        title: str

    victim = desktop("recall", "get", desktop.save("Must survive"))["event"]
    with laptop.link() as link:

        def plan(batch):
            batch.add(link.keys, AddEvent(new_seed(), payload_hash(b"noise")), b"noise")
            sealed_anyhow(link, batch, Draft(Erased(ids=(bytes.fromhex(victim),)), PERSONAL))
            sealed_anyhow(
                link,
                batch,
                Draft(MemorySaved(id="mem_a", kind="lesson", title="x"), PERSONAL, 2**63),
            )
            future = Future(id="mem_future", kind="lesson", title="From the future")
            sealed_anyhow(link, batch, Draft(future, PERSONAL))

        link.sync.commit(plan)
        good = [MemorySaved(id=f"mem_{n:03}", kind="lesson", title="Good") for n in range(100)]
        link.store.append([Draft(body, PERSONAL) for body in good])
    laptop.sync()
    desktop.sync()
    assert len(desktop.titles("--limit", 999)) == 101
    assert desktop.set_aside() == {"unreadable": 3, "unknown": 1}
    desktop.assert_sound()

    monkeypatch.setitem(kinds.BODIES, "memory.future", MemorySaved)  # The upgrade.
    monkeypatch.setattr(index, "VERSION", index.VERSION + 1)
    assert desktop.search("future") == ["mem_future"]


def test_an_unknown_op_halts_and_asks_for_an_upgrade(house, laptop, behind):
    with behind.link() as link:
        roster, keys = link.replica.roster, link.keys
    laptop.save("One more")
    laptop.sync()
    future = msgspec.msgpack.encode(
        [1, roster.pool, roster.seq + 1, roster.head, keys.public, ["expel"]]
    )
    house.proxy.on_page = lambda entries: [SignedEntry(future, keys.sign(b"entry", future))]
    error = behind.error("sync", "now")
    assert (error["code"], error["hint"]) == ("upgrade_needed", "Upgrade lorelog.")


def test_a_key_that_fails_its_check_is_reported_and_the_next_rotation_mends_it(
    house, laptop, desktop
):
    with laptop.link() as link:

        def plan(batch):
            op, _ = make_rotate(batch.roster, batch.keys)
            wraps = [
                w if key == link.keys.public else bytes(80)
                for key, w in zip(sorted(batch.roster.devices), op.wraps, strict=True)
            ]
            batch.add(link.keys, Rotate(op.check, tuple(wraps), op.history))

        link.sync.commit(plan)
    laptop.save("Under the bad key")
    laptop.sync()
    assert desktop.error("sync", "now")["code"] == "bad_wrap"
    assert desktop.set_aside() == {"locked": 1}
    laptop("sync", "repair", "--yes")
    settle(desktop, laptop)
    assert (desktop.set_aside(), desktop.titles()) == ({}, ["Under the bad key"])


def test_an_erasure_that_names_an_event_of_another_scope_clears_nothing(laptop, desktop):
    desktop("project", "set", "local", cwd=desktop.folder("client"))
    private = desktop.save("Stays on the desktop", cwd=desktop.home / "client")
    target = bytes.fromhex(desktop("recall", "get", private)["event"])
    with laptop.link() as link:
        link.sync.commit(lambda batch: batch.add(link.keys, AddEvent(target, new_seed())))
        link.sync.commit(lambda batch: batch.add(link.keys, Erase((target,))))
    desktop.sync()
    assert desktop("recall", "get", private)["title"] == "Stays on the desktop"


@pytest.mark.parametrize(
    "shift", [365 * 86_400, -time.time() + 5, -3600], ids=["ahead", "1970", "back"]
)
def test_a_wrong_clock_changes_no_result(house, laptop, desktop, monkeypatch, shift):
    id = laptop.save("Use WAL")
    laptop("recall", "pin", id)
    settle(laptop, desktop)
    seconds, nanoseconds = time.time, time.time_ns
    with monkeypatch.context() as wrong:
        wrong.setattr(house.site, "skew", -shift)  # The relay's clock stays right.
        wrong.setattr(time, "time", lambda: seconds() + shift)
        wrong.setattr(time, "time_ns", lambda: nanoseconds() + int(shift * 1e9))
        desktop("recall", "unpin", id)
        desktop("recall", "edit", desktop.save("Use npm"), "--title", "Use pnpm")
        code = desktop.invite()
    tablet = house.device("tablet")
    tablet(*tablet.joining(code))
    settle(laptop, tablet, desktop)
    assert (sorted(tablet.titles()), tablet.titles("--pinned")) == (["Use WAL", "Use pnpm"], [])
    laptop("recall", "pin", id)
    settle(laptop, desktop)
    assert desktop.titles("--pinned") == ["Use WAL"]
