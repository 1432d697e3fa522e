"""Deletes this device's key, data and settings, after warning of what exists nowhere else."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from identity.keystore import SERVICE
from identity.system_keystore import SystemKeyStore
from ledger.errors import LorelogError, explained
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity
from lorelog.sync import hosted_relay, status
from lorelog.text.amounts import counted
from lorelog.uninstall import files

_BACK_UP = "`lorelog ledger backup FILE` keeps a copy."


class Purge(msgspec.Struct, frozen=True, kw_only=True):
    data_files: int
    bytes: int
    settings: list[Path]
    keyring: bool
    """Whether the system keyring holds this device's key."""
    left: list[Path]
    """What lies in the data directory and is not lorelog's."""
    warnings: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.data_files or self.settings)


def plan(paths: Paths) -> Purge:
    """Work out what a purge would delete, and what it would leave."""
    warnings, found = _warnings(paths), files.find(paths)
    return Purge(
        data_files=len(found.data),
        bytes=found.size,
        settings=found.settings,
        keyring=_identity_in_keyring(paths) is not None,
        left=found.others,
        warnings=warnings,
    )


def purge(paths: Paths) -> list[dict[str, str]]:
    """Delete the key, data and settings. A keyring's error is returned, and the files still go."""
    errors = []
    if identity := _identity_in_keyring(paths):
        try:
            SystemKeyStore(True, identity.bus_address).delete(identity.device.hex())
        except LorelogError as error:
            message = f"This device's key was not deleted. {error.message}"
            hint = f"In your keyring, delete the entry of `{SERVICE}` for {identity.device.hex()}."
            errors.append(LorelogError(error.code, message, hint).as_json())
    files.find(paths).delete()
    return errors


def _identity_in_keyring(paths: Paths) -> Identity | None:
    """Return the identity if its key is in the system keyring. A key file goes with the data."""
    try:
        identity = identity_file.load(paths)
    except LorelogError:
        return None
    return identity if identity and identity.key_store == "system" else None


def _warnings(paths: Paths) -> list[str]:
    """Warn of what a purge would destroy that exists nowhere else, and say how to keep it."""
    found = list[str]()
    if files.has_store(paths):
        try:
            with Store(paths, Settings()) as store:  # Settings that do not load are no obstacle.
                found += _store_warnings(store, identity_file.load(paths))
        except (LorelogError, OSError) as error:
            found.append(f"What exists only here cannot be told: {explained(error).message}")
    if hosted_relay.database(paths).exists():
        found.append(
            "A relay keeps its data here. Everyone who syncs through it will need another, "
            "and if `lorelog serve remote` is running, end it first."
        )
    return found


def _store_warnings(store: Store, identity: Identity | None) -> Iterator[str]:
    store.index.refresh()
    counts, pools = status.unsynced_counts(store), status.pools_of(store)
    is_enrolled = identity is not None and identity.relay is not None
    only_here = counts.local + counts.unpublished + (0 if is_enrolled else counts.travelling)
    if only_here:
        yield f"Only this device has {counted(only_here, 'memory')}. {_BACK_UP}"
    elif store.ledger.head().position:
        yield f"Recorded sessions are never synced. {_BACK_UP}"
    for pool in pools if is_enrolled else ():
        if waiting := pool.waiting + pool.waiting_erasures:
            yield (
                f"The pool `{pool.name}` has not been sent {counted(waiting, 'change')}. "
                "Run `lorelog sync now` first."
            )
    if identity and pools[0].devices <= 1:
        kit = f", which was written to {identity.kit}" if identity.kit else ""
        yield (
            "This is your only device. Without the recovery kit"
            f"{kit}{kit and ','} your identity, what you synced and your place in teams are "
            "lost for good."
        )
    elif identity:
        yield "Your other devices will list this one until you run `lorelog device remove` there."
