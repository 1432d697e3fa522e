"""Opens the Secret Service through `keyring`, with timeouts and no prompt unless one is allowed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import secretstorage
from jeepney import DBusErrorResponse  # type: ignore[import-untyped]
from jeepney.bus import get_bus  # type: ignore[import-untyped]
from jeepney.io.blocking import DBusConnection, prep_socket  # type: ignore[import-untyped]
from keyring.backend import KeyringBackend
from keyring.backends import SecretService
from secretstorage import Collection, Item
from secretstorage.collection import SESSION_COLLECTION
from secretstorage.util import add_match_rules

from identity.keystore import SERVICE, key_missing, keyring_failed, keyring_locked, no_keyring

ANSWER_SECONDS = 5.0
PROMPT_SECONDS = 60.0


@contextmanager
def secret_service(
    addresses: Sequence[str], name: str, interactive: bool, creating: bool
) -> Iterator[KeyringBackend]:
    """Open the keyring for the key `name`, on the first bus that has a Secret Service."""
    try:
        bus = _connect(addresses, interactive)
        try:
            yield _Keyring(bus, name, creating)
        finally:
            bus.disconnect()
    except secretstorage.LockedException as error:
        raise keyring_locked() from error
    except secretstorage.SecretServiceNotAvailableException as error:
        raise no_keyring(f"the Secret Service would not start ({error})") from error
    except TimeoutError as error:
        raise keyring_failed(f"it did not answer in {ANSWER_SECONDS:g} seconds") from error
    except (secretstorage.SecretStorageException, DBusErrorResponse, OSError) as error:
        raise keyring_failed(error) from error


class _Bus(DBusConnection):  # type: ignore[misc]
    """A D-Bus connection on which every wait has a timeout."""

    def __init__(self, address: str, interactive: bool) -> None:
        self.interactive = interactive
        self._timeout = ANSWER_SECONDS
        super().__init__(prep_socket(get_bus(address)))

    def receive(self, *, timeout: float | None = None) -> Any:
        return super().receive(timeout=self._timeout if timeout is None else timeout)

    def close(self) -> None:
        """Stay open until `disconnect`, since `keyring` calls this after every operation."""

    def disconnect(self) -> None:
        super().close()

    @contextmanager
    def prompting(self) -> Iterator[None]:
        """Lengthen the timeout for a block in which a person answers a prompt."""
        self._timeout = PROMPT_SECONDS
        try:
            yield
        finally:
            self._timeout = ANSWER_SECONDS


class _Keyring(SecretService.Keyring):
    appid = SERVICE

    def __init__(self, bus: _Bus, name: str, creating: bool) -> None:
        self._bus, self._name, self._creating = bus, name, creating

    def get_preferred_collection(self) -> Collection:
        collection = Collection(self._bus, self._collection_path())
        self.unlock(collection)
        return collection

    def unlock(self, item: Collection | Item) -> None:
        if not item.is_locked():
            return
        if not self._bus.interactive:
            raise keyring_locked()
        with suppress(TimeoutError), self._bus.prompting():
            item.unlock()
        if item.is_locked():
            raise keyring_locked("the prompt to unlock it was not shown or not answered")

    def _collection_path(self) -> str:
        """Find the collection that holds the key, or else the default one, which may be made."""
        attributes = {"service": SERVICE, "username": self._name}
        for item in secretstorage.search_items(self._bus, attributes):
            return item.item_path.rpartition("/")[0]
        with suppress(secretstorage.ItemNotFoundException):
            default = secretstorage.get_collection_by_alias(self._bus, "default").collection_path
            if default != SESSION_COLLECTION:  # That one is forgotten at logout.
                return default
        if not self._creating:
            if any(each.is_locked() for each in secretstorage.get_all_collections(self._bus)):
                raise keyring_locked()
            raise key_missing("the system keyring")
        if self._bus.interactive:
            with suppress(TimeoutError, secretstorage.ItemNotFoundException), self._bus.prompting():
                return secretstorage.create_collection(
                    self._bus, "Login", "default"
                ).collection_path
        raise no_keyring("the Secret Service has no lasting default keyring, and none was made")


def _connect(addresses: Sequence[str], interactive: bool) -> _Bus:
    cause = "no desktop session bus was found"
    for address in addresses:
        try:
            bus = _Bus(address, interactive)
        except (OSError, ValueError, RuntimeError):  # Stale, malformed or not a Unix socket.
            continue
        if secretstorage.check_service_availability(bus):
            add_match_rules(bus)
            return bus
        bus.disconnect()
        cause = "the session bus has no Secret Service, such as GNOME Keyring or KWallet"
    raise no_keyring(cause)
