"""Sends control requests to the service. Only `start` and `start_or_wake` start it."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from ledger.errors import LorelogError
from ledger.files import FileLock, make_private_directory
from lorelog import __version__
from lorelog.client.connection import exchange
from lorelog.config.paths import Paths
from lorelog.config.reloading import Reload
from lorelog.embedding.errors import NoVectors

if TYPE_CHECKING:
    from lorelog.recall.backends import Backend
    from lorelog.recall.vector_query import VectorQuery
    from lorelog.store import Store


class ServiceStatus(msgspec.Struct, frozen=True):
    running: bool = False
    answering: bool = False
    pid: int | None = None
    version: str | None = None
    started: str | None = None
    url: str | None = None
    """Where it answers HTTP."""
    url_problem: str | None = None
    """Or why it does not."""
    config: Reload = Reload()


class NearestReply(msgspec.Struct, frozen=True):
    """The service's answer to a `VectorQuery`. With neither field, it has no such model."""

    nearest: dict[int, float] | None = None
    refusal: dict[str, str] | None = None


def status(paths: Paths) -> ServiceStatus:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_ask(paths, b"status", 2.0), type=ServiceStatus)
    if _is_gone(paths, 0):
        return ServiceStatus()
    written = paths.service_lock.read_text()
    return ServiceStatus(running=True, pid=int(written) if written.isdigit() else None)


def start(paths: Paths) -> None:
    """Start the service as a hook would, unless it is running."""
    from lorelog.client.start import start_and_ask

    make_private_directory(paths.data)
    try:
        start_and_ask(
            str(paths.socket), paths.data, str(paths.config_file), _request(b"status"), 20
        )
    except OSError as error:
        message = "The service could not be started."
        raise LorelogError("no_service", message, "`lorelog serve local` shows why.") from error


def unlock(paths: Paths, seed: bytes) -> None:
    _ask(paths, b"unlock", 5.0, seed)


def await_capture(paths: Paths) -> None:
    """Wait briefly for a running service to capture the turn that has just ended."""
    with suppress(OSError):
        _ask(paths, b"settle", 1.5)


def start_or_wake(paths: Paths) -> None:
    """Start the service, or have it look for work. A failure to start it is ignored."""
    with suppress(LorelogError):
        start(paths)
    wake(paths)


def wake(paths: Paths) -> None:
    """Have a running service look for work."""
    with suppress(OSError):
        _ask(paths, b"wake", 1.5)


def backend(store: "Store", *, keeps_model: bool = False) -> "Backend":
    """The configured search backend, which uses the running service's embedding model."""
    from lorelog.recall.backends import Backend

    in_service = partial(_nearest, store.paths)
    return Backend(store, service_embedder=in_service, directory=".", keeps_model=keeps_model)


def _nearest(paths: Paths, query: "VectorQuery") -> dict[int, float] | None:
    try:
        answer = _ask(paths, b"nearest", 15.0, msgspec.msgpack.encode(query))
        reply = msgspec.msgpack.decode(answer, type=NearestReply)
    except (OSError, msgspec.DecodeError):
        return None
    if reply.refusal:
        raise NoVectors(**reply.refusal)
    return reply.nearest


def stop(paths: Paths) -> bool:
    """Stop the service, and wait until it has gone. Returns False if none was running."""
    if _is_gone(paths, 0):
        return False
    with suppress(OSError):
        _ask(paths, b"stop", 2.0)
    if _is_gone(paths, 5):
        return True
    from lorelog.system.processes import kill_if_running

    with suppress(ValueError, OSError):  # Every commit is safe against a kill.
        kill_if_running(int(paths.service_lock.read_text()), (b"lorelog", b" serve local"))
    if not _is_gone(paths, 5):
        raise LorelogError(
            "busy",
            "The service would not stop.",
            f"End the process that holds {paths.service_lock}.",
        )
    return True


def is_newer(version: str, than: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(".") if part.isdecimal()]

    return numbers(version) > numbers(than)


def _ask(paths: Paths, verb: bytes, seconds: float, argument: bytes = b"") -> bytes:
    return exchange(str(paths.socket), _request(verb) + argument, seconds)


def _request(verb: bytes) -> bytes:
    return verb + b"\0" + __version__.encode() + b"\0\0"


def _is_gone(paths: Paths, patience: float) -> bool:
    lock = FileLock(paths.service_lock)
    if not paths.service_lock.exists():
        return True
    if free := lock.acquire(patience):
        lock.release()
    return free
