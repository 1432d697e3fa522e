"""`lorelog relay accounts`."""

import re
from decimal import Decimal

import click

from lorelog.cli.invocation import Group, Invocation
from lorelog.cli.output import fields, say, table
from lorelog.cli.relay_database import database_of, database_option
from lorelog.sync.hosted_relay import quota_of
from lorelog.text.amounts import counted
from relay.server import accounts as stored
from relay.server.accounts import Account, PoolUsage, Totals
from relay.server.database import run_on
from relay.server.driver import Driver

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
_FACTORS = {
    "": 1,
    **{unit.lower(): 1024**power for power, unit in enumerate(_UNITS)},
    **{letter: 1024**power for power, letter in enumerate("kmgt", 1)},
    **{f"{letter}b": 1000**power for power, letter in enumerate("kmgt", 1)},
}
_MOST = 2**62
_SHOWN_DIGITS = 12


class _ListByDefault(Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # The shell is completing a word.
            return super().parse_args(ctx, args)
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if is_bare else args)


@click.group(cls=_ListByDefault)
def accounts() -> None:
    """List the relay's accounts, or see to one. ACCOUNT is a label, or the start of a pool's ID.

    Example: lorelog relay accounts list
    """


@accounts.command("list")
@click.option("--limit", type=click.IntRange(1, _MOST), default=100)
@database_option
def list_accounts(cli: Invocation, limit: int, database: str | None) -> None:
    """List the accounts, largest first.

    Example: lorelog relay accounts list --limit 10
    """

    async def read(driver: Driver) -> tuple[list[Account], Totals]:
        found = await stored.largest(driver, quota_of(cli.settings), limit)
        return found, await stored.totals(driver)

    found, total = run_on(database_of(cli, database), read)

    rows = [(a.id[:_SHOWN_DIGITS], *_usage_cells(a), a.label) for a in found]
    if rows:
        table(("ID", "Stored", "Pools", "State", "Label"), rows)
    rest = f" These are the largest {limit:,}." if total.accounts > limit else ""
    say(f"{counted(total.accounts, 'account')}, {_size(total.bytes)} in all.{rest}")
    cli.emit({"accounts": found, "total": total})


@accounts.command()
@click.argument("account")
@database_option
def usage(cli: Invocation, account: str, database: str | None) -> None:
    """Show an account, and each pool that it pays for.

    Example: lorelog relay accounts usage 3fa85f64
    """
    _show(cli, database, account)


@accounts.command()
@click.argument("account")
@database_option
def suspend(cli: Invocation, account: str, database: str | None) -> None:
    """Take no more events, invites or pools on an account. Reading and erasing go on.

    Nothing is deleted, and `resume` undoes it.

    Example: lorelog relay accounts suspend 3fa85f64
    """
    _show(cli, database, account, suspended=True)


@accounts.command()
@click.argument("account")
@database_option
def resume(cli: Invocation, account: str, database: str | None) -> None:
    """End a suspension. Devices then send what has waited.

    Example: lorelog relay accounts resume 3fa85f64
    """
    _show(cli, database, account, suspended=False)


@accounts.command()
@click.argument("account")
@click.option("--bytes", "size", metavar="SIZE", help="Such as 500MB or 5GiB, or `default`.")
@click.option("--pools", metavar="NUMBER", help="Or `default`.")
@database_option
def quota(
    cli: Invocation, account: str, size: str | None, pools: str | None, database: str | None
) -> None:
    """Give an account another quota than the relay's `relay_quota`.

    Example: lorelog relay accounts quota 3fa85f64 --bytes 5GiB
    """
    columns = {}
    if size is not None:
        columns["most_bytes"] = _parse_amount("--bytes", size, _FACTORS)
    if pools is not None:
        columns["most_pools"] = _parse_amount("--pools", pools, {"": 1})
    if not columns:
        raise click.UsageError("Give --bytes, --pools or both.")
    _show(cli, database, account, **columns)


def _show(cli: Invocation, database: str | None, name: str, **changes: int | None) -> None:
    """Make the changes, if any, and show the account as it then stands."""

    async def work(driver: Driver) -> tuple[Account, list[PoolUsage]]:
        account = await stored.find(driver, quota_of(cli.settings), name)
        if changes:
            await stored.change(driver, account, **changes)
            account = await stored.find(driver, quota_of(cli.settings), account.id)
        return account, await stored.pools_of(driver, account)

    account, pools = run_on(database_of(cli, database), work)

    named = [("Account", account.id), ("Label", account.label), ("Since", account.created.date())]
    fields(*named, *zip(("Stored", "Pools", "State"), _usage_cells(account), strict=True))
    say()
    rows = [
        (
            pool.id[:_SHOWN_DIGITS],
            "personal" if pool.personal else "team",
            _size(pool.bytes),
            *(f"{n:,}" for n in (pool.entries, pool.members, pool.devices, pool.missing)),
        )
        for pool in pools
    ]
    table(("Pool", "Kind", "Stored", "Entries", "Members", "Devices", "To refill"), rows)
    cli.emit({"account": account, "pools": pools})


def _usage_cells(account: Account) -> tuple[str, str, str]:
    is_full = account.bytes >= account.most_bytes
    return (
        f"{_size(account.bytes)} of {_size(account.most_bytes)}",
        f"{account.pools:,} of {account.most_pools:,}",
        "suspended" if account.suspended else "full" if is_full else "active",
    )


def _size(number: int) -> str:
    power = min(max(number.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{number / 1024**power:,.1f}".removesuffix(".0") + f" {_UNITS[power]}"


def _parse_amount(option: str, typed: str, factors: dict[str, int]) -> int | None:
    if (text := typed.strip().lower()) == "default":
        return None
    parts = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?([a-z]*)", text)
    if parts and 1 <= (amount := int(Decimal(parts[1]) * factors.get(parts[2], 0))) <= _MOST:
        return amount
    raise click.UsageError(f"{option} takes an amount of 1 or more, or `default`, not `{typed}`.")
