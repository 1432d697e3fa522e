"""Carries the choice to have a team's memories injected to all of a person's devices.

The setting `prompt_context.shared_pools` says what a device does. A choice is an event, which each
device copies into that setting once, so a later edit of the file holds on that device.
"""

from contextlib import suppress

from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.kinds import PoolInjected
from lorelog.config import file_editing
from lorelog.store import Store
from projections import pools
from projections.pools import Membership


def choose(store: Store, team: Membership, injected: bool) -> None:
    file_editing.set_injected(store.paths.config_file, team.pool, injected)
    if not team.by_token:
        with store.writing():
            before = pools.injection_choices(store.index).get(team.pool)
            revision = before.revision + 1 if before else 1
            choice = PoolInjected(pool=team.pool, injected=injected, revision=revision)
            store.append([Draft(choice, PERSONAL)])
        apply_new(store)


def apply_new(store: Store) -> None:
    """Copy new choices into the settings. A file that cannot be changed must not stop sync."""
    for pool, choice in pools.injection_choices(store.index).items():
        if store.state.milestone(applied := f"injection {pool.hex()}") != choice.event:
            with suppress(LorelogError, OSError):
                file_editing.set_injected(store.paths.config_file, pool, choice.injected)
                store.state.set_milestone(applied, choice.event)
