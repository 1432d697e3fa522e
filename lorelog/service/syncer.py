"""The thread that syncs by itself, and hosts a relay if asked to. It never prompts."""

import random
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

from ledger.errors import LorelogError, explained
from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.service.live_settings import LiveSettings
from lorelog.state import State
from lorelog.store import Store
from lorelog.sync import hosting, record

if TYPE_CHECKING:
    from identity.keys import DeviceKeys
    from lorelog.sync.link import Link

TICK_SECONDS = 0.1
POLL_SECONDS = 45
LONGEST_BACKOFF = 60.0
_IDLE_TICK_SECONDS = 0.5
_SLEPT_SECONDS = 5.0


class Syncer(threading.Thread):
    """What sync needs is imported once there is an identity, so that others never pay for it."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(name="syncer", daemon=True)
        self._paths, self._settings = paths, settings
        self._stopping = threading.Event()
        self._keys: DeviceKeys | None = None
        self._unlocked_seed: bytes | None = None
        self._hosted: hosting.Hosting | None = None
        self._relay = ExitStack()
        self._failures = 0
        self._failure: str | None = None
        self._seen: object = None

    @property
    def must_stay(self) -> bool:
        """Other devices need our relay, and a key that was unlocked by hand would be lost."""
        return self._unlocked_seed is not None or self._paths.hosting.exists()

    def unlock(self, seed: bytes) -> None:
        self._unlocked_seed = seed

    def stop(self, patience: float) -> None:
        self._stopping.set()
        self.join(patience)

    def run(self) -> None:
        with self._relay:
            while not self._stopping.is_set():
                self._seen = self._circumstances()
                try:
                    self._host()
                    self._sync_while_nothing_changes()
                    self._pause(float("inf"))
                except Exception as error:  # noqa: BLE001 - it is reported, and tried again
                    self._report(error)
                    self._pause(_seconds_to_rest(error, self._failures))

    def _host(self) -> None:
        if (wanted := hosting.load(self._paths)) != self._hosted:
            self._relay.close()
            self._hosted = None
            if wanted:
                self._relay.enter_context(
                    hosting.start(self._paths, self._settings.read()[0], wanted)
                )
            self._hosted = wanted

    def _sync_while_nothing_changes(self) -> None:
        identity = record.load(self._paths)
        if identity is None or identity.relay is None:
            return
        from lorelog.sync.link import Link

        with (
            Store(self._paths, self._settings.valid()) as store,
            ThreadPoolExecutor(1, "poll") as polls,
            Link(store, identity, self._keys_of(identity)) as link,
        ):
            poll: Future[None] | None = None
            while self._goes_on():
                checked = store.ledger.head()
                link.round()
                self._failures, self._failure = 0, None
                if poll is None or poll.done():
                    poll = polls.submit(link.sync.poll, POLL_SECONDS)
                self._await_news(link, poll, checked)

    def _await_news(self, link: "Link", poll: Future[None], checked: object) -> None:
        """Return when the relay or this device has something new."""
        from relay.errors import RateLimited

        clock = time.time()
        while self._goes_on() and not wait([poll], TICK_SECONDS).done:
            # A machine that slept has a dead connection, and no error to say so.
            if abs(time.time() - clock) > _SLEPT_SECONDS + TICK_SECONDS:
                self._seen = None
            clock = time.time()
            if (head := link.store.ledger.head()) != checked:
                if link.has_news():
                    return
                checked = head
        # Of any other failure, the next round says what is wrong, if it lasts.
        if poll.done() and isinstance(error := poll.exception(), RateLimited):
            raise error

    def _keys_of(self, identity: record.Identity) -> "DeviceKeys":
        from identity.keys import DeviceKeys
        from lorelog.sync.vault import Vault

        given = DeviceKeys(self._unlocked_seed) if self._unlocked_seed else None
        for keys in (given, self._keys):
            if keys and keys.public == identity.device:
                return keys
        vault = Vault(self._paths, self._settings.valid(), attended=False, can_ask=False)
        self._keys = vault.keys_of(identity)
        return self._keys

    def _circumstances(self) -> object:
        """Changes when trying again at once might go better."""
        facts: list[object] = [self._unlocked_seed is not None]
        for path in (self._paths.identity, self._paths.hosting, self._paths.config_file):
            with suppress(OSError):
                facts.append(((status := path.stat()).st_ino, status.st_mtime_ns, path))
        with suppress(OSError):
            facts.append(self._paths.ledger.stat().st_ino)
        return facts

    def _goes_on(self) -> bool:
        return not self._stopping.is_set() and self._circumstances() == self._seen

    def _pause(self, seconds: float) -> None:
        """By the wall clock, which unlike the other runs on while the machine sleeps."""
        start = time.time()
        while self._goes_on() and abs(time.time() - start) < seconds:
            self._stopping.wait(min(seconds, _IDLE_TICK_SECONDS))

    def _report(self, failure: Exception) -> None:
        from lorelog.sync import status

        error = explained(failure)
        self._failures += 1
        if error.code != self._failure:
            faults.log_failure("sync", failure)
        self._failure = error.code
        if error.code == "internal":  # Its message may quote anything.
            error = LorelogError(error.code, "Sync failed unexpectedly.", error.hint)
        with suppress(LorelogError, OSError), closing(State(self._paths)) as state:
            status.note_attempt(state, error)


def _seconds_to_rest(error: Exception, failures: int) -> float:
    from relay.client.sync import Removed
    from relay.errors import RateLimited

    if isinstance(error, Removed):  # Pairing again changes the identity, which ends the rest.
        return float("inf")
    return max(backoff(failures), error.retry_after if isinstance(error, RateLimited) else 0)


def backoff(failures: int) -> float:
    """Doubles from half a second, and is spread so that devices do not return all at once."""
    return min(LONGEST_BACKOFF, 0.25 * 2.0 ** min(failures, 10)) * random.uniform(0.6, 1.0)
