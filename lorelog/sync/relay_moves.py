"""Finds the event that moved a pool to another relay, and decides whether to trust it."""

from ledger.errors import LorelogError
from ledger.kinds import PoolMoved
from lorelog.memory.memberships import Address
from relay.address import relay_url
from relay.client.chain import Chain


def latest(chain: Chain) -> Address | None:
    """The address in the chain's last `pool.moved`, if that is valid. No earlier one counts.

    It must have been sent by the device that it names, since a new identity carries along the
    events of the one before; and that device must still belong, since it may have been stolen. In a
    team, only the events of present admins count.
    """
    roster, withdrawals = chain.roster, chain.withdrawals
    sent = [
        (entry, event.body)
        for event in chain.ledger.read(kinds=[PoolMoved.KIND])
        if isinstance(event.body, PoolMoved)
        and (entry := chain.entry_of(event.id))
        and (roster.personal or withdrawals.role_of(roster, entry.signer) == "admin")
    ]
    if not sent:
        return None
    entry, move = max(sent, key=lambda pair: pair[0].seq)
    if move.device != entry.signer or not withdrawals.role_of(roster, move.device):
        return None
    try:
        relay = relay_url(move.relay)
    except LorelogError:
        return None
    can_show_pin = move.pin is None or (len(move.pin) == 32 and relay.startswith("https:"))
    return Address(relay, move.pin, entry.seq) if can_show_pin else None


def drop_unsent(chain: Chain) -> None:
    """Keep earlier moves out of the chain, as after a fork. Sent now, one would be the last."""
    moves = chain.ledger.read(kinds=[PoolMoved.KIND])
    unsent = [event.id for event in moves if not chain.entry_of(event.id)]
    with chain.changing(chain.roster):
        chain.add_duties("ignore", unsent)
