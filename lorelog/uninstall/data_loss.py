"""Warns of what a purge would destroy that exists nowhere else, and says how to keep it."""

from collections.abc import Iterator

from ledger.errors import LorelogError, explained
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity
from lorelog.sync import hosted_relay, status
from lorelog.text.amounts import counted
from lorelog.uninstall.files import has_store

_BACK_UP = "`lorelog ledger backup FILE` keeps a copy."


def warnings(paths: Paths) -> list[str]:
    found = list[str]()
    if has_store(paths):
        try:
            with Store(paths, Settings()) as store:  # Settings that do not load are no obstacle.
                found += _store_warnings(store, identity_file.load(paths))
        except (LorelogError, OSError) as error:
            found.append(f"What exists only here cannot be told: {explained(error).message}")
    if hosted_relay.database(paths).exists():
        found.append(
            "A relay keeps its data here. Everyone who syncs through it will need another, "
            "and if `lorelog serve remote` is running, end it first."
        )
    return found


def _store_warnings(store: Store, identity: Identity | None) -> Iterator[str]:
    store.index.refresh()
    counts, pools = status.unsynced_counts(store), status.pools_of(store)
    is_enrolled = identity is not None and identity.relay is not None
    only_here = counts.local + counts.unpublished + (0 if is_enrolled else counts.travelling)
    if only_here:
        yield f"Only this device has {counted(only_here, 'memory')}. {_BACK_UP}"
    elif store.ledger.head().position:
        yield f"Recorded sessions are never synced. {_BACK_UP}"
    for pool in pools if is_enrolled else ():
        if waiting := pool.waiting + pool.waiting_erasures:
            yield (
                f"The pool `{pool.name}` has not been sent {counted(waiting, 'change')}. "
                "Run `lorelog sync now` first."
            )
    if identity and pools[0].devices <= 1:
        kit = f", which was written to {identity.kit}" if identity.kit else ""
        yield (
            "This is your only device. Without the recovery kit"
            f"{kit}{kit and ','} your identity, what you synced and your place in teams are "
            "lost for good."
        )
    elif identity:
        yield "Your other devices will list this one until you run `lorelog device remove` there."
