"""The Settings page, which drafts, reviews and saves the memory and recall settings."""

import os

from ledger.errors import LorelogError
from lorelog.config import browser_settings, default_paths
from lorelog.config.settings import Settings
from lorelog.config.settings_editor import EditableSettings, Edits
from lorelog.llm.provider_choice import cannot_start
from lorelog.text.jsonl import well_formed
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View, caught
from lorelog.ui.pages import settings_labels

pages = Pages()

_HERE = "/settings"
_DRAFT = "settings"
_WAS = "was:"
_NOT_SETTINGS = ("token", "revision", "reset")


@pages.get(_HERE)
@pages.get(f"{_HERE}/injection")
def form(request: PageRequest) -> View:
    return _form(request)


@pages.post(f"{_HERE}/draft")
def keep_draft(request: PageRequest) -> Redirect:
    _store_draft(request)
    return Redirect(_HERE)


@pages.post(f"{_HERE}/discard")
def discard(request: PageRequest) -> Redirect:
    return _done(request, "Your edits were discarded.")


@pages.post(f"{_HERE}/{{step:review|save}}")
def submit(request: PageRequest) -> View | Redirect:
    """Review or save the edits. The review's form holds them, so what it showed is saved."""
    with caught() as errors:
        edits = _store_draft(request)
        sheet = EditableSettings(request.paths.config_file, os.environ)
        if refusal := _refusal(request, sheet):
            raise refusal
        sheet.require_revision(request["revision"])
        proposal = sheet.propose(edits)
        if proposal.errors:
            return _form(request, status=422)
        if not proposal.changes:
            return _done(request, "Nothing was changed.")
        if request.path["step"] == "review":
            values = {"sheet": sheet, "changes": proposal.changes, "words": settings_labels}
            return View("settings/review.html", values)
        saved = sheet.save(proposal.changes)
        return _done(request, _outcome(request, saved, [c.entry.name for c in proposal.changes]))
    return _form(request, errors[0], status=422)


def _store_draft(request: PageRequest) -> Edits:
    """Store and return the form's edits: the fields that differ from what the page showed."""
    edits: dict[str, str | None] = {}
    for name in request.fields:
        if name not in _NOT_SETTINGS and not name.startswith(_WAS):
            typed = well_formed(request.fields.getall(name)[-1])  # A switch follows its `off`.
            if typed != request.fields.get(_WAS + name):
                edits[name] = typed
    edits |= dict.fromkeys(request.fields.getall("reset", []))
    browser_settings.require_listed(edits)
    request.browser_state[_DRAFT] = edits
    return edits


def _refusal(request: PageRequest, sheet: EditableSettings) -> LorelogError | None:
    reload = request.service.settings.last_reload()
    return sheet.refusal(reload.restart_to_apply if reload.last_reload_error else ())


def _outcome(request: PageRequest, saved: Settings, names: list[str]) -> str:
    in_force = request.service.settings.read()[0]
    if in_force != saved:
        return "Saved, but the file was changed again at once. These are its values now."
    if cannot_start(in_force.provider, request.paths):
        return "Saved. All is applied but the provider."
    later = (settings_labels.LATER[name] for name in names if name in settings_labels.LATER)
    return " ".join(["Saved and applied.", *later])


def _done(request: PageRequest, notice: str) -> Redirect:
    request.browser_state.pop(_DRAFT, None)
    return Redirect(_HERE, notice)


def _form(request: PageRequest, error: LorelogError | None = None, status: int = 200) -> View:
    # The site's own banner would name the file, and may quote it.
    values: dict[str, object] = {"broken_settings": None}
    with caught() as errors:
        sheet = EditableSettings(request.paths.config_file, os.environ)
    if errors:
        return View("settings/unusable.html", values | {"error": errors[0]}, status)
    edits, refusal = request.browser_state.get(_DRAFT, {}), _refusal(request, sheet)
    values |= {
        "sheet": sheet,
        "edits": edits,
        "proposal": sheet.propose(edits),
        "error": refusal or error,
        "is_frozen": refusal is not None,
        "is_usual_file": str(request.paths.config_file) == default_paths.locate({})[0],
        "provider_trouble": cannot_start(
            request.service.settings.read()[0].provider, request.paths
        ),
        "rule_of": browser_settings.rule_of,
        "words": settings_labels,
    }
    return View("settings/form.html", values, status)
