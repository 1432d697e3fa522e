"""`lorelog recall compare`: how each backend would answer the prompts that were typed here."""

from typing import TYPE_CHECKING

import click
import msgspec

from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.output import note, open_bar, say, table
from lorelog.recall.backends import Backend
from lorelog.text.amounts import counted

if TYPE_CHECKING:
    from lorelog.app.recall_judge import Judgement
    from lorelog.recall.scorecards import Comparison, Scorecard

_HEADINGS = (
    "Backend", "Answered", "Lines", "Unique", "Agreement",
    "Useful", "Irrelevant", "Wrong", "Median ms", "p95 ms",
)  # fmt: skip


@click.command(cls=Command)
@click.option(
    "--backend",
    "names",
    multiple=True,
    metavar="NAME",
    help="Only these; the first is the baseline. [default: all that are set up]",
)
@click.option("--limit", type=click.IntRange(1, 10_000), default=200)
@flag("--embed", help="First make missing vectors. It may fetch the model.")
@click.option(
    "--judge/--no-judge", default=None, help="Have the provider judge the digests. It costs."
)
@scope.period_options
@scope.project_option
def compare(
    cli: Invocation,
    names: tuple[str, ...],
    limit: int,
    embed: bool,
    judge: bool | None,
    period: scope.PeriodOptions,
    project: str | None,
) -> None:
    """Replay the newest prompts through each backend, and score their digests.

    Example: lorelog recall compare --backend hybrid --backend fts --since 30d
    """
    from lorelog.recall import backend_comparison, replay

    store, context = cli.store, scope.context(cli, project)
    only = period.session_filter(context.project.members)
    prompts = replay.recorded_prompts(store, only, limit)

    def prepare(backend: Backend) -> None:
        if embed and prompts and backend.settings.provider:
            with open_bar(f"Embedding for {backend.settings.backend}") as reached:
                backend.local.complete(reached)

    comparison, replays = backend_comparison.run(store, context, prompts, names, prepare)
    judgement = None
    if cli.settings.recall_comparison.judge.enabled if judge is None else judge:
        from lorelog.app import recall_judge

        digests = {name: each.digests for name, each in replays.items() if not each.fallback}
        judgement = recall_judge.judge(store, context, prompts, digests)
    _print(comparison, embed)
    if judgement:
        _print_judgement(judgement)
    cli.emit(msgspec.structs.asdict(comparison) | {"judge": judgement})


def _print_judgement(judgement: "Judgement") -> None:
    cost = f"{counted(judgement.calls, 'call')} on {judgement.account}"
    say(f"\n{judgement.judge} has judged {counted(judgement.judged, 'prompt')}, for {cost}.\n")
    shares = {name: (score.precision, score.recall) for name, score in judgement.scores.items()}
    rows = [
        (name, *("" if s is None else f"{s:.0%}" for s in pair)) for name, pair in shares.items()
    ]
    table(("Backend", "Lines that helped", "Of all that helped"), rows)
    if judgement.stopped:
        note(f"{judgement.unjudged:,} are left for another run. {judgement.stopped['message']}")


def _print(comparison: "Comparison", embedded: bool) -> None:
    if not comparison.prompts:
        note("No prompts are recorded here. `lorelog claude import` reads past sessions.")
        return
    if comparison.baseline:
        say(f"{counted(comparison.prompts, 'prompt')}; agreement is with {comparison.baseline}.\n")
        table(_HEADINGS, [_row(card) for card in comparison.scorecards if not card.unavailable])
    for difference in comparison.differences:
        say(f"\n> {difference.prompt}")
        for name, ids in difference.digests.items():
            say(f"  {name}: {' '.join(ids) or 'nothing'}")
    for card in comparison.scorecards:
        if why := card.unavailable:
            note(f"{card.backend} could not answer. {why['message']} {why['hint']}")
    if not embedded and any(card.unavailable for card in comparison.scorecards):
        note("--embed makes the vectors that are missing.")


def _row(card: "Scorecard") -> tuple[object, ...]:
    latency = (card.latency_ms.median, card.latency_ms.p95) if card.latency_ms else ("", "")
    return (
        f"{card.backend} (live)" if card.live else card.backend,
        card.answered,
        card.memories,
        card.unique,
        "" if card.agreement is None else f"{card.agreement:.0%}",
        *card.feedback.values(),
        *latency,
    )
