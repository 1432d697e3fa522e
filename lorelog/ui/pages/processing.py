"""Is it healthy? What the service is doing, what waits and why, and what a model has cost."""

from collections import Counter
from typing import Any

from lorelog.capture import spool
from lorelog.extract import jobs, report
from lorelog.health import overview
from lorelog.health.disk import disk_of
from lorelog.memory import notices
from lorelog.plurals import counted
from lorelog.service import client
from lorelog.store import Store
from lorelog.ui.pages.projects import Projects
from lorelog.ui.visit import Pages, Redirect, View, Visit, caught
from projections import session_queries

_MOST_JOBS = 25
_ORDER = ("failed", "retrying", "running", "pending", "active", "held")

pages = Pages()


@pages.get("/processing")
def show(visit: Visit) -> View:
    store = visit.store
    waiting = session_queries.count_undistilled(store.index)
    values = {
        "problems": list(overview.problems(store)),
        "failing": {problem.work for problem in store.state.problems()},
        "paused": overview.pauses_in_force(store),
        "notices": notices.open_notices(store),
        "latest": session_queries.newest(store.index, session_queries.Filter(), 1),
        "waiting": waiting,
        "is_cut": waiting > _MOST_JOBS,
        "spooled": len(spool.notes(visit.paths.spool)),
        "vectors": visit.premises.listener.vectoriser.progress,
        "disk": disk_of(store),
        "projects": Projects(store),
    }
    return View("processing/show.html", values | _of_models(store))


@pages.post("/processing/retry")
def retry(visit: Visit) -> Redirect:
    with caught() as errors:
        count = jobs.retry_failed(visit.store, [visit["job"]] if visit["job"] else None)
        client.wake(visit.paths)
        said = f"{counted(count, 'job')} will be tried again." if count else "Trying again."
        return Redirect("/processing", said)
    return Redirect("/processing", problems=errors)


@pages.post("/processing/dismiss")
def dismiss(visit: Visit) -> Redirect:
    return Redirect("/processing", f"Dismissed {counted(notices.dismiss(visit.store), 'notice')}.")


@pages.get("/processing/doctor")
def doctor(visit: Visit) -> View:
    from lorelog.health.doctor import environment, examine

    checks = examine(visit.paths)
    checks.sort(key=lambda check: ("fail", "warn", "ok").index(check.status))
    verdicts = Counter(check.status for check in checks)
    values = {"checks": checks, "verdicts": verdicts, "environment": environment()}
    return View("processing/doctor.html", values)


def _of_models(store: Store) -> dict[str, Any]:
    """What was spent is still shown after a return to the rules."""
    is_model = store.settings.provider.is_model
    if not (is_model or store.paths.leases.exists()):
        return {"models": None, "jobs": [], "trouble": None}
    queue = jobs.glimpse(store, _MOST_JOBS) if is_model else []
    queue.sort(key=lambda job: (_ORDER.index(job.standing), -job.session.ended))
    models, trouble = report.report_of(store, queue), report.trouble(store, queue)
    return {"models": models, "jobs": queue, "trouble": trouble, "reasons": report.REASONS}
