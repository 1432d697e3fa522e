"""Reports the state of sync from local files alone, without unlocking a key or asking a relay."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from identity.entries import RemoveDevice, RemoveMember, Role
from identity.roster import Roster
from identity.rules import may_erase
from ledger.event import DEVICE
from lorelog.memory import memberships
from lorelog.policy import gate, permits
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity, device_names
from lorelog.sync import attempts
from lorelog.sync.change_wording import Wording
from lorelog.sync.event_handling import EventHandling
from lorelog.text import times
from lorelog.text.amounts import counted
from projections import pools
from projections.index import unknown_events
from projections.memory_counts import by_place
from projections.pools import Membership
from relay.client.chain import Chain
from relay.client.outbox import Outbox

UNNAMED = "(not named yet)"
_STATES = {
    "not_enrolled": "Your devices have no relay. Run `lorelog sync enrol` or `lorelog sync host`.",
    "waiting_for_key": "Waiting for the key. `lorelog sync now` on another device sends it.",
    "removed": "This device was removed. `lorelog device join` pairs it again.",
    "failing": "The last attempt failed, and nothing is lost.",
    "waiting": "Something waits to be sent. `lorelog sync now` sends it.",
    "synced": "Nothing waits to be sent.",
}
_TEAM_STATES = _STATES | {
    "not_added": "Waiting for another of your devices to sync, and add this one.",
    "waiting_for_key": "Waiting for the key. Any member's `lorelog sync now` sends it.",
    "removed": "You were removed, and share nothing more. `lorelog pool leave` ends this.",
}
_SET_ASIDE = {
    "erased_here": "they are erased here, and only their author or an admin can erase them for all",
    "withheld": "the relay has not given their content; it is asked again at each sync",
    "locked": "this device has not been sent their key; `lorelog sync repair` on another sends it",
    "unreadable": "they do not open; the device that sent them is faulty",
    "unknown": "they are from a newer lorelog, and appear when you upgrade",
    "unsendable": "they are damaged or too large to send; `lorelog ledger verify` may say more",
}


class SetAside(msgspec.Struct, frozen=True):
    kind: str
    count: int
    why: str


class PoolStatus(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    personal: bool = True
    name: str = "personal"
    role: Role | None = None
    seq: int
    head: str
    state: str
    """A key of `_TEAM_STATES`."""
    relay: str | None
    devices: int
    waiting: int
    waiting_erasures: int
    pending_removals: tuple[str, ...] = ()
    """The devices and members that were removed here, and are still in the pool."""
    pending_changes: tuple[str, ...] = ()
    """The demotions and revocations that were made here, and that the pool still lacks."""
    device_removed: bool = False
    """Whether it is this device that is out of a team's pool, and not its owner."""
    old_kit: bool = False
    """Whether a kit that was replaced still opens this pool."""
    set_aside: list[SetAside]
    last_sync: str | None
    error: dict[str, str] | None

    @property
    def summary(self) -> str:
        is_explained = self.state == "removed" or (self.error or {}).get("code") == self.state
        cause = None if is_explained else self.error
        said = (_STATES if self.personal or self.device_removed else _TEAM_STATES)[self.state]
        return said + (f" {cause['message']} {cause['hint']}" if cause else "")


class DeviceView(msgspec.Struct, frozen=True):
    id: str
    name: str
    this: bool
    keyed: bool


class UnsyncedCounts(msgspec.Struct, frozen=True):
    """Counts of this device's current memories: those that sync sends, and those it does not."""

    travelling: int
    local: int
    unpublished: int


def erasures_owed(chain: Chain, device: bytes) -> tuple[int, int]:
    """Count local erasures that the chain lacks: those that the device may send, and the rest."""
    counts, roster = chain.erasing(), chain.roster
    ours = sum(count for carrier, count in counts.items() if may_erase(roster, device, carrier))
    return ours, counts.total() - ours


def pools_of(store: Store, most: int | None = None) -> list[PoolStatus]:
    """The status of each pool, the personal one first. Unsent events are counted up to `most`."""
    if (identity := identity_file.load(store.paths)) is None:
        return []
    personal = Chain(store.ledger, identity.pool)
    standing = _standing(identity, personal.roster)
    unknown = unknown_events(store.ledger)
    devices = personal.trusted
    teams = (_team_status(store, team, devices, most) for team in memberships.current(store))
    own = _status(store, personal, identity.device, identity.relay, standing, most, unknown)
    return [own, *teams]


