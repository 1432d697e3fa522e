"""Creates, joins and leaves a team's pool, and applies a recovery kit to each team."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from identity.batch import Batch
from identity.cards import SignedCard
from identity.codes import Code
from identity.entries import AddDevice, Join, RemoveMember
from identity.keys import DeviceKeys, InviteKey, Signer, new_seed
from identity.pool_tokens import is_token
from identity.refusals import Refusal
from identity.roster import Roster
from ledger.errors import LorelogError, blaming
from ledger.event import Draft
from ledger.files import FileLock
from ledger.kinds import PoolNamed
from lorelog.memory import memberships, pool_bindings
from lorelog.memory.memberships import Address
from lorelog.store import Store, identity_file
from lorelog.sync import each_pool, invites
from lorelog.sync.event_handling import EventHandling
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.pool_link import connect
from lorelog.sync.team_link import NotAdded, TeamLink
from projections import pools
from projections.pools import Membership
from relay.address import relay_url
from relay.client.chain import Chain
from relay.client.replica import Replica
from relay.client.sync import PoolSync, Removed
from relay.errors import Forbidden, Rejected, UnknownPool

_RESERVED_NAMES = ("personal", "private")
_LAST_NONCE = "nonce of the last new pool"
_ASK_AGAIN = "Ask an admin of the pool for a new invite."


def create(link: PersonalLink, name: str, member_name: str) -> TeamLink:
    """Create a team's pool with all the person's devices, on their account at their relay."""
    with blaming("name"):
        name = identity_file.checked_name(name)
    with blaming("member_name"):
        member_name = identity_file.checked_name(member_name)
    if name.casefold() in _RESERVED_NAMES:
        message = f"`{name}` has a meaning of its own in --pool."
        raise LorelogError("invalid_name", message, "Choose another name.", field="name")
    link.pull()
    link.sync.require_member()
    taken = (pools.name_of(link.store.index, team.pool) for team in memberships.current(link.store))
    if name.casefold() in map(str.casefold, taken):
        message = f"You are in a pool called `{name}` already."
        hint = "Choose another name. If making it was cut short, `lorelog sync now` finishes it."
        raise LorelogError("exists", message, hint, field="name")
    genesis = _genesis(link)
    link.sync.transport.create_pool(link.pool, genesis.entries)
    pool = genesis.roster.pool
    address = link.address._replace(since=0)
    team = TeamLink(link, memberships.note(link.store, pool, address, member_name=member_name))
    link.store.append([Draft(PoolNamed(name=name), pool)])
    return team


def _genesis(link: PersonalLink) -> Batch:
    """The start of a new pool, with the last attempt's ID if that attempt's reply never came."""
    store, cards = link.store, [device.card for device in link.replica.roster.devices.values()]
    if nonce := store.state.milestone(_LAST_NONCE):
        again = Batch.create(link.keys, cards, personal=False, nonce=nonce)
        if memberships.membership_of(store, again.roster.pool) is None:
            return again
    store.state.set_milestone(_LAST_NONCE, nonce := new_seed())
    return Batch.create(link.keys, cards, personal=False, nonce=nonce)


class JoiningMember:
    """One attempt to join a team with an invite code. Every step is safe to repeat."""

    def __init__(self, store: Store, code: Code, relay: str | None) -> None:
        """`relay` replaces the code's address."""
        self._store, self._code = store, code
        self._chain, self._invite = Chain(store.ledger, code.pool), InviteKey(code.seed)
        self._lock = FileLock(store.paths.team_lock(code.pool))
        # Run again after a move, the code would lead back to the old relay and fork the pool.
        place = self._membership_from_code() or code
        if (address := relay_url(relay) if relay else place.relay) is None:
            raise LorelogError("no_relay", "This code names no relay.", "Add --relay URL.")
        self.relay, self.pin = address, place.pin

    def check(self) -> None:
        """Fail unless the code is good, before an identity is made for its sake."""
        with self._lock, self._reading(self._invite):
            pass

    def join(self, link: PersonalLink, member_name: str) -> TeamLink:
        if link.identity.relay:
            # A relay that lost the account may give a member a new one.
            with suppress(UnknownPool):
                link.pull()
            link.sync.require_member()
        # Other devices are added afterwards, so that a member who returns is known by their keys.
        ours = link.replica.roster.devices
        cards = (ours[link.keys.public].card, recovery_card(link.replica.roster))
        with self._lock:
            if not invites.is_admitted(self._reading(link.keys, link.keys), link.keys.public):
                with self._reading(self._invite) as sync:
                    sync.commit(lambda batch: batch.add(self._invite, Join(cards)))
            address = Address(self.relay, self.pin, self._chain.roster.seq)
            noted = memberships.note(self._store, self._code.pool, address, member_name=member_name)
        return TeamLink(link, noted)

    def _membership_from_code(self) -> Membership | None:
        """Our membership, if this code is known to have been used."""
        joins = map(self._chain.entry_at, self._chain.roster.joined.values())
        is_used = any(join.signer == self._invite.public for join in joins)
        return memberships.membership_of(self._store, self._code.pool) if is_used else None

    @contextmanager
    def _reading(self, signer: Signer, reader: DeviceKeys | None = None) -> Iterator[PoolSync]:
        replica = Replica(self._chain, reader, EventHandling(self._store, self._chain))
        identity = identity_file.load(self._store.paths)
        not_a_team = LorelogError("wrong_code_kind", "This code is not for a team.", _ASK_AGAIN)
        if identity and identity.pool == self._code.pool:
            raise not_a_team
        try:
            with connect(self._store, self.relay, self.pin, signer) as transport:
                sync = PoolSync(replica, transport)
                sync.pull_adopting_fork()
                if replica.roster.personal:
                    self._chain.forget()
                    raise not_a_team
                yield sync
        except (Forbidden, Rejected, Refusal) as error:
            if error.code in ("already_member", "key_in_use"):
                message = "You are in this pool already, with another device."
                raise LorelogError("already_member", message, NotAdded().hint) from None
            if error.code in ("not_member", "unknown_invite", "invite_expired"):
                raise invites.refusal(error, f"{_ASK_AGAIN} Nothing was changed.") from None
            raise


