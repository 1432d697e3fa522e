"""Reports how far an erasure has got in each pool, and what it can never reach."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from identity.rules import may_erase
from ledger.errors import LorelogError
from ledger.event import PERSONAL
from lorelog.memory import memberships
from lorelog.recall.pools import label_of
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity
from lorelog.sync import status
from lorelog.sync.status import DeviceView
from lorelog.text.amounts import counted
from relay.client.chain import Chain

OUT_OF_REACH = (
    "Erasure does not reach your agents' own transcripts, backups and exports, remnants on a disk "
    "itself, or a copy that someone chose to keep. If this was a secret, rotate it."
)


class ErasureStatus(msgspec.Struct, frozen=True, kw_only=True):
    """The progress of an erasure in one pool, counted in events that had been sent there."""

    pool: str
    label: str
    cleared: int
    """Events erased at the relay. Each other device erases them when it next syncs."""
    pending: int
    why_pending: str | None
    refused: int
    """Events that this device has no right to erase in the pool."""
    devices: int
    leavers: bool
    """Whether a device or member that may have had them is gone, and will not hear of this."""


def statuses_of(
    store: Store,
    identity: Identity,
    travelled: Mapping[bytes, Sequence[bytes]],
    failures: Mapping[bytes, LorelogError],
) -> list[ErasureStatus]:
    found = []
    me, teams = identity.device, memberships.teams_of(store)
    for scope, events in travelled.items():
        pool = identity.pool if scope == PERSONAL else scope
        chain = Chain(store.ledger, pool)
        if not (places := chain.places_of(events)):
            continue  # They never left.
        roster, first = chain.roster, min(seq for seq, _, _ in places)
        has_left = pool in teams and teams[pool].is_over
        owed = [carrier for _, state, carrier in places if state != "erased"]
        pending = sum(not has_left and may_erase(roster, me, carrier) for carrier in owed)
        failure = failures.get(pool)
        found.append(
            ErasureStatus(
                pool=pool.hex(),
                label=pool_label(store, pool),
                cleared=len(places) - len(owed),
                pending=pending,
                why_pending=failure.message if pending and failure else None,
                refused=len(owed) - pending,
                devices=sum(k != me and not d.is_recovery for k, d in roster.devices.items()),
                leavers=any(left.seq > first for left in roster.removed.values()),
            )
        )
    return found


def pool_label(store: Store, pool: bytes) -> str:
    is_own = pool == identity_file.require(store.paths).pool
    return "your own pool" if is_own else f"the pool {label_of(store.index, pool)}"


def other_devices(store: Store, identity: Identity) -> list[DeviceView]:
    known = status.devices_of(store, identity, Chain(store.ledger, identity.pool).roster)
    return [device for device in known if not device.this]


def sentences(statuses: Sequence[ErasureStatus]) -> Iterator[str]:
    for reach in statuses:
        place = f"In {reach.label}"
        if reach.cleared:
            cleared = f"{place}, the relay has cleared {counted(reach.cleared, 'event')}"
            if reach.devices:
                cleared += f"; {counted(reach.devices, 'other device')} will as each syncs"
            yield f"{cleared}."
        if reach.pending:
            cause = f" {reach.why_pending}" if reach.why_pending else ""
            yield (
                f"{place}, the relay still holds {counted(reach.pending, 'event')}.{cause} "
                "The next sync clears them; `lorelog sync now` tries at once."
            )
        if reach.refused:
            yield (
                f"{place}, {counted(reach.refused, 'event')} went only from this device. Ask "
                "whoever shared them, or an admin, to erase them for everyone."
            )
        if reach.leavers:
            yield f"{place}, someone who has since been removed may keep a copy for good."
