"""Repairs a pool whose relay has another history, or whose key was sent wrong."""

from ledger.errors import LorelogError
from lorelog.sync.pool_link import PoolLink
from relay.client import forks
from relay.client.forks import Fork
from relay.errors import Forbidden


def fork_of(link: PoolLink) -> Fork | None:
    with link.exclusive():
        try:
            link.pull()
        except LorelogError as error:
            if error.code != "diverged":
                raise
            try:
                return forks.examine(link.chain, link.sync.transport)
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
