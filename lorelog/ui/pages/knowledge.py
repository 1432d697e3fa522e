"""Knowledge bases of every project: how far each is built, and a search of them."""

import os

from ledger.errors import LorelogError
from lorelog.capture.sites import Site, site_at, site_of
from lorelog.knowledge import bases, building, searching
from lorelog.knowledge.bases import Base
from lorelog.knowledge.status import REASONS, status_of
from lorelog.plurals import counted
from lorelog.recall.query import parse, while_typed
from lorelog.service import client
from lorelog.ui.pages.projects import EVERYWHERE, Projects
from lorelog.ui.visit import Pages, Redirect, View, Visit, caught

_HITS = 10
_TOKENS = 4_000
_SECONDS_TO_READ = 2.0

pages = Pages()


@pages.get("/knowledge")
def listing(visit: Visit) -> View:
    store, text = visit.store, visit["q"].lstrip()
    every, results, words = bases.every(store), None, tuple[str, ...]()
    with caught() as errors:
        if every and text.strip():
            chosen = bases.among(store, None, [visit["base"]]) if visit["base"] else every
            words = parse(typed := while_typed(text)).words
            results = searching.search(store, chosen, typed, _HITS, _TOKENS, visit.backend)
    values = {
        "bases": [status_of(store, base) for base in every],
        "choices": [(base.id, base.name) for base in every],
        "projects": Projects(store),
        "reasons": REASONS,
        "results": results,
        "words": words,
        "errors": errors,
    }
    return View("knowledge/list.html", values)


@pages.get("/knowledge/add")
def addition_form(visit: Visit) -> View:
    return View("knowledge/add.html", {"projects": Projects(visit.store), "errors": []})


@pages.post("/knowledge/add")
def add(visit: Visit) -> View | Redirect:
    with caught() as errors:
        folder = os.path.expanduser(visit["folder"].strip().replace("\0", ""))
        if not os.path.isabs(folder):
            message, hint = "That is not a folder's whole path.", "Start it with `/` or `~/`."
            raise LorelogError("invalid_root", message, hint, field="folder")
        base = bases.add(
            visit.store,
            _site(visit, folder),
            visit["name"].strip() or os.path.basename(folder.rstrip("/")),
            folder,
            description=visit["description"],
            include=_lines(visit["include"]),
            exclude=_lines(visit["exclude"]),
            everywhere=visit["project"] == EVERYWHERE,
        )
        return _read(visit, base, f"Added {base.name}.")
    return View("knowledge/add.html", {"projects": Projects(visit.store), "errors": errors}, 422)


@pages.post("/knowledge/{id}/refresh")
def refresh(visit: Visit) -> Redirect:
    return _read(visit, base := _base(visit), f"Refreshed {base.name}.")


@pages.post("/knowledge/{id}/remove")
def remove(visit: Visit) -> Redirect:
    bases.remove(visit.store, base := _base(visit))
    return Redirect("/knowledge", f"Removed {base.name}. Its files are untouched.")


def _base(visit: Visit) -> Base:
    return bases.among(visit.store, None, [visit.path["id"]])[0]


def _site(visit: Visit, folder: str) -> Site:
    store = visit.store
    if visit["project"] == EVERYWHERE:
        return site_at(store.index, store.settings, folder)
    if project := Projects(store, visit["project"]).chosen:
        return site_of(store.index, store.settings, project)
    raise LorelogError("not_found", "There is no such project.", "Choose one from the list.")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _read(visit: Visit, base: Base, said: str) -> Redirect:
    """For a moment. The service's own worker reads the rest, and makes the vectors."""
    with caught() as errors:
        done = building.refresh(visit.store, base, seconds=_SECONDS_TO_READ)
        if done.read or done.removed:
            gone = f", and {done.removed:,} dropped" if done.removed else ""
            said += f" {counted(done.read, 'file')} read{gone}."
        said += " The rest follow." if done.remaining else ""
    client.wake(visit.paths)
    if problems := [error for error in errors if error.code != "busy"]:
        return Redirect("/knowledge", problems=problems)
    return Redirect("/knowledge", f"{said} It is being read." if errors else said)
