"""The options, prompts and output that the commands for identity, devices and sync share."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from identity.codes import Code, Kind, decode_code
from identity.passphrase import require_strong
from ledger.errors import LorelogError
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Invocation, flag
from lorelog.cli.output import announce, fields, note, open_bar, say
from lorelog.client import control
from lorelog.config.loading import load
from lorelog.recall.pools import label_of
from lorelog.store import identity_file
from lorelog.store.live_settings import RESTART_THE_SERVICE
from lorelog.sync import change_wording, code_files, create_identity, passphrases
from lorelog.sync.create_identity import NewDevice
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.status import UNNAMED, PoolStatus
from lorelog.text import times
from lorelog.text.amounts import counted
from relay.client.forks import Fork

KEY_STORE = click.Choice(["system", "file"], case_sensitive=False)

device_options = scope.OptionGroup(
    click.option("--name", help="What to call this device. [default: its host name]"),
    click.option(
        "--key-store",
        type=KEY_STORE,
        default="system",
        help="The system's keyring, or a file under a passphrase.",
    ),
)
kit_passphrase_option = click.option(
    "--kit-passphrase-file", type=FILE, help="A file that holds the kit's passphrase."
)
certificate_option = click.option(
    "--certificate", type=FILE, help="Trust this self-made certificate, and no other."
)
protect_option = flag("--protect-kit", help="Ask for a passphrase for the kit.")
offline_option = flag("--offline", help="Do not sync now. The next sync takes it to the relay.")
code_options = scope.OptionGroup(
    click.option(
        "--code-file", type=FILE, help="The code; - for standard input. [default: ask for it]"
    ),
    click.option(
        "--relay", metavar="URL", help="If this device reaches the relay at another address."
    ),
    flag("--no-wait", help="Do not wait for the key. A later sync gets it."),
)


def invite_options(minutes: int) -> scope.OptionGroup:
    return scope.OptionGroup(
        click.option("--out", type=FILE, help="The code's file. [default: a new one in your home]"),
        click.option(
            "--minutes", type=click.IntRange(1, 10_080), default=minutes, help="How long it works."
        ),
        flag("--no-wait", help="Return at once. A later sync sends the key."),
        flag("--revoke", help="Instead, cancel every code that is unused."),
    )


class InviteOptions(NamedTuple):
    """The values of `invite_options`."""

    out: Path | None
    minutes: int
    no_wait: bool
    revoke: bool

    def code_file(self) -> Path | None:
        """Return the file for the new code, or None with `--revoke`.

        The default is in the home directory, since in a project Git could commit it.
        """
        if self.revoke and self.out:
            raise click.UsageError("Give either --out FILE or --revoke.")
        names = (f"lorelog-code{f'-{n}' if n > 1 else ''}.txt" for n in itertools.count(1))
        unused = (Path.home() / name for name in names if not os.path.lexists(Path.home() / name))
        return None if self.revoke else self.out or next(unused)

    @property
    def lifetime(self) -> str:
        hours, rest = divmod(self.minutes, 60)
        return counted(self.minutes, "minute") if rest else counted(hours, "hour")


def report_revoked(cli: Invocation, count: int) -> None:
    cli.emit({"revoked": count}, f"Revoked {counted(count, 'code')}.")


def code_from(cli: Invocation, file: Path | None, kind: Kind) -> Code:
    if file is None and not cli.can_ask:
        raise click.UsageError("There is no terminal to ask for the code on. Give --code-file.")
    text = code_files.read(file) if file else click.prompt("Code", hide_input=True, err=True)
    return decode_code(text, kind)


def new_device(name: str | None, key_store: str) -> NewDevice:
    chosen = create_identity.default_name() if name is None else name
    checked = identity_file.checked_name(chosen)
    return NewDevice(checked, "file" if key_store == "file" else "system")


def pin_in(certificate: Path | None) -> bytes | None:
    """Return the fingerprint of a certificate file, if one was given."""
    if certificate is None:
        return None
    from relay.server.certificates import pin_of

    return pin_of(certificate)


@contextmanager
def unlocked(cli: Invocation) -> Iterator[PersonalLink]:
    """Unlock this device's key, and yield a link to the personal pool."""
    identity = identity_file.require(cli.paths)
    with (
        PersonalLink(cli.store, identity, cli.seed_store.keys_of(identity)) as link,
        open_bar("Syncing") as on_page,
    ):
        link.on_page = on_page
        link.confirm_repair = lambda fork: confirm_repair(cli, fork)
        yield link


