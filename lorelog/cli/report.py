"""`lorelog report`."""

import click

from lorelog.app.report import of_last
from lorelog.cli.invocation import Command, Invocation
from lorelog.cli.output import say, table
from lorelog.recall.served import KEPT_DAYS
from lorelog.text.amounts import counted


@click.command(cls=Command)
@click.option("--days", type=click.IntRange(1, KEPT_DAYS), default=7)
def report(cli: Invocation, days: int) -> None:
    """Show what was learned and recalled this week, and what that cost.

    It covers every project on this device.

    Example: lorelog report --days 30
    """
    found = of_last(cli.store, days)
    say(f"Since {found.since[:10]}, in UTC\n\nLearned {counted(found.learned, 'note')}.")
    for each in found.newest:
        say(f"  {each.id}  {each.title}")
    sessions = counted(found.sessions, "session")
    say(f"\nRecalled {counted(found.recalled, 'memory')} in {sessions}.")
    for each in found.most_recalled:
        say(f"  {each.id}  {each.sessions}×  {each.title}")
    say(
        f"\nInjected about {counted(found.tokens_injected, 'token')}, and spent about "
        f"{found.tokens_spent:,} on {counted(found.model_calls, 'call')} to a model."
    )
    if found.recurring:
        say("\nSessions with the same instruction or failure, before and after its note was given:")
        rows = [(r.what, r.before, r.after, r.given_to, r.title) for r in found.recurring]
        table(("What", "Before", "After", "Given to", "Note"), rows)
    else:
        say("\nNo instruction or failure is known to have recurred.")
    cli.emit(found)
