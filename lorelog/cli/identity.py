"""`lorelog identity`."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

import click

from identity.keys import DeviceKeys
from identity.roster import Roster
from lorelog.cli import keys, teams, unattended
from lorelog.cli.invocation import FILE, Group, Invocation, confirming, flag
from lorelog.cli.output import announce, fields, note, position_bar, say
from lorelog.client import control
from lorelog.memory import memberships
from lorelog.store import identity_file
from lorelog.store.identity_file import Identity
from lorelog.sync import code_files, create_identity, devices, status
from lorelog.sync.join_identity import JoiningDevice
from lorelog.sync.name_lookup import named
from lorelog.sync.teams import recover_teams, retire_kit
from lorelog.text.amounts import counted
from relay.errors import QuotaFull


@click.group(cls=Group)
def identity() -> None:
    """Your keys, which sync needs. Capture and recall do not.

    Example: lorelog identity init --name laptop
    """


@identity.command()
@keys.device_options
@click.option("--kit", type=FILE, help="Where to write the kit. [~/lorelog-recovery-kit.txt]")
@keys.protect_option
@keys.kit_passphrase_option
def init(
    cli: Invocation,
    name: str | None,
    key_store: str,
    kit: Path | None,
    protect_kit: bool,
    kit_passphrase_file: Path | None,
) -> None:
    """Make an identity and its recovery kit. Do this on your first device only.

    Example: lorelog identity init --name laptop
    """
    kit = kit or create_identity.default_kit_path()
    passphrase = keys.new_kit_passphrase(kit_passphrase_file, protect_kit)
    made = create_identity.create(
        cli.store, cli.seed_store, keys.new_device(name, key_store), kit, passphrase
    )

    say(f"This device is now `{made.name}`. Nothing has left it.")
    say("Next, give it a relay with `lorelog sync enrol` or `lorelog sync host`.")
    say(f"\nYour recovery kit is {kit}. Enrolling writes the relay's address into it.")
    say(create_identity.KEEP_THE_KIT)
    cli.emit(_view(made) | {"advice": create_identity.KEEP_THE_KIT})


@identity.command()
def show(cli: Invocation) -> None:
    """Show the public record. No key is unlocked.

    Example: lorelog identity show
    """
    view = _view(identity_file.require(cli.paths))
    fields(*[(name.replace("_", " ").capitalize(), value) for name, value in view.items()])
    cli.emit(view)


@identity.command()
@click.option("--kit", type=FILE, help="Also check that this is the current recovery kit.")
@keys.kit_passphrase_option
def check(cli: Invocation, kit: Path | None, kit_passphrase_file: Path | None) -> None:
    """Unlock this device's key, and check it against the pool.

    Example: lorelog identity check --kit kit.txt
    """
    with keys.unlocked(cli) as link:
        if kit:
            code = keys.open_kit(cli, kit, kit_passphrase_file)
            create_identity.require_current(link, code)
        if link.keys.public in link.replica.roster.removed:
            link.sync.require_member()
        verdict = "The key is sound" + (", and that is the current kit." if kit else ".")
        cli.emit(_view(link.identity) | {"ok": True}, verdict)


@identity.command()
def unlock(cli: Invocation) -> None:
    """Hand this device's key to the service, which then syncs and stays up until it is stopped.

    Example: lorelog identity unlock
    """
    seed = cli.seed_store.seed_of(identity_file.require(cli.paths))
    control.start(cli.paths)
    control.unlock(cli.paths, seed)
    done = "Unlocked, until the service stops or this machine restarts."
    cli.emit({"unlocked": True}, done)


@identity.command()
@click.option("--kit", type=FILE, required=True, help="The recovery kit; - for standard input.")
@keys.device_options
@keys.kit_passphrase_option
@click.option("--relay", metavar="URL", help="In place of the kit's, or for a kit that has none.")
@keys.certificate_option
@click.option("--lost", multiple=True, metavar="DEVICE", help="Remove this device, by name or ID.")
@flag("--all-lost", help="Remove every other device.")
@confirming
def recover(
    cli: Invocation,
    kit: Path,
    name: str | None,
    key_store: str,
    kit_passphrase_file: Path | None,
    relay: str | None,
    certificate: Path | None,
    lost: tuple[str, ...],
    all_lost: bool,
) -> None:
    """Bring your memories back on a new machine, with the recovery kit alone.

    Example: lorelog identity recover --kit kit.txt --name new-laptop
    """
    code = keys.open_kit(cli, kit, kit_passphrase_file)
    device, pin = keys.new_device(name, key_store), keys.pin_in(certificate)
    joining = JoiningDevice(cli.store, cli.seed_store, device, code, relay, pin)
    plan = f"This device will join the kit's identity, through {relay or code.relay}."
    cli.confirm(f"{plan}\n{status.describe_what_syncs(cli.store)}", "Recover?", default=True)
    bar = ExitStack()

    def choose_lost(roster: Roster) -> Collection[bytes]:
        bar.close()
        others = _other_devices(cli, roster)
        present = [name for name in lost if not devices.removed_as(cli.store, roster, name)]
        chosen = others if all_lost else [named(others, name, "device") for name in present]
        if not (cli.yes or all_lost or lost):
            chosen = [
                d for d in others if click.confirm(f"Is `{d.name}` ({d.id[:8]}) lost?", err=True)
            ]
        return [bytes.fromhex(device.id) for device in chosen]

    with bar, joining.recover(choose_lost, position_bar("Recovering", bar)) as link:
        try:
            link.round()
        except QuotaFull as error:  # Only events wait then. The lost devices must leave the teams.
            announce(f"{error.message} {error.hint}")
        failures = recover_teams(link, DeviceKeys(code.seed)).failures
        others = _other_devices(cli, link.replica.roster)
        memories = status.unsynced_counts(cli.store).travelling
    advice = unattended.arrange(cli)

    pending = teams.pending(cli, failures)
    say(f"Recovered {counted(memories, 'memory')}, as `{link.identity.name}`.")
    say(f"That is all that {link.identity.relay} holds. If you had left it, use --relay URL.")
    if joined := len(memberships.current(cli.store)) - len(failures):
        say(f"It is back in {counted(joined, 'team pool')}.")
    if failures:
        say("Run this again when the pools that were not reached can be.")
    if others:
        names = ", ".join(other.name for other in others)
        say(f"These can still read new memories: {names}.")
        say("If one is lost, run `lorelog device remove NAME`.")
    note(advice)
    result = {"memories": memories, "other_devices": others, "pending": pending}
    cli.emit(_view(link.identity) | result)


@identity.command("replace-kit")
@click.option("--kit", type=FILE, required=True, help="The current kit.")
@click.option("--out", type=FILE, help="Where to write the new one. Leave it out to finish.")
@keys.kit_passphrase_option
@keys.protect_option
@click.option("--new-kit-passphrase-file", type=FILE, help="A file that holds the new kit's.")
@confirming
def replace_kit(
    cli: Invocation,
    kit: Path,
    out: Path | None,
    kit_passphrase_file: Path | None,
    protect_kit: bool,
    new_kit_passphrase_file: Path | None,
) -> None:
    """Make a new recovery kit, and retire the old one. It takes the old one.

    Example: lorelog identity replace-kit --kit old.txt --out new.txt
    """
    if out:
        code_files.require_new(cli.paths, out)
    old = keys.open_kit(cli, kit, kit_passphrase_file)
    if out:
        cli.confirm("Every copy of the old kit will stop working.", "Replace it?")
        passphrase = keys.new_kit_passphrase(new_kit_passphrase_file, protect_kit)
    with keys.unlocked(cli) as link:
        if out:
            create_identity.replace_kit(link, old, out, passphrase)
        elif not create_identity.finish_retiring(link, old):
            raise click.UsageError("Give --out FILE, for the new kit.")
        failures = retire_kit(link, DeviceKeys(old.seed)).failures

    pending = teams.pending(cli, failures)
    if out:
        say(f"Your new recovery kit is {out}.\n{create_identity.KEEP_THE_KIT}")
    again = f"Keep the old kit, and later run: lorelog identity replace-kit --kit {kit}"
    say(again if failures else "The old kit opens nothing new.")
    cli.emit({"kit": out, "pending": pending})


def _other_devices(cli: Invocation, roster: Roster) -> list[status.DeviceView]:
    known = status.devices_of(cli.store, identity_file.load(cli.paths), roster)
    return [device for device in known if not device.this]


def _view(identity: Identity) -> dict[str, object]:
    return {
        "name": identity.name,
        "member": identity.member.hex(),
        "device": identity.device.hex(),
        "pool": identity.pool.hex(),
        "key_store": identity.key_store,
        "relay": identity.relay,
        "kit": identity.kit,
    }