def leave(team: TeamLink) -> None:
    """Leave a team; the next member to sync rotates the key. The last only revokes the tokens."""

    def plan(batch: Batch) -> None:
        tokens = [member for member in batch.roster.members if is_token(member)]
        is_last = len(batch.roster.members) - len(tokens) == 1
        for member in tokens if is_last else [batch.roster.devices[team.keys.public].member]:
            batch.add(team.keys, RemoveMember(member))

    with team.exclusive():
        try:
            _flush_before_leaving(team)
            team.commit(plan)
            if team.is_admin:  # Nobody is left to send a guest the key.
                invites.revoke_all(team)
        except LorelogError as error:
            if error.code != "removed":
                raise
        forget(team.store, team.membership)


def forget(store: Store, membership: Membership) -> None:
    """Stop sharing with and syncing a team, on all the person's devices. Its memories are kept."""
    if memberships.is_device_removed(store, memberships.team_of(store, membership)):
        raise Removed  # It speaks for nobody, yet this would reach the others once it is paired.
    for project, _ in pool_bindings.bound_to(store, membership.pool):
        pool_bindings.unbind(store, project)
    memberships.note(store, membership.pool, memberships.address_of(membership), left=True)


def _flush_before_leaving(team: TeamLink) -> None:
    """Send the waiting erasures and retractions, which cannot be sent after leaving."""
    try:
        team.round()
    except LorelogError as error:
        if error.code not in ("read_only", "quota_full", "removal_missing"):
            raise
    team.sync.push_erasures()


def recover_teams(link: PersonalLink, recovery: DeviceKeys) -> each_pool.PoolResults:
    """Use the recovery key to add this device to each team, and to remove the lost ones."""

    def step(team: TeamLink) -> None:
        with team.exclusive():
            team.pull()
            team.sync.require_member()
            team.reconcile_devices()

    outcome = each_pool.in_teams(link, step, keys=recovery)
    reached = {team.pool for team in memberships.current(link.store)} - outcome.failures.keys()
    outcome.failures |= each_pool.in_teams(link, TeamLink.round, only=reached).failures
    return outcome


def retire_kit(link: PersonalLink, retiring: DeviceKeys) -> each_pool.PoolResults:
    """Replace the old recovery key with the new one in each team. Only the old can sign that."""
    card = recovery_card(link.replica.roster)

    def step(team: TeamLink) -> None:
        def plan(batch: Batch) -> None:
            if retiring.public in batch.roster.devices:
                batch.add(retiring, AddDevice(card))
                team.sync.rotate_if_stale(batch, team.keys)

        team.pull()
        if retiring.public in team.replica.roster.devices:
            team.commit(plan)

    return each_pool.in_teams(link, step)


def recovery_card(personal: Roster) -> SignedCard:
    return next(device.card for device in personal.devices.values() if device.is_recovery)
