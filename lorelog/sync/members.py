"""Lists a team's members, invites and removes them, and changes their roles."""

import msgspec

from identity.batch import Batch
from identity.entries import RemoveMember, Role, SetRole
from identity.pool_tokens import is_token
from ledger.errors import LorelogError
from lorelog.memory.memberships import Team, invited_as
from lorelog.recall.pools import is_id_prefix
from lorelog.store import Store, identity_file
from lorelog.sync import invites
from lorelog.sync.status import UNNAMED
from lorelog.sync.team_link import TeamLink
from projections import pools
from relay.client.withdrawals import rank


class MemberView(msgspec.Struct, frozen=True):
    id: str
    name: str
    role: Role
    devices: int
    you: bool
    keyed: bool
    token: bool


def members_of(store: Store, team: Team) -> list[MemberView]:
    """List the members in order of joining. A reader cannot write, so has the invite's name."""
    roster, found = team.roster, []
    chosen = pools.member_names(store.index, team.membership.pool)
    for member in sorted(roster.members, key=lambda member: roster.joined.get(member, 0)):
        devices = roster.devices_of(member)
        you, seat = team.device in devices, roster.seat_of(next(iter(devices)))
        name = chosen.get(seat) or invited_as(store, team, member) or UNNAMED
        if you and roster.members[member] != "reader":  # Our own name may not be sent yet.
            name = team.membership.member_name or name
        found.append(
            MemberView(
                id=member.hex(),
                name=name,
                role=roster.members[member],
                devices=sum(not device.is_recovery for device in devices.values()),
                you=you,
                keyed=any(device.keyed for device in devices.values()),
                token=is_token(member),
            )
        )
    return found


def seen_by(team: TeamLink) -> list[MemberView]:
    return members_of(team.store, Team(team.membership, team.replica.roster, team.keys.public))


def named(members: list[MemberView], name: str) -> MemberView:
    """Find a member by name, ID or ID prefix. People choose names, so a clash is an error."""
    typed = name.strip().casefold()
    found = [m for m in members if m.id == typed] or [
        m for m in members if m.name.casefold() == typed or is_id_prefix(typed, m.id)
    ]
    if len(found) > 1:
        hint = f"Give one of their IDs: {', '.join(member.id for member in found)}."
        raise LorelogError("ambiguous", f"`{name}` names several members.", hint)
    if not found:
        known = ", ".join(f"{member.name} ({member.id[:12]})" for member in members)
        raise LorelogError("not_found", f"There is no member `{name}`.", f"There are: {known}.")
    return found[0]


def removed_as(team: TeamLink, id: str) -> bytes | None:
    """The former member whose ID starts with `id`, in case a removal's answer was lost."""
    typed, roster = id.strip().lower(), team.replica.roster
    former = {removal.member for removal in roster.removed.values()} - roster.members.keys()
    if len(typed) < 12 or any(member.hex().startswith(typed) for member in roster.members):
        return None
    return next((member for member in former if member.hex().startswith(typed)), None)


def invite(
    team: TeamLink, minutes: int, role: Role, name: str | None, token: bytes | None
) -> invites.Issued:
    name = None if name is None else identity_file.checked_name(name)
    team.pull()
    team.require_admin("invite")
    issued = invites.issue(team, minutes, role, token)
    if name:
        team.name_invitee(issued.key, name)
    return issued


def await_guest(team: TeamLink, invite_key: bytes, since: int) -> MemberView:
    """Wait until the invite is used, send the new member the key, and wait for their name."""
    team.round()
    device = invites.await_guest(team, invite_key, since)
    id = team.replica.roster.devices[device].member.hex()

    def guest() -> MemberView:
        return named(seen_by(team), id)

    if guest().role != "reader":
        invites.sync_until(team, lambda: guest().name != UNNAMED, invites.WAIT_FOR_A_NAME)
    return guest()


def set_role(team: TeamLink, member: bytes, role: Role) -> None:
    if is_token(member) and role != "reader":
        hint = "To let a machine share, invite it as a member."
        raise LorelogError("not_allowed", "That is a token, and a token only reads.", hint)

    def plan(batch: Batch) -> None:
        team.require_admin("change a role")
        if batch.roster.members.get(member) != role:
            team.sync.rotate_if_stale(batch, team.keys)  # A new admin must hold the key.
            batch.add(team.keys, SetRole(member, role))

    if rank(role) < rank(team.replica.roster.members.get(member)):
        team.withdraw([SetRole(member, role)])
    else:
        team.commit(plan)


def remove(team: TeamLink, member: bytes) -> None:
    """Remove a member, and rotate the pool's key in the same batch."""
    team.require_admin("remove a member")
    team.withdraw([RemoveMember(member)])
