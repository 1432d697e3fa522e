"""Retires what the rules inferred from a session, once a model has read the same turns."""

from collections.abc import Sequence

from ledger.event import Draft
from ledger.kinds import MemoryRetracted
from lorelog.extract.findings import Step
from lorelog.memory import status
from lorelog.memory.consolidation import retraction_reasons
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import feedback
from lorelog.recall.memory_search import as_saved
from lorelog.recall.note_ranking import KINDS
from lorelog.store import Store
from projections import extraction, memory_queries
from projections.memory_queries import Memory, MemoryFilter
from projections.sessions import session_key


def leftovers(store: Store, context: ProjectContext, steps: Sequence[Step]) -> list[Memory]:
    """The memories that the rules inferred from these steps, and that nobody has vouched for."""
    session, ids = steps[0].capture.session, {step.id for step in steps}
    only = MemoryFilter(projects=context.project.members, kinds=KINDS, session=session, trusted=())
    return [
        memory
        for memory in memory_queries.newest(store.index, only, -1)
        if _is_a_guess(store, memory) and ids.issuperset(as_saved(store, memory).sources[-1:])
    ]


def retiring(store: Store, memory: Memory) -> list[Draft]:
    retraction = MemoryRetracted(memory=memory.id, reason=retraction_reasons.RETIRED)
    return status.hiding(store, memory, retraction)


def awaits_a_model(store: Store, memory: Memory) -> bool:
    """Whether the memory is a guess of the rules from a session that a model is to read again."""
    if not _is_a_guess(store, memory):
        return False
    key = session_key(memory.project, memory.agent, memory.session)
    return extraction.is_being_reread(store.index, key)


def _is_a_guess(store: Store, memory: Memory) -> bool:
    """Whether the rules inferred the memory, and no person has stated it or vouched for it."""
    if memory.origin != "rules" or not memory.inferred or memory.pinned or memory.done:
        return False
    if memory.is_instruction:
        return False
    remarks = memory_queries.record_of(store.index, memory.id).remarks
    is_vouched_for = any(remark.verb in ("restored", "promoted") for remark in remarks)
    return not (is_vouched_for or feedback.factor(memory) > 1)
