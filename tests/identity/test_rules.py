"""Who may sign what. Each row is put to `apply` and to a real relay, which must agree."""

from functools import cache

import msgspec
import pytest
from msgspec.structs import replace

from identity.batch import Batch
from identity.cards import Card, SignedCard, make_card
from identity.entries import (
    AddDevice,
    AddEvent,
    Create,
    Erase,
    Invite,
    Join,
    RemoveDevice,
    RemoveMember,
    RevokeInvite,
    SetRole,
    SignedEntry,
    decode_entry,
    sign_entry,
)
from identity.keys import InviteKey
from identity.refusals import Refusal, UpgradeNeeded
from identity.roster import EMPTY, decode_roster, encode_roster
from identity.rotation import make_rotate
from identity.rules import apply
from ledger.errors import LorelogError
from tests.support.chains import NEVER, Person, admit, branch, invite, seed, unchecked, write
from tests.support.relays import Site, fails

admin, writer, reader, stranger, former = map(
    Person, ("admin", "writer", "reader", "stranger", "former")
)
newcomer = Person("newcomer")
OPEN, SPARE = InviteKey(seed("open")), InviteKey(seed("spare"))
WRITERS_EVENT, READERS_EVENT = seed("writer's event"), seed("reader's event")

CELLS = {
    "ok": None,
    "no": "not_allowed",
    "who": "unknown_signer",
    "inv": "unknown_invite",
    "rec": "recovery_key",
    "last": "last_admin",
    "team": "team_only",
    "first": "misplaced_create",
    "key": "not_keyed",
    "stale": "stale",
    "cards": "wrong_cards",
}
TEAM = """
op                admin  writer  reader  admin_kit  writer_kit  invite  removed  stranger
create            first  first   first   first      first       first   first    first
invite            ok     no      no      no         no          no      who      who
revoke            ok     no      no      no         no          no      who      who
join_newcomer     no     no      no      no         no          ok      inv      inv
add_admins        ok     no      no      ok         no          no      who      who
add_writers       no     ok      no      no         ok          no      who      who
add_readers       no     no      ok      no         no          no      who      who
new_admin_kit     rec    no      no      ok         no          no      who      who
new_writer_kit    no     rec     no      no         ok          no      who      who
drop_admins       ok     no      no      ok         no          no      who      who
drop_writers      ok     ok      no      ok         ok          no      who      who
drop_writer_kit   rec    rec     no      rec        rec         no      who      who
promote_reader    ok     no      no      no         no          no      who      who
demote_admin      last   no      no      no         no          no      who      who
remove_writer     ok     ok      no      no         no          no      who      who
remove_reader     ok     no      ok      no         no          no      who      who
remove_admin      last   no      no      no         no          no      who      who
rotate            ok     ok      ok      ok         ok          no      who      who
event             ok     ok      no      no         no          no      who      who
erase_writers     ok     ok      no      no         no          no      who      who
erase_readers     ok     no      ok      no         no          no      who      who
"""
# A phone has joined, and no rotation has followed yet.
PERSONAL = """
op                admin  admin_kit  unkeyed  invite  stranger
create            first  first      first    first   first
invite            ok     no         ok       no      who
revoke            ok     no         ok       no      who
join_device       no     no         no       ok      inv
join_newcomer     no     no         no       cards   inv
join_with_kit     no     no         no       cards   inv
add_admins        ok     ok         ok       no      who
add_writers       no     no         no       no      who
new_admin_kit     rec    ok         rec      no      who
drop_admins       ok     ok         ok       no      who
drop_admin_kit    rec    rec        rec      no      who
demote_admin      team   no         team     no      who
remove_admin      team   no         team     no      who
rotate            ok     ok         key      no      who
event             stale  no         stale    no      who
erase_writers     ok     no         ok       no      who
"""
SIGNERS = {
    "admin": admin.laptop,
    "writer": writer.laptop,
    "reader": reader.laptop,
    "admin_kit": admin.kit,
    "writer_kit": writer.kit,
    "unkeyed": admin.phone,
    "invite": OPEN,
    "removed": former.laptop,
    "stranger": stranger.laptop,
}
OPS = {
    "create": Create(seed("nonce"), False, admin.cards),
    "invite": Invite(SPARE.public, "writer", NEVER),
    "revoke": RevokeInvite(OPEN.public),
    "join_newcomer": Join(newcomer.cards),
    "join_device": Join((admin.card(admin.desktop),)),
    "join_with_kit": Join((admin.card(admin.desktop), admin.card(admin.new_kit))),
    "add_admins": AddDevice(admin.card(admin.desktop)),
    "add_writers": AddDevice(writer.card(writer.desktop)),
    "add_readers": AddDevice(reader.card(reader.desktop)),
    "new_admin_kit": AddDevice(admin.card(admin.new_kit)),
    "new_writer_kit": AddDevice(writer.card(writer.new_kit)),
    "drop_admins": RemoveDevice(admin.laptop.public),
    "drop_writers": RemoveDevice(writer.laptop.public),
    "drop_admin_kit": RemoveDevice(admin.kit.public),
    "drop_writer_kit": RemoveDevice(writer.kit.public),
    "promote_reader": SetRole(reader.member, "admin"),
    "demote_admin": SetRole(admin.member, "writer"),
    "remove_writer": RemoveMember(writer.member),
    "remove_reader": RemoveMember(reader.member),
    "remove_admin": RemoveMember(admin.member),
    "event": AddEvent(seed("event"), seed("payload")),
    "erase_writers": Erase((WRITERS_EVENT,)),
    "erase_readers": Erase((READERS_EVENT,)),
}


