"""How far an erasure has got beyond this device, and what it can never get to."""

from collections.abc import Mapping, Sequence

import msgspec

from identity.rules import may_erase
from ledger.errors import LorelogError
from ledger.event import PERSONAL
from lorelog.recall.pools import label_of
from lorelog.store import Store
from lorelog.sync import memberships, status
from lorelog.sync.record import Identity
from lorelog.sync.status import DeviceView
from relay.client.chain import Chain


class Reach(msgspec.Struct, frozen=True, kw_only=True):
    """Counts events that had gone to one pool."""

    pool: str
    label: str
    cleared: int
    """At the relay. Each other device clears them when it next syncs."""
    pending: int
    why_pending: str | None
    refused: int
    """Not ours to erase there."""
    devices: int
    leavers: bool
    """Whether a device or member that may have had them is gone, and will not hear of this."""


def reach_of(
    store: Store,
    identity: Identity,
    travelled: Mapping[bytes, Sequence[bytes]],
    failures: Mapping[bytes, LorelogError],
) -> list[Reach]:
    found, me, teams = [], identity.device, memberships.teams_of(store)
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
            Reach(
                pool=pool.hex(),
                label="your own pool"
                if roster.personal
                else f"the pool {label_of(store.index, pool)}",
                cleared=len(places) - len(owed),
                pending=pending,
                why_pending=failure.message if pending and failure else None,
                refused=len(owed) - pending,
                devices=sum(k != me and not d.is_recovery for k, d in roster.devices.items()),
                leavers=any(left.seq > first for left in roster.removed.values()),
            )
        )
    return found


def other_devices(store: Store, identity: Identity) -> list[DeviceView]:
    known = status.devices_of(store, identity, Chain(store.ledger, identity.pool).roster)
    return [device for device in known if not device.this]
