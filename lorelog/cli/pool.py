"""`lorelog pool`: creates, lists, leaves and moves pools, and lets CI jobs read them."""

import os
from pathlib import Path

import click
import msgspec

from identity.codes import BadCode, Code, decode_code
from identity.entries import Role
from ledger.errors import LorelogError
from lorelog.cli import keys, pool_sharing, teams
from lorelog.cli.invocation import FILE, Group, Invocation, confirming, flag
from lorelog.cli.output import announce, note, open_bar, say, table
from lorelog.config import file_editing, loading
from lorelog.config.loading import POOL_TOKEN_VARIABLE
from lorelog.memory import memberships, pool_bindings, publishing
from lorelog.memory.memberships import Standing, Team
from lorelog.recall.pools import label_of
from lorelog.store import identity_file
from lorelog.sync import code_files, enrolment, injection_choice, pool_tokens
from lorelog.sync import teams as founding
from lorelog.sync.pool_link import pin_if_shown
from lorelog.sync.status import UNNAMED
from lorelog.text.amounts import counted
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


@click.group(cls=Group, commands=pool_sharing.COMMANDS)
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


@pool.command()
@teams.pool_option
@click.option("--out", type=FILE, required=True, help="A new file; - for standard output.")
@click.option("--name", help="What `member list` calls it. [default: token- and its ID's start]")
def token(cli: Invocation, pool: str | None, out: Path, name: str | None) -> None:
    """Make a read-only token for CI jobs and cloud agents. It reads all that is in the pool.

    It works until `lorelog member remove` revokes it, or this device leaves the pool.

    Example: lorelog pool token --pool shop-team --name ci --out token.txt
    """
    if to_file := str(out) != "-":
        code_files.require_new(cli.paths, out)
    elif cli.as_json:
        raise click.UsageError("With --json, give --out a file.")
    with teams.connected(cli, teams.chosen(cli, pool)) as team:
        member, secret = pool_tokens.issue(team, name)
    if to_file:
        code_files.create(out, f"{secret}\n")
    announce(
        f"Store it as the secret {POOL_TOKEN_VARIABLE}, and have each job run: lorelog pool pull\n"
        f"To revoke it: lorelog member remove {member.hex()[:12]} --pool {team.pool.hex()[:12]}"
    )
    made = f"Wrote a token for {teams.label(cli, team)} to {out}. Keep it out of Git."
    result = {"file": out, "pool": team.pool.hex(), "id": member.hex()}
    cli.emit(result, made if to_file else secret)


@pool.command()
@click.option(
    "--token-file", type=FILE, help=f"- for standard input. [default: ${POOL_TOKEN_VARIABLE}]"
)
@click.option("--relay", metavar="URL", help="If this machine reaches the relay by another name.")
@click.option(
    "--inject/--no-inject",
    default=None,
    help="Give its memories to agents unasked. [default: yes, or as chosen before]",
)
def pull(cli: Invocation, token_file: Path | None, relay: str | None, inject: bool | None) -> None:
    """Fetch a team's memories with a token from `lorelog pool token`. It needs no identity.

    Example: lorelog pool pull --token-file token.txt
    """
    code = _read_token(token_file)
    if inject is None and memberships.membership_of(cli.store, code.pool) is None:
        inject = True
    with pool_tokens.TokenLink(cli.store, code, relay) as link, open_bar("Pulling") as on_page:
        link.on_page = on_page
        link.fetch(lambda error: announce(f"{error.message} Waiting {error.retry_after} s."))
    if inject is not None:
        file_editing.set_injected(cli.paths.config_file, code.pool, inject)
    count, unsettled = teams.count_memories(cli, code.pool), link.chain.unsettled()
    unread = sum(unsettled.get(state, 0) for state in ("withheld", "locked", "unreadable"))
    say(f"{label_of(cli.store.index, code.pool)} has {counted(count, 'memory')}.")
    if unread:
        note(f"{counted(unread, 'event')} did not arrive or open. The next pull asks again.")
    result = {"pool": code.pool.hex(), "relay": link.address.relay, "memories": count}
    cli.emit(result | {"received": link.replica.received, "unread": unread})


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


def _read_token(file: Path | None) -> Code:
    """Read the token from its file or variable. No error repeats it, since CI keeps its logs."""
    if file and "lorelog-pool-" in str(file) and not os.path.exists(file):
        hint = f"Give it a file's name, or put the token itself in {POOL_TOKEN_VARIABLE}."
        raise LorelogError("no_code", "There is no such file as --token-file names.", hint)
    text = code_files.read(file) if file else os.environ.get(POOL_TOKEN_VARIABLE, "")
    if not (file or text.strip()):
        message = f"There is no token: {POOL_TOKEN_VARIABLE} is empty or not set."
        hint = "Set it, or add --token-file FILE. CI gives no secrets to a fork's pull request."
        raise LorelogError("no_code", message, hint)
    try:
        return decode_code(text, "pool")
    except BadCode as error:
        source = file or POOL_TOKEN_VARIABLE
        hint = error.hint.replace("the file", "the file" if file else "that it holds no file name")
        raise BadCode(error.code, f"{source}: {error.message}", hint) from None