def team():
    chain = admin.pool(personal=False)
    for person in (writer, reader, former):
        admit(chain, admin.laptop, person.cards)
    chain.add(writer.laptop, AddEvent(WRITERS_EVENT, seed("payload")))
    chain.add(reader.laptop, AddEvent(READERS_EVENT, seed("payload")))
    chain.add(admin.laptop, SetRole(reader.member, "reader"))
    chain.add(admin.laptop, RemoveMember(former.member))
    chain.rotate(admin.laptop)
    chain.add(admin.laptop, Invite(OPEN.public, "writer", NEVER))
    return chain


def personal():
    chain = admin.pool()
    chain.add(admin.laptop, AddEvent(WRITERS_EVENT, seed("payload")))
    chain.add(invite(chain, admin.laptop), Join((admin.card(admin.phone),)))
    chain.add(admin.laptop, Invite(OPEN.public, "admin", NEVER))
    return chain


def rows(build, table):
    (_, *signers), *lines = map(str.split, table.strip().splitlines())
    for op, *cells in lines:
        expected = {signer: CELLS[cell] for signer, cell in zip(signers, cells, strict=True)}
        yield pytest.param(build, op, expected, id=f"{build.__name__}-{op}")


def outcome(attempt, *arguments):
    try:
        attempt(*arguments)
    except LorelogError as error:
        return error.code
    return None


@pytest.mark.parametrize(
    ("build", "name", "expected"), [*rows(team, TEAM), *rows(personal, PERSONAL)]
)
def test_relay_and_device_agree_on_every_op_from_every_key(tmp_path, build, name, expected):
    with Site(tmp_path) as site:

        @cache
        def uploaded():
            chain = build()
            upload = site.upload_team if build is team else site.upload
            return chain, upload(chain, admin if build is team else admin.laptop)

        on_device, on_relay = {}, {}
        for signer in expected:
            chain, client = uploaded()
            op = make_rotate(chain.roster, chain.keys)[0] if name == "rotate" else OPS[name]
            signed = unchecked(chain.roster, SIGNERS[signer], op)
            on_device[signer] = outcome(apply, chain.roster, signed, chain.carrier_of)
            on_relay[signer] = outcome(client.append, chain.roster.pool, [signed])
            if on_relay[signer] is None:
                uploaded.cache_clear()
    assert on_device == expected
    assert on_relay == expected


