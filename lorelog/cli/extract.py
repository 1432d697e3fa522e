"""`lorelog extract` and `lorelog repair`."""

import click
import msgspec

from lorelog.app import extraction_jobs, ingest
from lorelog.app.extraction_jobs import JobView, SessionsToRead, sessions_named
from lorelog.cli import learning, scope
from lorelog.cli.invocation import Group, Invocation, confirming, flag
from lorelog.cli.output import note, say, table
from lorelog.client import control
from lorelog.extract import history_budget, jobs, status
from lorelog.llm.provider_choice import model_of
from lorelog.text.amounts import counted, size

_RUNS_SOON = "The service takes them while your agents run; `lorelog sweep` does it now."

dry_run_option = flag("--dry-run", help="Only show how much it is.")


@click.group(cls=Group)
def extract() -> None:
    """See and steer what a model reads. `provider` in the settings chooses one.

    Example: lorelog extract jobs
    """


@extract.command("jobs")
@click.option("--limit", type=scope.LIMIT, default=20, help="Of finished ones.")
def list_jobs(cli: Invocation, limit: int) -> None:
    """List the sessions that wait for a model, and the latest that it has read.

    Example: lorelog extract jobs --limit 5
    """
    views = extraction_jobs.listing(cli.store, limit)

    def remark(view: JobView) -> str:
        if view.finished:
            return f"{counted(view.memories, 'memory')} from {size(view.sent_bytes)}"
        failure = f"; {view.error['message']}" if view.error else ""
        return counted(view.events or 0, "event") + failure

    if views:
        rows = [(v.id, v.status, v.agent, v.session[:13], remark(v)) for v in views]
        table(("Job", "Status", "Agent", "Session", ""), rows)
    else:
        say(f"There are no jobs. The provider is {cli.settings.provider.kind}.")
    if not cli.as_json and any(not view.finished for view in views):
        note(f"Extraction is {status.report_of(cli.store).workers[0].summary}.")
    cli.emit({"jobs": views})


@extract.command("history")
@scope.projects_options
@scope.period_options
@learning.budget_option
@dry_run_option
@confirming
def send_history(
    cli: Invocation,
    where: scope.Projects,
    period: scope.PeriodOptions,
    budget: int | None,
    dry_run: bool,
) -> None:
    """See how much imported history there is, and let the model read it.

    Example: lorelog extract history --all-projects --since 30d
    """
    held = extraction_jobs.held(cli.store, period.session_filter(where.visible(cli)))
    _confirm_and_queue(cli, held, budget, dry_run)


@extract.command()
@click.argument("ids", metavar="[SESSION|JOB]...", nargs=-1)
@click.option("--session", "more_ids", multiple=True, hidden=True)
@flag("--all", "everything", help="Every session of this project.")
@scope.projects_options
@scope.period_options
@learning.budget_option
@dry_run_option
@confirming
def rerun(
    cli: Invocation,
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    everything: bool,
    where: scope.Projects,
    period: scope.PeriodOptions,
    budget: int | None,
    dry_run: bool,
) -> None:
    """Have the present provider read sessions again. A model retires what the rules inferred.

    Example: lorelog extract rerun --since 7d
    """
    is_filtered = everything or any(where) or period.since or period.until
    if bool(ids := ids + more_ids) == bool(is_filtered):
        raise click.UsageError("Name sessions, or choose them with --all, --project or --since.")
    only = period.session_filter(where.visible(cli))
    _confirm_and_queue(cli, extraction_jobs.to_rerun(cli.store, ids, only), budget, dry_run)


@click.group(cls=Group)
def repair() -> None:
    """Mend the queue of work for a model.

    Example: lorelog repair retry-jobs
    """


@repair.command()
def reconcile(cli: Invocation) -> None:
    """Read what hooks missed, free the jobs of processes that died, and queue every session.

    Example: lorelog repair reconcile
    """
    read = ingest.catch_up(cli.store, summarise=False)
    dropped, queue = jobs.forget_finished(cli.store), jobs.queue(cli.store)
    queued = [job.session.key for job in queue if job.standing == "active"]
    jobs.make_due(cli.store, queued)
    control.wake(cli.paths)
    done = f"Found {counted(read.inserted, 'new record')}. Jobs in the queue: {len(queue):,}."
    result = {"inserted": read.inserted, "queued": len(queued), "dropped": dropped}
    cli.emit(result | {"jobs": len(queue)}, done)


@repair.command("retry-jobs")
@click.argument("ids", metavar="[JOB]...", nargs=-1)
def retry_jobs(cli: Invocation, ids: tuple[str, ...]) -> None:
    """Try failed jobs again, and end a pause that failures caused.

    Example: lorelog repair retry-jobs
    """
    named = {jobs.id_of(session.key) for id in ids for session in sessions_named(cli.store, id)}
    count = jobs.retry_failed(cli.store, named if ids else None)
    control.wake(cli.paths)
    done = f"{counted(count, 'job')} will be tried again. {_RUNS_SOON}"
    cli.emit({"retried": count}, done if count else "No job has failed.")


def _confirm_and_queue(
    cli: Invocation, work: SessionsToRead, budget: int | None, dry_run: bool
) -> None:
    provider = cli.settings.provider
    amount = history_budget.estimate(cli.store, provider, work.for_a_model, budget)
    chosen = amount.sessions
    result = msgspec.structs.asdict(amount) | {"sessions": len(chosen), "tokens": amount.tokens}
    result |= {"queued": 0, "memories": 0}
    nothing = "goes to a model" if work.again else "waits for your agreement"
    plan = learning.cost_of(cli, provider, amount) or f"No session {nothing}."
    if used := learning.providers_for(cli, provider, amount):
        result["account"] = " and ".join(model_of(each, cli.paths).account for each in used)
    if dry_run:
        cli.emit(result, plan)
        return
    if chosen:
        cli.confirm(plan, "Send them?")
    made = extraction_jobs.start(cli.store, work, chosen, lambda: control.wake(cli.paths))

    if work.for_the_rules:
        read = counted(len(work.for_the_rules), "session")
        say(f"The rules read {read}, and found {counted(made, 'new memory')}.")
    if chosen or not work.for_the_rules:
        say(f"Queued {counted(len(chosen), 'session')}. {_RUNS_SOON}" if chosen else plan)
    cli.emit(result | {"queued": len(chosen), "memories": made})
    if chosen and not cli.yes:
        learning.read_while_watched(cli)
