"""Giving the personal pool a relay: its first, one that lost its data, or another."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.kinds import PoolMoved
from lorelog.sync import code_files, devices, moves
from lorelog.sync.link import Link, connect
from relay import wire
from relay.client.chain import head_of
from relay.client.sync import PoolSync, Removed
from relay.errors import Conflict, UnknownPool


class Enrolment(msgspec.Struct, frozen=True):
    relay: str
    kit_updated: bool
    others_told: bool | None
    """Whether the old relay took the news of the move; None if there was no move."""


def enrol(link: Link, relay: str, pin: bytes | None, token: Callable[[], bytes]) -> Enrolment:
    """`token` is called only if the relay does not have the pool. Safe to repeat."""
    with link.exclusive(), connect(link.store, relay, pin, link.keys) as transport:
        link.replica.reload()
        old = link.identity
        _require_not_removed(link)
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
        link.update(relay=relay, pin=pin, relay_since=link.replica.roster.seq)
        updated = code_files.note_relay(Path(old.kit), old.pool, relay, pin) if old.kit else False
        link.round()
        link.update(unsent_chain=())
    return Enrolment(relay, updated, told)


def _require_not_removed(link: Link) -> None:
    if link.keys.public in link.replica.roster.removed:
        raise Removed


def _leave_word(link: Link, relay: str, pin: bytes | None) -> bool:
    """Make word of the move the last thing on the old relay, unless another device has.

    If that relay is gone, the word goes to the new one, so that no earlier move is the last.
    """

    def is_known() -> bool:
        move = moves.latest(link.chain)
        return move is not None and (move.relay, move.pin) == (relay, pin)

    if is_known():
        return True
    is_up = False
    with suppress(LorelogError):
        devices.revoke_invites(link)  # Their codes name the old relay.
        is_up = True
        link.round()
    _require_not_removed(link)
    if not is_known():
        word = PoolMoved(relay=relay, pin=pin, device=link.keys.public)
        link.store.append([Draft(word, PERSONAL)])
        if is_up:
            with suppress(LorelogError):
                link.sync.push()
    return is_known()
