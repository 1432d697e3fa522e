"""Finds a person's devices by name, waits for a new one to join, and removes one."""

import time

from identity.batch import Batch
from identity.entries import RemoveDevice
from identity.roster import Roster
from ledger.errors import LorelogError
from lorelog.recall.pools import is_id_prefix
from lorelog.store import Store, identity_file
from lorelog.sync import each_pool, invites, status
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.status import DeviceView
from lorelog.sync.team_link import NotAdded, TeamLink

_SHORTEST_ID = 6


def find(link: PersonalLink, name: str) -> DeviceView:
    return named(list(status.devices_of(link.store, link.identity, link.replica.roster)), name)


def named(devices: list[DeviceView], name: str) -> DeviceView:
    """Find a device by name, ID or ID prefix. A thief can choose names, so a clash is an error."""
    typed = name.strip().lower()
    found = [d for d in devices if d.id == typed] or [
        d for d in devices if d.name.lower() == typed or is_id_prefix(typed, d.id)
    ]
    if len(found) > 1:
        hint = f"Give one of their IDs: {', '.join(device.id for device in found)}."
        raise LorelogError("ambiguous", f"`{name}` names several devices.", hint)
    if not found:
        known = ", ".join(f"{device.name} ({device.id[:12]})" for device in devices) or "none"
        raise LorelogError("not_found", f"There is no device `{name}`.", f"There are: {known}.")
    return found[0]


def removed_as(store: Store, roster: Roster, name: str) -> bytes | None:
    """The key of the removed device that `name` matches, unless a present device matches too.

    An earlier removal may have succeeded although its answer was lost.
    """
    typed, names = name.strip().lower(), identity_file.device_names(store)

    def is_meant(key: bytes) -> bool:
        by_name = key in names and names[key].lower() == typed
        return by_name or (len(typed) >= _SHORTEST_ID and key.hex().startswith(typed))

    if any(map(is_meant, roster.devices)):
        return None
    return next(filter(is_meant, roster.removed), None)


def await_guest(link: PersonalLink, invite_key: bytes, since: int) -> DeviceView:
    """Wait until the invite is used, send the new device the key, and wait for its name."""
    key = invites.await_guest(link, invite_key, since)
    invites.sync_until(
        link, lambda: key in identity_file.device_names(link.store), invites.WAIT_FOR_A_NAME
    )
    return find(link, key.hex())


def await_teams(link: PersonalLink) -> None:
    """Wait briefly for the inviter to add this device to the teams. Else a later sync does."""
    deadline = time.monotonic() + invites.WAIT_FOR_A_NAME
    failures = each_pool.in_teams(link, TeamLink.round).failures
    while waiting := [pool for pool, error in failures.items() if isinstance(error, NotAdded)]:
        if time.monotonic() > deadline:
            return
        time.sleep(0.3)
        failures = each_pool.in_teams(link, TeamLink.round, only=waiting).failures


def remove_from_teams(link: PersonalLink) -> dict[bytes, LorelogError]:
    """Take removed devices out of each team's pool. Returns the errors, by pool."""

    def step(team: TeamLink) -> None:
        with team.exclusive():
            team.pull()
            team.reconcile_devices()

    return each_pool.in_teams(link, step).failures


def remove(link: PersonalLink, key: bytes) -> None:
    """Remove a device, and rotate the key in the same batch unless the device is this one."""

    def plan(batch: Batch) -> None:
        if key in batch.roster.devices:
            batch.add(link.keys, RemoveDevice(key))
        if key != link.keys.public:
            link.sync.rotate_if_stale(batch, link.keys)

    link.commit(plan)
