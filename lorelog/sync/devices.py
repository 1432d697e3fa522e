"""What a device that is in the pool does about others: invite, admit, remove, and mend a fork."""

import time
from collections.abc import Callable
from pathlib import Path

from identity.batch import Batch
from identity.codes import Code, encode_code
from identity.entries import Invite, Join, RemoveDevice, RevokeInvite, decode_entry
from identity.keys import InviteKey, new_seed
from identity.roster import Roster
from ledger.errors import LorelogError
from lorelog.store import Store
from lorelog.sync import code_files, status
from lorelog.sync.link import Link
from lorelog.sync.status import DeviceView
from relay.client import forks
from relay.client.forks import Fork
from relay.client.sync import MOST_CHANGES
from relay.errors import Forbidden, RateLimited, Unreachable

_POLL_SECONDS = 20
_WAIT_FOR_A_NAME = 10
_SHORTEST_ID = 6


def invite(link: Link, path: Path, minutes: int) -> bytes:
    """Write a code that admits one device. Returns the invite's key."""
    code_files.require_new(link.store.paths, path)
    link.round()
    seed = new_seed()
    key, expires = InviteKey(seed).public, link.sync.transport.now() + 60 * minutes
    # The entry comes first: an invite that nobody holds only expires.
    link.commit(lambda batch: batch.add(link.keys, Invite(key, "admin", expires)))
    code = Code("device", link.identity.relay, link.identity.pin, link.identity.pool, seed)
    code_files.create(path, f"{encode_code(code)}\n")
    return key


def await_guest(link: Link, invite_key: bytes) -> DeviceView:
    """Stay until the invite is used, give the new device its key, and hear its name."""
    since = link.replica.roster.seq
    _sync_until(link, lambda: invite_key not in link.replica.roster.invites)
    entries = (decode_entry(signed.entry) for signed in link.chain.entries(since))
    joined = next(
        (e.seq for e in entries if isinstance(e.op, Join) and e.signer == invite_key), None
    )
    guests = [key for key, device in link.replica.roster.devices.items() if device.added == joined]
    if not guests:
        message = "The code expired or was revoked before it was used."
        raise LorelogError("code_expired", message, "Run `lorelog device invite` again.")
    _sync_until(link, lambda: guests[0] in status.device_names(link.store), _WAIT_FOR_A_NAME)
    return find(link, guests[0].hex())


def await_key(link: Link) -> None:
    _sync_until(link, lambda: link.replica.roster.devices[link.keys.public].keyed)


def revoke_invites(link: Link) -> int:
    def plan(batch: Batch) -> None:
        for key in list(batch.roster.invites)[:MOST_CHANGES]:
            batch.add(link.keys, RevokeInvite(key))

    link.pull()
    count = len(link.replica.roster.invites)
    for _ in range(0, count, MOST_CHANGES):
        link.commit(plan)
    return count


def find(link: Link, name: str) -> DeviceView:
    return named(list(status.devices_of(link.store, link.identity, link.replica.roster)), name)


def named(devices: list[DeviceView], name: str) -> DeviceView:
    """By name, by ID, or by a unique start of its ID."""
    typed = name.strip().lower()
    found = [device for device in devices if device.name.lower() == typed]
    found = found or [device for device in devices if typed and device.id.startswith(typed)]
    if len(found) > 1:
        raise LorelogError("ambiguous", f"`{name}` names several devices.", "Give more of the ID.")
    if not found:
        known = ", ".join(f"{device.name} ({device.id[:12]})" for device in devices) or "none"
        raise LorelogError("not_found", f"There is no device `{name}`.", f"There are: {known}.")
    return found[0]


def removed_as(store: Store, roster: Roster, name: str) -> bytes | None:
    """The removed device that `name` means, if it means no present one.

    An earlier attempt may have gone through without our hearing of it.
    """
    typed, names = name.strip().lower(), status.device_names(store)

    def is_meant(key: bytes) -> bool:
        by_name = key in names and names[key].lower() == typed
        return by_name or (len(typed) >= _SHORTEST_ID and key.hex().startswith(typed))

    if any(map(is_meant, roster.devices)):
        return None
    return next(filter(is_meant, roster.removed), None)


def remove(link: Link, key: bytes) -> None:
    """The removal and a new key go together. A device that removes itself makes none."""

    def plan(batch: Batch) -> None:
        if key in batch.roster.devices:
            batch.add(link.keys, RemoveDevice(key))
        if key != link.keys.public:
            link.sync.rotate_if_stale(batch, link.keys)

    link.commit(plan)


def fork_of(link: Link) -> Fork | None:
    with link.exclusive():
        try:
            link.pull()
        except LorelogError as error:
            if error.code != "diverged":
                raise
            try:
                return forks.examine(link.chain, link.sync.transport)
            except Forbidden:
                raise LorelogError(
                    "not_member",
                    "The relay's history does not have this device.",
                    "Repair another device first, then pair this one again. Its memories are kept.",
                ) from None
    return None


def repair(link: Link, fork: Fork | None) -> None:
    """Adopt the relay's branch. Without a fork, a new key mends one that was sent wrong."""
    with link.exclusive():
        if fork:
            forks.abandon(link.chain, fork)
            link.update(relay_since=min(link.identity.relay_since, fork.base.seq))
        else:
            link.commit(lambda batch: batch.rotate(link.keys))
        link.round()


def _sync_until(link: Link, condition: Callable[[], bool], seconds: float = float("inf")) -> None:
    deadline, failures = time.monotonic() + seconds, 0
    while not condition() and (remaining := deadline - time.monotonic()) > 0:
        try:
            link.wait(min(remaining, _POLL_SECONDS))
            link.round()
            failures = 0
        except RateLimited as error:
            time.sleep(min(error.retry_after, remaining))
        except Unreachable:
            if (failures := failures + 1) > 5:
                raise
            time.sleep(failures)
