"""`lorelog pool`: creates, lists, leaves and moves pools."""

import os
from pathlib import Path

import click
import msgspec

from identity.entries import Role
from lorelog.cli import keys, pool_sharing, pool_tokens, teams
from lorelog.cli.invocation import Group, Invocation, confirming, flag
from lorelog.cli.output import note, say, table
from lorelog.config import loading
from lorelog.memory import memberships, pool_bindings, publishing
from lorelog.memory.memberships import Standing, Team
from lorelog.store import identity_file
from lorelog.sync import enrolment, injection_choice
from lorelog.sync import teams as founding
from lorelog.sync.pool_link import pin_if_shown
from lorelog.sync.status import UNNAMED
from projections import pools
from relay.address import relay_url


class BoundProject(msgspec.Struct, frozen=True):
    id: str
    name: str
    kinds: tuple[str, ...]
    review: bool


class PoolView(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str
    role: Role | None
    standing: Standing
    relay: str
    members: int
    memories: int
    injected: bool
    projects: list[BoundProject]
    awaiting_review: int


@click.group(cls=Group, commands=[*pool_sharing.COMMANDS, pool_tokens.token, pool_tokens.pull])
def pool() -> None:
    """Share memories with a team, and choose which.

    Example: lorelog pool create shop-team --as Ana
    """


@pool.command()
@click.argument("name")
@teams.as_option
@teams.inject_option
def create(cli: Invocation, name: str, member_name: str | None, inject: bool | None) -> None:
    """Make a team's pool on your relay, with you as its admin. It starts empty.

    Example: lorelog pool create shop-team --as Ana
    """
    device_name = identity_file.require(cli.paths).name
    member_name = teams.member_name(cli, member_name, device_name, ask=True) or device_name
    with keys.unlocked(cli) as personal, founding.create(personal, name, member_name) as team:
        injected = teams.choose_injection(cli, team, inject)
        personal.round()
        team.round()

    say(f"Made the pool {teams.label(cli, team)}. Nothing is in it until you share it.")
    note(
        "  lorelog member invite --out code.txt  lets someone in\n"
        "  lorelog pool bind                     shares what this project teaches from now on"
    )
    if not injected:
        note("  lorelog pool inject                   gives the team's memories to your agents")
    view = _view(cli, memberships.team_of(cli.store, team.membership))
    cli.emit(msgspec.structs.replace(view, injected=injected))


@pool.command("list")
@flag("--all", "left_too", help="Those that you have left too.")
def list_pools(cli: Invocation, left_too: bool) -> None:
    """List your teams' pools, as of the last sync.

    Example: lorelog pool list --all
    """
    known = memberships.teams_of(cli.store).values()
    views = [_view(cli, team) for team in known if left_too or team.standing != "left"]

    def row(view: PoolView) -> tuple[object, ...]:
        standing = view.role if view.standing == "member" else view.standing.replace("_", " ")
        bound = (f"{p.name} (reviewed)" if p.review else p.name for p in view.projects)
        counts = (view.members, f"{view.memories:,}", "yes" if view.injected else "no")
        return view.id[:12], view.name or UNNAMED, standing, *counts, ", ".join(bound)

    if views:
        headings = ("ID", "Name", "You are", "Members", "Memories", "Injected", "Bound")
        table(headings, [row(view) for view in views])
    else:
        say("You are in no team's pool. See `lorelog pool create` and `lorelog member join`.")
    if waiting := sum(view.awaiting_review for view in views):
        note(f"{waiting:,} await your approval; see `lorelog pool review`.")
    cli.emit({"pools": views})


@pool.command()
@teams.pool_argument
@flag("--off", help="Stop. They can still be searched for.")
def inject(cli: Invocation, pool: str | None, off: bool) -> None:
    """Give teammates' memories to your agents unasked, on all of your devices.

    Whoever can write to the pool can then put words before your agents.

    Example: lorelog pool inject shop-team
    """
    team = teams.chosen(cli, pool)
    injection_choice.choose(cli.store, team.membership, not off)
    fate = "are found only by a search" if off else "are injected as your own are"
    result = {"id": team.membership.pool.hex(), "injected": not off}
    cli.emit(result, f"Teammates' memories in {teams.label(cli, team)} {fate}.")
    in_force = loading.load(cli.paths.config_file, os.environ).prompt_context
    if in_force.trusts(team.membership.pool) == off:
        note("LORELOG_PROMPT_CONTEXT_SHARED_POOLS says otherwise, and wins where it is set.")


@pool.command()
@teams.pool_argument
@flag("--locally", help="Do not tell the relay, for one that is gone.")
@confirming
def leave(cli: Invocation, pool: str | None, locally: bool) -> None:
    """Leave a pool, on all of your devices. You keep what you have, and so does the team.

    Example: lorelog pool leave shop-team
    """
    team = teams.chosen(cli, pool)
    teams.require_joined(cli, team)
    plan = (
        f"You will get nothing more from {teams.label(cli, team)}. What you shared stays with the "
        "team: to take it back, run `lorelog pool unpublish --all --all-projects` first."
    )
    if team.standing != "left":
        cli.confirm(plan, "Leave?")
        if locally or team.standing == "removed":
            founding.forget(cli.store, team.membership)
        else:
            with teams.connected(cli, team) as link:
                founding.leave(link)
    injection_choice.choose(cli.store, team.membership, False)
    left = f"You have left {teams.label(cli, team)}."
    cli.emit({"left": team.membership.pool.hex()}, left)


@pool.command()
@click.argument("url")
@teams.pool_option
@keys.certificate_option
@confirming
def move(cli: Invocation, url: str, pool: str | None, certificate: Path | None) -> None:
    """Move a pool to the relay that you are enrolled on, or follow an admin's move.

    Example: lorelog pool move https://relay.example.com --pool shop-team
    """
    team, relay = teams.chosen(cli, pool), relay_url(url)
    cli.confirm(f"{teams.label(cli, team)} will sync through {relay}.", "Move it?")
    with teams.connected(cli, team) as link:
        own = link.personal.identity
        known_pin = own.pin if own.relay == relay else team.membership.pin
        pin = keys.pin_in(certificate) or pin_if_shown(relay, known_pin, link.keys)
        told = enrolment.move(link, relay, pin)
    say(f"{teams.label(cli, team)} syncs through {relay}.")
    if told is False:
        say(f"The others were not told. Each runs: lorelog pool move {relay}")
    cli.emit({"id": link.pool.hex(), "relay": relay, "others_told": told})


def _view(cli: Invocation, team: Team) -> PoolView:
    store, pool = cli.store, team.membership.pool
    return PoolView(
        id=pool.hex(),
        name=pools.name_of(store.index, pool),
        role=team.role,
        standing=team.standing,
        relay=team.membership.relay,
        members=len(team.roster.members),
        memories=teams.count_memories(cli, pool),
        injected=cli.settings.prompt_context.trusts(pool),
        projects=[
            BoundProject(project.id, project.name, binding.kinds, binding.review)
            for project, binding in pool_bindings.bound_to(store, pool)
        ],
        awaiting_review=len(publishing.awaiting_review(store, pool)),
    )
