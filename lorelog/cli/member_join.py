"""`lorelog member join`: makes an identity if needed, joins a team, and asks what to share."""

from collections.abc import Iterator
from pathlib import Path

import click

from identity.codes import Code
from ledger.errors import LorelogError
from lorelog.cli import keys, scope, teams, unattended
from lorelog.cli.invocation import FILE, Command, Invocation, confirming, flag
from lorelog.cli.output import announce, note, say
from lorelog.memory import memberships, pool_bindings
from lorelog.policy import gate
from lorelog.store import identity_file
from lorelog.sync import create_identity, enrolment, invites, members, status
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.team_link import TeamLink
from lorelog.sync.teams import JoiningMember
from lorelog.text.amounts import counted

_NOT_ENROLLED = (
    "Your own memories have no relay, so the recovery kit and pairing another device do not work "
    "until you run `lorelog sync enrol {relay}`."
)


@click.command(cls=Command)
@keys.code_options
@teams.as_option
@teams.inject_option
@click.option("--bind/--no-bind", default=None, help="Share this project's decisions and lessons.")
@flag("--no-enrol", help="Keep your own memories off its relay. The kit needs them.")
@click.option(
    "--key-store",
    type=keys.KEY_STORE,
    help="For a new identity. [default: file if a passphrase file is set, or else system]",
)
@click.option("--kit", type=FILE, help=f"For a new identity. [~/{create_identity.KIT_NAME}]")
@confirming
def join(
    cli: Invocation,
    code_file: Path | None,
    relay: str | None,
    no_wait: bool,
    member_name: str | None,
    inject: bool | None,
    bind: bool | None,
    no_enrol: bool,
    key_store: str | None,
    kit: Path | None,
) -> None:
    """Join a team's pool, with a code from `lorelog member invite`.

    It makes an identity if you have none, and enrols that at the team's relay if it has no relay.
    With --yes it neither injects nor binds, unless told to.

    Example: lorelog member join --code-file code.txt --as Ben
    """
    code, before = keys.code_from(cli, code_file, "member"), identity_file.load(cli.paths)
    guest = JoiningMember(cli.store, code, relay)
    enrols = not (no_enrol or (before and before.relay))
    if bind:
        pool_bindings.require_bindable(scope.context(cli, None))
    cli.confirm(_plan(cli, code, guest.relay, new=not before, enrols=enrols), "Join?")
    usual_store = "file" if cli.settings.key_passphrase_file else "system"
    device = keys.new_device(None, key_store or usual_store)
    name = teams.member_name(
        cli, member_name, before.name if before else device.name, ask=not cli.yes
    )
    said, advice = list[str](), list[str]()
    if before is None:
        guest.check()
        kit = kit or create_identity.default_kit_path()
        create_identity.create(cli.store, cli.seed_store, device, kit, None)
        said.append(f"Your recovery kit is {kit}.")
        announce(said[0])  # At once: the rest may fail or be stopped, and a rerun makes no kit.
    with keys.unlocked(cli) as personal, guest.join(personal, name) as team:
        if enrols:
            advice += _enrol(personal, guest, code)
        if not personal.identity.relay:
            advice.append(_NOT_ENROLLED.format(relay=guest.relay))
        elif before is None:
            said.append(create_identity.KEEP_THE_KIT)
            announce(said[-1])
        _first_sync(team, wait=not no_wait)
        (me,) = (member for member in members.seen_by(team) if member.you)
        injected = teams.choose_injection(cli, team, inject)
        if me.role == "reader":
            advice += _readers_advice(name if name != me.name else "", bind)
        else:
            _choose_binding(cli, team, bind)
        if personal.identity.relay:
            personal.round()
    background = unattended.arrange(cli)
    # Someone who is invited back has the bindings that they had.
    bound = [project.name for project, _ in pool_bindings.bound_to(cli.store, team.pool)]
    count = teams.count_memories(cli, team.pool)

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
    note("\n".join([*advice, background]))
    who = {"pool": team.pool.hex(), "member": personal.identity.member.hex(), "role": me.role}
    how = {"keyed": team.is_keyed, "enrolled": bool(personal.identity.relay)}
    chosen = {"notes": [*said, *advice], "injected": injected, "bound": bool(bound)}
    cli.emit(who | how | chosen)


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
            "That relay will also keep your own memories, for your other devices and your kit, "
            "unless you add --no-enrol. "
            f"{status.describe_what_syncs(cli.store)}"
        )
    return "\n".join(lines)


def _enrol(personal: PersonalLink, guest: JoiningMember, code: Code) -> list[str]:
    """Enrol at the team's relay. The team is joined by now, so a failure is only reported."""
    token = enrolment.token_or_refusal(code.token, "give it as --token-file")
    try:
        enrolment.enrol(personal, guest.relay, guest.pin, token)
    except LorelogError as error:
        return [f"Enrolling failed. {error.message} {error.hint}"]
    return []


def _first_sync(team: TeamLink, *, wait: bool) -> None:
    team.round()
    if wait and not team.is_keyed:
        announce(
            "Joined, and waiting for the key. To send it, any member runs `lorelog sync now`.\n"
            "If you stop this, run it again to finish…"
        )
        invites.await_key(team)


def _readers_advice(unsent_name: str, bind: bool | None) -> Iterator[str]:
    if bind:
        yield "The project was not bound, since a reader cannot share."
    if unsent_name:
        yield (
            f"The team will not see the name {unsent_name} until you are a writer, since a reader "
            "can send nothing. Until then it sees the name that the invite gave you, if any."
        )


def _choose_binding(cli: Invocation, team: TeamLink, wish: bool | None) -> None:
    if not (wish or (wish is None and cli.can_ask and not cli.yes)):
        return
    context, kinds = scope.context(cli, None), pool_bindings.DEFAULT_KINDS
    if context.denial(gate.TEAM):
        return
    if wish is None:
        announce("\n" + teams.binding_plan(context, teams.label(cli, team), kinds, review=False))
        wish = click.confirm(f"Bind {context.project.name} in this way?", err=True)
    if wish:
        pool_bindings.bind(cli.store, context, team.pool, kinds, review=False)
