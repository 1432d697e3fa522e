"""`lorelog member`."""

from pathlib import Path
from typing import get_args

import click

from identity.codes import decode_token
from identity.entries import Role
from ledger.errors import LorelogError
from lorelog.cli import keys, teams
from lorelog.cli.invocation import FILE, Group, Invocation, confirming
from lorelog.cli.member_join import join
from lorelog.cli.output import announce, note, say, table
from lorelog.sync import change_wording, code_files, invites, members
from lorelog.sync.change_wording import with_article
from lorelog.sync.members import MemberView
from lorelog.sync.team_link import TeamLink
from lorelog.text.amounts import counted

ROLE = click.Choice(get_args(Role), case_sensitive=False)


@click.group(cls=Group, commands=[join])
def member() -> None:
    """Join a team's pool, invite people to it, and remove them.

    Example: lorelog member invite --pool shop-team
    """


@member.command()
@teams.pool_option
@click.option("--role", type=ROLE, default="writer")
@click.option("--name", help="What to call them, unless they say. A reader cannot.")
@click.option("--token-file", type=FILE, help="Add an enrolment token, for their own devices.")
@keys.invite_options(minutes=1440)
def invite(
    cli: Invocation,
    pool: str | None,
    role: Role,
    name: str | None,
    token_file: Path | None,
    options: keys.InviteOptions,
) -> None:
    """Write a code that lets one person in, and wait for them. They can read all that is there.

    A reader only reads, a writer shares too, and an admin also manages members.

    Example: lorelog member invite --pool shop-team --out code.txt
    """
    out = options.code_file()
    token = decode_token(code_files.read(token_file)) if token_file else None
    with teams.connected(cli, teams.chosen(cli, pool)) as team:
        if out is None:
            team.pull_if_possible()
            team.require_admin("revoke invites")
            keys.report_revoked(cli, invites.revoke_all(team))
            return
        code_files.require_new(cli.paths, out)
        key, code = members.invite(team, options.minutes, role, name, token)
        code_files.create(out, f"{code}\n")
        since = team.replica.roster.seq
        announce(
            f"Give {out} to them, privately. It works once, for {options.lifetime}.\n"
            f"They run: lorelog member join --code-file {out.name}\n"
            f"It should show the pool {team.pool.hex()[:12]}."
        )
        waiting = "Waiting for them. If you stop this, any member's next sync lets them in…"
        announce(keys.background_advice(cli) if options.no_wait else waiting)
        guest = None if options.no_wait else members.await_guest(team, key, since)
    joined = guest and f"{guest.name} ({guest.id[:12]}) has joined, as {with_article(guest.role)}."
    result = {"file": out, "pool": team.pool.hex(), "role": role, "joined": guest}
    cli.emit(result, joined or "Once they have joined, any member's next sync sends the key.")


@member.command("list")
@teams.pool_option
def list_members(cli: Invocation, pool: str | None) -> None:
    """List a pool's members, as of the last sync. People choose their own names.

    Example: lorelog member list --pool shop-team
    """
    team = teams.chosen(cli, pool)
    found, unused = members.members_of(cli.store, team), len(team.roster.invites)
    pending = change_wording.pending(cli.store, team.membership.pool)

    def remark(member: MemberView) -> str:
        if member.token:
            return "token"
        return "you" if member.you else "" if member.keyed else "waiting for the key"

    rows = [(m.id[:12], m.name, m.role, m.devices, remark(m)) for m in found]
    table(("ID", "Name", "Role", "Devices", ""), rows)
    keys.note_unfinished(unused, pending)
    result = {"pool": team.membership.pool.hex(), "members": found, "open_invites": unused}
    cli.emit(result | {"pending": pending})


@member.command()
@click.argument("name", metavar="MEMBER")
@click.argument("role", type=ROLE)
@teams.pool_option
@confirming
def role(cli: Invocation, name: str, role: Role, pool: str | None) -> None:
    """Make a member, by name or ID, a reader, a writer or an admin.

    Example: lorelog member role Ben admin --pool shop-team
    """
    with teams.connected(cli, teams.chosen(cli, pool)) as team:
        team.pull_if_possible()
        target = _find(team, name, "change a role")
        if role == "admin" and target.role != "admin":
            plan = f"{_name_and_id(target)} will be able to remove anyone, and to erase anything."
            cli.confirm(plan, "Make them an admin?")
        elif target.you and role != target.role:
            cli.confirm("Only another admin can undo this.", "Step down?")
        members.set_role(team, bytes.fromhex(target.id), role)
    cli.emit({"id": target.id, "role": role}, f"{target.name} is {with_article(role)}.")


@member.command()
@click.argument("name", metavar="MEMBER")
@teams.pool_option
@confirming
def remove(cli: Invocation, name: str, pool: str | None) -> None:
    """Cut a member off, by name or ID. They keep what they have, and can read nothing newer.

    Example: lorelog member remove Ben --pool shop-team
    """
    with teams.connected(cli, teams.chosen(cli, pool)) as team:
        team.pull_if_possible()
        if gone := members.removed_as(team, name):
            cli.emit({"removed": gone.hex()}, "That member was removed already.")
            return
        target = _find(team, name, "remove a member")
        if target.you:
            raise LorelogError("not_allowed", "That is you.", "Run `lorelog pool leave`.")
        plan = f"{_name_and_id(target)} will get nothing more. What they shared stays in the pool."
        cli.confirm(plan, "Remove them?")
        members.remove(team, bytes.fromhex(target.id))

    rotated = "The pool has a new key."
    if team.replica.roster.stale:
        rotated = "The next member to sync gives the pool a new key."
    say(f"Removed {_name_and_id(target)}. {rotated}")
    if unused := len(team.replica.roster.invites):
        note(f"{counted(unused, 'code')} unused. If they may hold one, run `invite --revoke`.")
    cli.emit({"removed": target.id})


def _find(team: TeamLink, name: str, action: str) -> MemberView:
    team.require_admin(action)
    return members.find(team, name)


def _name_and_id(member: MemberView) -> str:
    return f"{member.name} ({member.id[:12]})"
