"""Repairs a pool whose relay has another history, or whose key was sent wrong."""

from identity.entries import RemoveDevice
from ledger.errors import LorelogError
from lorelog.sync.pool_link import PoolLink
from relay.client import forks
from relay.client.forks import Fork
from relay.client.sync import PoolSync
from relay.client.transport import Transport
from relay.client.withdrawals import Withdrawals
from relay.errors import Forbidden


def fork_of(link: PoolLink) -> Fork | None:
    with link.exclusive():
        try:
            link.pull()
        except LorelogError as error:
            if error.code != "diverged":
                raise
            return _examine(link, link.sync.transport)
    return None


def repair(link: PoolLink, fork: Fork | None) -> None:
    """Adopt the relay's branch of a fork. Without a fork, rotate a key that was sent wrong."""
    with link.exclusive():
        if fork:
            # A move on the relay's branch is news, though its seq may be low.
            link.set_address(link.address._replace(since=min(link.address.since, fork.base.seq)))
            forks.abandon(link.chain, fork)
        else:
            link.commit(lambda batch: batch.rotate(link.keys))
        link.round()


def pull_from_next_relay(link: PoolLink, transport: Transport) -> bool:
    """Pull from the relay that a pool is moving to. Returns whether that took a repair."""
    sync = PoolSync(link.replica, transport)
    try:
        sync.pull()
    except LorelogError as error:
        if error.code != "diverged":
            raise
        if link.confirm_repair is None:
            error.hint = "Move on the command line, which offers to repair that."
            raise
        link.confirm_repair(fork := _examine(link, transport))
        sync.adopt_fork(fork)
        return True
    return False


def give_up(link: PoolLink) -> None:
    """Forget the withdrawals that this device owes the pool."""
    with link.exclusive():
        link.chain.revise_withdrawals(lambda _: Withdrawals())


def _examine(link: PoolLink, transport: Transport) -> Fork:
    """Compare histories. One in which withdrawn rights took this device's or its kit's fails."""
    try:
        fork = forks.examine(link.chain, transport)
    except Forbidden:
        hint = "Repair another device first, then pair this one again."
        if not link.replica.roster.personal:
            hint = "Let your other devices repair first, or ask for a new invite."
        raise LorelogError("not_member", "The relay's history lacks this device.", hint) from None
    owner = fork.mine.devices.get(link.keys.public)
    keys = fork.theirs.devices_of(owner.member) if owner else {}
    kits = (key for key, device in keys.items() if device.is_recovery)
    lost_kit = any(RemoveDevice(key) in fork.owed and not fork.mine.has_held(key) for key in kits)
    if lost_kit or (fork.owed and link.keys.public in fork.wronged):
        move = "sync enrol" if fork.mine.personal else "pool move"
        raise LorelogError(
            "taken_over",
            "In the relay's history, a key whose rights had been withdrawn has removed or demoted "
            "this device, or replaced your kit. Nothing was changed.",
            f"Take your own history to another relay, with `lorelog {move} URL`.",
        )
    return fork