@pytest.mark.parametrize(
    ("signer", "cards", "code"),
    [
        (admin.laptop, (), "wrong_cards"),
        (admin.laptop, admin.cards[:1], "wrong_cards"),
        (admin.laptop, (*admin.cards, admin.card(admin.new_kit)), "wrong_cards"),
        (admin.laptop, (admin.cards[0], writer.cards[1]), "wrong_cards"),
        (admin.laptop, (*admin.cards, admin.cards[0]), "key_in_use"),
        (admin.kit, admin.cards, "not_allowed"),
        (stranger.laptop, admin.cards, "unknown_signer"),
    ],
)
def test_a_pool_starts_with_one_member_and_one_recovery_key(signer, cards, code):
    with fails(code, Refusal):
        Batch.create(signer, cards, personal=True)


def test_a_chain_starts_only_with_create():
    with fails("misplaced_create"):
        Batch(EMPTY).add(admin.laptop, OPS["invite"])


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"pool": seed("another")}, "wrong_pool"),
        ({"seq": 3}, "wrong_seq"),
        ({"seq": 1}, "wrong_seq"),
        ({"prev": seed("another")}, "wrong_prev"),
        ({"signer": admin.kit.public}, "bad_signature"),
        ({"signer": b"short"}, "malformed_entry"),
        ({"version": 2}, "upgrade_needed"),
        ({"version": 2, "pool": "anything"}, "upgrade_needed"),
        ({"op": ["merge_pools", 1]}, "upgrade_needed"),
        ({"op": ["event", seed("id"), seed("hash"), "more"]}, "malformed_entry"),
        ({"op": ["erase", []]}, "malformed_entry"),
        ({"op": ["set_role", admin.member, "owner"]}, "malformed_entry"),
    ],
)
def test_an_entry_must_follow_its_roster_exactly(change, code):
    chain = admin.pool()
    entry = decode_entry(unchecked(chain.roster, admin.laptop, OPS["event"]).entry)
    with fails(code, UpgradeNeeded if code == "upgrade_needed" else Refusal):
        apply(chain.roster, sign_entry(replace(entry, **change), admin.laptop), chain.carrier_of)


def test_no_changed_or_missing_byte_of_an_entry_goes_unnoticed():
    chain = admin.pool()
    signed = unchecked(chain.roster, admin.laptop, OPS["invite"])
    whole = signed.entry + signed.signature
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for changed in (flipped, whole[:place]):
            parts = changed[: len(signed.entry)], changed[len(signed.entry) :]
            with pytest.raises(Refusal):
                apply(chain.roster, SignedEntry(*parts), chain.carrier_of)


def test_an_entry_is_verified_as_received_even_if_we_would_encode_it_otherwise():
    chain = admin.pool()
    usual = unchecked(chain.roster, admin.laptop, OPS["event"]).entry
    longhand = usual[:1] + b"\xcc" + usual[1:]  # The version as a one-byte integer.
    assert decode_entry(longhand) == decode_entry(usual)
    signed = SignedEntry(longhand, admin.laptop.sign(b"entry", longhand))
    assert apply(chain.roster, signed, chain.carrier_of).seq == 2


def test_a_roster_is_the_same_after_being_stored():
    roster = team().roster
    assert roster.invites and roster.removed and roster.epoch == 5
    assert decode_roster(encode_roster(roster)) == roster


def test_of_two_admins_removing_each_other_the_first_wins():
    chain = admin.pool(personal=False)
    admit(chain, admin.laptop, writer.cards, "admin")
    chain.add(writer.laptop, RemoveMember(admin.member))
    with fails("unknown_signer"):
        chain.add(admin.laptop, RemoveMember(writer.member))
    assert chain.roster.members == {writer.member: "admin"}


