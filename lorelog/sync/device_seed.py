"""Keeps this device's secret seed in the key store that the user chose, and never in the other."""

import os
from contextlib import suppress
from pathlib import Path

from identity.keyfile import FileKeyStore
from identity.keys import DeviceKeys
from identity.keystore import RECOVER, KeyStore
from identity.passphrase import require_strong
from identity.system_keystore import SystemKeyStore
from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.store.identity_file import Identity
from lorelog.sync import passphrases


class SeedStore:
    def __init__(
        self,
        paths: Paths,
        settings: Settings,
        *,
        attended: bool,
        can_ask: bool,
        typed: str | None = None,
    ) -> None:
        """`attended` lets the desktop's keyring prompt, and `can_ask` lets the terminal prompt.

        `typed` is a passphrase that the user has given already.
        """
        self._paths, self._settings = paths, settings
        self._attended, self._can_ask, self._typed = attended, can_ask, typed
        self.passphrase: str | None = None
        """The passphrase last used. It is got only once, since it may come from a pipe."""

    @property
    def passphrase_file(self) -> Path | None:
        """The passphrase file that the settings name, taken from their folder if relative."""
        named = self._settings.key_passphrase_file
        return self._paths.config_file.parent / expanded(named) if named else None

    def seed_of(self, identity: Identity) -> bytes:
        seed = self._store(identity, new=False).load(identity.device.hex())
        if DeviceKeys(seed).public != identity.device:
            raise LorelogError("key_damaged", "The stored key is not this device's.", RECOVER)
        return seed

    def keys_of(self, identity: Identity) -> DeviceKeys:
        return DeviceKeys(self.seed_of(identity))

    def save(self, identity: Identity, seed: bytes) -> None:
        self._store(identity, new=True).save(identity.device.hex(), seed)

    def discard(self, identity: Identity) -> None:
        """Delete a seed that opens nothing any more. A failure does no harm, and is ignored."""
        with suppress(LorelogError, OSError):
            self._store(identity, new=False).delete(identity.device.hex())

    def _store(self, identity: Identity, *, new: bool) -> KeyStore:
        if identity.key_store == "system":
            return SystemKeyStore(self._attended, identity.bus_address)
        return FileKeyStore(self._paths.identity.parent, lambda: self._passphrase(identity, new))

    def _passphrase(self, identity: Identity, new: bool) -> str:
        passphrase = self.passphrase
        if passphrase is None:
            passphrase = self._get_passphrase(identity, new)
        if new:
            require_strong(passphrase, (identity.name,))
        self.passphrase = passphrase
        return passphrase

    def _get_passphrase(self, identity: Identity, new: bool) -> str:
        file = self.passphrase_file
        if file and (os.path.exists(file) or not self._can_ask):
            return passphrases.from_file(file, allow_pipe=self._attended)
        if self._typed is not None:
            return self._typed
        if self._can_ask:
            return passphrases.ask(new, (identity.name,))
        advice = "Name" if self._attended else "Run `lorelog identity unlock`, or name"
        cause = ", and there is no terminal to ask on" if self._attended else ", and is locked"
        raise LorelogError(
            "passphrase_required",
            f"This device's key is under a passphrase{cause}.",
            f"{advice} a file that holds it in the setting "
            "`key_passphrase_file` or in LORELOG_KEY_PASSPHRASE_FILE.",
        )
