"""Giving the personal pool a relay: its first, one that lost its data, or another."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.kinds import PoolMoved
from lorelog.sync import code_files
from lorelog.sync.link import Link, connect, latest_move
from relay import wire
from relay.client.chain import head_of
from relay.client.sync import PoolSync
from relay.errors import Conflict, UnknownPool


class Enrolment(msgspec.Struct, frozen=True):
    relay: str
    kit_updated: bool
    others_told: bool | None
    """Whether the old relay took the news of the move; None if there was no move."""


def enrol(link: Link, relay: str, pin: bytes | None, token: Callable[[], bytes]) -> Enrolment:
    """`token` is called only if the relay does not have the pool. Safe to repeat."""
    with link.lock, connect(link.store, relay, pin, link.keys) as transport:
        link.replica.reload()
        old = link.identity
        try:
            transport.entries(old.pool, head_of(link.replica.roster))
        except UnknownPool:
            if link.replica.roster.seq < 0:
                raise
            transport.enrol(token(), next(wire.batches(link.chain.entries())))
        except Conflict:
            pass  # It has some of the chain, or another history, and the pull says which.
        moving = old.relay is not None and (old.relay, old.pin) != (relay, pin)
        told = None
        if moving:
            # Nobody is sent to a relay until it has taken the whole chain.
            PoolSync(link.replica, transport).pull()
            told = _leave_word(link, relay, pin)
        move = latest_move(link.store, link.chain)
        link.disconnect()
        link.update(
            relay=relay, pin=pin, moves=max(link.identity.moves, move.revision if move else 0)
        )
        updated = bool(old.kit) and code_files.note_relay(Path(old.kit or ""), old.pool, relay, pin)
        link.round()
        link.update(unsent_chain=())
    return Enrolment(relay, updated, told)


def _leave_word(link: Link, relay: str, pin: bytes | None) -> bool:
    """A last round with the old relay, unless another device has left word there."""
    known = latest_move(link.store, link.chain)
    if known and (known.relay, known.pin) == (relay, pin):
        return True
    try:
        link.pull()
    except LorelogError:
        return False
    if (link.identity.relay, link.identity.pin) == (relay, pin):
        return True
    revision = link.identity.moves + 1
    link.store.append([Draft(PoolMoved(relay=relay, pin=pin, revision=revision), PERSONAL)])
    try:
        link.sync.push()
    except LorelogError:
        return False
    return True
