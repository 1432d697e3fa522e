"""Plans a consolidation, asks a model about groups of related memories, and applies the plan."""

from collections.abc import Callable, Sequence
from itertools import islice

import msgspec

from ledger.errors import LorelogError
from ledger.kinds import Tidying
from lorelog.llm.accounts import FAILURES_BEFORE_A_PAUSE
from lorelog.llm.provider import ModelFailure
from lorelog.llm.provider_choice import model_of
from lorelog.llm.scheduler import Scheduler
from lorelog.memory.consolidation import groups, model_advice, runs, without_model
from lorelog.memory.consolidation.changes import ConsolidationChange
from lorelog.memory.consolidation.groups import MemoryGroup
from lorelog.store import Store
from lorelog.text.amounts import counted, size


class ChangeView(msgspec.Struct, frozen=True, omit_defaults=True):
    verb: str
    memories: list[str]
    into: str = ""
    title: str = ""
    body: str = ""


class ConsolidationPlan(msgspec.Struct):
    changes: list[ConsolidationChange]
    groups: list[MemoryGroup] = []
    reviewed: list[str] = []
    remark: str = ""
    """What to tell the user about the groups, if they were not sent to a model."""
    failure: dict[str, str] | None = None


class ConsolidationResult(msgspec.Struct):
    applied: bool = False
    run: str | None = None
    took_over: bool = False
    changes: list[ChangeView] = []
    counts: dict[str, int] = {}
    groups: int = 0
    """How many groups of related memories there are. Only a model or an agent decides on those."""
    failure: dict[str, str] | None = None


def make_plan(
    store: Store,
    projects: tuple[str, ...] | None,
    most_groups: int,
    may_send: Callable[[str], bool] | None,
) -> ConsolidationPlan:
    """Plan the changes that need no model, and add a model's advice if that is allowed.

    `may_send` gets a description of what would be sent, and approves it. If it is None, no model is
    asked.
    """
    plan = ConsolidationPlan(without_model.plan(store, projects))
    already_planned = {memory.id for change in plan.changes for memory in change.memories}
    related = groups.related_groups(store, projects, runs.reviewed(store), already_planned)
    if may_send and store.settings.provider.for_agent().is_model:
        allowed = (group for group in related if model_advice.may_be_sent(store, group))
        plan.groups = list(islice(allowed, most_groups))
        _ask_model(store, plan, may_send)
    else:
        plan.groups = list(islice(related, most_groups))
        amount = counted(len(plan.groups), "group")
        plan.remark = f"A model or an agent could decide on {amount} of related memories."
    return plan


def unapplied(plan: ConsolidationPlan) -> ConsolidationResult:
    changes, counts = [*map(_view, plan.changes)], runs.counts_of(plan.changes)
    return ConsolidationResult(
        changes=changes, counts=counts, groups=len(plan.groups), failure=plan.failure
    )


def apply(store: Store, plan: ConsolidationPlan) -> ConsolidationResult:
    run = runs.begin(store, store.settings.provider.for_agent().kind if plan.reviewed else "person")
    done = run.apply(store, plan.changes, plan.reviewed)
    run.finish(store)
    result = unapplied(plan)
    result.applied, result.run, result.took_over = True, run.id if done else None, run.took_over
    result.changes, result.counts = _with_results(result.changes, done), runs.counts_of(done)
    return result


def _ask_model(store: Store, plan: ConsolidationPlan, may_send: Callable[[str], bool]) -> None:
    """Add the model's advice to the plan. A group that fails is left for the next run."""
    if not plan.groups:
        return
    model = model_of(store.settings.provider.for_agent(), store.paths)
    scheduler, failures = Scheduler(store, model), 0
    if not may_send(cost := _cost(store, scheduler, plan.groups)):
        plan.remark = f"{cost} Add --yes to send them."
        return
    scheduler.unpause()
    for group in plan.groups:
        try:
            with scheduler.await_lease("consolidate") as lease:
                store.index.refresh()
                if not model_advice.may_be_sent(store, group):  # It may have been erased since.
                    continue
                plan.changes += model_advice.ask(store, lease, group)
            plan.reviewed += [member.id for member in group.members]
        except LorelogError as error:
            plan.failure, failures = plan.failure or error.as_json(), failures + 1
            if failures >= FAILURES_BEFORE_A_PAUSE or not isinstance(error, ModelFailure):
                return


def _cost(store: Store, scheduler: Scheduler, chosen: Sequence[MemoryGroup]) -> str:
    model = scheduler.model
    total = sum(model.size_of(model_advice.request_for(store, group)) for group in chosen)
    amount = f"{counted(len(chosen), 'group')} of related memories, {size(total)} in all,"
    return f"{amount} would go to {model.label}, on {model.account}."


def _view(change: ConsolidationChange) -> ChangeView:
    ids = [memory.id for memory in change.memories]
    return ChangeView(
        change.verb, ids, change.kept.id if change.kept else "", change.title, change.body
    )


def _with_results(views: Sequence[ChangeView], done: Sequence[Tidying]) -> list[ChangeView]:
    results = {tidying.memories: tidying.result for tidying in done}
    kept = (view for view in views if tuple(view.memories) in results)
    return [msgspec.structs.replace(view, into=results[tuple(view.memories)]) for view in kept]
