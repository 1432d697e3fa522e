"""What a relay and its clients send each other, and how much of it at a time."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from identity.entries import ZEROS, Join, Rotate, SignedEntry, decode_entry
from ledger.event import Hash

VERSION = 1
MSGPACK = "application/vnd.msgpack"

MOST_PAYLOAD_BYTES = 256 << 10
MOST_ENTRY_BYTES = 256 << 10
MOST_BATCH_ENTRIES = 256
MOST_BATCH_BYTES = 4 << 20
MOST_PAGE_ENTRIES = 2048
MOST_BODY_BYTES = MOST_BATCH_BYTES + (64 << 10)
"""The largest HTTP body: a batch or a page with its framing."""
MOST_DEVICES = 500
MOST_WAIT_SECONDS = 55
"""The longest long poll, which is under the minute after which proxies commonly give up."""
TURN_WAIT_SECONDS = 5
"""How long a queued writer waits for an answer, after which it pulls what those ahead wrote."""

Seq = Annotated[int, msgspec.Meta(ge=-1, le=2**63 - 1)]
Entries = Annotated[list[SignedEntry], msgspec.Meta(min_length=1, max_length=MOST_BATCH_ENTRIES)]


class Message(msgspec.Struct, frozen=True):
    """The base of messages. Each is encoded as a map, so that a later version can add fields."""


class PoolHead(Message, frozen=True):
    """The seq and the hash of one entry in a chain."""

    seq: Seq
    hash: Hash


START = PoolHead(-1, ZEROS)


class Limits(Message, frozen=True):
    payload_bytes: int = MOST_PAYLOAD_BYTES
    batch_entries: int = MOST_BATCH_ENTRIES
    batch_bytes: int = MOST_BATCH_BYTES
    devices: int = MOST_DEVICES
    wait_seconds: int = MOST_WAIT_SECONDS


class Hello(Message, frozen=True):
    versions: list[int]
    time: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    """The relay's clock, in seconds since 1970."""
    limits: Limits
    catch_up: bool = False
    """Whether the relay takes only refills."""


class Enrol(Message, frozen=True, omit_defaults=True):
    token: Hash
    entries: Entries
    refill: bool = False


class CreatePool(Message, frozen=True, omit_defaults=True):
    account: Hash
    """The ID of the personal pool whose account holds the new pool."""
    entries: Entries
    refill: bool = False


class Append(Message, frozen=True, omit_defaults=True):
    entries: Entries
    refill: bool = False
    """Whether the sender claims that a relay has taken these entries before."""


class Page(Message, frozen=True):
    entries: Annotated[list[SignedEntry], msgspec.Meta(max_length=MOST_PAGE_ENTRIES)]
    head: PoolHead
    """The last entry that this reader may see."""
    missing: int = 0
    """How many payloads the relay lacks, not counting the erased."""


class Missing(Message, frozen=True):
    seqs: Annotated[list[Seq], msgspec.Meta(max_length=MOST_PAGE_ENTRIES)]


def size_of(signed: SignedEntry) -> int:
    return len(signed.entry) + len(signed.signature) + len(signed.payload or b"")


def batches(entries: Iterable[SignedEntry]) -> Iterator[list[SignedEntry]]:
    """Cut a run of entries into batches that a relay takes.

    A `join` stays with the `rotate` that follows it, which is what vouches for it once its
    invite has expired.
    """
    batch: list[SignedEntry] = []
    size = 0
    for signed in entries:
        while len(batch) == MOST_BATCH_ENTRIES or (
            batch and size + size_of(signed) > MOST_BATCH_BYTES
        ):
            cut = _first_open_join(batch) or len(batch)
            yield batch[:cut]
            batch = batch[cut:]
            size = sum(map(size_of, batch))
        batch.append(signed)
        size += size_of(signed)
    if batch:
        yield batch


def _first_open_join(batch: list[SignedEntry]) -> int | None:
    first = None
    for index in reversed(range(len(batch))):
        op = decode_entry(batch[index].entry).op
        if isinstance(op, Rotate):
            break
        if isinstance(op, Join):
            first = index
    return first
