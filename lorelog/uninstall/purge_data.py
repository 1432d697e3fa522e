"""Deletes this device's key, data and settings."""

from identity.keystore import SERVICE
from identity.system_keystore import SystemKeyStore
from ledger.errors import LorelogError
from lorelog.config.paths import Paths
from lorelog.store import identity_file
from lorelog.store.identity_file import Identity
from lorelog.uninstall import files


def keyring_holder(paths: Paths) -> Identity | None:
    """The identity, if its key is in the system keyring. A key file goes with the data."""
    try:
        identity = identity_file.load(paths)
    except LorelogError:
        return None
    return identity if identity and identity.key_store == "system" else None


def purge(paths: Paths) -> list[dict[str, str]]:
    """Returns what failed. A keyring that is out of reach does not keep the files."""
    errors = []
    if identity := keyring_holder(paths):
        try:
            SystemKeyStore(True, identity.bus_address).delete(identity.device.hex())
        except LorelogError as error:
            message = f"This device's key was not deleted. {error.message}"
            hint = f"In your keyring, delete the entry of `{SERVICE}` for {identity.device.hex()}."
            errors.append(LorelogError(error.code, message, hint).as_json())
    files.find(paths).delete()
    return errors
