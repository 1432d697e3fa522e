"""Lists a team's members, invites and removes them, and changes their roles."""

import msgspec

from identity.batch import Batch
from identity.entries import RemoveMember, Role, SetRole
from identity.pool_tokens import is_token
from ledger.errors import LorelogError
from lorelog.memory.memberships import Team, invited_as
from lorelog.store import Store, identity_file
from lorelog.sync import invites
from lorelog.sync.name_lookup import named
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


def find(team: TeamLink, name: str) -> MemberView:
    return named(seen_by(team), name, "member")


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
    if find(team, id).role != "reader":
        invites.sync_until(team, lambda: find(team, id).name != UNNAMED, invites.WAIT_FOR_A_NAME)
    return find(team, id)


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
