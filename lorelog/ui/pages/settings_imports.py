"""The pages that list, preview and import other tools' memories."""

import os

from lorelog.importers import discovery, undo_import
from lorelog.importers.import_run import ImportOptions
from lorelog.text.amounts import counted
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View

pages = Pages()

_HERE = "/settings/imports"


@pages.get(_HERE)
def sources(request: PageRequest) -> View:
    values = {
        "sources": discovery.find_stores(request.store, os.environ),
        "past": undo_import.history(request.store)[::-1],
        "names": discovery.SOURCES,
    }
    return View("settings/imports.html", values)


@pages.get(f"{_HERE}/{{source}}")
def preview(request: PageRequest) -> View:
    source = request.path["source"]
    report = discovery.import_source(request.store, source, os.environ, ImportOptions(dry_run=True))
    values = {"source": source, "name": discovery.SOURCES[source], "report": report}
    return View("settings/preview.html", values)


@pages.post(f"{_HERE}/{{source}}")
def run(request: PageRequest) -> Redirect:
    source = request.path["source"]
    report = discovery.import_source(request.store, source, os.environ, ImportOptions())
    amount = counted(report.inserted, "memory")
    if report.prompts.inserted:
        amount += f" and {counted(report.prompts.inserted, 'prompt')}"
    notice = f"Imported {amount}. `lorelog import undo {report.id}` takes that back."
    return Redirect(_HERE, notice if report.id else "There was nothing new to import.")
