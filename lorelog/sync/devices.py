"""A person's devices: finding one by name, seeing a new one in, and removing one."""

import time

from identity.batch import Batch
from identity.entries import RemoveDevice
from identity.roster import Roster
from ledger.errors import LorelogError
from lorelog.recall.pools import starts_id
from lorelog.store import Store, identity_file
from lorelog.sync import each_pool, invites, status
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.status import DeviceView
from lorelog.sync.team_link import NotAdded, TeamLink

_SHORTEST_ID = 6


def find(link: PersonalLink, name: str) -> DeviceView:
    return named(list(status.devices_of(link.store, link.identity, link.replica.roster)), name)


def named(devices: list[DeviceView], name: str) -> DeviceView:
    """By name, by ID, or by a start of the ID. A stolen device chooses names, so none wins."""
    typed = name.strip().lower()
    found = [d for d in devices if d.id == typed] or [
        d for d in devices if d.name.lower() == typed or starts_id(typed, d.id)
    ]
    if len(found) > 1:
        hint = f"Give one of their IDs: {', '.join(device.id for device in found)}."
        raise LorelogError("ambiguous", f"`{name}` names several devices.", hint)
    if not found:
        known = ", ".join(f"{device.name} ({device.id[:12]})" for device in devices) or "none"
        raise LorelogError("not_found", f"There is no device `{name}`.", f"There are: {known}.")
    return found[0]


def removed_as(store: Store, roster: Roster, name: str) -> bytes | None:
    """The removed device that `name` means, if it means no present one.

    An earlier attempt may have gone through without our hearing of it.
    """
    typed, names = name.strip().lower(), identity_file.device_names(store)

    def is_meant(key: bytes) -> bool:
        by_name = key in names and names[key].lower() == typed
        return by_name or (len(typed) >= _SHORTEST_ID and key.hex().startswith(typed))

    if any(map(is_meant, roster.devices)):
        return None
    return next(filter(is_meant, roster.removed), None)


def await_guest(link: PersonalLink, invite_key: bytes, since: int) -> DeviceView:
    """Stay until the invite is used, give the new device its key, and hear its name."""
    key = invites.await_guest(link, invite_key, since)
    invites.sync_until(
        link, lambda: key in identity_file.device_names(link.store), invites.WAIT_FOR_A_NAME
    )
    return find(link, key.hex())


def await_teams(link: PersonalLink) -> None:
    """A new device's inviter adds it to the teams a moment later. If not, a later sync does."""
    deadline = time.monotonic() + invites.WAIT_FOR_A_NAME
    failures = each_pool.in_teams(link, TeamLink.round).failures
    while waiting := [pool for pool, error in failures.items() if isinstance(error, NotAdded)]:
        if time.monotonic() > deadline:
            return
        time.sleep(0.3)
        failures = each_pool.in_teams(link, TeamLink.round, only=waiting).failures


def remove_from_teams(link: PersonalLink) -> dict[bytes, LorelogError]:
    """Take the devices that were removed out of each team. Returns the pools not reached."""

    def step(team: TeamLink) -> None:
        with team.exclusive():
            team.pull()
            team.keep_devices_in_step()

    return each_pool.in_teams(link, step).failures


def remove(link: PersonalLink, key: bytes) -> None:
    """The removal and a new key go together. A device that removes itself makes none."""

    def plan(batch: Batch) -> None:
        if key in batch.roster.devices:
            batch.add(link.keys, RemoveDevice(key))
        if key != link.keys.public:
            link.sync.rotate_if_stale(batch, link.keys)

    link.commit(plan)
