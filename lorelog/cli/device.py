"""`lorelog device`."""

from pathlib import Path

import click

from lorelog.cli import keys, teams, unattended
from lorelog.cli.invocation import Group, Invocation, confirming
from lorelog.cli.output import announce, note, open_bar, say, table
from lorelog.store import identity_file
from lorelog.sync import change_wording, code_files, devices, each_pool, invites, status
from lorelog.sync.join_identity import JoiningDevice
from lorelog.sync.team_link import TeamLink
from lorelog.text.amounts import counted
from relay.client.chain import Chain


@click.group(cls=Group)
def device() -> None:
    """Pair your devices, and remove one.

    Example: lorelog device invite
    """


@device.command()
@keys.invite_options(minutes=60)
def invite(cli: Invocation, options: keys.InviteOptions) -> None:
    """Write a code that lets one more of your devices in, and wait for it.

    Example: lorelog device invite --out code.txt
    """
    out = options.code_file()
    with keys.unlocked(cli) as link:
        if out is None:
            keys.report_revoked(cli, invites.revoke_all(link))
            return
        code_files.require_new(cli.paths, out)
        link.round()
        key, code = invites.issue(link, options.minutes)
        code_files.create(out, f"{code}\n")
        pool, since = link.pool.hex(), link.replica.roster.seq
        announce(
            f"Copy {out} to the other device, privately. It works once, for {options.lifetime}.\n"
            f"There, run: lorelog device join --code-file {out.name}\n"
            f"It should show the pool {pool[:12]}."
        )
        announce(keys.background_advice(cli) if options.no_wait else "Waiting for it…")
        guest = None if options.no_wait else devices.await_guest(link, key, since)
        failures = each_pool.in_teams(link, TeamLink.round).failures if guest else {}
    joined = f"`{guest.name}` ({guest.id[:12]}) has joined the pool {pool[:12]}." if guest else ""
    result = {"file": out, "pool": pool, "joined": guest, "pending": teams.pending(cli, failures)}
    later = "Once it has joined, your next sync sends it the key, as `lorelog sync now` does."
    cli.emit(result, joined or later)


@device.command()
@keys.code_options
@keys.device_options
@confirming
def join(
    cli: Invocation,
    code_file: Path | None,
    name: str | None,
    key_store: str,
    relay: str | None,
    no_wait: bool,
) -> None:
    """Pair this device, with a code from `lorelog device invite`.

    Example: lorelog device join --code-file code.txt --name desktop
    """
    code = keys.code_from(cli, code_file, "device")
    joining = JoiningDevice(
        cli.store, cli.seed_store, keys.new_device(name, key_store), code, relay
    )
    plan = (
        f"This device will join the pool {code.pool.hex()[:12]}, through {relay or code.relay}.\n"
        f"Go on only if you made this code yourself.\n{status.describe_what_syncs(cli.store)}"
    )
    cli.confirm(plan, "Join?")
    with open_bar("Syncing") as on_page, joining.join(on_page) as link:
        link.on_page = on_page
        link.round()
        if not no_wait and not link.is_keyed:
            announce(
                "Joined, and waiting for the key. To send it, run `lorelog sync now` on "
                "another of your devices.\nIf you stop this, a later sync here gets it…"
            )
            invites.await_key(link)
        if not no_wait:
            devices.await_teams(link)
        known = list(status.devices_of(cli.store, link.identity, link.replica.roster))
    (me,) = (device for device in known if device.this)
    advice = unattended.arrange(cli)

    others = ", ".join(device.name for device in known if not device.this)
    company = f", with {others}" if me.keyed and others else ""
    say(f"`{me.name}` ({me.id[:12]}) has joined the pool {code.pool.hex()[:12]}{company}.")
    count = counted(status.unsynced_counts(cli.store).travelling, "memory")
    waits = "It gets its key when another device syncs."
    say(f"It has {count} in step." if me.keyed else waits)
    note(advice)
    member = link.identity.member.hex()
    result = {"device": me.id, "member": member, "pool": code.pool.hex(), "keyed": me.keyed}
    cli.emit(result | {"devices": known})


@device.command("list")
def list_devices(cli: Invocation) -> None:
    """List your devices, as of the last sync.

    Example: lorelog device list
    """
    identity = identity_file.require(cli.paths)
    roster = Chain(cli.store.ledger, identity.pool).roster
    found = list(status.devices_of(cli.store, identity, roster))
    pending = change_wording.pending(cli.store, identity.pool)
    rows = [
        (d.id[:12], d.name, "this device" if d.this else "" if d.keyed else "waiting for its key")
        for d in found
    ]
    table(("ID", "Name", ""), rows)
    keys.note_unfinished(len(roster.invites), pending)
    cli.emit({"devices": found, "open_invites": len(roster.invites), "pending": pending})


@device.command()
@click.argument("name", metavar="DEVICE")
@confirming
def remove(cli: Invocation, name: str) -> None:
    """Cut a device off, by name or ID. It keeps what it has, and can read nothing newer.

    Example: lorelog device remove old-laptop
    """
    with keys.unlocked(cli) as link:
        link.pull_if_possible()
        target = None
        if not (key := devices.removed_as(cli.store, link.replica.roster, name)):
            target = devices.find(link, name)
            key = bytes.fromhex(target.id)
        let_in = devices.let_in_by(cli.store, key)
        names = ", ".join(device.name for device in let_in)
        staying = names and f" It let in {names}, which will stay. Remove any that is not yours."
        if target:
            which = "this very device" if target.this else target.id[:12]
            plan = f"`{target.name}` ({which}) will get nothing more. It keeps what it has."
            hosting = devices.hosting_warning(cli.store, key)
            cli.confirm(f"{plan}{staying} {hosting}".strip(), "Remove it?")
        failures = devices.remove(link, key)

    pending = teams.pending(cli, failures)
    rotated = "The pool has a new key."
    if link.replica.roster.stale:
        rotated = "The next of your other devices to sync gives the pool a new key."
    say(f"Removed `{target.name}`. {rotated}" if target else "That device was removed already.")
    if failures:
        note("It can read those pools until a sync reaches them; see `lorelog sync status`.")
    cli.emit({"removed": key.hex(), "let_in": let_in, "pending": pending})
