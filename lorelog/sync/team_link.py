"""The connection of an unlocked device to a team's pool."""

from contextlib import suppress

from identity.batch import Batch
from identity.entries import AddDevice, Op, RemoveDevice
from identity.keys import DeviceKeys
from identity.roster import Roster
from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.files import FileLock
from ledger.kinds import MemberNamed
from lorelog.memory import memberships
from lorelog.memory.memberships import Address, Team
from lorelog.sync import pre_send_checks
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.pool_link import PoolLink
from projections import pools
from projections.pools import Membership
from relay.client.outbox import Outbox
from relay.client.sync import MOST_CHANGES
from relay.errors import Forbidden, UnknownPool


class NotAdded(LorelogError):
    def __init__(self) -> None:
        super().__init__(
            "not_added",
            "This device is not in the pool yet.",
            "Let another of your devices sync. With none left, run `lorelog identity recover` "
            "again, or ask an admin for an invite.",
        )


class TeamLink(PoolLink):
    def __init__(
        self, personal: PersonalLink, membership: Membership, keys: DeviceKeys | None = None
    ) -> None:
        """`keys`, such as the recovery kit's, are used in place of the device's own."""
        store, pool = personal.store, membership.pool
        super().__init__(store, pool, keys or personal.keys, FileLock(store.paths.team_lock(pool)))
        self.personal, self.membership = personal, membership
        self.on_page, self.timeouts = personal.on_page, personal.timeouts
        self.confirm_repair = personal.confirm_repair

    @property
    def address(self) -> Address:
        return memberships.address_of(self.membership)

    def set_address(self, address: Address) -> None:
        self.membership = memberships.note(self.store, self.pool, address)

    def require_admin(self, action: str) -> None:
        self.sync.require_member()
        if not self.is_admin:
            role = self.replica.roster.role_of(self.keys.public)
            message = f"You are a {role} of this pool, and only an admin can {action}."
            raise LorelogError("not_allowed", message, "`lorelog member list` shows the admins.")

    def name_invitee(self, invite: bytes, name: str) -> None:
        self.store.append([Draft(MemberNamed(name=name, invite=invite), self.pool)])
        with suppress(LorelogError):  # The invite is good either way, and the name goes later.
            self.round()

    def reconcile_devices(self) -> None:
        """Add and remove our devices in the team, to match the personal pool. Safe to repeat."""

        def plan(batch: Batch) -> None:
            if self.keys.public not in batch.roster.devices:
                return
            for change in self._device_changes(batch.roster)[:MOST_CHANGES]:
                batch.add(self.keys, change)
            if batch.entries and self.keys.public in batch.roster.devices:
                self.sync.rotate_if_stale(batch, self.keys)

        self.sync.commit_all(plan)

    def change_marker(self) -> object:
        return (
            super().change_marker(),
            self.personal.chain.roster.head,
            self.personal.chain.withdrawals,
        )

    def has_unsent(self) -> bool:
        changes = device_changes(self.replica.roster, self.personal.chain.trusted, self.keys.public)
        return bool(changes) or super().has_unsent()

    def _reload_record(self) -> None:
        self.store.index.refresh()
        self.membership = memberships.membership_of(self.store, self.pool) or self.membership
        if self.membership.has_left:
            message = "You have left this pool."
            raise LorelogError("left", message, "Ask an admin for an invite, to join it again.")

    def _pull_once(self) -> None:
        try:
            self.sync.pull()
        except Forbidden as error:
            if error.code != "not_member":
                raise
            raise NotAdded from None
        except UnknownPool:
            self._recreate_on_relay()
            self.sync.pull()
        if Team(self.membership, self.replica.roster, self.keys.public).is_due_back:
            raise NotAdded

    def _new_move(self) -> Address | None:
        move = super()._new_move()
        mover = move and self.chain.entry_at(move.since).signer
        return None if mover in self.personal.chain.trusted.removed else move

    def _recreate_on_relay(self) -> None:
        """Recreate a pool that its relay has lost. Any member with an account there may do so."""
        identity, roster = self.personal.identity, self.replica.roster
        lost = UnknownPool(
            "unknown_pool",
            "The relay has lost this pool.",
            "It is back once a member who is enrolled there has synced, or an admin has moved it "
            "with `lorelog pool move`.",
        )
        is_enrolled_there = (identity.relay, identity.pin) == self.address[:2]
        if not (is_enrolled_there and roster.role_of(identity.device)):
            raise lost
        try:
            self.sync.transport.create_pool(identity.pool, self.first_batch(), refill=True)
        except Forbidden:
            raise lost from None

    def _push(self) -> None:
        self.personal.record_device_name()
        self.reconcile_devices()
        self._record_member_name()
        if self.replica.roster.role_of(self.keys.public) in ("writer", "admin"):
            pre_send_checks.withdraw_outdated(self.store, self.pool)
            pre_send_checks.repeat_private_changes(self.store, self.pool)
        outbox = Outbox(self.chain, self.replica.local)
        pre_send_checks.drop_withdrawn(self.store, outbox.events())
        pre_send_checks.redact_again(self.store, outbox.events())
        self.sync.push()

    def _record_member_name(self) -> None:
        """Publish our name once. The default is the invite's, which needs the key to be read."""
        team = Team(self.membership, self.replica.roster, self.keys.public)
        if team.standing != "member" or team.role == "reader":
            return
        names = pools.member_names(self.store.index, self.pool)
        if team.roster.seat_of(team.device) not in names and None not in names:
            member = team.roster.devices[team.device].member
            name = self.membership.member_name or memberships.invited_as(self.store, team, member)
            named = MemberNamed(name=name or self.personal.identity.name)
            self.store.append([Draft(named, self.pool)])

    def _device_changes(self, team: Roster) -> list[Op]:
        """The changes to our devices in the team, checked by a fresh pull of the personal pool.

        Read before the team's, that pool could lack a device just added, or hold one just removed.
        """
        if not device_changes(team, self.personal.chain.trusted, self.keys.public):
            return []
        try:
            self.personal.pull()
        except LorelogError:  # That pool's own round reports it. A removal is final, so it holds.
            personal = self.personal.chain.trusted
            changes = device_changes(team, personal, self.keys.public)
            return [c for c in changes if isinstance(c, RemoveDevice) and c.key in personal.removed]
        return device_changes(team, self.personal.chain.trusted, self.keys.public)


def device_changes(team: Roster, personal: Roster, me: bytes) -> list[Op]:
    """The operations that make our devices in a team's roster match the personal roster.

    Removals come first, in case a thief has filled the pool with devices.
    """
    if me not in team.devices:
        return []
    if me not in personal.devices:  # It cannot see what became of the others.
        is_dismissed = me in personal.removed and not team.devices[me].is_recovery
        return [RemoveDevice(me)] if is_dismissed else []
    present = team.devices_of(team.devices[me].member)
    surplus = [k for k, d in present.items() if not d.is_recovery and k not in personal.devices]
    barred = {key for key, removal in team.removed.items() if removal.final}
    taken = barred | team.devices.keys() | team.invites.keys()
    missing = [d.card for k, d in personal.devices.items() if not d.is_recovery and k not in taken]
    return [*map(RemoveDevice, sorted(surplus)), *map(AddDevice, missing)]
