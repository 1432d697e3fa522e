"""`lorelog recall served`, `feedback` and `compare`: what agents are given, and how good it is."""

from typing import TYPE_CHECKING, cast, get_args

import click
import msgspec

from ledger.kinds import Verdict
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.output import note, open_bar, say, table
from lorelog.recall.backends import Backend
from lorelog.recall.memory_search import find
from lorelog.text import times
from lorelog.text.amounts import counted
from lorelog.text.jsonl import well_formed

if TYPE_CHECKING:
    from lorelog.app.recall_judge import Judgement
    from lorelog.recall.scorecards import Comparison, Scorecard

_HEADINGS = (
    "Backend", "Answered", "Lines", "Unique", "Agreement",
    "Useful", "Irrelevant", "Wrong", "Median ms", "p95 ms",
)  # fmt: skip


@click.command(cls=Command)
@click.option("--session", metavar="ID", default="", help="Only to this session, in any project.")
@click.option("--memory", metavar="ID", help="Only this memory, in any project.")
@click.option("--limit", type=scope.LIMIT, default=50)
@scope.period_options
@scope.projects_options
def served(
    cli: Invocation,
    session: str,
    memory: str | None,
    limit: int,
    period: scope.PeriodOptions,
    where: scope.Projects,
) -> None:
    """Show which memories the hooks gave to which session, newest first.

    Example: lorelog recall served --session f2306703
    """
    from lorelog.recall import deliveries

    if (session or memory) and not where.project:
        where = where._replace(all_projects=True)
    only = period.session_filter(where.visible(cli))
    id = find(cli.store.index, memory).id if memory else ""
    found = deliveries.newest(cli.store, only, well_formed(session), id, limit)

    rows = []
    for given in found:
        to = f"{given.agent} {given.session[:8]}" + (" (subagent)" if given.subagent else "")
        rows.append((times.shown(given.time, clock=True), to, given.via, given.id, given.title))
    table(("Time", "Session", "Via", "ID", "Title"), rows, "Nothing was served.")
    cli.emit({"served": found})


@click.command(cls=Command)
@click.argument("id")
@click.argument("verdict", type=click.Choice([*get_args(Verdict), "clear"], case_sensitive=False))
def feedback(cli: Invocation, id: str, verdict: str) -> None:
    """Say what a memory was worth, which moves its rank. `clear` takes back all that was said.

    Example: lorelog recall feedback mem_3kq7 irrelevant
    """
    from lorelog.memory.rating import rate

    memory = find(cli.store.index, id)
    chosen = None if verdict == "clear" else cast(Verdict, verdict)
    changed = rate(cli.store, memory, chosen)
    text = f"Rated {memory.id} {chosen}." if chosen else f"{memory.id} has no ratings now."
    cli.emit({"id": memory.id, "verdict": chosen, "changed": changed}, text)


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
    _print_comparison(comparison, embed)
    if judgement:
        _print_judgement(judgement)
    cli.emit(msgspec.structs.asdict(comparison) | {"judge": judgement})


COMMANDS = [served, feedback, compare]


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


def _print_comparison(comparison: "Comparison", embedded: bool) -> None:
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
