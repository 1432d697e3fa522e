"""Deletes this device's key, data and settings."""

from pathlib import Path

import msgspec

from identity.keystore import SERVICE
from identity.system_keystore import SystemKeyStore
from ledger.errors import LorelogError
from lorelog.config.paths import Paths
from lorelog.store import identity_file
from lorelog.store.identity_file import Identity
from lorelog.uninstall import data_loss, files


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
    warnings, found = data_loss.warnings(paths), files.find(paths)
    return Purge(
        data_files=len(found.data),
        bytes=found.size,
        settings=found.settings,
        keyring=_identity_in_keyring(paths) is not None,
        left=found.others,
        warnings=warnings,
    )


def _identity_in_keyring(paths: Paths) -> Identity | None:
    """Return the identity if its key is in the system keyring. A key file goes with the data."""
    try:
        identity = identity_file.load(paths)
    except LorelogError:
        return None
    return identity if identity and identity.key_store == "system" else None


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
