"""The tidying that the service does by itself, once a day. It calls no model."""

import time

import msgspec

from lorelog.memory.consolidation import runs, unused_memories, without_model
from lorelog.store import Store

DAY_SECONDS = 86_400
GRACE_DAYS = 30
"""An old memory that has only just arrived, by an import or a first sync, gets time to be used."""

_VISITS = "tidied"


def tidy_if_due(store: Store) -> None:
    """Its first day, and the first after `state.db` is lost, only start the clock."""
    now = time.time()
    noted = msgspec.json.decode(
        store.state.milestone(_VISITS) or b"[]", type=list[tuple[float, int]]
    )
    visits = [(at, position) for at, position in noted if at <= now]
    if (visits and now - visits[-1][0] < DAY_SECONDS) or runs.is_held(store):
        return
    long_ago = [visit for visit in visits if now - visit[0] >= GRACE_DAYS * DAY_SECONDS][-1:]
    if visits:
        unused_memories.note_uses(store)
        settled = long_ago[0][1] if long_ago else 0
        compared = visits[-2][1] if len(visits) > 1 else 0  # More may have come during the last.
        is_wanted = store.settings.consolidation.automatic
        if is_wanted and (planned := without_model.plan(store, None, settled, compared)):
            run = runs.begin(store, "service")
            run.apply(store, planned)
            run.finish(store)
    recent = [visit for visit in visits if now - visit[0] < GRACE_DAYS * DAY_SECONDS]
    today = (now, store.ledger.head().position)
    store.state.set_milestone(_VISITS, msgspec.json.encode([*long_ago, *recent, today]))
