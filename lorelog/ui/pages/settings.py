"""Memory and recall settings: a draft, its review, and saving it."""

import os

from ledger.errors import LorelogError
from lorelog.config import places, safe_list
from lorelog.config.revising import Edits, Sheet
from lorelog.config.settings import Settings
from lorelog.extract.providers.choice import cannot_start
from lorelog.jsonl import well_formed
from lorelog.ui.pages import settings_words as words
from lorelog.ui.visit import Pages, Redirect, View, Visit, caught

pages = Pages()

_HERE = "/settings"
_DRAFT = "settings"
_WAS = "was:"
_NOT_SETTINGS = ("token", "revision", "reset")


@pages.get(_HERE)
@pages.get(f"{_HERE}/injection")
def form(visit: Visit) -> View:
    return _form(visit)


@pages.post(f"{_HERE}/draft")
def keep(visit: Visit) -> Redirect:
    _keep(visit)
    return Redirect(_HERE)


@pages.post(f"{_HERE}/discard")
def discard(visit: Visit) -> Redirect:
    return _done(visit, "Your edits were discarded.")


@pages.post(f"{_HERE}/{{step:review|save}}")
def submit(visit: Visit) -> View | Redirect:
    """The review's form holds the changes, so what is saved is what that page showed."""
    with caught() as errors:
        edits, sheet = _keep(visit), Sheet(visit.paths.config_file, os.environ)
        if refusal := _refusal(visit, sheet):
            raise refusal
        sheet.require_revision(visit["revision"])
        proposal = sheet.propose(edits)
        if proposal.errors:
            return _form(visit, status=422)
        if not proposal.changes:
            return _done(visit, "Nothing was changed.")
        if visit.path["step"] == "review":
            values = {"sheet": sheet, "changes": proposal.changes, "words": words}
            return View("settings/review.html", values)
        saved = sheet.save(proposal.changes)
        return _done(visit, _outcome(visit, saved, [c.entry.name for c in proposal.changes]))
    return _form(visit, errors[0], status=422)


def _keep(visit: Visit) -> Edits:
    """A field that is as the page showed it is no edit, whatever the file says by now."""
    edits: dict[str, str | None] = {}
    for name in visit.fields:
        if name not in _NOT_SETTINGS and not name.startswith(_WAS):
            typed = well_formed(visit.fields.getall(name)[-1])  # A switch follows its `off`.
            if typed != visit.fields.get(_WAS + name):
                edits[name] = typed
    edits |= dict.fromkeys(visit.fields.getall("reset", []))
    safe_list.require_listed(edits)
    visit.pocket[_DRAFT] = edits
    return edits


def _refusal(visit: Visit, sheet: Sheet) -> LorelogError | None:
    reload = visit.premises.settings.last_reload()
    return sheet.refusal(reload.restart_to_apply if reload.last_reload_error else ())


def _outcome(visit: Visit, saved: Settings, names: list[str]) -> str:
    in_force = visit.premises.settings.read()[0]
    if in_force != saved:
        return "Saved, but the file was changed again at once. These are its values now."
    if cannot_start(in_force.provider, visit.paths):
        return "Saved. All is applied but the provider."
    return " ".join(["Saved and applied.", *(words.LATER[n] for n in names if n in words.LATER)])


def _done(visit: Visit, notice: str) -> Redirect:
    visit.pocket.pop(_DRAFT, None)
    return Redirect(_HERE, notice)


def _form(visit: Visit, error: LorelogError | None = None, status: int = 200) -> View:
    # The site's own banner would name the file, and may quote it.
    values: dict[str, object] = {"broken_settings": None}
    with caught() as errors:
        sheet = Sheet(visit.paths.config_file, os.environ)
    if errors:
        return View("settings/unusable.html", values | {"error": errors[0]}, status)
    edits, refusal = visit.pocket.get(_DRAFT, {}), _refusal(visit, sheet)
    values |= {
        "sheet": sheet,
        "edits": edits,
        "proposal": sheet.propose(edits),
        "error": refusal or error,
        "is_frozen": refusal is not None,
        "is_usual_file": str(visit.paths.config_file) == places.locate({})[0],
        "provider_trouble": cannot_start(visit.premises.settings.read()[0].provider, visit.paths),
        "rule_of": safe_list.rule_of,
        "words": words,
    }
    return View("settings/form.html", values, status)
