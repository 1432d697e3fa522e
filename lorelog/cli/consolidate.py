"""`lorelog consolidate`."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import click
import msgspec

from ledger.errors import LorelogError
from ledger.kinds import Tidying
from lorelog import times
from lorelog.cli import scope
from lorelog.cli.invocation import Invocation, invoked
from lorelog.cli.output import counted, note, say, size, table
from lorelog.extract.accounts import FAILURES_BEFORE_A_PAUSE
from lorelog.extract.providers.choice import model_of
from lorelog.extract.providers.contract import Failure
from lorelog.extract.scheduler import Scheduler
from lorelog.memory.consolidation import advice, groups, runs, tidying
from lorelog.memory.consolidation.changes import Change
from lorelog.memory.consolidation.groups import Group

_DONE = {
    "fold": "folded",
    "close": "closed",
    "archive": "archived",
    "merge": "merged",
    "promote": "promoted",
    "discard": "discarded",
}
_MOST_LISTED = 20


class Planned(msgspec.Struct, frozen=True, omit_defaults=True):
    verb: str
    memories: list[str]
    into: str = ""
    title: str = ""
    body: str = ""


class Plan(msgspec.Struct):
    changes: list[Change]
    groups: list[Group] = []
    reviewed: list[str] = []
    remark: str = ""
    """About the groups, if no model was given them."""
    failure: dict[str, str] | None = None


class Result(msgspec.Struct):
    applied: bool = False
    run: str | None = None
    took_over: bool = False
    changes: list[Planned] = []
    counts: dict[str, int] = {}
    groups: int = 0
    """Of related memories, which only a model or an agent can decide on."""
    failure: dict[str, str] | None = None


@click.command()
@scope.projects_options
@click.option("--no-model", is_flag=True, help="Only fold, close and archive.")
@click.option(
    "--groups",
    "most",
    type=scope.LIMIT,
    default=20,
    show_default=True,
    help="For the model, at most.",
)
@click.option("--dry-run", is_flag=True, help="Only show the plan. No model is called.")
@click.option("--undo", metavar="RUN", help="Take back a run, by its ID or as `last`.")
@click.option("--runs", "list_runs", is_flag=True, help="List earlier runs.")
@click.option("--yes", "-y", "--apply", is_flag=True, help="Do it without asking.")
@invoked
def consolidate(
    cli: Invocation,
    project: str | None,
    all_projects: bool,
    no_model: bool,
    most: int,
    dry_run: bool,
    undo: str | None,
    list_runs: bool,
    yes: bool,
) -> int:
    """Fold duplicates, close finished todos, archive the unused, and let a model merge the rest.

    It shows its plan first, and changes nothing until you agree.

    Example: lorelog consolidate --all-projects
    """
    if undo is not None:
        return _undo(cli, undo, dry_run=dry_run)
    if list_runs:
        return _list_runs(cli)
    asks = cli.can_ask and not (yes or dry_run or cli.as_json)

    def agrees(question: str) -> bool:
        return click.confirm(question, err=True) if asks else yes and not dry_run

    store, within = cli.store, scope.visible(cli, project, all_projects)
    plan = Plan(tidying.plan(store, within))
    spoken_for = {memory.id for change in plan.changes for memory in change.memories}
    related = groups.related_groups(store, within, runs.reviewed(store), spoken_for)
    if cli.settings.provider.for_agent().is_model and not no_model:
        plan.groups = list(islice((g for g in related if advice.may_be_sent(store, g)), most))
        _consult(cli, plan, agrees)
    else:
        plan.groups = list(islice(related, most))
        amount = counted(len(plan.groups), "group")
        plan.remark = f"A model or an agent could decide on {amount} of related memories."
    if not cli.as_json:
        say("\n".join(_lines(plan.changes)) or "There is nothing to change.")
    result = Result(changes=[_view(change) for change in plan.changes], groups=len(plan.groups))
    result.counts, result.failure = runs.counts_of(plan.changes), plan.failure
    if agrees("Do this?") if plan.changes else plan.reviewed:
        run = runs.begin(
            store, cli.settings.provider.for_agent().kind if plan.reviewed else "person"
        )
        done = run.apply(store, plan.changes, plan.reviewed)
        run.finish(store)
        result.applied, result.run, result.took_over = True, run.id if done else None, run.took_over
        result.changes, result.counts = _with_results(result.changes, done), runs.counts_of(done)
    cli.emit(result, lambda _: _print_ending(plan, result))
    return 1 if result.failure else 0


def _consult(cli: Invocation, plan: Plan, agrees: Callable[[str], bool]) -> None:
    """Add the model's advice to the plan. A group that fails is left for the next run."""
    if not plan.groups:
        return
    model = model_of(cli.settings.provider.for_agent(), cli.paths)
    scheduler, failures = Scheduler(cli.paths, cli.store.state, cli.settings, model), 0
    if not agrees(f"{(cost := _cost(cli, scheduler, plan.groups))}\nSend them?"):
        plan.remark = f"{cost} Add --yes to send them."
        return
    scheduler.change(lambda account: account.unpaused(time.time()))
    for group in plan.groups:
        try:
            with scheduler.await_lease("consolidate") as lease:
                cli.store.index.refresh()
                if not advice.may_be_sent(cli.store, group):  # As by an erasure meanwhile.
                    continue
                plan.changes += advice.ask(cli.store, lease, group)
            plan.reviewed += [member.id for member in group.members]
        except LorelogError as error:
            plan.failure, failures = plan.failure or error.as_json(), failures + 1
            if failures >= FAILURES_BEFORE_A_PAUSE or not isinstance(error, Failure):
                return


