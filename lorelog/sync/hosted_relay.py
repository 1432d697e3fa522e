"""Sets up a relay inside the local service, for someone whose only server is this machine."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from ledger.files import make_private_directory, write_atomically
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.store import identity_file

if TYPE_CHECKING:
    from relay.server.lifecycle import BackgroundRelay
    from relay.server.options import Quota


class Hosting(msgspec.Struct, frozen=True):
    host: str
    port: int
    pin: bytes

    @property
    def own_address(self) -> str:
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)


def load(paths: Paths) -> Hosting | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(paths.hosting.read_bytes(), type=Hosting)
    return None


def local_url(paths: Paths, pin: bytes | None) -> str | None:
    """The hosted relay's local URL, if `pin` matches. Its public name may not resolve here."""
    hosting = load(paths)
    if hosting is None or hosting.pin != pin:
        return None
    host = hosting.own_address
    return f"https://{f'[{host}]' if ':' in host else host}:{hosting.port}"


def default_listen(paths: Paths) -> tuple[str, int]:
    present = load(paths)
    return (present.host, present.port) if present else ("0.0.0.0", 7793)


def default_name(paths: Paths, interface: str) -> str:
    """The default host name for the relay: its present one, unless the interface changes."""
    identity, present = identity_file.require(paths), load(paths)
    if present and (present.host, present.pin) == (interface, identity.pin):
        return urlsplit(identity.relay or "").hostname or interface
    return socket.gethostname() if interface in ("0.0.0.0", "::") else interface


def checked_name(name: str) -> str:
    from relay.address import origin, relay_url

    relay_url(origin("https", name, 1))
    return name


def database(paths: Paths) -> Path:
    return paths.data / "relay.db"


@contextmanager
def undone_on_failure(paths: Paths) -> Iterator[None]:
    """Restore the earlier hosting if the block fails before the identity's relay has changed."""
    before, relay = load(paths), identity_file.require(paths).relay
    try:
        yield
    except BaseException:
        if identity_file.require(paths).relay == relay:
            if before:
                _save(paths, before)
            else:
                end(paths)
        raise


def begin(paths: Paths, settings: Settings, host: str, port: int) -> Hosting:
    """Make a certificate if needed, test the address, and record it for the service to host."""
    from relay.server.certificates import make_certificate, pin_of

    certificate, key = _certificate(paths)
    make_private_directory(key.parent)
    pin = (
        pin_of(certificate)
        if certificate.exists() and key.exists()
        else make_certificate(certificate, key)
    )
    present = load(paths)
    if present and present == Hosting(host, port or present.port, pin):
        return present
    if present and present.port == port:  # The service must let go of it first.
        end(paths)
        await_listening(present, expected=False)
    with start(paths, settings, Hosting(host, port, pin)) as trial:
        hosting = Hosting(host, trial.port, pin)
    _save(paths, hosting)
    return hosting


def await_listening(hosting: Hosting, *, expected: bool = True) -> None:
    """Wait until the relay's port is open, or closed. The caller's next step reports a timeout."""
    deadline = time.monotonic() + 10
    while _is_listening(hosting) != expected and time.monotonic() < deadline:
        time.sleep(0.05)


def end(paths: Paths) -> bool:
    """Stop hosting. The certificate and data stay, so hosting can resume under the same pin."""
    was_hosting = paths.hosting.exists()
    paths.hosting.unlink(missing_ok=True)
    return was_hosting


def quota_of(settings: Settings) -> "Quota":
    from relay.server.options import Quota

    return Quota(**msgspec.structs.asdict(settings.relay_quota))


def start(paths: Paths, settings: Settings, hosting: Hosting) -> "BackgroundRelay":
    from relay.server.lifecycle import BackgroundRelay
    from relay.server.options import RelayOptions

    quota = quota_of(settings)
    options = RelayOptions(
        database(paths), hosting.host, hosting.port, _certificate(paths), quota=quota
    )
    return BackgroundRelay(options)


def _is_listening(hosting: Hosting) -> bool:
    with suppress(OSError), socket.create_connection((hosting.own_address, hosting.port), 1):
        return True
    return False


def _save(paths: Paths, hosting: Hosting) -> None:
    write_atomically(paths.hosting, msgspec.json.encode(hosting))


def _certificate(paths: Paths) -> tuple[Path, Path]:
    return paths.identity.with_name("relay.crt"), paths.identity.with_name("relay.key")
