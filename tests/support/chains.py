"""People with keys from fixed seeds, and the chains that they write."""

from hashlib import sha256

from identity.batch import Batch
from identity.cards import make_card
from identity.encryption import scope_of
from identity.entries import VERSION, Entry, Invite, Join, decode_entry, sign_entry
from identity.keys import DeviceKeys, InviteKey
from identity.roster import EMPTY
from identity.rules import apply
from ledger.event import Draft
from ledger.kinds import MemoryRetracted
from ledger.signing import LedgerKey
from relay.wire import PoolHead

NEVER = 2**40


def seed(name):
    return sha256(name.encode()).digest()


class Person:
    def __init__(self, name):
        self.member = seed(name)
        self.laptop, self.desktop, self.phone, self.kit, self.new_kit = (
            DeviceKeys(seed(f"{name} {key}"))
            for key in ("laptop", "desktop", "phone", "kit", "new kit")
        )
        self.cards = (self.card(self.laptop), self.card(self.kit))

    def card(self, keys):
        return make_card(self.member, keys, is_recovery=keys in (self.kit, self.new_kit))

    def pool(self, personal=True):
        return Batch.create(self.laptop, self.cards, personal=personal)


def invite(chain, admin, role="writer", expires=NEVER):
    key = InviteKey(seed(f"invite {chain.roster.seq}"))
    chain.add(admin, Invite(key.public, role, expires))
    return key


def admit(chain, admin, cards, role="writer"):
    chain.add(invite(chain, admin, role), Join(tuple(cards)))
    chain.rotate(admin)


def event(scope, text="text", at=None):
    draft = Draft(MemoryRetracted(memory="mem_1", reason=text), scope, at)
    return LedgerKey(seed("ledger")).sign(draft)[1]


def write(chain, device, text="text"):
    """Add an event, and return its ID."""
    signed = chain.event(device, event(scope_of(chain.roster), text))
    return decode_entry(signed.entry).op.id


def unchecked(roster, signer, op, payload=None):
    """The next entry, whether or not the rules allow it."""
    entry = Entry(VERSION, roster.pool, roster.seq + 1, roster.head, signer.public, op)
    return sign_entry(entry, signer, payload)


def branch(chain):
    """A batch on top of `chain` that leaves it as it is."""
    return Batch(chain.roster, chain.keys, chain.carrier_of)


def replay(entries):
    """The roster after each entry."""
    roster, carriers = EMPTY, {}
    for signed in entries:
        roster, entry = apply(roster, signed, carriers.get), decode_entry(signed.entry)
        if id := getattr(entry.op, "id", None):
            carriers[id] = roster.devices[entry.signer].member
        yield roster


def head(chain):
    return PoolHead(chain.roster.seq, chain.roster.head)
