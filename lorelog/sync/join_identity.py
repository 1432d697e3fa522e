"""Brings this device into an existing identity, by an invite or by the recovery kit.

The seed and the identity's file are saved before the entry is posted, so a retry finishes the job.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import msgspec

from identity.batch import Batch
from identity.cards import make_card
from identity.codes import Code
from identity.entries import AddDevice, Join, RemoveDevice
from identity.keys import DeviceKeys, InviteKey, Signer, new_seed
from identity.refusals import Refusal
from identity.roster import Roster
from ledger.errors import LorelogError
from ledger.files import FileLock
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity
from lorelog.sync import invites, relay_moves
from lorelog.sync.create_identity import NewDevice, wrong_kit
from lorelog.sync.device_seed import SeedStore
from lorelog.sync.event_handling import EventHandling
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.pool_link import connect, pin_if_shown
from relay.address import relay_url
from relay.client.chain import Chain
from relay.client.replica import Replica
from relay.client.sync import MOST_CHANGES, PoolSync
from relay.errors import Forbidden, Rejected, RelayError

Progress = Callable[[int, int], None]


class JoiningDevice:
    """One attempt to join an identity. The constructor refuses a device that has another."""

    def __init__(
        self,
        store: Store,
        seed_store: SeedStore,
        device: NewDevice,
        code: Code,
        relay: str | None,
        pin: bytes | None = None,
    ) -> None:
        """`relay` and `pin` override the code's. With `relay`, moves of the pool are ignored."""
        identity_file.checked_name(device.name)
        self._store, self._seed_store, self._device, self._code = store, seed_store, device, code
        self._chain = Chain(store.ledger, code.pool)
        self._before = self._present_identity()
        address = relay_url(relay) if relay else code.relay
        if address is None:
            raise LorelogError(
                "no_relay", "This kit was made before its identity had a relay.", "Add --relay URL."
            )
        self._relay, self._pin, self._moved_at = address, pin or code.pin, 0
        self._pin_is_a_guess = code.kind == "kit" and relay is not None and pin is None
        self._follows_moves = code.kind == "kit" and relay is None

    def join(self, on_page: Progress) -> PersonalLink:
        invite = InviteKey(self._code.seed)
        with FileLock(self._store.paths.sync_lock):
            self._before = self._present_identity()  # The user was asked meanwhile.
            keys = self._own_keys()
            if keys and invites.is_admitted(self._reading(keys, keys), keys.public):
                return PersonalLink(self._store, identity_file.require(self._store.paths), keys)
            with self._reading(invite, None, on_page) as sync:
                if not sync.replica.roster.personal:
                    message = "This code is for a team's pool."
                    raise LorelogError("wrong_code_kind", message, "Ask for another.")
                identity, keys = self._save_identity(sync.replica.roster, keys)
                card = make_card(identity.member, keys)
                with self._undone_if_refused(identity):
                    sync.commit(lambda batch: batch.add(invite, Join((card,))))
            return self._admitted(identity, keys)

    def recover(
        self, choose_lost: Callable[[Roster], Collection[bytes]], on_page: Progress
    ) -> PersonalLink:
        recovery = DeviceKeys(self._code.seed)
        with FileLock(self._store.paths.sync_lock):
            self._before = self._present_identity()
            if self._pin_is_a_guess:
                self._pin = pin_if_shown(self._relay, self._pin, recovery)
            with (
                self._keys_in_advance() as held,
                self._reading(recovery, recovery, on_page) as sync,
            ):
                roster = sync.replica.roster
                trusted = self._chain.trusted.devices
                if recovery.public not in trusted:
                    raise wrong_kit()
                lost = {*choose_lost(roster), *(roster.devices.keys() - trusted.keys())}
                identity, keys = self._save_identity(roster, held)

                def plan(batch: Batch) -> None:
                    # Removals come first, in case a thief has filled the pool with devices.
                    to_remove = sorted(batch.roster.devices.keys() & lost - {keys.public})
                    for key in to_remove[:MOST_CHANGES]:
                        batch.add(recovery, RemoveDevice(key))
                    if len(to_remove) > MOST_CHANGES:
                        return
                    if keys.public not in batch.roster.devices:
                        batch.add(recovery, AddDevice(make_card(identity.member, keys)))
                    sync.rotate_if_stale(batch, recovery)

                with self._undone_if_refused(identity):
                    sync.commit_all(plan)
            return self._admitted(identity, keys)

    def _present_identity(self) -> Identity | None:
        identity = identity_file.load(self._store.paths)
        if identity and identity.pool != self._code.pool and not identity.joining:
            raise LorelogError(
                "other_identity",
                f"This device already belongs to another identity, as `{identity.name}`.",
                "Nothing was changed. To keep a second identity, give it its own LORELOG_HOME.",
            )
        return identity

    def _own_keys(self) -> DeviceKeys | None:
        """The keys left by an earlier attempt or pairing. A locked key store is an error."""
        before = self._before
        if before is None or before.pool != self._code.pool:
            return None
        try:
            return self._seed_store.keys_of(before)
        except LorelogError as error:
            if (
                error.code in ("key_missing", "key_damaged")
                or before.key_store != self._device.key_store
            ):
                return None
            raise

    @contextmanager
    def _keys_in_advance(self) -> Iterator[DeviceKeys]:
        """Yield stored keys, made now if needed, so a broken key store fails before any fetch."""
        if keys := self._own_keys():
            yield keys
            return
        keys = DeviceKeys(seed := new_seed())
        draft = self._device.identity(b"", keys, self._code.pool)
        self._seed_store.save(draft, seed)
        try:
            yield keys
        finally:
            saved = identity_file.load(self._store.paths)
            if saved is None or saved.device != keys.public:
                self._seed_store.discard(draft)

    @contextmanager
    def _reading(
        self, signer: Signer, reader: DeviceKeys | None, on_page: Progress = lambda *_: None
    ) -> Iterator[PoolSync]:
        """Pull the pool's chain as `signer`, following any moves of relay, and yield the sync."""
        was_unknown = self._chain.roster.seq < 0
        replica = Replica(self._chain, reader, EventHandling(self._store, self._chain))
        try:
            while True:
                with connect(self._store, self._relay, self._pin, signer) as transport:
                    sync = PoolSync(replica, transport)
                    sync.on_page = on_page
                    sync.pull_adopting_fork()
                    if not self._follow_move():
                        yield sync
                        return
        except Forbidden as error:
            raise self._refused(error) from None
        except RelayError as error:
            if not self._moved_at:
                raise
            hint = (
                f"One of your devices moved the pool there. If you did not, add `--relay "
                f"{self._code.relay}`. {error.hint}"
            )
            raise LorelogError(error.code, error.message, hint) from error
        finally:
            if was_unknown and not self._is_ours() and not replica.received:
                self._chain.forget()

    def _follow_move(self) -> bool:
        move = relay_moves.latest(self._chain) if self._follows_moves else None
        if move is None or move.since <= self._moved_at:
            return False
        if (move.relay, move.pin) == (self._relay, self._pin):
            return False
        self._relay, self._pin, self._moved_at = move.relay, move.pin, move.since
        return True

    def _save_identity(
        self, roster: Roster, keys: DeviceKeys | None
    ) -> tuple[Identity, DeviceKeys]:
        """Save the identity and its keys. One that was removed, or lost to a fork, is renewed."""
        before = self._before
        was_admitted = bool(before and keys and before.device == keys.public and not before.joining)
        is_usable = keys and (
            keys.public in roster.devices or not (was_admitted or keys.public in roster.removed)
        )
        seed = None if is_usable else new_seed()
        keys = DeviceKeys(seed) if seed else keys
        assert keys is not None
        identity = self._device.identity(next(iter(roster.members)), keys, roster.pool)
        identity = msgspec.structs.replace(
            self._before if self._before and self._before.device == keys.public else identity,
            relay=self._relay,
            pin=self._pin,
            relay_since=roster.seq,
            joining=keys.public not in roster.devices,
        )
        if seed:
            self._seed_store.save(identity, seed)
        identity_file.save(self._store.paths, identity)
        return identity, keys

    @contextmanager
    def _undone_if_refused(self, identity: Identity) -> Iterator[None]:
        """Restore the earlier identity on a refusal. Other failures may have posted an entry."""
        try:
            yield
        except (Forbidden, Rejected, Refusal) as error:
            if self._before:
                identity_file.save(self._store.paths, self._before)
            else:
                self._store.paths.identity.unlink()
            if not self._before or self._before.device != identity.device:
                self._seed_store.discard(identity)
            raise self._refused(error) from None

    def _admitted(self, identity: Identity, keys: DeviceKeys) -> PersonalLink:
        identity = msgspec.structs.replace(identity, joining=False)
        identity_file.save(self._store.paths, identity)
        if self._before and self._before.device != identity.device:
            self._seed_store.discard(self._before)
        return PersonalLink(self._store, identity, keys)

    def _is_ours(self) -> bool:
        identity = identity_file.load(self._store.paths)
        return identity is not None and identity.pool == self._code.pool

    def _refused(self, error: LorelogError) -> LorelogError:
        if self._code.kind == "kit":
            return wrong_kit() if isinstance(error, Forbidden) else error
        hint = "Run `lorelog device invite` again on the other device. Nothing was changed."
        return invites.refusal(error, hint)