def _team_status(
    store: Store, membership: Membership, personal: Roster, most: int | None
) -> PoolStatus:
    team, chain = memberships.team_of(store, membership), Chain(store.ledger, membership.pool)
    standing = "" if team.standing == "member" else team.standing
    lingering = [RemoveDevice(key) for key in team.roster.devices if key in personal.removed]
    status = _status(store, chain, team.device, membership.relay, standing, most, 0, lingering)
    return msgspec.structs.replace(
        status,
        personal=False,
        name=pools.name_of(store.index, membership.pool),
        role=team.role,
        device_removed=standing == "removed" and memberships.is_device_removed(store, team),
    )


def _status(
    store: Store,
    chain: Chain,
    device: bytes,
    relay: str | None,
    standing: str,
    most: int | None,
    unknown: int,
    also_owed: Sequence[RemoveDevice] = (),
) -> PoolStatus:
    roster, attempt = chain.roster, attempts.last(store.state, chain.pool)
    counts = Counter[str](chain.unsettled())
    if roster.seq >= 0:
        counts.update(Outbox(chain, EventHandling(store, chain)).count(most))
    counts["unknown"] = unknown
    if not roster.personal:
        counts["erasing"], counts["erased_here"] = erasures_owed(chain, device)
    state = standing or ("failing" if attempt.error else "")
    wording, removals, changes, old_kit = Wording(store, roster), [], [], False
    for change in dict.fromkeys([*chain.withdrawals.owed(roster), *also_owed]):
        match change:
            case RemoveDevice(key=key) if roster.devices[key].is_recovery:
                old_kit = True
            case RemoveDevice(key=id) | RemoveMember(member=id):
                removals.append(wording.name(id))
            case _:
                changes.append(wording.change(change))
    pending = (
        removals or changes or counts["waiting"] or counts["erasing"] or attempt.succeeded is None
    )
    aside = [SetAside(kind, counts[kind], why) for kind, why in _SET_ASIDE.items() if counts[kind]]
    return PoolStatus(
        id=chain.pool.hex(),
        seq=roster.seq,
        head=roster.head.hex(),
        state=state or ("waiting" if pending else "synced"),
        relay=relay,
        devices=sum(not device.is_recovery for device in roster.devices.values()),
        waiting=counts["waiting"],
        waiting_erasures=counts["erasing"],
        pending_removals=tuple(removals),
        pending_changes=tuple(changes),
        old_kit=old_kit,
        set_aside=[] if state == "waiting_for_key" else aside,
        last_sync=times.iso(attempt.succeeded) if attempt.succeeded else None,
        error=attempt.error if relay else None,
    )


def devices_of(store: Store, identity: Identity | None, roster: Roster) -> Iterator[DeviceView]:
    own = {identity.device: identity.name} if identity else {}
    names = device_names(store) | own
    for key, device in sorted(roster.devices.items(), key=lambda item: item[1].added):
        if not device.is_recovery:
            name = names.get(key, UNNAMED)
            yield DeviceView(key.hex(), name, key in own, device.keyed)


def unsynced_counts(store: Store) -> UnsyncedCounts:
    held, counts = permits.withheld_projects(store, gate.DEVICES), Counter[str]()
    for project, scope, count in by_place(store.index):
        if project in held:
            counts["local"] += count
        else:
            counts["device" if scope == DEVICE else "own"] += count
    return UnsyncedCounts(counts["own"], counts["local"], counts["device"])


def describe_what_syncs(store: Store) -> str:
    """Describe for the user what sync will send from this device, and what it will not."""
    counts = unsynced_counts(store)
    present = f"{counted(counts.travelling, 'memory')} from this device will be shared"
    shared = (
        f"{present}, and so will future ones,"
        if counts.travelling
        else "Future memories will be shared"
    )
    lines = [
        f"{shared} with your other devices only, encrypted.",
        "Recorded sessions, settings and rules for paths stay here.",
    ]
    if counts.local:
        lines.append(f"So do the {counts.local:,} in projects that are local or off.")
    if counts.unpublished:
        lines.append(
            f"So do {counts.unpublished:,} that were imported or once local, until you run "
            "`lorelog pool publish --pool personal --all`."
        )
    return "\n".join(lines)


def _standing(identity: Identity, roster: Roster) -> str:
    if identity.relay is None:
        return "not_enrolled"
    if identity.device in roster.removed:
        return "removed"
    device = roster.devices.get(identity.device)
    return "waiting_for_key" if device and not device.keyed else ""
