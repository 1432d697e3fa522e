"""The golden events were signed with the seed 00 01 … 1f, and the salt 64 65 … 73."""

import json
from hashlib import sha256
from pathlib import Path

import msgspec
import pytest
from nacl.signing import VerifyKey

from ledger.event import DEVICE, PERSONAL, Draft, Signed, decode_body, decode_header
from ledger.kinds import BODIES, MemorySaved, ProjectRuled
from ledger.signing import LedgerKey, fault_in

GOLDEN = json.loads((Path(__file__).parent / "golden" / "events.json").read_text("utf-8"))
KEY = LedgerKey(bytes(range(32)))
SALT = bytes(range(100, 116))


def golden(kind):
    return Signed(*(bytes.fromhex(GOLDEN[kind][part]) for part in ("header", "signature", "body")))


def test_every_kind_has_a_golden_event():
    """A field that a kind gained has an entry of its own, as `kind+field`."""
    assert {name.partition("+")[0] for name in GOLDEN} == BODIES.keys()


@pytest.mark.parametrize("kind", BODIES)
def test_every_kind_declares_what_sync_erasure_and_a_restore_do_with_it(kind):
    handling = BODIES[kind].HANDLING
    assert handling.subject != "undeclared"
    assert {*handling.text, *handling.paths} <= {*BODIES[kind].__struct_fields__}


@pytest.mark.parametrize("kind", GOLDEN)
def test_a_golden_event_is_read_and_written_as_it_always_was(kind):
    event = golden(kind)
    header = decode_header(event.header)
    body = decode_body(header.kind, event.body)
    assert header.kind == kind.partition("+")[0]
    assert fault_in(event) is None
    assert json.loads(msgspec.json.encode(body)) == GOLDEN[kind]["fields"]
    assert KEY.sign(Draft(body, header.scope, header.at, header.source), SALT)[1] == event


def test_an_event_can_be_checked_from_the_manual_alone():
    event = golden("capture.prompt")
    version, scope, author, kind, at, source, body_hash = msgspec.msgpack.decode(event.header)
    assert (version, scope, kind, at) == (1, bytes(32), "capture.prompt", 1_790_000_000_000_000)
    assert source == sha256(b"lorelog/v1/source\0claude\0r-1").digest()
    assert body_hash == sha256(b"lorelog/v1/body\0" + event.body).digest()
    assert GOLDEN[kind]["id"] == sha256(b"lorelog/v1/event\0" + event.header).hexdigest()
    VerifyKey(author).verify(b"lorelog/v1/event\0" + event.header, event.signature)
    assert msgspec.msgpack.decode(event.body[16:])["text"].startswith("Remember")


def test_an_event_still_verifies_without_its_body():
    assert fault_in(msgspec.structs.replace(golden("memory.saved"), body=None)) is None


def test_the_same_text_never_gives_the_same_hash_twice():
    draft = Draft(MemorySaved(id="mem_a", kind="lesson", title="hunter2"), at=1)
    assert KEY.sign(draft)[0].body_hash != KEY.sign(draft)[0].body_hash


def test_a_header_with_an_extra_item_is_refused():
    event = golden("memory.saved")
    longer = msgspec.msgpack.encode([*msgspec.msgpack.decode(event.header), 0])
    assert fault_in(Signed(longer, event.signature, event.body)) == "the header cannot be read"


def test_a_number_too_large_for_the_index_is_unreadable_in_a_header_and_in_a_body():
    body = decode_body("pool.joined", golden("pool.joined").body)
    assert fault_in(KEY.sign(Draft(body, at=2**63))[1]) == "the header cannot be read"
    huge = KEY.sign(Draft(msgspec.structs.replace(body, since=2**63)))[1]
    assert decode_body("pool.joined", huge.body) is None


def test_a_body_that_is_nested_too_deeply_is_not_decoded():
    assert decode_body("memory.saved", SALT + b"\x81\xa1a" * 100_000) is None


def test_an_unknown_field_is_ignored_and_an_unknown_kind_is_not_decoded():
    body = SALT + msgspec.msgpack.encode({"id": "mem_a", "kind": "x", "title": "t", "later": 1})
    assert decode_body("memory.saved", body).title == "t"
    assert decode_body("memory.of_the_future", body) is None


@pytest.mark.parametrize("kind", [kind for kind in BODIES if kind.startswith("capture.")])
def test_a_capture_cannot_be_signed_for_any_scope_but_the_device(kind):
    body = decode_body(kind, golden(kind).body)
    assert KEY.sign(Draft(body, DEVICE))
    with pytest.raises(ValueError, match="cannot leave"):
        KEY.sign(Draft(body, PERSONAL))


def test_a_rule_that_names_a_path_cannot_leave_the_device():
    rule = ProjectRuled(subject="path", pattern="/clients", mode="off", revision=1)
    with pytest.raises(ValueError, match="cannot leave"):
        KEY.sign(Draft(rule, PERSONAL))
