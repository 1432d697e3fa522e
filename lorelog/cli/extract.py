"""`lorelog extract` and `lorelog repair`."""

from collections.abc import Sequence

import click
import msgspec

from ledger.errors import LorelogError
from ledger.kinds import Distilled
from lorelog.app import ingest
from lorelog.cli import learning, scope
from lorelog.cli.invocation import Invocation, invoked, yes_option
from lorelog.cli.output import note, say, table
from lorelog.client import control
from lorelog.config.providers import Provider
from lorelog.extract import history_budget, jobs, status
from lorelog.extract.jobs import ExtractionJob
from lorelog.extract.rule_extractor import distil_sessions
from lorelog.llm.provider_choice import model_of
from lorelog.llm.routing import Router
from lorelog.sessions import catalogue
from lorelog.text import times
from lorelog.text.amounts import counted, size
from lorelog.text.times import SECOND
from projections import extraction, session_queries
from projections.extraction import Stretch
from projections.session_queries import Session, SessionFilter
from projections.sessions import session_key

_RUNS_SOON = "The service takes them while your agents run; `lorelog sweep` does it now."

dry_run_option = click.option("--dry-run", is_flag=True, help="Only show how much it is.")


class JobView(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    status: str
    agent: str
    session: str
    project: str
    provider: str
    events: int | None = None
    attempts: int = 0
    retry_at: str | None = None
    error: dict[str, str] | None = None
    finished: str | None = None
    requests: int = 0
    sent_bytes: int = 0
    memories: int = 0
    event_filter: dict[str, int] = {}


@click.group()
def extract() -> None:
    """See and steer what a model reads. `provider` in the settings chooses one.

    Example: lorelog extract jobs
    """


@extract.command("jobs")
@click.option("--limit", type=scope.LIMIT, default=20, show_default=True, help="Of finished ones.")
@invoked
def list_jobs(cli: Invocation, limit: int) -> None:
    """List the sessions that wait for a model, and the latest that it has read.

    Example: lorelog extract jobs --limit 5
    """
    views = [*(_waiting(cli, job) for job in jobs.queue(cli.store)), *_finished(cli, limit)]

    def remark(view: JobView) -> str:
        if view.finished:
            return f"{counted(view.memories, 'memory')} from {size(view.sent_bytes)}"
        failure = f"; {view.error['message']}" if view.error else ""
        return counted(view.events or 0, "event") + failure

    def render(_: object) -> None:
        if not views:
            say(f"There are no jobs. The provider is {cli.settings.provider.kind}.")
            return
        rows = [(v.id, v.status, v.agent, v.session[:13], remark(v)) for v in views]
        table(("ExtractionJob", "Status", "Agent", "Session", ""), rows)
        if any(not view.finished for view in views):
            note(f"Extraction is {status.report_of(cli.store).workers[0].summary}.")

    cli.emit({"jobs": views}, render)


@extract.command("history")
@scope.projects_options
@scope.period_options
@learning.budget_option
@dry_run_option
@yes_option
@invoked
def send_history(
    cli: Invocation,
    project: str | None,
    all_projects: bool,
    since: str | None,
    until: str | None,
    agent: str | None,
    budget: int | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """See how much imported history there is, and let the model read it.

    Example: lorelog extract history --all-projects --since 30d
    """
    only = _filter(cli, project, all_projects, since, until, agent)
    chosen = {session.key for session in session_queries.newest(cli.store.index, only, -1)}
    held = [j for j in jobs.queue(cli.store) if j.standing == "held" and j.session.key in chosen]
    stretches = [(job.session, job.stretch) for job in held]
    _agree(cli, stretches, [], again=False, budget=budget, dry_run=dry_run, yes=yes)


@extract.command()
@click.argument("ids", metavar="[SESSION|JOB]...", nargs=-1)
@click.option("--session", "more_ids", multiple=True, hidden=True)
@click.option("--all", "everything", is_flag=True, help="Every session of this project.")
@scope.projects_options
@scope.period_options
@learning.budget_option
@dry_run_option
@yes_option
@invoked
def rerun(
    cli: Invocation,
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    everything: bool,
    project: str | None,
    all_projects: bool,
    since: str | None,
    until: str | None,
    agent: str | None,
    budget: int | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Have the present provider read sessions again. A model retires what the rules inferred.

    Example: lorelog extract rerun --since 7d
    """
    if bool(ids := ids + more_ids) == bool(everything or project or all_projects or since or until):
        raise click.UsageError("Name sessions, or choose them with --all, --project or --since.")
    only = _filter(cli, project, all_projects, since, until, agent)
    named = {session.key: session for id in ids for session in _named(cli, id)}
    stretches, for_the_rules, router = [], [], Router(cli.store)
    for session in named.values() or session_queries.newest(cli.store.index, only, -1):
        if jobs.site_for_a_model(cli.store, session, router.provider_of(session)):
            stretches.append((session, Stretch(0)))
        else:
            for_the_rules.append(session)
    _agree(cli, stretches, for_the_rules, again=True, budget=budget, dry_run=dry_run, yes=yes)


@click.group()
def repair() -> None:
    """Mend the queue of work for a model.

    Example: lorelog repair retry-jobs
    """


@repair.command()
@invoked
def reconcile(cli: Invocation) -> None:
    """Read what hooks missed, free the jobs of processes that died, and queue every session.

    Example: lorelog repair reconcile
    """
    read = ingest.catch_up(cli.store, summarise=False)
    dropped, queue = jobs.forget_finished(cli.store), jobs.queue(cli.store)
    queued = [job.session.key for job in queue if job.standing == "active"]
    jobs.urge(cli.store, queued)
    control.wake(cli.paths)
    done = f"Found {counted(read.inserted, 'new record')}. Jobs in the queue: {len(queue):,}."
    result = {
        "inserted": read.inserted,
        "queued": len(queued),
        "dropped": dropped,
        "jobs": len(queue),
    }
    cli.emit(result, lambda _: say(done))


@repair.command("retry-jobs")
@click.argument("ids", metavar="[JOB]...", nargs=-1)
@invoked
def retry_jobs(cli: Invocation, ids: tuple[str, ...]) -> None:
    """Try failed jobs again, and end a pause that failures caused.

    Example: lorelog repair retry-jobs
    """
    named = {jobs.id_of(session.key) for id in ids for session in _named(cli, id)}
    count = jobs.retry_failed(cli.store, named if ids else None)
    control.wake(cli.paths)
    done = f"{counted(count, 'job')} will be tried again. {_RUNS_SOON}"
    cli.emit({"retried": count}, lambda _: say(done if count else "No job has failed."))


def _agree(
    cli: Invocation,
    stretches: Sequence[tuple[Session, Stretch]],
    for_the_rules: Sequence[Session],
    *,
    again: bool,
    budget: int | None,
    dry_run: bool,
    yes: bool,
) -> None:
    store, provider = cli.store, cli.settings.provider
    amount = history_budget.estimate(store, provider, stretches, budget)
    chosen = amount.sessions
    result = msgspec.structs.asdict(amount) | {"sessions": len(chosen), "tokens": amount.tokens}
    result |= {"queued": 0, "memories": 0}
    nothing = "No session goes to a model." if again else "No session waits for your agreement."
    plan = learning.cost_of(cli, provider, amount) or nothing
    if used := learning.providers_for(cli, provider, amount):
        result["account"] = " and ".join(model_of(each, cli.paths).account for each in used)
    if dry_run:
        cli.emit(result, lambda _: say(plan))
        return
    if chosen:
        cli.confirm(plan, "Send them?", yes)
    history_budget.agree(store, chosen, provider, again=again)
    history_budget.agree(store, for_the_rules, Provider("rules"), again=again)
    keys = {session.key for session in chosen}
    jobs.retry(store, (job for job in jobs.queue(store) if job.session.key in keys))
    control.wake(cli.paths)
    made = distil_sessions(store, (session.key for session in for_the_rules), finished=True)

    def render(_: object) -> None:
        if for_the_rules:
            read = counted(len(for_the_rules), "session")
            say(f"The rules read {read}, and found {counted(made, 'new memory')}.")
        if chosen or not for_the_rules:
            say(f"Queued {counted(len(chosen), 'session')}. {_RUNS_SOON}" if chosen else plan)

    cli.emit(result | {"queued": len(chosen), "memories": made}, render)
    if chosen and not yes:
        learning.read_while_watched(cli)


def _filter(
    cli: Invocation,
    project: str | None,
    all_projects: bool,
    since: str | None,
    until: str | None,
    agent: str | None,
) -> SessionFilter:
    start, end = times.parse_option(since), times.parse_option(until)
    return SessionFilter(
        projects=scope.visible(cli, project, all_projects), agent=agent, since=start, until=end
    )


def _named(cli: Invocation, id: str) -> list[Session]:
    if not id.startswith("job_"):
        parts = catalogue.find(cli.store.index, id)
        catalogue.require_recorded(cli.store.index, parts)
        return parts
    every = session_queries.newest(cli.store.index, SessionFilter(), -1)
    if not (found := [session for session in every if jobs.id_of(session.key) == id]):
        raise LorelogError("not_found", f"There is no job `{id}`.", "See `lorelog extract jobs`.")
    return found


def _waiting(cli: Invocation, job: ExtractionJob) -> JobView:
    attempts, session = job.attempts, job.session
    return JobView(
        id=job.id,
        status=job.standing,
        agent=session.agent,
        session=session.id,
        project=session.project,
        provider=job.provider.kind,
        events=job.events,
        attempts=attempts.count,
        retry_at=times.iso(int(attempts.retry_at * SECOND)) if job.standing == "retrying" else None,
        error={"code": attempts.code, "message": attempts.message} if attempts.code else None,
    )


def _finished(cli: Invocation, limit: int) -> list[JobView]:
    events = cli.store.ledger.at(extraction.latest_passes(cli.store.index, limit))
    return [
        JobView(
            id=jobs.id_of(session_key(done.project, done.agent, done.session)),
            status="done",
            agent=done.agent,
            session=done.session,
            project=done.project,
            provider=done.provider,
            finished=times.iso(event.header.at),
            requests=done.requests,
            sent_bytes=done.sent_bytes,
            memories=done.memories,
            event_filter=dict(done.left_out),
        )
        for event in sorted(events, key=lambda event: -event.position)
        if isinstance(done := event.body, Distilled)
    ]
