"""`lorelog member join`: all that a newcomer does, from making keys to choosing what is shared."""

from pathlib import Path

import click

from identity.codes import Code
from ledger.errors import LorelogError
from lorelog.cli import keys, scope, teams
from lorelog.cli.invocation import FILE, Invocation, invoked, yes_option
from lorelog.cli.output import counted, note, say
from lorelog.config import editing
from lorelog.memory import bindings
from lorelog.sync import enrolment, founding, invites, members, memberships, record, status
from lorelog.sync.link import Link
from lorelog.sync.team_link import TeamLink
from lorelog.sync.teams import Guest
from projections import memory_queries
from projections.memory_queries import Filter

_NOT_ENROLLED = (
    "Pairing another device and the recovery kit do not work yet, since you have no account on a "
    "relay. Ask its operator for a token, and run `lorelog sync enrol {relay} --token-file FILE`."
)


@click.command()
@keys.code_options
@teams.as_option
@click.option(
    "--inject/--no-inject", default=None, help="Give its memories to your agents unasked."
)
@click.option("--bind/--no-bind", default=None, help="Share this project's decisions and lessons.")
@click.option(
    "--key-store",
    type=keys.KEY_STORE,
    help="For a new identity. [default: file if a passphrase file is set, or else system]",
)
@click.option("--kit", type=FILE, help=f"For a new identity. [~/{founding.KIT_NAME}]")
@yes_option
@invoked
def join(
    cli: Invocation,
    code_file: Path | None,
    relay: str | None,
    no_wait: bool,
    member_name: str | None,
    inject: bool | None,
    bind: bool | None,
    key_store: str | None,
    kit: Path | None,
    yes: bool,
) -> None:
    """Join a team's pool, with a code from `lorelog member invite`.

    It makes an identity if you have none. With --yes it neither injects nor binds, unless told to.

    Example: lorelog member join --code-file code.txt --as Ben
    """
    code, before = keys.code_from(cli, code_file, "member"), record.load(cli.paths)
    guest = Guest(cli.store, code, relay)
    enrols = code.token is not None and not (before and before.relay)
    if bind:
        bindings.require_bindable(scope.site(cli, None))
    cli.confirm(_plan(cli, code, guest.relay, new=not before, enrols=enrols), "Join?", yes)
    device = keys.new_device(None, key_store or keys.default_key_store(cli))
    name = teams.member_name(cli, member_name, before.name if before else device.name, ask=not yes)
    said, advice = list[str](), list[str]()
    if before is None:
        guest.check()
        kit = kit or founding.usual_kit()
        founding.found(cli.store, keys.vault(cli), device, kit, None)
        said.append(f"Your recovery kit is {kit}. {founding.KEEP_THE_KIT}")
        note(said[0])  # At once: the rest may fail or be stopped, and a second run makes no kit.
    with keys.unlocked(cli) as personal, guest.join(personal, name) as team:
        if enrols:
            advice += _enrol(personal, guest, code)
        if not personal.identity.relay:
            advice.append(_NOT_ENROLLED.format(relay=guest.relay))
        _first_sync(team, wait=not no_wait)
    asks = cli.can_ask and not yes
    (me,) = (member for member in members.seen_by(team) if member.you)
    injected = _choose_injection(cli, team, inject, asks)
    if me.role != "reader":
        _choose_binding(cli, team, bind, asks)
    elif bind:
        advice.append("The project was not bound, since a reader cannot share.")
    # Someone who is invited back has the bindings that they had.
    bound = [project.name for project, _ in bindings.bound_to(cli.store, team.pool)]
    count = sum(memory_queries.count_by_kind(cli.store.index, Filter(pool=team.pool)).values())

    def render(_: object) -> None:
        called = "" if me.name == status.UNNAMED else f" as {me.name}"
        say(f"You have joined {teams.label(cli, team)}{called}, with the role {me.role}.")
        held = f"It has {counted(count, 'memory')}."
        say(held if team.is_keyed else "You get its key when a member next syncs.")
        if not injected:
            say("Its memories are found by a search. `lorelog pool inject` gives them unasked.")
        if bound:
            say(f"It gets what you learn in {', '.join(bound)}, until `lorelog pool unbind`.")
        elif me.role != "reader":
            say("Nothing of yours is shared until you run `lorelog pool bind` or `publish`.")
        note("\n".join([*advice, keys.background_advice(cli)]))

    who = {"pool": team.pool.hex(), "member": personal.identity.member.hex(), "role": me.role}
    how = {"keyed": team.is_keyed, "enrolled": bool(personal.identity.relay)}
    chosen = {"notes": [*said, *advice], "injected": injected, "bound": bool(bound)}
    cli.emit(who | how | chosen, render)


def _plan(cli: Invocation, code: Code, relay: str, *, new: bool, enrols: bool) -> str:
    sharing = "Joining shares no memory with them."
    if memberships.membership_of(cli.store, code.pool):
        sharing = "You have been in it before: what you shared and had not sent will go."
    lines = [
        f"You will join the pool {code.pool.hex()[:12]}, through {relay}.",
        f"Go on only if whoever invited you sees the same pool. {sharing}",
    ]
    if new:
        lines.append("First this device gets an identity: its keys, and a recovery kit.")
    if enrols:
        lines.append(
            f"The code also enrols you, for your own devices. {status.what_leaves(cli.store)}"
        )
    return "\n".join(lines)


def _enrol(personal: Link, guest: Guest, code: Code) -> list[str]:
    """The team has us by now, so a token that fails is no reason to stop."""
    token = code.token or b""
    try:
        enrolment.enrol(personal, guest.relay, guest.pin, lambda: token)
    except LorelogError as error:
        return [f"Enrolling failed. {error.message}"]
    return []


def _first_sync(team: TeamLink, *, wait: bool) -> None:
    team.round()
    if wait and not team.is_keyed:
        note(
            "Joined, and waiting for the key. To send it, any member runs `lorelog sync now`.\n"
            "If you stop this, run it again to finish…"
        )
        invites.await_key(team)
    if team.personal.identity.relay:
        team.personal.round()


def _choose_injection(cli: Invocation, team: TeamLink, wish: bool | None, asks: bool) -> bool:
    if wish is None and asks:
        note("\nInjected, the team's memories reach your agents unasked, marked as shared.")
        wish = click.confirm("Inject them?", default=True, err=True)
    if wish is None:
        return cli.settings.prompt_context.trusts(team.pool)
    editing.set_injected(cli.paths.config_file, team.pool, wish)
    return wish


def _choose_binding(cli: Invocation, team: TeamLink, wish: bool | None, asks: bool) -> None:
    if not (wish or (wish is None and asks)):
        return
    site, kinds = scope.site(cli, None), bindings.DEFAULT_KINDS
    if site.mode != "normal":
        return
    if wish is None:
        note("\n" + teams.binding_plan(site, teams.label(cli, team), kinds, review=False))
        wish = click.confirm(f"Bind {site.project.name} in this way?", err=True)
    if wish:
        bindings.bind(cli.store, site, team.pool, kinds, review=False)
