"""`lorelog consolidate`."""

from collections.abc import Iterator, Sequence

import click

from lorelog.app.consolidate import apply, make_plan, unapplied
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.output import note, say, table
from lorelog.memory.consolidation import runs
from lorelog.memory.consolidation.changes import ConsolidationChange
from lorelog.text import times

_DONE = {
    "fold": "folded",
    "close": "closed",
    "archive": "archived",
    "merge": "merged",
    "promote": "promoted",
    "discard": "discarded",
}
_MOST_LISTED = 20


@click.command(cls=Command)
@scope.projects_options
@flag("--no-model", help="Only fold, close and archive.")
@click.option("--groups", "most", type=scope.LIMIT, default=20, help="For the model, at most.")
@flag("--dry-run", help="Only show the plan. No model is called.")
@click.option("--undo", metavar="RUN", help="Take back a run, by its ID or as `last`.")
@flag("--runs", "list_runs", help="List earlier runs.")
@flag("--yes", "-y", "--apply", help="Do it without asking.")
def consolidate(
    cli: Invocation,
    where: scope.Projects,
    no_model: bool,
    most: int,
    dry_run: bool,
    undo: str | None,
    list_runs: bool,
) -> int:
    """Fold duplicates, close finished todos, archive the unused, and let a model merge the rest.

    It shows its plan first, and changes nothing until you agree.

    Example: lorelog consolidate --all-projects
    """
    if undo is not None:
        return _undo(cli, undo, dry_run=dry_run)
    if list_runs:
        return _list_runs(cli)
    asks = cli.can_ask and not (cli.yes or dry_run or cli.as_json)

    def agrees(question: str) -> bool:
        return click.confirm(question, err=True) if asks else cli.yes and not dry_run

    may_send = None if no_model else lambda cost: agrees(f"{cost}\nSend them?")
    plan = make_plan(cli.store, where.visible(cli), most, may_send)
    say("\n".join(_lines(plan.changes)) or "There is nothing to change.")
    is_wanted = agrees("Do this?") if plan.changes else plan.reviewed
    result = apply(cli.store, plan) if is_wanted else unapplied(plan)

    if result.run:
        tally = _tally(result.counts).capitalize()
        say(f"\n{tally}. To undo: lorelog consolidate --undo {result.run}")
    elif plan.changes and not result.applied:
        note("\nNothing was changed. Add --yes to do this.")
    if plan.groups and plan.remark:
        note(plan.remark)
    if plan.failure:
        note(f"Not every group was decided. {plan.failure['message']} {plan.failure['hint']}")
    cli.emit(result)
    return 1 if result.failure else 0


def _lines(planned: Sequence[ConsolidationChange]) -> Iterator[str]:
    """Yield the plan's lines. Folds and archives are cut short, and a model's choices never are."""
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
        cli.emit(result, f"This would undo {record.id}: {_tally(record.counts)}.")
        return 0
    left = runs.undo(cli.store, record)
    say(f"{record.id} {'was undone already' if record.undone else 'is undone'}.")
    for merge in left:
        note(f"{merge.result} has been corrected or merged since, so that merge stands.")
    cli.emit({"undone": record.id, "left": [merge.result for merge in left]})
    return 0


def _list_runs(cli: Invocation) -> int:
    found = [record for record in reversed(runs.records(cli.store)) if record.changes]
    rows = []
    for run in found:
        tally = _tally(run.counts) + (" (undone)" if run.undone else "")
        rows.append((run.id, times.shown(run.time, clock=True), run.by, tally))
    views = [
        {"id": r.id, "time": r.time, "by": r.by, "counts": r.counts, "undone": r.undone}
        for r in found
    ]
    headings, none = ("Run", "Time", "By", ""), "There has been no run."
    cli.emit({"runs": views}, lambda _: table(headings, rows) if rows else say(none))
    return 0
