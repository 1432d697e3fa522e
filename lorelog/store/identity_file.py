"""The public record of this device's identity, in `keys/identity.json`. It holds no secret."""

from typing import Literal

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from ledger.files import make_private_directory, write_atomically
from lorelog.config.paths import Paths
from lorelog.store import Store
from projections import pools
from projections.pools import LONGEST_NAME, is_name

VERSION = 1

KeyStoreKind = Literal["system", "file"]


class Identity(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    name: str
    member: bytes
    device: bytes
    pool: bytes
    key_store: KeyStoreKind
    bus_address: str | None = None
    relay: str | None = None
    """None until enrolment, and nothing leaves the device before then."""
    pin: bytes | None = None
    relay_since: int = 0
    """The chain's seq when `relay` was chosen. Only a later move is followed."""
    kit: str | None = None
    """Where the kit was written, so that a new relay can be noted in it."""
    joining: bool = False
    """The pool may not have this device yet."""
    unsent_chain: tuple[tuple[bytes, bytes], ...] = ()
    """Entries and signatures that no relay has yet. A restored ledger may lack them."""


class _Versioned(msgspec.Struct):
    """An identity file's version alone, since a later version may change the other fields."""

    version: int = VERSION


def load(paths: Paths) -> Identity | None:
    try:
        content = paths.identity.read_bytes()
        if msgspec.json.decode(content, type=_Versioned).version > VERSION:
            message = f"{paths.identity} was written by a newer lorelog."
            raise LorelogError(
                "newer_format", message, "Upgrade lorelog. The file was not changed."
            )
        return msgspec.json.decode(content, type=Identity)
    except FileNotFoundError:
        return None
    except UNDECODABLE as error:
        raise LorelogError(
            "identity_damaged",
            f"{paths.identity} cannot be read: {error}.",
            "Move it away, then pair this device again or run `lorelog identity recover`.",
        ) from error


def require(paths: Paths) -> Identity:
    if (identity := load(paths)) is None:
        raise LorelogError(
            "no_identity",
            "This device has no identity, which sync needs.",
            "Run `lorelog identity init` on a first device, and `lorelog device join` on others.",
        )
    return identity


def save(paths: Paths, identity: Identity) -> None:
    make_private_directory(paths.data)
    make_private_directory(paths.identity.parent)
    write_atomically(paths.identity, msgspec.json.format(msgspec.json.encode(identity)) + b"\n")


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not is_name(name):
        raise LorelogError(
            "invalid_name", f"A name has 1 to {LONGEST_NAME} printable characters.", "Try another."
        )
    return name


def device_names(store: Store) -> dict[bytes, str]:
    return pools.device_names(store.index)
