"""Saves what a person asks to have remembered, in their words, without waiting for a model."""

from collections.abc import Sequence

from ledger.event import Draft, source_key
from ledger.kinds import ToolUse, Withheld
from lorelog.extract.filter.filtering import filter_steps
from lorelog.extract.findings import Finding, Step
from lorelog.extract.persist import MemoryBatch
from lorelog.extract.rules.session_findings import distil
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import EVERY_STATE, MemoryFilter


def save_requests(store: Store, context: ProjectContext, steps: Sequence[Step]) -> int:
    """Save the steps' requests to remember, each only once, and return how many were saved."""
    without_tools = [step for step in steps if not isinstance(step.capture, ToolUse)]
    spoken = filter_steps(store, without_tools).steps
    if not (asked := [finding for finding in distil(spoken, 0) if not finding.inferred]):
        return 0
    batch = MemoryBatch(store)
    with store.writing():
        if store.ledger.erased_among([step.id for step in spoken]):
            return 0
        for finding in asked:
            _add_once(store, batch, context, finding, asked)
        store.append(batch.drafts)
    return len(batch.memories)


def _add_once(
    store: Store,
    batch: MemoryBatch,
    context: ProjectContext,
    finding: Finding,
    asked: Sequence[Finding],
) -> None:
    """Add a request unless it was saved before. Its source key stops an erased one returning."""
    last = finding.sources[-1]
    number = [other for other in asked if other.sources[-1] is last].index(finding)
    key = source_key("request", f"{last.id.hex()}/{number}")
    then = MemoryFilter(
        session=last.capture.session, states=EVERY_STATE, since=last.at, until=last.at + 1
    )
    saved = memory_queries.newest(store.index, then, -1)
    if store.ledger.taken([key]) or any(memory.title == finding.title for memory in saved):
        return
    if batch.add(finding, context, "rules"):
        batch.drafts.append(Draft(Withheld(), source=key))
