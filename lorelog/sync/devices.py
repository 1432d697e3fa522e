"""Finds a person's devices by name, waits for a new one to join, and removes one."""

import time

from identity.cards import read_card
from identity.entries import AddDevice, Invite, Join, RemoveDevice
from identity.roster import Roster
from ledger.errors import LorelogError
from lorelog.store import Store, identity_file
from lorelog.sync import each_pool, hosted_relay, invites, relay_moves, status
from lorelog.sync.name_lookup import named
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.status import DeviceView
from lorelog.sync.team_link import NotAdded, TeamLink
from relay.client.chain import Chain

_SHORTEST_ID = 6


def find(link: PersonalLink, name: str) -> DeviceView:
    devices = list(status.devices_of(link.store, link.identity, link.replica.roster))
    return named(devices, name, "device")


def removed_as(store: Store, roster: Roster, name: str) -> bytes | None:
    """The key of the removed device that `name` matches, unless a present device matches too.

    An earlier removal may have succeeded although its answer was lost.
    """
    typed, names = name.strip().casefold(), identity_file.device_names(store)

    def is_meant(key: bytes) -> bool:
        by_name = key in names and names[key].casefold() == typed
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


def let_in_by(store: Store, key: bytes) -> list[DeviceView]:
    """The other devices that a device let in, itself or through those that it let in."""
    identity = identity_file.require(store.paths)
    chain, keys = Chain(store.ledger, identity.pool), {key}
    for entry in chain.roster_entries():
        match entry.op if entry.signer in keys and entry.signer != identity.device else None:
            case Invite(key=invite):
                keys.add(invite)
            case Join(cards=cards):
                keys.update(read_card(card).sign_key for card in cards)
            case AddDevice(card=card):
                keys.add(read_card(card).sign_key)
    present = status.devices_of(store, identity, chain.roster)
    return [d for d in present if bytes.fromhex(d.id) in keys - {key} and not d.this]


def hosting_warning(store: Store, key: bytes) -> str:
    """Warn of removing the device that chose a relay with its own certificate, as a host does."""
    identity = identity_file.require(store.paths)
    chain, advice = Chain(store.ledger, identity.pool), "Choose another relay before you remove it."
    if hosted_relay.local_url(store.paths, identity.pin):
        return f"It hosts your relay. {advice}" if key == identity.device else ""
    move = relay_moves.latest(chain)
    if identity.pin and key == chain.entry_at(move.since if move else 0).signer:
        return f"It may host your relay, and sync ends when that is switched off. {advice}"
    return ""


def remove(link: PersonalLink, key: bytes) -> dict[bytes, LorelogError]:
    """Remove a device from the personal pool and each team's. Returns the teams' errors."""

    def in_team(team: TeamLink) -> None:
        with team.exclusive():
            team.pull_if_possible()
            if key in team.replica.roster.devices:
                team.withdraw([RemoveDevice(key)])
            else:  # Another of our devices may have added it meanwhile.
                team.pull()
            team.reconcile_devices()

    try:
        if key in link.replica.roster.devices:
            link.withdraw([RemoveDevice(key)])
    finally:
        failures = each_pool.in_teams(link, in_team).failures
    return failures
