"""Repairs a pool whose relay has another history, or whose key was sent wrong."""

from identity.entries import RemoveDevice
from ledger.errors import LorelogError
from lorelog.sync.pool_link import PoolLink
from relay.client import forks
from relay.client.forks import Fork
from relay.client.withdrawals import Withdrawals
from relay.errors import Forbidden


def fork_of(link: PoolLink) -> Fork | None:
    with link.exclusive():
        try:
            link.pull()
        except LorelogError as error:
            if error.code != "diverged":
                raise
            try:
                return _unless_taken_over(link, forks.examine(link.chain, link.sync.transport))
            except Forbidden:
                hint = "Repair another device first, then pair this one again."
                if not link.replica.roster.personal:
                    hint = "Let another of your devices repair, or ask an admin for an invite."
                message = "The relay's history does not have this device. Its memories are kept."
                raise LorelogError("not_member", message, hint) from None
    return None


def repair(link: PoolLink, fork: Fork | None) -> None:
    """Adopt the relay's branch of a fork. Without a fork, rotate a key that was sent wrong."""
    with link.exclusive():
        if fork:
            forks.abandon(link.chain, fork)
            if link.address.since > fork.base.seq:
                link.set_address(link.address._replace(since=fork.base.seq))
        else:
            link.commit(lambda batch: batch.rotate(link.keys))
        link.round()


def give_up(link: PoolLink) -> None:
    """Forget the withdrawals that this device owes the pool."""
    with link.exclusive():
        link.chain.revise_withdrawals(lambda _: Withdrawals())


def _unless_taken_over(link: PoolLink, fork: Fork) -> Fork:
    """Refuse a history in which withdrawn rights were used to take this device's, or its kit's."""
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
