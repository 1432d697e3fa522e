"""`lorelog sync`."""

from pathlib import Path

import click
import msgspec

from identity.codes import decode_token
from ledger.errors import LorelogError
from lorelog.cli import keys, teams, unattended
from lorelog.cli.invocation import FILE, Group, Invocation, confirming, flag
from lorelog.cli.output import note, say
from lorelog.client import control
from lorelog.erasure import notices
from lorelog.memory import memberships
from lorelog.sessions import cards
from lorelog.store import identity_file
from lorelog.sync import change_wording, code_files, enrolment, hosted_relay, repairs, status
from lorelog.sync.each_pool import everywhere, with_pool_name
from lorelog.sync.enrolment import Enrolment
from lorelog.sync.erasure_status import pool_label
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.pool_link import PoolLink, pin_if_shown
from lorelog.text.amounts import counted
from lorelog.text.terminal import printable
from relay.address import listen_address, relay_url


@click.group(cls=Group)
def sync() -> None:
    """Keep your devices in step, through a relay that sees only ciphertext.

    Example: lorelog sync status
    """


@sync.command()
@click.argument("url")
@click.option("--token-file", type=FILE, help="From the relay's operator, unless it has your pool.")
@keys.certificate_option
@confirming
def enrol(cli: Invocation, url: str, token_file: Path | None, certificate: Path | None) -> None:
    """Start syncing through a relay, refill one that lost its data, or move to another.

    Example: lorelog sync enrol https://relay.example.com --token-file token.txt
    """
    identity = identity_file.require(cli.paths)
    relay, pin = relay_url(url), keys.pin_in(certificate)
    given = decode_token(code_files.read(token_file)) if token_file else None
    token = enrolment.token_or_refusal(given, "add --token-file FILE")
    cli.confirm(
        f"This device will sync through {relay}.\n{status.describe_what_syncs(cli.store)}", "Enrol?"
    )
    with keys.unlocked(cli) as link:
        pin = pin or pin_if_shown(relay, identity.pin, link.keys)
        _report_enrolment(cli, link, enrolment.enrol(link, relay, pin, token))


@sync.command()
@click.option("--listen", metavar="HOST:PORT", help="[default: as now, or 0.0.0.0:7793]")
@click.option(
    "--address", metavar="HOST", help="How other devices reach this one. [default: its name]"
)
@flag("--stop", help="Stop hosting. The relay's data is kept.")
@confirming
def host(cli: Invocation, listen: str | None, address: str | None, stop: bool) -> None:
    """Be your own relay: run one inside the service, for your private network.

    Example: lorelog sync host --address desktop.local
    """
    if stop:
        stopped = hosted_relay.end(cli.paths)
        done = "Stopped. Devices that use this relay cannot sync until they have another."
        cli.emit({"stopped": stopped}, done if stopped else "It was not hosting.")
        return
    interface, port = listen_address(listen) if listen else hosted_relay.default_listen(cli.paths)
    name = hosted_relay.checked_name(address or hosted_relay.default_name(cli.paths, interface))
    plan = f"The service will listen on {interface}:{port}, with its own certificate, and stay up."
    cli.confirm(f"{plan}\n{status.describe_what_syncs(cli.store)}", "Host a relay?")
    with keys.unlocked(cli) as link:
        result = enrolment.host(link, interface, port, name, lambda: control.start(cli.paths))
    _report_enrolment(cli, link, result)
    note("To have the relay back after a restart, run `lorelog serve install local`.")


@sync.command()
def now(cli: Invocation) -> int:
    """Take what is new and send what waits, in every pool. Exits 1 if one could not finish.

    Example: lorelog sync now
    """
    cards.write_due(cli.store)
    with keys.unlocked(cli) as link:
        outcome = everywhere(link)
    pools = status.pools_of(cli.store)
    errors = [_pool_error(link, pool, error) for pool, error in outcome.failures.items()]
    failed = {pool.hex() for pool in outcome.failures}

    if outcome.received or outcome.sent or not errors:
        say(f"Received {counted(outcome.received, 'event')} and sent {outcome.sent:,}.")
    unsettled = (p for p in pools if p.state not in ("synced", "not_enrolled") or p.set_aside)
    keys.print_pools([pool for pool in unsettled if pool.id not in failed])
    _print_notices(cli)
    for error in errors:
        note(f"Error: {error.message}\n{error.hint}".rstrip())
    result = {"pools": pools, "received": outcome.received, "sent": outcome.sent}
    cli.emit(result | ({"error": errors[0].as_json()} if errors else {}))
    return 1 if errors else 0


