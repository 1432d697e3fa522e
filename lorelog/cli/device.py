"""`lorelog device`."""

from contextlib import ExitStack
from pathlib import Path

import click

from identity.codes import decode_code
from lorelog.cli import keys
from lorelog.cli.invocation import FILE, Invocation, invoked, yes_option
from lorelog.cli.output import counted, note, position_bar, say, table
from lorelog.sync import code_files, devices, record, status
from lorelog.sync.joining import Newcomer
from relay.client.chain import Chain


@click.group()
def device() -> None:
    """Pair your devices, and remove one."""


@device.command()
@click.option("--out", type=FILE, help="The file to write the code to.")
@click.option(
    "--minutes",
    type=click.IntRange(1, 10_080),
    default=60,
    show_default=True,
    help="How long it works.",
)
@click.option("--no-wait", is_flag=True, help="Return at once. The next sync finishes the pairing.")
@click.option("--revoke", is_flag=True, help="Instead, cancel every code that is still unused.")
@invoked
def invite(cli: Invocation, out: Path | None, minutes: int, no_wait: bool, revoke: bool) -> None:
    """Write a code that lets one more of your devices in, and wait for it.

    Example: lorelog device invite --out code.txt
    """
    if revoke == (out is not None):
        raise click.UsageError("Give either --out FILE or --revoke.")
    with keys.unlocked(cli) as link:
        if out is None:
            count = devices.revoke_invites(link)
            cli.emit({"revoked": count}, lambda _: say(f"Revoked {counted(count, 'code')}."))
            return
        key = devices.invite(link, out, minutes)
        pool = link.identity.pool.hex()
        note(
            f"Copy {out} to the other device, privately. It works once, for {minutes} minutes.\n"
            f"There, run: lorelog device join --code-file {out.name}\n"
            f"It should show the pool {pool[:12]}."
        )
        if not no_wait:
            note("Waiting for it…")
        guest = None if no_wait else devices.await_guest(link, key)
    joined = f"`{guest.name}` ({guest.id[:12]}) has joined the pool {pool[:12]}." if guest else ""
    result = {"file": out, "pool": pool, "joined": guest}
    cli.emit(
        result, lambda _: say(joined or "Your next sync after it has joined sends it the key.")
    )


@device.command()
@click.option(
    "--code-file", type=FILE, help="The code; - for standard input. [default: ask for it]"
)
@keys.device_options
@click.option("--relay", metavar="URL", help="If this device reaches the relay at another address.")
@click.option("--no-wait", is_flag=True, help="Do not wait for the key. A later sync gets it.")
@yes_option
@invoked
def join(
    cli: Invocation,
    code_file: Path | None,
    name: str | None,
    key_store: str,
    relay: str | None,
    no_wait: bool,
    yes: bool,
) -> None:
    """Pair this device, with a code from `lorelog device invite`.

    Example: lorelog device join --code-file code.txt --name desktop
    """
    if code_file is None and not cli.can_ask:
        raise click.UsageError("There is no terminal to ask for the code on. Give --code-file.")
    text = (
        code_files.read(code_file) if code_file else click.prompt("Code", hide_input=True, err=True)
    )
    code = decode_code(text, "device")
    newcomer = Newcomer(cli.store, keys.vault(cli), keys.new_device(name, key_store), code, relay)
    plan = (
        f"This device will join the pool {code.pool.hex()[:12]}, through {relay or code.relay}.\n"
        f"Go on only if you made this code yourself.\n{keys.luggage(cli)}"
    )
    cli.confirm(plan, "Join?", yes)
    with ExitStack() as bar:
        on_page = position_bar("Syncing", bar)
        with newcomer.join(on_page) as link:
            link.on_page = on_page
            link.round()
            if not no_wait and not link.replica.roster.devices[link.keys.public].keyed:
                note("Waiting for another of your devices to come online and send the key…")
                devices.await_key(link)
            known = list(status.devices_of(cli.store, link.identity, link.replica.roster))
    (me,) = (device for device in known if device.this)

    def render(_: object) -> None:
        others = ", ".join(device.name for device in known if not device.this)
        company = f", with {others}" if me.keyed else ""
        say(f"`{me.name}` ({me.id[:12]}) has joined the pool {code.pool.hex()[:12]}{company}.")
        count = counted(status.luggage_of(cli.store).travelling, "memory", "memories")
        say(
            f"It has {count} in step." if me.keyed else "It gets its key when another device syncs."
        )
        note(keys.background_advice(cli))

    member = link.identity.member.hex()
    result = {"device": me.id, "member": member, "pool": code.pool.hex(), "keyed": me.keyed}
    cli.emit(result | {"devices": known}, render)


@device.command("list")
@invoked
def list_devices(cli: Invocation) -> None:
    """List your devices, as of the last sync."""
    identity = record.require(cli.paths)
    roster = Chain(cli.store.ledger, identity.pool).roster
    found = list(status.devices_of(cli.store, identity, roster))
    rows = [
        (d.id[:12], d.name, "this device" if d.this else "" if d.keyed else "waiting for its key")
        for d in found
    ]

    def render(_: object) -> None:
        table(("ID", "Name", ""), rows)
        if roster.invites:
            note(f"{counted(len(roster.invites), 'code')} unused; see `invite --revoke`.")

    cli.emit({"devices": found, "open_invites": len(roster.invites)}, render)


@device.command()
@click.argument("name", metavar="DEVICE")
@yes_option
@invoked
def remove(cli: Invocation, name: str, yes: bool) -> None:
    """Cut a device off, by name or ID. It keeps what it has, and can read nothing newer.

    Example: lorelog device remove old-laptop
    """
    with keys.unlocked(cli) as link:
        link.pull()
        if gone := devices.removed_as(cli.store, link.replica.roster, name):
            cli.emit({"removed": gone.hex()}, lambda _: say("That device was removed already."))
            return
        target = devices.find(link, name)
        which = "this very device" if target.this else target.id[:12]
        plan = (
            f"`{target.name}` ({which}) will get nothing more. It keeps the memories that it has."
        )
        cli.confirm(plan, "Remove it?", yes)
        devices.remove(link, bytes.fromhex(target.id))
    rotated = " The pool has a new key."
    if link.replica.roster.stale:
        rotated = " The next of your other devices to sync gives the pool a new key."
    cli.emit({"removed": target.id}, lambda _: say(f"Removed `{target.name}`.{rotated}"))
