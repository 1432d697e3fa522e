"""Consolidates memories once a day for the service, without calling a model."""

import time

import msgspec

from lorelog.memory.consolidation import runs, unused_memories, without_model
from lorelog.store import Store

DAY_SECONDS = 86_400
GRACE_DAYS = 30
"""The days before an old memory that came by an import or a first sync may be archived."""

_MILESTONE = "tidied"


def consolidate_if_due(store: Store) -> None:
    """Consolidate if a day has passed. The first call with a new `state.db` only notes the time."""
    now = time.time()
    stored = store.state.milestone(_MILESTONE) or b"[]"
    noted = msgspec.json.decode(stored, type=list[tuple[float, int]])
    days = [(at, position) for at, position in noted if at <= now]
    if (days and now - days[-1][0] < DAY_SECONDS) or runs.is_held(store):
        return
    long_ago = [day for day in days if now - day[0] >= GRACE_DAYS * DAY_SECONDS][-1:]
    if days:
        unused_memories.note_uses(store)
        settled = long_ago[0][1] if long_ago else 0
        compared = days[-2][1] if len(days) > 1 else 0  # More may have come during the last.
        is_wanted = store.settings.consolidation.automatic
        if is_wanted and (planned := without_model.plan(store, None, settled, compared)):
            run = runs.begin(store, "service")
            run.apply(store, planned)
            run.finish(store)
    recent = [day for day in days if now - day[0] < GRACE_DAYS * DAY_SECONDS]
    today = (now, store.ledger.head().position)
    store.state.set_milestone(_MILESTONE, msgspec.json.encode([*long_ago, *recent, today]))
