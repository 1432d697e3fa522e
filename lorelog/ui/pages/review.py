"""The Review page: the queue of `lorelog review`, as one form."""

from typing import get_args

from lorelog.app import review
from lorelog.app.review import Decision, Verdict
from lorelog.policy.project_context import context_of
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View, caught
from lorelog.ui.projects import ProjectNames
from projections import memory_queries
from projections.memory_queries import MemoryFilter

_MOST_NOTES = 50

pages = Pages()


@pages.get("/review")
def show(request: PageRequest) -> View:
    """Show the queue of the chosen project, or else of the one with the newest unreviewed note."""
    store, queue = request.store, None
    waiting = memory_queries.latest(store.index, MemoryFilter(unreviewed=True, trusted=()), 20)
    newest = next((memory.project for memory in waiting if memory.project), "")
    projects = ProjectNames(store, request["project"] or newest)
    chosen = projects.chosen or next(iter(projects.every), None)
    with caught() as errors:
        if chosen:
            context = context_of(store.index, store.settings, chosen)
            queue = review.queue(store, context, _MOST_NOTES)
    values = {"projects": projects, "chosen": chosen, "queue": queue, "errors": errors}
    return View("review.html", values)


@pages.post("/review")
def save(request: PageRequest) -> Redirect:
    context = request.projects.chosen_context("Nothing was changed.")
    decisions = [
        Decision(id, verdict, request[f"title {id}"].strip())
        for id in request.fields.getall("id", ())
        for verdict in get_args(Verdict)
        if request[id] == verdict
    ]
    result = review.apply(request.store, context, decisions)
    return Redirect(f"/review?project={context.project.id}", str(result), result.errors)
