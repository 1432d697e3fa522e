"""Keeps a device's seed in the operating system's keyring."""

import os
import re
import sys
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING
from urllib.parse import quote

from identity.keystore import (
    RECOVER,
    SERVICE,
    key_missing,
    keyring_failed,
    require_name,
    require_seed,
)
from ledger.errors import LorelogError
from ledger.signing import SEED_BYTES

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend


class SystemKeyStore:
    """A key store in the Secret Service or the macOS Keychain, whatever `keyring` is set to use.

    Unless `interactive`, it never causes a prompt. `bus_address` is what `session_bus_address`
    gave earlier, for a process that was started without the desktop's environment.
    """

    def __init__(self, interactive: bool, bus_address: str | None = None) -> None:
        self._interactive = interactive
        self._bus_address = bus_address

    def save(self, name: str, seed: bytes) -> None:
        require_seed(seed)
        with self._open(name, creating=True) as keyring:
            keyring.set_password(SERVICE, name, seed.hex())
            if keyring.get_password(SERVICE, name) != seed.hex():
                raise keyring_failed("it did not keep the key")

    def load(self, name: str) -> bytes:
        with self._open(name) as keyring:
            text = keyring.get_password(SERVICE, name)
        if text is None:
            raise key_missing("the system keyring")
        if not re.fullmatch(f"[0-9a-f]{{{2 * SEED_BYTES}}}", text):
            raise LorelogError(
                "key_damaged", "This device's entry in the system keyring is not a key.", RECOVER
            )
        return bytes.fromhex(text)

    def delete(self, name: str) -> None:
        try:
            with self._open(name) as keyring:
                if keyring.get_password(SERVICE, name) is not None:
                    keyring.delete_password(SERVICE, name)
        except LorelogError as error:
            if error.code != "key_missing":
                raise

    def _open(self, name: str, creating: bool = False) -> AbstractContextManager["KeyringBackend"]:
        require_name(name)
        # Importing `keyring` takes longer than most commands do.
        if sys.platform == "darwin":
            from identity.keychain import keychain

            return keychain(self._interactive)
        from identity.secret_service import secret_service

        return secret_service(self._buses(), name, self._interactive, creating)

    def _buses(self) -> list[str]:
        runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
        addresses = (session_bus_address(), self._bus_address, f"unix:path={quote(runtime)}/bus")
        return list(dict.fromkeys(filter(None, addresses)))


def session_bus_address() -> str | None:
    """The D-Bus address of this process's desktop session. It is no secret."""
    return os.environ.get("DBUS_SESSION_BUS_ADDRESS") or None