def _print_ending(plan: Plan, result: Result) -> None:
    if result.run:
        tally = _tally(result.counts).capitalize()
        say(f"\n{tally}. To undo: lorelog consolidate --undo {result.run}")
    elif plan.changes and not result.applied:
        note("\nNothing was changed. Add --yes to do this.")
    if plan.groups and plan.remark:
        note(plan.remark)
    if plan.failure:
        note(f"Not every group was decided. {plan.failure['message']} {plan.failure['hint']}")


def _cost(cli: Invocation, scheduler: Scheduler, chosen: Sequence[Group]) -> str:
    model = scheduler.model
    total = sum(model.size_of(advice.request_for(cli.store, group)) for group in chosen)
    amount = f"{counted(len(chosen), 'group')} of related memories, {size(total)} in all,"
    return f"{amount} would go to {model.label}, on {model.account}."


def _view(change: Change) -> Planned:
    ids = [memory.id for memory in change.memories]
    return Planned(
        change.verb, ids, change.kept.id if change.kept else "", change.title, change.body
    )


def _with_results(views: Sequence[Planned], done: Sequence[Tidying]) -> list[Planned]:
    results = {tidying.memories: tidying.result for tidying in done}
    kept = (view for view in views if tuple(view.memories) in results)
    return [msgspec.structs.replace(view, into=results[tuple(view.memories)]) for view in kept]


def _lines(planned: Sequence[Change]) -> Iterator[str]:
    """What a model decided is shown in full."""
    for verb in _DONE:
        changes = [change for change in planned if change.verb == verb]
        shown = changes[:_MOST_LISTED] if verb in ("fold", "archive") else changes
        if changes:
            yield f"{verb.capitalize()}:"
        for change in shown:
            yield from (f"  {memory.id}  {memory.title[:100]}" for memory in change.memories)
            if change.kept:
                yield f"    keeping {change.kept.id}  {change.kept.title[:100]}"
            text = f"{change.title}\n{change.body}".strip()
            yield from (f"    | {line}" for line in text.splitlines())
        if len(shown) < len(changes):
            yield f"  … and {len(changes) - len(shown):,} more"


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{_DONE[verb]} {count:,}" for verb, count in counts.items())


def _undo(cli: Invocation, name: str, *, dry_run: bool) -> int:
    record = runs.named(cli.store, name)
    if dry_run and not record.undone:
        result = {"undone": None, "left": (), "would_undo": record.id, "counts": record.counts}
        cli.emit(result, lambda _: say(f"This would undo {record.id}: {_tally(record.counts)}."))
        return 0
    left = runs.undo(cli.store, record)

    def render(_: object) -> None:
        say(f"{record.id} {'was undone already' if record.undone else 'is undone'}.")
        for merge in left:
            note(f"{merge.result} has been corrected or merged since, so that merge stands.")

    cli.emit({"undone": record.id, "left": [merge.result for merge in left]}, render)
    return 0


def _list_runs(cli: Invocation) -> int:
    found = [record for record in reversed(runs.records(cli.store)) if record.changes]
    rows = []
    for run in found:
        undone = " (undone)" if run.undone else ""
        rows.append(
            (run.id, times.shown(run.time, clock=True), run.by, _tally(run.counts) + undone)
        )
    views = [
        {"id": r.id, "time": r.time, "by": r.by, "counts": r.counts, "undone": r.undone}
        for r in found
    ]
    cli.emit(
        {"runs": views},
        lambda _: table(("Run", "Time", "By", ""), rows) if rows else say("There has been no run."),
    )
    return 0
