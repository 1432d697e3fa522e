"""Reads and records this device's membership of teams, using only local files."""

from typing import Literal, NamedTuple

import msgspec

from identity.entries import Role
from identity.roster import Roster
from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.kinds import PoolJoined
from lorelog.recall.pools import label_of
from lorelog.store import Store, identity_file
from projections import pools
from projections.pools import Membership
from relay.client.chain import Chain

Standing = Literal["left", "removed", "not_added", "waiting_for_key", "member", "token"]


class Address(NamedTuple):
    relay: str
    pin: bytes | None
    since: int
    """The chain's sequence number when this relay was chosen. Only a later move is followed."""


class Team(msgspec.Struct, frozen=True):
    membership: Membership
    roster: Roster
    device: bytes

    @property
    def standing(self) -> Standing:
        if self.membership.has_left:
            return "left"
        if self.membership.by_token:
            return "token"
        if device := self.roster.devices.get(self.device):
            return "member" if device.keyed else "waiting_for_key"
        is_removed = self.device in self.roster.removed and not self.is_due_back
        return "removed" if is_removed else "not_added"

    @property
    def is_due_back(self) -> bool:
        """Whether this device was removed with its owner, who has since rejoined on another."""
        removal = self.roster.removed.get(self.device)
        return removal is not None and not removal.final and removal.seq < self.membership.since

    @property
    def role(self) -> Role | None:
        if self.membership.by_token:
            return "reader"
        return None if self.membership.has_left else self.roster.role_of(self.device)

    @property
    def is_over(self) -> bool:
        return self.standing in ("left", "removed")


def current(store: Store) -> list[Membership]:
    """The teams that this device syncs with its own key."""
    store.index.refresh()
    return [team for team in pools.memberships(store.index) if not (team.has_left or team.by_token)]


def membership_of(store: Store, pool: bytes) -> Membership | None:
    return next((team for team in pools.memberships(store.index) if team.pool == pool), None)


def team_of(store: Store, membership: Membership) -> Team:
    identity = identity_file.load(store.paths)
    roster = Chain(store.ledger, membership.pool).roster
    return Team(membership, roster, identity.device if identity else b"")


def teams_of(store: Store) -> dict[bytes, Team]:
    """Every team by its pool's ID, including the teams that the user has left."""
    return {team.pool: team_of(store, team) for team in pools.memberships(store.index)}


def is_device_removed(store: Store, team: Team) -> bool:
    """Whether this device was removed for good, whatever has become of its owner."""
    identity, removal = identity_file.load(store.paths), team.roster.removed.get(team.device)
    is_out = identity and team.device in Chain(store.ledger, identity.pool).roster.removed
    return bool(is_out or (removal and removal.final))


def invited_as(store: Store, team: Team, member: bytes) -> str:
    """The name that the inviting admin gave this member, or ""."""
    pool = team.membership.pool
    invite = Chain(store.ledger, pool).entry_at(team.roster.joined.get(member, 0)).signer
    return pools.invitee_names(store.index, pool).get(invite, "")


def require_writer(store: Store, team: Team) -> None:
    label = label_of(store.index, team.membership.pool)
    if team.is_over:
        message = f"You are no longer in the pool {label}."
        raise LorelogError("removed", message, "Nothing was changed. Ask an admin for an invite.")
    if team.role == "reader":
        message = f"You are a reader of the pool {label}, as of the last sync."
        hint = "Nothing was changed. An admin can make you a writer with `lorelog member role`."
        raise LorelogError("not_allowed", message, hint)


def note(
    store: Store, pool: bytes, address: Address, *, member_name: str = "", left: bool = False
) -> Membership:
    """Record a team's relay address and the user's membership, for all the user's devices."""
    with store.writing():
        before = membership_of(store, pool)
        event = PoolJoined(
            pool=pool,
            relay=address.relay,
            pin=address.pin,
            since=address.since,
            member_name=member_name or (before.member_name if before else ""),
            left=left,
            revision=before.revision + 1 if before else 1,
        )
        store.append([Draft(event, PERSONAL)])
    return Membership(*msgspec.structs.astuple(event))


def address_of(membership: Membership) -> Address:
    return Address(membership.relay, membership.pin, membership.since)
