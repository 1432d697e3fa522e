"""The thread that hosts a relay if asked to, and has each pool synced. It never prompts."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from ledger.errors import LorelogError, explained
from ledger.kinds import PoolJoined
from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.service.live_settings import LiveSettings
from lorelog.service.resting import rest
from lorelog.state import State
from lorelog.store import Store
from lorelog.sync import hosting, record
from projections.pools import Membership

if TYPE_CHECKING:
    from identity.keys import DeviceKeys
    from lorelog.service.pool_syncer import PoolSyncer
    from lorelog.sync.pool_link import PoolLink
    from relay.server.running import BackgroundRelay

_TICK_SECONDS = 0.5


class Syncer(threading.Thread):
    """What sync needs is imported once there is an identity, so that others never pay for it."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(name="syncer", daemon=True)
        self._paths, self._settings = paths, settings
        self._stopping = threading.Event()
        self._keys: DeviceKeys | None = None
        self._unlocking = threading.Lock()
        self._unlocked_seed: bytes | None = None
        self._hosted: hosting.Hosting | None = None
        self._relay = ExitStack()
        self._running: BackgroundRelay | None = None
        self._threads: dict[Membership | None, PoolSyncer] = {}
        """None stands for the personal pool."""
        self._failures: dict[bytes | None, str | None] = {}
        self._seen: object = None

    @property
    def must_stay(self) -> bool:
        """Other devices need our relay, and a key that was unlocked by hand would be lost."""
        return self._unlocked_seed is not None or self._paths.hosting.exists()

    def unlock(self, seed: bytes) -> None:
        self._unlocked_seed = seed

    def lacks_passphrase(self, identity: record.Identity) -> bool:
        """Whether nothing can be synced until `unlock`. No key store is touched."""
        has_file = self._settings.read()[0].key_passphrase_file
        return identity.key_store == "file" and not (self._held_keys(identity) or has_file)

    def stop(self, patience: float) -> None:
        self._stopping.set()
        self.join(patience)

    def run(self) -> None:
        failures = 0
        with self._relay:
            while not self._stopping.is_set():
                self._seen = self._circumstances()
                try:
                    self._host()
                    self._sync_while_nothing_changes()
                    failures = 0
                    rest(float("inf"), self._stopping, self._goes_on)
                except Exception as error:  # noqa: BLE001 - it is reported, and tried again
                    from lorelog.service.pool_syncer import backoff

                    self._report(None, error)
                    failures += 1
                    rest(backoff(failures), self._stopping, self._goes_on)

    def _host(self) -> None:
        settings = self._settings.read()[0]
        if (wanted := hosting.load(self._paths)) != self._hosted:
            self._relay.close()
            self._hosted = self._running = None
            if wanted:
                self._running = self._relay.enter_context(
                    hosting.start(self._paths, settings, wanted)
                )
            self._hosted = wanted
        elif self._running:
            self._running.set_quota(hosting.quota_of(settings))

    def _sync_while_nothing_changes(self) -> None:
        if (identity := record.load(self._paths)) is None:
            return
        from lorelog.sync import memberships

        personal = [None] if identity.relay else []
        joinings_seen = None
        try:
            with Store(self._paths, self._settings.valid()) as store:
                while self._goes_on():
                    if (joinings := store.ledger.count(PoolJoined.KIND)) != joinings_seen:
                        joinings_seen = joinings
                        teams = memberships.current(store) if joinings else []
                        self._keep_threads(identity, [*personal, *teams])
                    self._stopping.wait(_TICK_SECONDS)
        finally:
            ending = list(self._threads.values())
            self._keep_threads(identity, [])
            if self._stopping.is_set():
                for thread in ending:
                    thread.join()

    def _keep_threads(self, identity: record.Identity, wanted: list[Membership | None]) -> None:
        from lorelog.service.pool_syncer import PoolSyncer

        for team in self._threads.keys() - wanted:
            self._threads.pop(team).stop()
        for team in wanted - self._threads.keys():
            report = partial(self._report, team.pool if team else identity.pool)
            self._threads[team] = PoolSyncer(partial(self._connect, identity, team), report)
            self._threads[team].start()

    @contextmanager
    def _connect(self, identity: record.Identity, team: Membership | None) -> Iterator["PoolLink"]:
        from lorelog.sync.link import Link
        from lorelog.sync.team_link import TeamLink

        with (
            Store(self._paths, self._settings.valid()) as store,
            Link(store, identity, self.keys_of(identity)) as personal,
            TeamLink(personal, team) if team else personal as link,
        ):
            yield link

    def keys_of(self, identity: record.Identity) -> "DeviceKeys":
        """For any thread."""
        from lorelog.sync.vault import Vault

        with self._unlocking:
            if keys := self._held_keys(identity):
                return keys
            vault = Vault(self._paths, self._settings.valid(), attended=False, can_ask=False)
            self._keys = vault.keys_of(identity)
            return self._keys

    def _held_keys(self, identity: record.Identity) -> "DeviceKeys | None":
        from identity.keys import DeviceKeys

        given = DeviceKeys(self._unlocked_seed) if self._unlocked_seed else None
        held = (keys for keys in (given, self._keys) if keys and keys.public == identity.device)
        return next(held, None)

    def _circumstances(self) -> object:
        """Changes when trying again at once might go better."""
        facts: list[object] = [self._unlocked_seed is not None, self._settings.read()]
        for path in (self._paths.identity, self._paths.hosting):
            with suppress(OSError):
                status = path.stat()
                facts.append((status.st_ino, status.st_mtime_ns, path))
        with suppress(OSError):
            facts.append(self._paths.ledger.stat().st_ino)
        return facts

    def _goes_on(self) -> bool:
        return not self._stopping.is_set() and self._circumstances() == self._seen

    def _report(self, pool: bytes | None, failure: Exception | None) -> None:
        """A failure that is no one pool's is shown as the personal pool's."""
        from lorelog.sync import status

        error = explained(failure) if failure else None
        if failure and error and error.code != self._failures.get(pool):
            faults.log_failure("sync", failure)
        self._failures[pool] = error.code if error else None
        if error is None:
            return
        if error.code == "internal":  # Its message may quote anything.
            error = LorelogError(error.code, "Sync failed unexpectedly.", error.hint)
        with suppress(LorelogError, OSError), closing(State(self._paths)) as state:
            status.note_attempt(state, error, pool or record.require(self._paths).pool)
