"""Issues read-only tokens for a team's pool, and pulls a pool with one."""

import time
from collections.abc import Callable

from identity.batch import Batch
from identity.cards import make_card
from identity.codes import Code, encode_code
from identity.entries import Invite, Join
from identity.keys import DeviceKeys, InviteKey, new_seed
from identity.pool_tokens import may_read, new_token_id
from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft
from ledger.files import FileLock
from ledger.kinds import PoolJoined
from lorelog.memory import memberships
from lorelog.memory.memberships import Address
from lorelog.store import Store, identity_file
from lorelog.sync.pool_link import PoolLink, pin_if_shown
from lorelog.sync.team_link import TeamLink
from relay.address import relay_url
from relay.errors import Forbidden, RelayError

BUSY_SECONDS = 120
"""How long a pull goes on waiting for a relay that asks it to come back later."""

_INVITE_SECONDS = 3600


def issue(team: TeamLink, name: str | None) -> tuple[bytes, str]:
    """Add a token to the pool, and return its member ID and its secret.

    One batch invites a reader, joins as that reader and sends it the key, so the token works at
    once, and no machine that uses it has to write.
    """
    member, seed, invite = new_token_id(team.keys.public), new_seed(), InviteKey(new_seed())
    name = f"token-{member.hex()[:6]}" if name is None else identity_file.checked_name(name)
    # The rules want a recovery key for every member. Nobody keeps this one.
    recovery = make_card(member, DeviceKeys(new_seed()), is_recovery=True)
    cards = (make_card(member, DeviceKeys(seed)), recovery)

    def plan(batch: Batch) -> None:
        team.require_admin("make a token")
        expires = team.sync.transport.now() + _INVITE_SECONDS
        batch.add(team.keys, Invite(invite.public, "reader", expires))
        batch.add(invite, Join(cards))
        batch.rotate(team.keys)

    team.commit(plan)
    team.name_invitee(invite.public, name)
    return member, encode_code(Code("pool", team.address.relay, team.address.pin, team.pool, seed))


class TokenLink(PoolLink):
    """Reads a pool with a token. The token is never stored, so only a command can pull."""

    def __init__(self, store: Store, code: Code, relay: str | None) -> None:
        """`relay` replaces the token's address."""
        lock = FileLock(store.paths.team_lock(code.pool))
        super().__init__(store, code.pool, DeviceKeys(code.seed), lock)
        self._address = Address(relay_url(relay or code.relay or ""), code.pin, 0)
        if relay:
            pin = pin_if_shown(self._address.relay, code.pin, self.keys)
            self._address = self._address._replace(pin=pin)
        known = memberships.membership_of(store, self.pool)
        if known and not known.by_token:
            raise LorelogError(
                "already_member",
                "This device has joined that pool as a member, so it takes no token for it.",
                "Run `lorelog sync now`. To try a token, set LORELOG_HOME to an empty folder.",
            )
        if known and known.since > self.address.since and self.is_keyed and not relay:
            self._address = memberships.address_of(known)

    @property
    def address(self) -> Address:
        """The pool's relay. Moves from before the token was made are not followed."""
        device = self.replica.roster.devices.get(self.keys.public)
        return self._address._replace(since=max(self._address.since, device.added if device else 0))

    def set_address(self, address: Address) -> None:
        self._address = address

    def fetch(self, on_busy: Callable[[RelayError], object]) -> None:
        """Pull, and record the pool for this device alone. A busy relay is waited for."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self.pull()
                break
            except RelayError as error:
                if not 0 < error.retry_after <= deadline - time.monotonic():
                    raise
                on_busy(error)
                time.sleep(error.retry_after)
        known = memberships.membership_of(self.store, self.pool)
        if known is None or known.since < self.address.since:
            relay, pin, since = self.address
            pulled = PoolJoined(pool=self.pool, relay=relay, pin=pin, since=since, revision=0)
            self.store.append([Draft(pulled, DEVICE)])

    def _reload_record(self) -> None:
        """Do nothing, since the address comes from the token and the chain."""

    def _pull_once(self) -> None:
        revoked = LorelogError(
            "token_revoked",
            "This token was revoked, or the device that made it is no longer in the pool.",
            "Ask an admin to make another with `lorelog pool token`.",
        )
        try:
            self.sync.pull_adopting_fork()
        except Forbidden as error:
            raise (revoked if error.code == "not_member" else error) from None
        if not may_read(self.replica.roster, self.keys.public):
            raise revoked

    def _push(self) -> None:
        """Do nothing, since a token only reads."""
