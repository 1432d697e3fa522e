"""`lorelog status` and `lorelog doctor`."""

import os
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from ledger.errors import LorelogError, explained
from lorelog.agents.registry import AGENTS
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.output import fields, note, say
from lorelog.config.loading import overridden_where_valid
from lorelog.config.settings import Settings
from lorelog.erasure.notices import ADVICE
from lorelog.health.check import Check
from lorelog.health.disk import Disk
from lorelog.health.status import Status, status_of
from lorelog.text.amounts import counted, size
from lorelog.text.terminal import printable

if TYPE_CHECKING:
    from lorelog.extract.status import AccountReport

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command(cls=Command)
def status(cli: Invocation) -> int:
    """Show what is stored and what is running. Exits 1 if the settings do not load.

    Example: lorelog status --json
    """
    try:
        _ = cli.settings
    except (LorelogError, OSError) as failure:
        error = explained(failure)
        cli.settings = overridden_where_valid(Settings(), os.environ)
    else:
        cli.emit(status_of(cli.store), _print_status)
        return 0
    found = status_of(cli.store)
    cli.emit(asdict(found) | {"error": error.as_json()}, lambda _: _print_status(found))
    note(f"Error: {error.message}\n{error.hint}")
    return 1


@click.command(cls=Command)
@flag("--report", help="Leave out paths and names, for a public bug report.")
def doctor(cli: Invocation, report: bool) -> int:
    """Check the whole set-up, and say how to mend what is wrong. Exits 1 if a check fails.

    Example: lorelog doctor --report
    """
    from lorelog.health.doctor import environment, examine

    checks = examine(cli.paths)
    if report:
        checks = [Check(check.name, check.status, check.summary) for check in checks]
    ok = all(check.status != "fail" for check in checks)
    say(", ".join(f"{name} {version}" for name, version in environment().items()))
    result = {"ok": ok, "checks": checks, "environment": environment()}
    cli.emit(result, lambda _: print_checks(cli, checks))
    return 0 if ok else 1


def print_checks(cli: Invocation, checks: list[Check]) -> None:
    width = max(len(check.name) for check in checks)
    for check in checks:
        verdict = click.style(f"{check.status:<4}", fg=_COLOURS[check.status])
        name = check.name.ljust(width)
        click.echo(f"{verdict}  {name}  {printable(check.summary)}", color=cli.colour)
        for line in filter(None, (check.detail, check.fix and f"Fix: {check.fix}")):
            say(f"{'':4}  {'':{width}}  {line}")


def _spending(spent: "AccountReport") -> str:
    today = f"{counted(spent.calls_today, 'call')} and {size(spent.sent_bytes_today)} today"
    in_all = f"{spent.calls:,} and {size(spent.sent_bytes)} in 90 days"
    quota = "".join(
        f"; {window.name} quota {window.used_percent:g}% used" for window in spent.quota
    )
    return f"on {spent.account}: {today}, {in_all}{quota}"


def _retention(disk: Disk) -> str:
    rule = f"turns are kept for {counted(disk.retention_days, 'day')} after distilling"
    past = f"; {counted(disk.removed, 'record')} removed" if disk.removed else ""
    return (rule if disk.retention_days else "off; turns are kept for ever") + past


def _print_status(status: Status) -> None:
    service = status.service
    running = f"running (process {service.pid})" + ("" if service.answering else ", not answering")
    waiting = status.spooled + max(0, status.undistilled_sessions - sum(status.jobs.values()))
    backlog = counted(waiting, "session")
    connected = [
        (AGENTS[a], state) for a, state in status.agents.items() if state != "not installed"
    ]
    served = ", ".join(f"{count:,} by {via}" for via, count in status.served.items())
    made = f", {status.search.made:,} of {status.search.wanted:,} vectors made"
    search = status.search.backend + (made + status.search.explanation) * bool(status.search.wanted)
    if status.search.reason == "no_runtime":
        search = "by words alone, as ONNX Runtime is not installed; see `lorelog doctor`"
    teams = [pool for pool in status.sync if not pool.personal]
    accounts = status.admission.accounts if status.admission else ()
    parts = ", ".join(f"{part} {size(bytes)}" for part, bytes in status.disk.parts.items())
    unreadable = status.unreadable_lines
    fields(
        *(("Relay", check.summary) for check in (status.relay.checks if status.relay else ())),
        ("Memories", f"{status.memories:,} in {counted(status.projects, 'project')}"),
        ("Sessions", f"{status.sessions:,}"),
        ("Ledger", counted(status.events, "event")),
        ("Disk", f"{size(status.disk.total)}: {parts}"),
        ("Retention", _retention(status.disk)),
        ("Data", status.data_dir),
        ("Service", running if service.running else "not running; the next hook starts it"),
        ("Settings", service.config.summary),
        *(connected or [("Agents", "none is connected; run `lorelog init`")]),
        *(("Sync", pool.summary) for pool in status.sync if pool.personal),
        *(("Team", f"{pool.name or pool.id[:12]}: {pool.summary}") for pool in teams),
        *(("Notice", f"{notice.summary} {ADVICE}") for notice in status.notices),
        ("Provider", status.provider),
        *((worker.name.capitalize(), worker.summary) for worker in status.workers),
        ("Jobs", ", ".join(f"{count:,} {name}" for name, count in status.jobs.items())),
        *(("Spent", _spending(account)) for account in accounts),
        ("Search", search),
        *(
            ("Knowledge", f"{base.name}: {base.state}, {counted(base.files, 'file')}")
            for base in status.knowledge
        ),
        ("Served", served and f"in the last 24 hours, {served}"),
        ("Paused", ", ".join(status.paused)),
        ("Waiting", f"{backlog}; `lorelog sweep` does it now" if waiting else ""),
        ("Skipped", counted(unreadable, "unreadable line") if unreadable else ""),
        *(("Problem", f"{problem}; run `lorelog doctor`") for problem in status.problems),
    )
