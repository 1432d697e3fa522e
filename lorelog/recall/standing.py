"""What holds in a project, whatever the prompt."""

from typing import Any

import msgspec

from ledger.event import now
from lorelog.times import DAY
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import Filter, Memory

OPEN_WORK_DAYS = 14

_MOST_IN_A_SECTION = 40


class Standing(msgspec.Struct, frozen=True):
    pinned: list[Memory]
    preferences: list[Memory]
    open_work: list[Memory]
    counts: dict[str, int]


def standing_in(index: Index, projects: tuple[str, ...], trusted: tuple[str, ...] = ()) -> Standing:
    def newest(**conditions: Any) -> list[Memory]:
        only = Filter(projects=projects, unfinished=True, trusted=trusted, **conditions)
        return memory_queries.newest(index, only, _MOST_IN_A_SECTION)

    since = now() - OPEN_WORK_DAYS * DAY
    preferences = newest(kinds=("preference",))
    return Standing(
        pinned=newest(pinned=True),
        preferences=sorted(preferences, key=lambda memory: memory.inferred),
        open_work=newest(kinds=("todo",), since=since),
        counts=memory_queries.count_by_kind(index, Filter(projects=projects)),
    )
