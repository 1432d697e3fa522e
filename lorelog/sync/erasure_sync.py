"""Syncs the pools before and after an erasure, so that it reaches the relay and other devices."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack, suppress

from ledger.errors import LorelogError
from lorelog.erasure.plan import ErasurePlan
from lorelog.memory import memberships
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity
from lorelog.sync import each_pool
from lorelog.sync.erasure_status import ErasureStatus, pool_label, statuses_of
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.pool_link import PoolLink


class ErasureSync(ExitStack):
    """The sync around one erasure. Its failures are noted, and never stop the local erasure."""

    def __init__(
        self,
        store: Store,
        unlock: Callable[[], AbstractContextManager[PersonalLink]] | None,
        only: Collection[bytes] | None = None,
    ) -> None:
        """Without a way to `unlock` the device, no relay is asked."""
        super().__init__()
        self._store, self._only = store, only
        self.unsearched: list[str] = []
        self.identity: Identity | None = None
        self._link: PersonalLink | None = None
        self._failures: dict[bytes, LorelogError] = {}
        with suppress(LorelogError):
            self.identity = identity_file.load(store.paths)
        if not (self.identity and unlock):
            return
        pools = [team.pool for team in memberships.current(store)]
        if self.identity.relay:
            pools.insert(0, self.identity.pool)
        try:
            self._link = self.enter_context(unlock()) if pools else None
        except LorelogError as error:
            self._failures = dict.fromkeys(pools, error)

    def pull(self) -> None:
        """Fetch from every pool first, so that the erasure covers copies that are on their way."""
        self._everywhere(PoolLink.pull)
        for pool, error in self._failures.items():
            place = pool_label(self._store, pool)
            self.unsearched.append(
                f"What has not yet arrived from {place} was not searched. {error.message} "
                "Run this again after a sync."
            )

    def send(self, plan: ErasurePlan) -> list[ErasureStatus]:
        if self.identity is None:
            return []
        self._everywhere(PoolLink.round)
        return statuses_of(self._store, self.identity, plan.travelled, self._failures)

    def _everywhere(self, step: Callable[[PoolLink], None]) -> None:
        def unless_it_failed(link: PoolLink) -> None:
            if link.pool not in self._failures:
                step(link)

        if self._link:
            self._failures |= each_pool.everywhere(
                self._link, unless_it_failed, self._only
            ).failures
