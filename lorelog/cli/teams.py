"""The options, look-ups and wording that the commands for pools and members share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any

import click

from ledger.errors import LorelogError
from lorelog.cli import keys
from lorelog.cli.invocation import Callback, Invocation
from lorelog.cli.output import announce, note
from lorelog.memory import memberships
from lorelog.memory.memberships import Team
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.pools import label_of, pool_named
from lorelog.store import identity_file
from lorelog.sync import injection_choice
from lorelog.sync.team_link import TeamLink
from lorelog.text.amounts import plural
from projections import memory_queries, pools
from projections.memory_queries import MemoryFilter

POOL_HELP = "Its name or ID. [default: your only one]"

pool_option = click.option("--pool", metavar="POOL", help=POOL_HELP)
as_option = click.option(
    "--as",
    "--name",
    "member_name",
    metavar="NAME",
    help="What the team calls you. [default: the invite's name, or this device's]",
)
inject_option = click.option(
    "--inject/--no-inject",
    default=None,
    help="Give teammates' memories to your agents unasked. [default: ask]",
)


def pool_argument(function: Callback) -> Callback:
    """Let a command take its pool either as an argument or as `--pool`."""

    @click.argument("pool", metavar="[POOL]", required=False)
    @click.option("--pool", "named", metavar="POOL", help=POOL_HELP)
    @wraps(function)
    def command(cli: Invocation, pool: str | None, named: str | None, **others: Any) -> int | None:
        if None not in (pool, named):
            raise click.UsageError("Name the pool once, with or without --pool.")
        return function(cli, pool=named if pool is None else pool, **others)

    return command


def chosen(cli: Invocation, name: str | None) -> Team:
    """Return the team with this name or ID, or the user's only team."""
    if name is not None:
        return memberships.team_of(cli.store, pool_named(cli.store.index, name))
    cli.store.index.refresh()
    current = [team for team in pools.memberships(cli.store.index) if not team.has_left]
    if not current:
        hint = "`lorelog pool create NAME` makes one, and `lorelog member join` joins one."
        raise LorelogError("not_found", "You are in no team's pool.", hint)
    if len(current) > 1:
        labels = ", ".join(label_of(cli.store.index, team.pool) for team in current)
        raise LorelogError("ambiguous", f"You are in several pools: {labels}.", "Name one.")
    return memberships.team_of(cli.store, current[0])


def label(cli: Invocation, team: Team | TeamLink) -> str:
    return label_of(cli.store.index, team.membership.pool)


def count_memories(cli: Invocation, pool: bytes) -> int:
    return sum(memory_queries.count_by_kind(cli.store.index, MemoryFilter(pool=pool)).values())


def require_joined(cli: Invocation, team: Team) -> None:
    if team.membership.by_token:
        message = f"This machine only reads {label(cli, team)}, with a token."
        raise LorelogError("not_allowed", message, "Run this on a member's device.")


@contextmanager
def connected(cli: Invocation, team: Team) -> Iterator[TeamLink]:
    require_joined(cli, team)
    with keys.unlocked(cli) as personal, TeamLink(personal, team.membership) as link:
        yield link


def member_name(cli: Invocation, given: str | None, default: str, *, ask: bool) -> str:
    """Return what the team is to call the user, or an empty string if no name was given."""
    if given is None and ask and cli.can_ask:
        given = click.prompt("What should the team call you?", default, err=True)
    return "" if given is None else identity_file.checked_name(given)


def choose_injection(cli: Invocation, team: TeamLink, wish: bool | None) -> bool:
    """Record whether the team's memories are injected, asking if no wish was given."""
    if wish is None and cli.can_ask and not cli.yes:
        announce("\nInjected, teammates' memories reach your agents unasked, marked as shared.")
        wish = click.confirm("Inject them?", default=True, err=True)
    if wish is None:
        return cli.settings.prompt_context.trusts(team.pool)
    injection_choice.choose(cli.store, team.membership, wish)
    return wish


def binding_plan(
    context: ProjectContext, pool: str, kinds: tuple[str, ...], *, review: bool
) -> str:
    *others, last = map(plural, kinds)
    which = f"{', '.join(others)} and {last}" if others else last
    fate = "wait for your approval, and then go" if review else "go"
    lines = [
        f"From now on, the {which} that you or your agents save in {context.project.name} {fate} "
        f"to every member of {pool}.",
        "Older and private memories stay yours, and so do recorded sessions.",
    ]
    if not context.project.remotes:
        lines.append(
            "This project has no Git remote, so teammates' clones will not be known as it."
        )
    return "\n".join(lines)


def pending(cli: Invocation, failures: Mapping[bytes, LorelogError]) -> list[dict[str, object]]:
    """Report the pools that a change has not reached on stderr, and return them for JSON."""
    for pool, error in failures.items():
        note(f"Not reached: the pool {label_of(cli.store.index, pool)}. {error.message}")
    return [{"pool": pool.hex(), "error": error.as_json()} for pool, error in failures.items()]
