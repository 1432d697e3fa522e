"""The Knowledge pages, which list, search, add, refresh and remove knowledge bases."""

import os

from ledger.errors import LorelogError
from lorelog.client import control
from lorelog.knowledge import bases, document_search, indexing
from lorelog.knowledge.bases import Base
from lorelog.knowledge.status import REASONS, status_of
from lorelog.policy.project_context import ProjectContext, context_at
from lorelog.recall.query_syntax import parse, with_prefix_match
from lorelog.text.amounts import counted
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View, caught
from lorelog.ui.projects import EVERYWHERE

_HITS = 10
_TOKENS = 4_000
_SECONDS_TO_READ = 2.0

pages = Pages()


@pages.get("/knowledge")
def listing(request: PageRequest) -> View:
    store, text = request.store, request["q"].lstrip()
    every, results, words = bases.every(store), None, tuple[str, ...]()
    with caught() as errors:
        if every and text.strip():
            chosen = bases.among(store, None, [request["base"]]) if request["base"] else every
            words = parse(typed := with_prefix_match(text)).words
            results = document_search.search(store, chosen, typed, _HITS, _TOKENS, request.backend)
    values = {
        "bases": [status_of(store, base) for base in every],
        "choices": [(base.id, base.name) for base in every],
        "projects": request.projects,
        "reasons": REASONS,
        "results": results,
        "words": words,
        "errors": errors,
    }
    return View("knowledge/list.html", values)


@pages.get("/knowledge/add")
def addition_form(request: PageRequest) -> View:
    return View("knowledge/add.html", {"projects": request.projects})


@pages.post("/knowledge/add", errors_to=addition_form)
def add(request: PageRequest) -> Redirect:
    folder = os.path.expanduser(request["folder"].strip().replace("\0", ""))
    if not os.path.isabs(folder):
        message, hint = "That is not a folder's whole path.", "Start it with `/` or `~/`."
        raise LorelogError("invalid_root", message, hint, field="folder")
    base = bases.add(
        request.store,
        _context(request, folder),
        request["name"].strip() or os.path.basename(folder.rstrip("/")),
        folder,
        description=request["description"],
        include=_lines(request["include"]),
        exclude=_lines(request["exclude"]),
        everywhere=request["project"] == EVERYWHERE,
    )
    return _index_briefly(request, base, f"Added {base.name}.")


@pages.post("/knowledge/{id}/refresh")
def refresh(request: PageRequest) -> Redirect:
    return _index_briefly(request, base := _base(request), f"Refreshed {base.name}.")


@pages.post("/knowledge/{id}/remove")
def remove(request: PageRequest) -> Redirect:
    bases.remove(request.store, base := _base(request))
    return Redirect("/knowledge", f"Removed {base.name}. Its files are untouched.")


def _base(request: PageRequest) -> Base:
    return bases.among(request.store, None, [request.path["id"]])[0]


def _context(request: PageRequest, folder: str) -> ProjectContext:
    if request["project"] == EVERYWHERE:
        return context_at(request.store.index, request.settings, folder)
    return request.projects.chosen_context("Choose one from the list.")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _index_briefly(request: PageRequest, base: Base, said: str) -> Redirect:
    """Index a base briefly, and redirect with the counts. The service's worker does the rest."""
    with caught() as errors:
        done = indexing.refresh(request.store, base, seconds=_SECONDS_TO_READ)
        if done.read or done.removed:
            gone = f", and {done.removed:,} dropped" if done.removed else ""
            said += f" {counted(done.read, 'file')} read{gone}."
        said += " The rest follow." if done.remaining else ""
    control.wake(request.paths)
    if problems := [error for error in errors if error.code != "busy"]:
        return Redirect("/knowledge", problems=problems)
    return Redirect("/knowledge", f"{said} It is being read." if errors else said)