def confirm_repair(cli: Invocation, fork: Fork) -> None:
    place = "" if fork.mine.personal else f"In {label_of(cli.store.index, fork.mine.pool)}: "
    cli.confirm(place + change_wording.plan_of_repair(cli.store, fork), "Repair?")


def new_kit_passphrase(file: Path | None, protect: bool) -> str | None:
    if file:
        passphrase = passphrases.from_file(file, allow_pipe=True)
        require_strong(passphrase)
        return passphrase
    if not protect:
        return None
    announce("Choose a passphrase for the recovery kit.")
    return passphrases.ask(new=True)


def open_kit(cli: Invocation, kit: Path, file: Path | None) -> Code:
    """Read a recovery kit. Its passphrase, if it has one, is read from `file` or asked for."""

    def passphrase() -> str:
        if file:
            return passphrases.from_file(file, allow_pipe=True)
        if not cli.can_ask:
            message = "The kit is under a passphrase, and there is no terminal to ask on."
            raise LorelogError("passphrase_required", message, "Add --kit-passphrase-file FILE.")
        announce("The recovery kit is under a passphrase.")
        return passphrases.ask(new=False)

    return code_files.open_kit(kit, passphrase)


def note_unfinished(unused_codes: int, changes: Sequence[str]) -> None:
    if unused_codes:
        note(f"{counted(unused_codes, 'code')} unused; see `invite --revoke`.")
    if changes:
        note(f"Pending until a sync gets through: {', '.join(changes)}.")


def print_pools(pools: Sequence[PoolStatus]) -> None:
    for number, pool in enumerate(pools):
        if number:
            say()
        _print_pool(pool)


def _print_pool(pool: PoolStatus) -> None:
    amounts = {"event": pool.waiting, "erasure": pool.waiting_erasures}
    waiting = [counted(number, noun) for noun, number in amounts.items() if number]
    team = pool.name or UNNAMED
    if pool.role:
        team += f", as {pool.role}"
    old_kit = "still opens this pool; run `lorelog identity replace-kit --kit OLD`"
    removals = ", ".join(pool.pending_removals)
    fields(
        ("Team", "" if pool.personal else team),
        ("State", pool.summary),
        ("Relay", pool.relay),
        ("Pool", f"{pool.id[:12]}, with {counted(pool.devices, 'device')}"),
        ("Head", f"entry {pool.seq}, {pool.head[:12]}; devices that are in step show the same"),
        ("Last sync", pool.last_sync and times.shown(pool.last_sync, clock=True)),
        ("To send", " and ".join(waiting)),
        ("To remove", removals and f"{removals}, which can read this pool until then"),
        ("Pending", ", ".join(pool.pending_changes)),
        ("Old kit", old_kit if pool.old_kit else ""),
        *(("Set aside", f"{counted(s.count, 'event')}: {s.why}") for s in pool.set_aside),
    )


def background_advice(cli: Invocation) -> str:
    """Say whether the service can sync by itself, and if not, what the user must do."""
    if (reload := control.status(cli.paths).config).work_waits:
        remedy = RESTART_THE_SERVICE if reload.restart_to_apply else "See `lorelog status`."
        return f"The service is not syncing ({reload.summary}). {remedy}"
    identity = identity_file.require(cli.paths)
    if identity.key_store == "system" or load(cli.paths.config_file, {}).key_passphrase_file:
        return "The service syncs by itself while your agents run."
    return (
        "For the service to sync by itself, run `lorelog identity unlock`, or name a passphrase "
        f"file as `key_passphrase_file` in {cli.paths.config_file}."
    )
