"""Opens the macOS Keychain through `keyring`, and shows no prompt unless one is allowed."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from keyring.backend import KeyringBackend
from keyring.backends import macOS
from keyring.errors import KeyringError

from identity.keystore import keyring_failed, no_keyring
from ledger.errors import LorelogError

_SECURITY = "/System/Library/Frameworks/Security.framework/Security"
_LOCKED = (-128, -25293, -25308)  # Cancelled; not authorised; a prompt was needed and forbidden.
_ABSENT = (-25291, -25294, -25307)  # Not available; no such keychain; no default keychain.


@contextmanager
def keychain(interactive: bool) -> Iterator[KeyringBackend]:
    """Open the Keychain for a block. Each use sets the process-wide permission to prompt."""
    try:
        ctypes.CDLL(_SECURITY).SecKeychainSetUserInteractionAllowed(ctypes.c_bool(interactive))
    except (OSError, AttributeError) as error:
        raise no_keyring("the Security framework could not be loaded") from error
    try:
        yield macOS.Keyring()  # type: ignore[no-untyped-call]
    except KeyringError as error:
        status = next(iter((error.__cause__ or error).args), None)
        if status in _LOCKED:
            # The Keychain trusts one build of Python, so it refuses the next though it is unlocked.
            raise LorelogError(
                "keyring_locked",
                "The Keychain did not let lorelog in. It asks again after Python is upgraded.",
                "Run `lorelog identity unlock` in a terminal on the Mac's desktop, and choose "
                "Always Allow.",
            ) from error
        if status in _ABSENT:
            raise no_keyring("this login has no keychain") from error
        raise keyring_failed(error) from error
