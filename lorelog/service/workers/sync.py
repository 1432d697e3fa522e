"""The worker that runs the hosted relay and a sync thread for each pool. It never prompts."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from ledger.errors import LorelogError, explained
from ledger.kinds import PoolJoined
from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import Store, failure_log, identity_file
from lorelog.store.identity_file import Identity
from lorelog.store.live_settings import LiveSettings
from lorelog.store.state import State
from lorelog.sync import attempts, hosted_relay
from projections.pools import Membership

if TYPE_CHECKING:
    from identity.keys import DeviceKeys
    from lorelog.service.workers.pool_sync import PoolSyncWorker
    from lorelog.sync.pool_link import PoolLink
    from relay.server.lifecycle import BackgroundRelay

_TICK_SECONDS = 0.5


class SyncWorker(BackgroundWorker):
    """Starts and stops the pools' threads. It imports sync only once there is an identity."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("sync", paths, settings)
        self._keys: DeviceKeys | None = None
        self._unlocking = threading.Lock()
        self._unlocked_seed: bytes | None = None
        self._hosted: hosted_relay.Hosting | None = None
        self._relay = ExitStack()
        self._running: BackgroundRelay | None = None
        self._threads: dict[Membership | None, PoolSyncWorker] = {}
        """None stands for the personal pool."""
        self._failures: dict[bytes | None, str | None] = {}
        self._failed_steps = 0

    @property
    def keeps_service_alive(self) -> bool:
        """Whether an idle service must stay, to host a relay or hold a key unlocked by hand."""
        return self._unlocked_seed is not None or self.paths.hosting.exists()

    def unlock(self, seed: bytes) -> None:
        self._unlocked_seed = seed

    def lacks_passphrase(self, identity: Identity) -> bool:
        """Whether nothing can be synced until `unlock`. No key store is touched."""
        has_file = self.settings.read()[0].key_passphrase_file
        return identity.key_store == "file" and not (self._held_keys(identity) or has_file)

    def step(self) -> float:
        self._host()
        self._sync_while_nothing_changes()
        self._failed_steps = 0
        return float("inf")

    def recover(self, error: Exception) -> float:
        from lorelog.service.workers.pool_sync import backoff

        self._report(None, error)
        self._failed_steps += 1
        return backoff(self._failed_steps)

    def finish(self) -> None:
        self._relay.close()

    def _host(self) -> None:
        settings = self.settings.read()[0]
        if (wanted := hosted_relay.load(self.paths)) != self._hosted:
            self._relay.close()
            self._hosted = self._running = None
            if wanted:
                relay = hosted_relay.start(self.paths, settings, wanted)
                self._running = self._relay.enter_context(relay)
            self._hosted = wanted
        elif self._running:
            self._running.set_quota(hosted_relay.quota_of(settings))

    def _sync_while_nothing_changes(self) -> None:
        if (identity := identity_file.load(self.paths)) is None:
            return
        from lorelog.memory import memberships

        personal = [None] if identity.relay else []
        joinings_seen = None
        try:
            with Store(self.paths, self.settings.valid()) as store:
                while self.should_continue():
                    if (joinings := store.ledger.count(PoolJoined.KIND)) != joinings_seen:
                        joinings_seen = joinings
                        teams = memberships.current(store) if joinings else []
                        self._set_threads(identity, [*personal, *teams])
                    self.stopping.wait(_TICK_SECONDS)
        finally:
            ending = list(self._threads.values())
            self._set_threads(identity, [])
            if self.stopping.is_set():
                for thread in ending:
                    thread.join()

    def _set_threads(self, identity: Identity, wanted: list[Membership | None]) -> None:
        from lorelog.service.workers.pool_sync import PoolSyncWorker

        for team in self._threads.keys() - wanted:
            self._threads.pop(team).stop(patience=0)
        for team in wanted - self._threads.keys():
            report = partial(self._report, team.pool if team else identity.pool)
            self._threads[team] = PoolSyncWorker(
                self.paths, self.settings, partial(self._connect, identity, team), report
            )
            self._threads[team].start()

    @contextmanager
    def _connect(self, identity: Identity, team: Membership | None) -> Iterator["PoolLink"]:
        from lorelog.sync.personal_link import PersonalLink
        from lorelog.sync.team_link import TeamLink

        with (
            Store(self.paths, self.settings.valid()) as store,
            PersonalLink(store, identity, self.keys_of(identity)) as personal,
            TeamLink(personal, team) if team else personal as link,
        ):
            yield link

    def keys_of(self, identity: Identity) -> "DeviceKeys":
        """The device's keys, from memory or from the key store. It is thread-safe."""
        from lorelog.sync.device_seed import SeedStore

        with self._unlocking:
            if keys := self._held_keys(identity):
                return keys
            seed_store = SeedStore(self.paths, self.settings.valid(), attended=False, can_ask=False)
            self._keys = seed_store.keys_of(identity)
            return self._keys

    def _held_keys(self, identity: Identity) -> "DeviceKeys | None":
        from identity.keys import DeviceKeys

        given = DeviceKeys(self._unlocked_seed) if self._unlocked_seed else None
        held = (keys for keys in (given, self._keys) if keys and keys.public == identity.device)
        return next(held, None)

    def inputs(self) -> object:
        """The settings, unlock state and file stamps whose change restarts the pools' threads."""
        facts: list[object] = [self._unlocked_seed is not None, self.settings.read()]
        for path in (self.paths.identity, self.paths.hosting):
            with suppress(OSError):
                status = path.stat()
                facts.append((status.st_ino, status.st_mtime_ns, path))
        with suppress(OSError):
            facts.append(self.paths.ledger.stat().st_ino)
        return facts

    def _report(self, pool: bytes | None, failure: Exception | None) -> None:
        """Log a failure and record it for `sync status`, by default under every pool."""
        error = explained(failure) if failure else None
        if failure and error and error.code != self._failures.get(pool):
            failure_log.log_failure("sync", failure)
        self._failures[pool] = error.code if error else None
        if error is None:
            return
        if error.code == "internal":  # Its message may quote anything.
            error = LorelogError(error.code, "Sync failed unexpectedly.", error.hint)
        with suppress(LorelogError, OSError), closing(State(self.paths)) as state:
            every = () if pool else attempts.tried_pools(state)
            for each in {*every, pool or identity_file.require(self.paths).pool}:
                attempts.note(state, each, error)
