"""Word that a pool has another relay, and when to believe it."""

from ledger.errors import LorelogError
from ledger.kinds import PoolMoved
from lorelog.memory.memberships import Address
from relay.address import relay_url
from relay.client.chain import Chain


def latest(chain: Chain) -> Address | None:
    """The chain's last `pool.moved`, if it binds. No earlier one does.

    It must have been sent by the device that it names, since a new identity carries along the
    events of the one before; and that device must still belong, since it may have been stolen.
    In a team, only those who are admins now are heard at all.
    """
    roster = chain.roster
    sent = [
        (entry, event.body)
        for event in chain.ledger.read(kinds=[PoolMoved.KIND])
        if isinstance(event.body, PoolMoved)
        and (entry := chain.entry_of(event.id))
        and (roster.personal or roster.role_of(entry.signer) == "admin")
    ]
    if not sent:
        return None
    entry, word = max(sent, key=lambda pair: pair[0].seq)
    if word.device != entry.signer or word.device not in roster.devices:
        return None
    try:
        relay = relay_url(word.relay)
    except LorelogError:
        return None
    can_show_pin = word.pin is None or (len(word.pin) == 32 and relay.startswith("https:"))
    return Address(relay, word.pin, entry.seq) if can_show_pin else None
