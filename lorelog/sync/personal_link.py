"""The connection of an unlocked device to its personal pool."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from identity.batch import Batch
from identity.entries import SignedEntry
from identity.keys import DeviceKeys
from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.files import FileLock
from ledger.kinds import DeviceNamed
from lorelog.memory import memberships
from lorelog.memory.memberships import Address
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity
from lorelog.sync import hosted_relay, injection_choice
from lorelog.sync.pool_link import PoolLink
from relay.client.transport import Transport
from relay.errors import Forbidden, NotFound, UnknownPool


class PersonalLink(PoolLink):
    def __init__(self, store: Store, identity: Identity, keys: DeviceKeys) -> None:
        super().__init__(store, identity.pool, keys, FileLock(store.paths.sync_lock))
        self.identity = identity
        if self.replica.roster.seq + 1 < len(identity.unsent_chain):
            with self._lock:
                self.replica.reload()
                missing = identity.unsent_chain[self.replica.roster.seq + 1 :]
                self.replica.absorb([SignedEntry(*parts) for parts in missing])

    @property
    def address(self) -> Address:
        if self.identity.relay is None:
            raise LorelogError(
                "not_enrolled",
                "This identity has no relay yet.",
                "Run `lorelog sync enrol URL --token-file FILE`, or `lorelog sync host`.",
            )
        return Address(self.identity.relay, self.identity.pin, self.identity.relay_since)

    def set_address(self, address: Address) -> None:
        self.update(relay=address.relay, pin=address.pin, relay_since=address.since)

    def update(self, **changes: object) -> None:
        """Change fields of the identity, and save its file."""
        with self.exclusive():
            changed = msgspec.structs.replace(self.identity, **changes)
            identity_file.save(self.store.paths, changed)
            self.identity = changed

    def commit(self, plan: Callable[[Batch], object]) -> None:
        """Change the pool's roster: at its relay or, before enrolment, here."""
        with self.exclusive():
            if self.identity.relay:
                super().commit(plan)
                return
            self.replica.reload()
            plan(batch := self.replica.batch())
            added = tuple((signed.entry, signed.signature) for signed in batch.entries)
            self.update(unsent_chain=self.identity.unsent_chain + added)
            self.replica.adopt(batch)

    def record_device_name(self) -> None:
        """Record this device's name once. Our other devices then know its team events as ours."""
        if self.keys.public not in identity_file.device_names(self.store):
            named = DeviceNamed(device=self.keys.public, name=self.identity.name)
            self.store.append([Draft(named, PERSONAL)])

    def enrol_as_member(self, transport: Transport, relay: str) -> bool:
        """Get an account at a relay as a member of a team there. False if no team allows that."""
        for team in memberships.current(self.store):
            if team.relay == relay:
                with suppress(Forbidden, UnknownPool, NotFound):
                    is_refill = self.identity.relay is not None
                    transport.enrol_member(team.pool, self.first_batch(), refill=is_refill)
                    return True
        return False

    def _reload_record(self) -> None:
        current = identity_file.load(self.store.paths)
        if current is None or current.device != self.keys.public:
            message = "Another command has changed this device's identity meanwhile."
            raise LorelogError("identity_changed", message, "Run this one again.")
        self.identity = current

    def _pull_once(self) -> None:
        try:
            self.sync.pull()
        except Forbidden as error:
            raise self._not_admitted(error) from None
        except UnknownPool as error:
            if hosted_relay.local_url(self.store.paths, self.identity.pin):
                hint = "This machine's relay has lost its data. `lorelog sync host` refills it."
                raise UnknownPool(error.code, error.message, hint) from None
            if not self.enrol_as_member(self.sync.transport, self.address.relay):
                raise
            self.sync.pull()
        if self.identity.joining and self.replica.roster.has_held(self.keys.public):
            self.update(joining=False)
        injection_choice.apply_new(self.store)

    def _push(self) -> None:
        self.record_device_name()
        self.sync.push()

    def _not_admitted(self, error: LorelogError) -> LorelogError:
        if self.identity.joining:
            hint = "Run `lorelog device join` or `lorelog identity recover` again."
            return LorelogError("not_joined", "This device has not finished joining.", hint)
        hint = "If the relay was restored from a backup, let your other devices sync first."
        return LorelogError(error.code, error.message, hint)