@sync.command("status")
def show_status(cli: Invocation) -> None:
    """Say what waits, what was set aside and why. It asks no relay.

    Example: lorelog sync status
    """
    pools, staying = status.pools_of(cli.store), status.unsynced_counts(cli.store)

    keys.print_pools(pools)
    _print_notices(cli)
    if not pools:
        say("Sync is not set up. `lorelog identity init` begins, or `lorelog device join`.")
    elif staying.local or staying.unpublished:
        say(
            f"Memories that stay here: {staying.local:,} of local projects, "
            f"and {staying.unpublished:,} unpublished."
        )
    result = {"pools": pools, "memories": staying, "notices": notices.open_notices(cli.store)}
    cli.emit(result | {"hosting": bool(hosted_relay.load(cli.paths))})


@sync.command()
@click.option("--pool", metavar="POOL", help="Only this team's.")
@flag("--give-up", help="Drop the pending removals that cannot be made.")
@confirming
def repair(cli: Invocation, pool: str | None, give_up: bool) -> None:
    """Adopt the relay's history after a fork, and send this device's changes again.

    Without a fork it makes a new pool key, which reaches devices that lack an older one.

    Example: lorelog sync repair --pool shop-team
    """
    forked: list[bytes] = []
    owing: list[bytes] = []
    pending: list[dict[str, object]] = []

    def repair_fork(link: PoolLink) -> None:
        if fork := repairs.fork_of(link):
            forked.append(link.pool)
            keys.confirm_repair(cli, fork)
            repairs.repair(link, fork)
        elif owed := change_wording.pending(cli.store, link.pool):
            owing.append(link.pool)
            if give_up:
                place = pool_label(cli.store, link.pool)
                cli.confirm(f"In {place}, this device will not {', '.join(owed)}.", "Give up?")
                repairs.give_up(link)
            link.round()

    def renew_key(link: PoolLink) -> None:
        place = pool_label(cli.store, link.pool)
        cli.confirm(f"There is no fork in {place}. It will get a new key.", "Repair?")
        repairs.repair(link, None)

    # Someone who has only joined a team has no other pool to repair.
    only_joined = (
        not identity_file.require(cli.paths).relay and len(memberships.current(cli.store)) == 1
    )
    if pool is None and not only_joined:
        with keys.unlocked(cli) as personal:
            failures = everywhere(personal, repair_fork).failures
            for id, error in failures.items():
                if id in (personal.pool, *forked, *owing):
                    raise _pool_error(personal, id, error)
            pending = teams.pending(cli, failures)
            if not (forked or owing):
                renew_key(personal)
    else:
        with teams.connected(cli, teams.chosen(cli, pool)) as team:
            repair_fork(team)
            if not (forked or owing):
                renew_key(team)
    pools = status.pools_of(cli.store)
    result = {"pools": pools, "forked": bool(forked), "pending": pending}
    cli.emit(result, lambda _: keys.print_pools(pools))


def _pool_error(link: PersonalLink, pool: bytes, failure: LorelogError) -> LorelogError:
    """Return a sync error that names its pool, and is safe to print."""
    error = with_pool_name(link, pool, failure)
    return LorelogError(error.code, printable(error.message), printable(error.hint))


def _print_notices(cli: Invocation) -> None:
    for notice in notices.open_notices(cli.store):
        note(f"{notice.summary} {notices.ADVICE}")


def _report_enrolment(cli: Invocation, link: PersonalLink, result: Enrolment) -> None:
    advice = unattended.arrange(cli)

    say(f"Syncing through {result.relay}. `lorelog device invite` adds another device.")
    if result.kit_updated:
        say(f"The kit at {link.identity.kit} now names this relay. Replace any copy of it.")
    else:
        say("If your kit does not name this relay, write the address on it, for `--relay`.")
    if result.others_told is False:
        say(f"Your other devices were not told. On each: lorelog sync enrol {result.relay}")
        say("Otherwise they follow once this device has reached the old relay.")
    note(advice)
    cli.emit(msgspec.structs.asdict(result) | {"pools": status.pools_of(cli.store)})