def test_of_two_rotations_at_once_the_second_must_be_made_again():
    chain = team()
    late = branch(chain).rotate(writer.laptop)
    chain.add(admin.laptop, RemoveMember(reader.member))
    with fails("wrong_seq"):
        apply(chain.roster, late, chain.carrier_of)
    with fails("wrong_wraps"):
        chain.add(writer.laptop, decode_entry(late.entry).op)


def test_the_last_admin_leaves_only_once_a_successor_holds_the_key():
    chain = admin.pool(personal=False)
    chain.add(invite(chain, admin.laptop, "admin"), Join(writer.cards))
    for signer in (admin.laptop, writer.laptop):
        with fails("last_admin"):
            chain.add(signer, RemoveMember(admin.member))
    chain.rotate(admin.laptop)
    chain.add(admin.laptop, RemoveMember(admin.member))
    assert chain.roster.stale and list(chain.roster.members) == [writer.member]


def test_a_kit_brings_in_a_new_device_when_all_others_are_lost():
    chain = admin.pool()
    chain.add(admin.kit, AddDevice(admin.card(admin.desktop)))
    chain.add(admin.kit, RemoveDevice(admin.laptop.public))
    with fails("last_admin"):
        chain.add(admin.kit, AddDevice(admin.card(admin.new_kit)))
    chain.rotate(admin.kit)
    chain.add(admin.kit, AddDevice(admin.card(admin.new_kit)))
    assert set(chain.roster.devices) == {admin.desktop.public, admin.new_kit.public}
    with fails("unknown_signer"):
        chain.rotate(admin.kit)


def test_a_removed_member_may_return_but_a_removed_device_may_not():
    chain = team()
    chain.add(writer.laptop, AddDevice(writer.card(writer.phone)))
    chain.add(admin.laptop, RemoveDevice(writer.phone.public))
    chain.add(admin.laptop, RemoveMember(writer.member))
    with fails("key_removed"):
        chain.add(OPEN, Join((*writer.cards, writer.card(writer.phone))))
    chain.add(OPEN, Join(writer.cards))
    assert chain.roster.role_of(writer.laptop.public) == "writer"
    assert writer.laptop.public not in chain.roster.removed


def test_a_card_that_claims_my_member_id_gains_nothing():
    mine, chain = admin.pool().roster, team()
    cards = (make_card(admin.member, stranger.laptop), admin.card(admin.new_kit))
    with fails("already_member"):
        chain.add(OPEN, Join(cards))
    theirs = Batch.create(stranger.laptop, cards, personal=False).roster
    assert theirs.devices[stranger.laptop.public].member == admin.member
    assert mine.has_held(admin.laptop.public) and not mine.has_held(stranger.laptop.public)


PRIME = 2**255 - 19
ORDER_EIGHT = (
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
)


@pytest.mark.parametrize("top_bit", [0, 1 << 255])
@pytest.mark.parametrize("point", [0, 1, PRIME - 1, PRIME, PRIME + 1, *ORDER_EIGHT])
def test_a_wrap_key_of_low_order_is_refused(point, top_bit):
    wrap_key = (point | top_bit).to_bytes(32, "little")
    card = msgspec.msgpack.encode(Card(admin.member, admin.phone.public, wrap_key, False))
    with fails("bad_card"):
        admin.pool().add(admin.laptop, AddDevice(SignedCard(card, admin.phone.sign(b"card", card))))


def test_a_card_must_be_signed_by_its_own_key():
    card = admin.card(admin.phone).card
    with fails("bad_card"):
        admin.pool().add(admin.laptop, AddDevice(SignedCard(card, admin.kit.sign(b"card", card))))


def test_a_refused_entry_leaves_its_batch_as_it_was():
    chain = team()
    before = (chain.roster, list(chain.entries))
    with fails("not_allowed"):
        write(chain, reader.laptop)
    assert (chain.roster, chain.entries) == before
