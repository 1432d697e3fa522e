"""Version 1 of the formats, from fixed seeds. If one of these fails, existing pools break.

The files are never written again: a new format gets new files.
"""

import hmac
import json
from hashlib import sha256
from pathlib import Path
from typing import get_args

from nacl.signing import SigningKey

from identity.cards import SignedCard, make_card, read_card
from identity.codes import Code, decode_code, encode_code
from identity.encryption import unseal
from identity.entries import AddEvent, Op, Rotate, SignedEntry, decode_entry, sign_entry
from identity.keys import DeviceKeys, InviteKey
from identity.rotation import unwrap
from identity.rules import apply
from ledger.event import decode_body
from tests.support.chains import Person, replay, seed
from tests.support.relays import fails

unhex = bytes.fromhex


def golden(name):
    return json.loads((Path(__file__).parent / "golden" / f"{name}.json").read_text())


def signed(row):
    payload = row["payload"] and unhex(row["payload"])
    return SignedEntry(unhex(row["entry"]), unhex(row["signature"]), payload)


CHAIN = golden("chain")
ENTRIES = [signed(row) for row in CHAIN["entries"]]


def test_a_seed_gives_the_same_card_as_ever():
    row = {name: unhex(value) for name, value in golden("card").items()}
    card = SignedCard(row["card"], row["signature"])
    assert make_card(row["member"], DeviceKeys(row["seed"])) == card
    assert (read_card(card).sign_key, read_card(card).wrap_key) == (
        row["sign_key"],
        row["wrap_key"],
    )


def test_the_golden_files_follow_the_documented_derivations():
    row = {name: unhex(value) for name, value in golden("card").items()}
    extracted = hmac.digest(bytes(32), row["seed"], "sha256")
    key = SigningKey(hmac.digest(extracted, b"lorelog/v1/sign\0" + b"\x01", "sha256"))
    assert bytes(key.verify_key) == row["sign_key"]
    assert key.sign(b"lorelog/v1/card\0" + row["card"]).signature == row["signature"]
    first = ENTRIES[0]
    assert key.sign(b"lorelog/v1/entry\0" + first.entry).signature == first.signature
    assert sha256(b"lorelog/v1/entry\0" + first.entry).hexdigest() == golden("code")["pool"]


def test_a_code_reads_and_writes_as_ever():
    row = golden("code")
    code = Code("member", row["relay"], unhex(row["pin"]), unhex(row["pool"]), unhex(row["seed"]))
    assert (decode_code(row["text"], "member"), encode_code(code)) == (code, row["text"])
    assert InviteKey(code.seed).public.hex() == row["invite_key"]


def test_a_chain_with_every_op_replays_as_ever():
    names = {op.__struct_config__.tag for op in get_args(Op)}
    assert {row["op"] for row in CHAIN["entries"]} == names
    for row, roster in zip(CHAIN["entries"], replay(ENTRIES), strict=True):
        entry = decode_entry(unhex(row["entry"]))
        assert sign_entry(entry, Person("anyone").laptop).entry.hex() == row["entry"]
        assert row["then"] == {
            "head": roster.head.hex(),
            "epoch": roster.epoch,
            "stale": roster.stale,
            "devices": len(roster.devices),
            "invites": len(roster.invites),
            "roles": sorted(roster.members.values()),
        }


def test_the_kit_opens_the_whole_chain_from_its_last_rotation():
    steps = [(decode_entry(s.entry), s, r) for s, r in zip(ENTRIES, replay(ENTRIES), strict=True)]
    entry, _, roster = [step for step in steps if isinstance(step[0].op, Rotate)][-1]
    keys = unwrap(roster, entry.op, Person("founder").kit)
    assert [keys[epoch].secret for epoch in (1, 2, 3)] == [seed(f"epoch {n}") for n in (1, 2, 3)]
    events = [
        unseal(roster, keys[roster.epoch], entry.signer, entry.op, wire.payload)
        for entry, wire, roster in steps
        if wire.payload
    ]
    texts = [decode_body("memory.retracted", event.body).reason for event in events]
    assert texts == ["first", "second"]


def test_what_was_refused_is_refused_as_ever():
    *_, roster = replay(ENTRIES)
    ops = [decode_entry(wire.entry).op for wire in ENTRIES]
    carriers = {op.id: seed("founder") for op in ops if isinstance(op, AddEvent)}
    for row in CHAIN["refused_next"]:
        with fails(row["code"]):
            apply(roster, signed(row), carriers.get)
