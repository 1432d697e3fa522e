"""Taking an erasure beyond this device, and saying how far it got."""

from collections.abc import Callable, Collection
from contextlib import ExitStack

import click

from ledger.errors import LorelogError
from lorelog.cli import keys
from lorelog.cli.invocation import Invocation
from lorelog.memory.erasure_plan import Plan
from lorelog.recall.pools import label_of
from lorelog.sync import memberships, record, rounds
from lorelog.sync.link import Link
from lorelog.sync.pool_link import PoolLink
from lorelog.sync.reach import Reach, reach_of

offline_option = click.option(
    "--offline", is_flag=True, help="Do not sync now. The next sync takes it to the relay."
)


class Spreader(ExitStack):
    """Nothing that goes wrong with sync may keep text from being erased here."""

    def __init__(
        self, cli: Invocation, *, offline: bool, only: Collection[bytes] | None = None
    ) -> None:
        super().__init__()
        self._cli, self._only = cli, only
        self.unsearched: list[str] = []
        self._link: Link | None = None
        self._failures: dict[bytes, LorelogError] = {}
        try:
            self.identity = identity = record.load(cli.paths)
        except LorelogError:
            self.identity = identity = None
        teams = [team.pool for team in memberships.current(cli.store)]
        if identity and (identity.relay or teams) and not offline:
            try:
                self._link = self.enter_context(keys.unlocked(cli))
            except LorelogError as error:
                self._failures = dict.fromkeys(
                    [identity.pool] * bool(identity.relay) + teams, error
                )

    def pull(self) -> None:
        """Copies that have not arrived yet would otherwise escape."""
        self._everywhere(PoolLink.pull)
        for pool, error in self._failures.items():
            is_own = self.identity and pool == self.identity.pool
            place = (
                "your own pool" if is_own else f"the pool {label_of(self._cli.store.index, pool)}"
            )
            self.unsearched.append(
                f"What has not yet arrived from {place} was not searched. {error.message} "
                "Run this again after a sync."
            )

    def spread(self, doomed: Plan) -> list[Reach]:
        if self.identity is None:
            return []
        self._everywhere(PoolLink.round)
        return reach_of(self._cli.store, self.identity, doomed.travelled, self._failures)

    def _everywhere(self, step: Callable[[PoolLink], None]) -> None:
        def unless_it_failed(link: PoolLink) -> None:
            if link.pool not in self._failures:
                step(link)

        if self._link:
            self._failures |= rounds.everywhere(self._link, unless_it_failed, self._only).failures
