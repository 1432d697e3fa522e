"""The Processing pages: what the service is doing, what waits and why, and what models cost."""

from collections import Counter
from typing import Any

from lorelog.capture import spool
from lorelog.client import control
from lorelog.erasure import notices
from lorelog.extract import jobs, status
from lorelog.health import agents, background_work
from lorelog.health.disk import disk_of
from lorelog.health.doctor import environment, examine
from lorelog.store import Store
from lorelog.text.amounts import counted
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View
from projections import session_queries

_MOST_JOBS = 25
_ORDER = ("failed", "retrying", "running", "pending", "active", "held")

pages = Pages()


@pages.get("/processing")
def show(request: PageRequest) -> View:
    store = request.store
    waiting = session_queries.count_undistilled(store.index)
    values = {
        "problems": list(background_work.problems(store)),
        "failing": {problem.work for problem in store.state.problems()},
        "paused": background_work.pauses_in_force(store),
        "notices": notices.open_notices(store),
        "latest": session_queries.newest(store.index, session_queries.SessionFilter(), 1),
        "is_connected": any(agent.capturing for agent in agents.statuses(store)),
        "waiting": waiting,
        "is_cut": waiting > _MOST_JOBS,
        "spooled": len(spool.notes(request.paths.spool)),
        "vectors": request.service.embedder.progress,
        "disk": disk_of(store),
        "projects": request.projects,
    }
    return View("processing/show.html", values | _model_values(store))


@pages.post("/processing/retry", errors_to="/processing")
def retry(request: PageRequest) -> Redirect:
    count = jobs.retry_failed(request.store, [request["job"]] if request["job"] else None)
    control.wake(request.paths)
    said = f"{counted(count, 'job')} will be tried again." if count else "Trying again."
    return Redirect("/processing", said)


@pages.post("/processing/dismiss")
def dismiss(request: PageRequest) -> Redirect:
    count = notices.dismiss(request.store)
    return Redirect("/processing", f"Dismissed {counted(count, 'notice')}.")


@pages.get("/processing/doctor")
def doctor(request: PageRequest) -> View:
    checks = examine(request.paths)
    checks.sort(key=lambda check: ("fail", "warn", "ok").index(check.status))
    verdicts = Counter(check.status for check in checks)
    values = {"checks": checks, "verdicts": verdicts, "environment": environment()}
    return View("processing/doctor.html", values)


def _model_values(store: Store) -> dict[str, Any]:
    """The template's values on model jobs and costs. Costs still show once no model is chosen."""
    is_model = store.settings.provider.is_model
    if not (is_model or store.paths.leases.exists()):
        return {"models": None, "jobs": [], "trouble": None}
    queue = jobs.queue_sample(store, _MOST_JOBS) if is_model else []
    queue.sort(key=lambda job: (_ORDER.index(job.standing), -job.session.ended))
    models, trouble = status.report_of(store, queue), status.extraction_error(store, queue)
    return {"models": models, "jobs": queue, "trouble": trouble, "reasons": status.REASONS}
