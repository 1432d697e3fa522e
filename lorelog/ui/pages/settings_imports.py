"""Other tools' memories: what is there, a preview, the import, and past imports."""

import os

from lorelog.importers import undoing, usual
from lorelog.plurals import counted
from lorelog.ui.visit import Pages, Redirect, View, Visit

pages = Pages()

_HERE = "/settings/imports"


@pages.get(_HERE)
def sources(visit: Visit) -> View:
    values = {
        "sources": usual.look(visit.store, os.environ),
        "past": undoing.history(visit.store)[::-1],
        "names": usual.SOURCES,
    }
    return View("settings/imports.html", values)


@pages.get(f"{_HERE}/{{source}}")
def preview(visit: Visit) -> View:
    source = visit.path["source"]
    report = usual.take(visit.store, source, os.environ, dry_run=True)
    values = {"source": source, "name": usual.SOURCES[source], "report": report}
    return View("settings/preview.html", values)


@pages.post(f"{_HERE}/{{source}}")
def run(visit: Visit) -> Redirect:
    report = usual.take(visit.store, visit.path["source"], os.environ, dry_run=False)
    amount = counted(report.inserted, "memory")
    if report.prompts.inserted:
        amount += f" and {counted(report.prompts.inserted, 'prompt')}"
    notice = f"Imported {amount}. `lorelog import undo {report.id}` takes that back."
    return Redirect(_HERE, notice if report.id else "There was nothing new to import.")
