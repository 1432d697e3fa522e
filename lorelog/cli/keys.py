"""What the commands for identity, devices and sync share."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from identity.passphrase import require_strong
from ledger.errors import LorelogError
from lorelog import times
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Invocation
from lorelog.cli.output import counted, fields, note, position_bar
from lorelog.sync import passphrases, record, status
from lorelog.sync.founding import NewDevice
from lorelog.sync.link import Link
from lorelog.sync.status import PoolStatus
from lorelog.sync.vault import Vault

device_options = scope.Options(
    click.option("--name", help="What to call this device. [default: its host name]"),
    click.option(
        "--key-store",
        type=click.Choice(["system", "file"], case_sensitive=False),
        default="system",
        show_default=True,
        help="The system's keyring, or a file under a passphrase.",
    ),
)
kit_passphrase_option = click.option(
    "--kit-passphrase-file", type=FILE, help="A file that holds the kit's passphrase."
)
certificate_option = click.option(
    "--certificate", type=FILE, help="Trust this self-made certificate, and no other."
)
protect_option = click.option(
    "--protect-kit", is_flag=True, help="Ask for a passphrase for the kit."
)


def new_device(name: str | None, key_store: str) -> NewDevice:
    chosen = socket.gethostname().partition(".")[0] if name is None else name
    return NewDevice(record.checked_name(chosen), "file" if key_store == "file" else "system")


def pin_in(certificate: Path | None) -> bytes | None:
    if certificate is None:
        return None
    from relay.server.certificates import pin_of

    return pin_of(certificate)


def vault(cli: Invocation) -> Vault:
    return Vault(cli.paths, cli.settings, attended=True, can_ask=cli.can_ask)


@contextmanager
def unlocked(cli: Invocation) -> Iterator[Link]:
    identity = record.require(cli.paths)
    with Link(cli.store, identity, vault(cli).keys_of(identity)) as link, ExitStack() as bar:
        link.on_page = position_bar("Syncing", bar)
        yield link


def new_kit_passphrase(cli: Invocation, file: Path | None, protect: bool) -> str | None:
    if file:
        require_strong(passphrase := passphrases.from_file(file, allow_pipe=True), ["lorelog"])
        return passphrase
    if protect:
        note("Choose a passphrase for the recovery kit.")
    return passphrases.ask(new=True, user_inputs=["lorelog"]) if protect else None


def kit_passphrase(cli: Invocation, file: Path | None) -> Callable[[], str]:
    def passphrase() -> str:
        if file:
            return passphrases.from_file(file, allow_pipe=True)
        if not cli.can_ask:
            message = "The kit is under a passphrase, and there is no terminal to ask on."
            raise LorelogError("passphrase_required", message, "Add --kit-passphrase-file FILE.")
        note("The recovery kit is under a passphrase.")
        return passphrases.ask(new=False)

    return passphrase


def luggage(cli: Invocation) -> str:
    """What will leave this device, and what will not."""
    counts = status.luggage_of(cli.store)
    present = f"{counted(counts.travelling, 'memory', 'memories')} from this device will be shared"
    shared = (
        f"{present}, and so will future ones,"
        if counts.travelling
        else "Future memories will be shared"
    )
    lines = [
        f"{shared} with your other devices only, encrypted.",
        "Recorded sessions, settings and rules for paths stay here.",
    ]
    if counts.local:
        lines.append(f"So do the {counts.local:,} in projects that are local or off.")
    if counts.unpublished:
        lines.append(
            f"So do {counts.unpublished:,} that were imported or once local, until you run "
            "`lorelog pool publish --pool personal --all`."
        )
    return "\n".join(lines)


def print_pool(pool: PoolStatus) -> None:
    waiting = [counted(pool.waiting, "event")] * bool(pool.waiting)
    waiting += [counted(pool.waiting_erasures, "erasure")] * bool(pool.waiting_erasures)
    fields(
        [
            ("State", pool.summary),
            ("Relay", pool.relay),
            ("Pool", f"{pool.id[:12]}, with {counted(pool.devices, 'device')}"),
            ("Head", f"entry {pool.seq}, {pool.head[:12]}; devices that are in step show the same"),
            ("Last sync", pool.last_sync and times.shown(pool.last_sync, clock=True)),
            ("To send", " and ".join(waiting)),
            *(("Set aside", f"{counted(s.count, 'event')}: {s.why}") for s in pool.set_aside),
        ]
    )


def background_advice(cli: Invocation) -> str:
    """What the service lacks in order to sync by itself, if anything."""
    from lorelog.config.loading import load

    identity = record.require(cli.paths)
    if identity.key_store == "system" or load(cli.paths.config_file, {}).key_passphrase_file:
        return "The service syncs by itself while your agents run."
    return (
        "For the service to sync by itself, run `lorelog identity unlock`, or name a passphrase "
        f"file as `key_passphrase_file` in {cli.paths.config_file}."
    )
