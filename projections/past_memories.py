"""Memories as they stood at an earlier time."""

import msgspec

from projections import authority, memory_queries
from projections.index import Index
from projections.memory_queries import MemoryFilter


def as_of(index: Index, only: MemoryFilter, time: int) -> MemoryFilter:
    """Return a filter that selects the memories which `only` selected just before `time`.

    What was saved since is left out, and what was corrected, retracted or marked since counts as it
    stood. What was erased is gone from the past too.
    """
    verdicts, hides_archived = {}, only.unfinished and not only.archived_too
    for position, id in index.rows(
        """SELECT position, id FROM memories WHERE state != 'shadowed' AND at < ?1
           AND id IN (SELECT memory FROM remarks WHERE at >= ?1)""",
        (time,),
    ):
        record = memory_queries.record_of(index, id)
        remarks = [remark for remark in record.remarks if remark.at < time]
        if copy := record.shown:
            verdicts[position] = (
                authority.state(copy, remarks) in only.states
                and not (only.unfinished and authority.is_marked(copy, remarks, "done"))
                and not (hides_archived and authority.is_marked(copy, remarks, "archived"))
                and (not only.pinned or authority.is_marked(copy, remarks, "pinned"))
            )
    return msgspec.structs.replace(
        only,
        until=time if only.until is None else min(time, only.until),
        let_in=tuple(position for position, passed in verdicts.items() if passed),
        kept_out=tuple(position for position, passed in verdicts.items() if not passed),
    )
