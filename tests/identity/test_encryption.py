"""Pool keys reach the right devices, and payloads open only as what they were sealed as."""

import msgspec
import pytest
from msgspec.structs import replace

from identity.encryption import EpochKey, Undecryptable, seal, unseal
from identity.entries import AddEvent, RemoveDevice, decode_entry, payload_hash
from identity.rotation import BadWrap, make_rotate, unwrap
from ledger.event import DEVICE, PERSONAL, event_id
from tests.support.chains import Person, admit, event, seed
from tests.support.relays import fails

owner = Person("owner")
SIGNER = owner.laptop.public


def latest_keys(chain, device):
    return unwrap(chain.roster, decode_entry(chain.entries[-1].entry).op, device)


def paired():
    chain = owner.pool()
    admit(chain, owner.laptop, [owner.card(owner.desktop)])
    return chain


def test_a_new_device_and_the_kit_open_what_was_sealed_epochs_ago():
    chain, saved = owner.pool(), event(PERSONAL, "a marker")
    op, payload = seal(chain.roster, chain.keys[1], SIGNER, saved)
    assert b"a marker" not in payload
    chain.rotate(owner.laptop)
    admit(chain, owner.laptop, [owner.card(owner.desktop)])
    for device in (owner.desktop, owner.kit):
        keys = latest_keys(chain, device)
        assert sorted(keys) == [1, 2, 3]
        assert unseal(chain.roster, keys[1], SIGNER, op, payload) == saved


def test_a_removed_device_opens_nothing_later_and_adds_nothing_however_it_is_dated():
    chain = paired()
    old = latest_keys(chain, owner.desktop)
    chain.add(owner.laptop, RemoveDevice(owner.desktop.public))
    with fails("stale"):
        chain.event(owner.laptop, event(PERSONAL))
    rotate = decode_entry(chain.rotate(owner.laptop).entry).op
    assert unwrap(chain.roster, rotate, owner.desktop) == {}
    op, payload = seal(chain.roster, chain.keys[3], SIGNER, event(PERSONAL))
    for key in old.values():
        with fails("undecryptable", Undecryptable):
            unseal(chain.roster, EpochKey(chain.roster.pool, 3, key.secret), SIGNER, op, payload)
    with fails("unknown_signer"):
        chain.event(owner.desktop, event(PERSONAL, at=0))


@pytest.mark.parametrize("garbled", [True, False])
def test_a_bad_wrap_is_reported_and_the_next_rotation_mends_it(garbled):
    chain = paired()
    (good, key), (other, _) = (make_rotate(chain.roster, chain.keys) for _ in range(2))
    wraps, place = list(good.wraps), sorted(chain.roster.devices).index(owner.desktop.public)
    wraps[place] = bytes(80) if garbled else other.wraps[place]
    chain.add(owner.laptop, replace(good, wraps=tuple(wraps)))
    with fails("bad_wrap", BadWrap):
        latest_keys(chain, owner.desktop)
    chain.keys = latest_keys(chain, owner.laptop)
    chain.rotate(owner.laptop)
    assert latest_keys(chain, owner.desktop)[3].secret == key.secret


def test_an_older_key_that_fails_its_check_is_left_out():
    chain = paired()
    chain.keys[1].secret = seed("not the key")
    chain.rotate(owner.laptop)
    assert sorted(latest_keys(chain, owner.desktop)) == [2, 3]
    chain.add(owner.laptop, replace(make_rotate(chain.roster, chain.keys)[0], history=bytes(30)))
    assert sorted(latest_keys(chain, owner.desktop)) == [4]


@pytest.mark.parametrize(
    ("saved", "epoch", "reason"),
    [
        (event(DEVICE), 2, "never leaves"),
        (event(seed("a team")), 2, "another pool"),
        (replace(event(PERSONAL), body=None), 2, "erased"),
        (event(PERSONAL), 1, "current"),
    ],
)
def test_only_a_whole_event_of_this_pool_is_sealed_under_the_current_key(saved, epoch, reason):
    chain = paired()
    with pytest.raises(ValueError, match=reason):
        seal(chain.roster, chain.keys[epoch], SIGNER, saved)


def sealed_without_checks(key, saved, id=None):
    id = id or event_id(saved.header)
    plain = msgspec.msgpack.encode((saved.header, saved.signature, saved.body))
    payload = bytes(key.payloads.encrypt(plain, key.context + SIGNER + id))
    return AddEvent(id, payload_hash(payload)), payload


@pytest.mark.parametrize(
    ("personal", "saved", "code"),
    [
        (True, event(DEVICE), "wrong_scope"),
        (True, event(seed("a team")), "wrong_scope"),
        (False, event(seed("another team")), "wrong_scope"),
        (False, event(PERSONAL), "wrong_scope"),
        (True, replace(event(PERSONAL), signature=bytes(64)), "bad_event"),
        (True, replace(event(PERSONAL), body=b"another body"), "bad_event"),
        (True, replace(event(PERSONAL), header=b"junk"), "bad_event"),
        (True, replace(event(PERSONAL), body=None), "undecryptable"),
    ],
)
def test_a_member_cannot_slip_in_a_copied_or_altered_event(personal, saved, code):
    chain = owner.pool(personal)
    with fails(code, Undecryptable):
        unseal(chain.roster, chain.keys[1], SIGNER, *sealed_without_checks(chain.keys[1], saved))


def test_a_payload_is_bound_to_its_entry_and_its_carrier():
    chain, saved = owner.pool(), event(PERSONAL)
    roster, key = chain.roster, chain.keys[1]
    op, payload = seal(roster, key, SIGNER, saved)
    with fails("wrong_payload"):
        unseal(roster, key, SIGNER, op, payload + b"x")
    with fails("undecryptable"):
        unseal(roster, key, owner.desktop.public, op, payload)
    with fails("wrong_event"):
        unseal(roster, key, SIGNER, *sealed_without_checks(key, saved, seed("another ID")))
    for stub in (b"", b"short", bytes(24), bytes(39), bytes(40)):
        with fails("undecryptable"):
            unseal(roster, key, SIGNER, AddEvent(op.id, payload_hash(stub)), stub)
