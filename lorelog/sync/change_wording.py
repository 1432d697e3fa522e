"""Words the changes to a pool's roster that are pending, or that a repair will make."""

from collections.abc import Collection, Iterator

from identity.entries import RemoveDevice, RemoveMember, RevokeInvite, Role, SetRole
from identity.roster import Roster
from lorelog.store import Store, identity_file
from lorelog.text.amounts import counted
from projections import pools
from relay.client.chain import Chain
from relay.client.forks import Fork
from relay.client.withdrawals import Change


class Wording:
    """Names the members and devices of a pool's rosters."""

    def __init__(self, store: Store, *rosters: Roster) -> None:
        chosen = pools.member_names(store.index, rosters[0].pool)
        self._names, self._kits = dict[bytes, str](), set[bytes]()
        for roster in rosters:
            for key, device in roster.devices.items():
                self._kits.update([key] if device.is_recovery else ())
                if name := chosen.get(roster.seat_of(key)):
                    self._names |= {device.member: name, key: f"a device of {name}"}
        self._names |= identity_file.device_names(store)

    def name(self, id: bytes) -> str:
        return self._names.get(id, id.hex()[:12])

    def name_and_id(self, id: bytes) -> str:
        name = "a recovery kit" if id in self._kits else self._names.get(id)
        return f"{name} ({id.hex()[:12]})" if name else id.hex()[:12]

    def change(self, change: Change) -> str:
        match change:
            case RemoveDevice(key=id) | RemoveMember(member=id):
                return f"remove {self.name_and_id(id)}"
            case SetRole():
                return f"make {self.name_and_id(change.member)} {with_article(change.role)}"
            case RevokeInvite():
                return "revoke a code"


def with_article(role: Role) -> str:
    return "an admin" if role == "admin" else f"a {role}"


def pending(store: Store, pool: bytes) -> list[str]:
    """Word each withdrawal that this device still owes the pool."""
    chain = Chain(store.ledger, pool)
    return list(map(Wording(store, chain.roster).change, chain.withdrawals.owed(chain.roster)))


def plan_of_repair(store: Store, fork: Fork) -> str:
    wording = Wording(store, fork.mine, fork.theirs)
    lines = [
        f"The histories part after entry {fork.base.seq}. This device will take the relay's "
        f"{fork.theirs.seq - fork.base.seq:,} later entries, and send its own again. That will:",
        *(f"  {change}" for change in _changes(wording, fork)),
    ]
    if fork.owed:
        lines.append("That history has rights which were withdrawn. Nothing is sent until they go:")
        lines += (f"  {wording.change(change)}" for change in fork.owed)
    kits = (key for key, device in fork.theirs.devices.items() if device.is_recovery)
    if any(RemoveDevice(key) in fork.owed for key in kits):
        lines.append("Only its owner can remove a kit, with `identity replace-kit --kit OLD`.")
    return "\n".join(lines)


def _changes(wording: Wording, fork: Fork) -> Iterator[str]:
    """Word what differs on the relay's branch, less what the repair takes back."""
    mine, theirs = fork.mine, fork.theirs
    yield f"bring {counted(len(fork.added), 'event')}"
    for id in _only_in(theirs, mine):
        if RemoveDevice(id) not in fork.owed and RemoveMember(id) not in fork.owed:
            yield f"add {wording.name_and_id(id)}"
    for id in _only_in(mine, theirs):
        yield f"leave out {wording.name_and_id(id)}, until added again"
    limited = {change.member for change in fork.owed if isinstance(change, SetRole | RemoveMember)}
    for member, role in theirs.members.items():
        if mine.members.get(member) != role and member not in limited:
            yield wording.change(SetRole(member, role))
    revoked = {change.key for change in fork.owed if isinstance(change, RevokeInvite)}
    amounts: list[tuple[str, Collection[bytes], str]] = [
        ("open {}", theirs.invites.keys() - mine.invites.keys() - revoked, "code"),
        ("close {}", mine.invites.keys() - theirs.invites.keys(), "code"),
        ("erase {} here", fork.erased, "event"),
        (
            "discard {} from whoever had been removed, and erase them in the pool",
            fork.void,
            "event",
        ),
        ("ignore the erasure of {} by whoever had lost that right", fork.spared, "event"),
        ("not repeat the erasure of {} by whoever has lost that right", fork.unrepeated, "event"),
        ("not send again {} from a device that it has removed", fork.disowned, "event"),
    ]
    yield from (text.format(counted(len(ids), noun)) for text, ids, noun in amounts if ids)


def _only_in(one: Roster, other: Roster) -> list[bytes]:
    """The members that only one roster has, and such devices of the members that both have."""
    devices = one.devices.keys() - other.devices.keys()
    shared = (key for key in devices if one.devices[key].member in other.members)
    return sorted({*(one.members.keys() - other.members.keys()), *shared})
