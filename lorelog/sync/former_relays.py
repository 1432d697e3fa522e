"""Tells a relay that missed a pool's move, so that it stops serving old kits, codes and devices."""

import time
from itertools import takewhile

import msgspec

from identity.batch import Batch
from identity.entries import AddEvent, RemoveDevice, RemoveMember, RevokeInvite, SignedEntry
from identity.refusals import Refusal
from ledger.errors import LorelogError
from lorelog.memory.memberships import Address
from lorelog.sync import relay_moves
from relay import wire
from relay.client import forks
from relay.client.chain import Chain
from relay.client.replica import Replica
from relay.client.transport import Transport
from relay.errors import Conflict, Forbidden, Rejected, UnknownPool

SECONDS_BETWEEN_TRIES = 600

_SECONDS_TO_KEEP_TRYING = 90 * 86_400


class _Former(msgspec.Struct, frozen=True, array_like=True):
    relay: str
    pin: bytes | None
    until: float


def tell_later(chain: Chain, address: Address) -> None:
    former = _Former(address.relay, address.pin, time.time() + _SECONDS_TO_KEEP_TRYING)
    with chain.changing(chain.roster):
        chain.add_duties("tell", [msgspec.msgpack.encode(former)])


def tell(replica: Replica, present: Address) -> None:
    """Try each relay that is still to be told. One that does not answer is left for next time."""
    chain = replica.chain
    for duty in chain.duties("tell"):
        former = msgspec.msgpack.decode(duty, type=_Former)
        if time.time() < former.until and (former.relay, former.pin) != present[:2]:
            move = relay_moves.latest(chain)
            if not (move and move[:2] == present[:2] and _try(replica, former, move.since)):
                continue
        with chain.changing(replica.roster):
            chain.drop_duties("tell", [duty])


def _try(replica: Replica, former: _Former, move: int) -> bool:
    """Send the move at this seq to a former relay. Returns whether there is no more to try."""
    assert replica.device
    chain = replica.chain
    with Transport(former.relay, replica.device, former.pin) as transport:
        try:
            for batch in wire.batches(_entries_for(replica, transport, move)):
                transport.append(chain.pool, batch, refill=True)
        except LorelogError as error:
            return isinstance(error, UnknownPool | Forbidden | Rejected | Refusal)
    return True


def _entries_for(replica: Replica, transport: Transport, move: int) -> list[SignedEntry]:
    chain = replica.chain
    try:
        transport.entries(chain.pool, chain.head_at(move) or wire.START)
    except Conflict as conflict:
        if conflict.head != chain.head_at(conflict.head.seq):
            return _move_on_its_branch(replica, forks.examine(chain, transport), move)
        # That relay was left, so it gets no payload but the move's.
        links = takewhile(lambda link: link.seq <= move, chain.links(conflict.head.seq))
        return [
            link.signed if link.seq == move else link.signed.with_payload(None) for link in links
        ]
    return []


def _move_on_its_branch(replica: Replica, fork: forks.Fork, move: int) -> list[SignedEntry]:
    """Repeat the move after what others wrote there. Whoever waits there for the key gets none."""
    device, roster, ledger = replica.device, fork.theirs, replica.chain.ledger
    op = replica.chain.entry_at(move).op
    assert device and isinstance(op, AddEvent)
    batch = Batch(roster, replica.keys)
    for key in roster.invites:
        batch.add(device, RevokeInvite(key))
    for key, guest in roster.devices.items():
        if not guest.keyed and roster.personal and not guest.is_recovery:
            batch.add(device, RemoveDevice(key))
        elif not guest.keyed and guest.is_recovery and guest.member not in fork.base.members:
            batch.add(device, RemoveMember(guest.member))
    batch.rotate(device)
    batch.event(device, ledger.as_signed(ledger.with_ids([op.id])[0].position))
    return batch.entries
