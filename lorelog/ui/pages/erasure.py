"""The pages that erase a memory, turns, a session or a text, and say what remains.

A text to erase is posted once and then held in the service's memory, so no URL or page holds it.
"""

import hashlib
import secrets
from functools import partial

from ledger.errors import LorelogError
from lorelog.app import erase_records
from lorelog.app.erase_records import EraseRequest, Preview
from lorelog.erasure.text_matching import spellings_of
from lorelog.sync.erasure_status import OUT_OF_REACH
from lorelog.ui.page_request import ROOT, PageRequest, Pages, Redirect, View, caught
from lorelog.ui.pages import pool_connections

pages = Pages()


@pages.get("/activity/erase-text")
def text_form(request: PageRequest) -> View:
    request.browser_state.pop("text_to_erase", None)
    return View("erasure/text.html")


@pages.post("/activity/erase-text", errors_to="/activity/erase-text")
def hold_text(request: PageRequest) -> Redirect:
    spellings_of(request["text"])
    key = secrets.token_hex(8)
    request.browser_state["text_to_erase"] = {key: request["text"].strip()}
    return Redirect(f"/activity/erase?held={key}")


@pages.get("/activity/erase")
@pages.get("/memories/{id}/erase")
def confirmation(request: PageRequest) -> View:
    store, wanted = request.store, _wanted(request)
    found = erase_records.preview(store, wanted)
    values = {
        "wanted": wanted,
        "found": found,
        "extent": erase_records.extent(store, found.events),
        "remaining": [] if wanted.text else erase_records.remaining_sessions(store, found.events),
        "shown": _fingerprint(found),
        "out_of_reach": OUT_OF_REACH,
    }
    return View("erasure/confirm.html", values)


@pages.post("/activity/erase")
@pages.post("/memories/{id}/erase")
def erase(request: PageRequest) -> Redirect:
    store, wanted = request.store, _wanted(request)
    remaining: list[erase_records.RemainingSession] = []

    def approve(found: Preview) -> bool:
        if request["shown"] not in ("", _fingerprint(found)):
            message = "What this would erase has changed since it was shown, so nothing was erased."
            raise LorelogError("stale_form", message, "Look through it again.")
        if not wanted.text:
            remaining.extend(erase_records.remaining_sessions(store, found.events))
        return bool(request["redact"])

    with caught() as errors:
        unlock = partial(pool_connections.personal, request)
        result = erase_records.erase(store, wanted, unlock, approve, preview_files=True)
        request.browser_state.pop("text_to_erase", None)
        erased = {"result": result, "remaining": remaining, "by_text": bool(wanted.text)}
        request.browser_state["erased"] = erased
        return Redirect("/activity/erased")
    if errors[0].code != "stale_form":
        raise errors[0]
    return Redirect(str(request.url).removeprefix(ROOT), problems=errors)


@pages.get("/activity/erased")
def outcome(request: PageRequest) -> View | Redirect:
    erased = request.browser_state.get("erased")
    return View("erasure/done.html", erased) if erased else Redirect("/activity")


def _wanted(request: PageRequest) -> EraseRequest:
    """What the URL names. The form is posted to the URL that showed it."""
    query = request.url.query
    wanted = EraseRequest(
        ids=[*request.path.values(), *query.getall("turn", ())],
        sessions=query.getall("session", ()),
        within=tuple(query.getall("project", ())),
        text=request.browser_state.get("text_to_erase", {}).get(query.get("held")),
    )
    if not (wanted.ids or wanted.sessions or wanted.text):
        hint = "A text is held only until it is erased or another is given."
        raise LorelogError("not_found", "This page no longer names anything to erase.", hint)
    return wanted


def _fingerprint(found: Preview) -> str:
    """A hash of the memories, sessions and files that a confirmation lists."""
    names = sorted([*found.events.memories, *found.events.sessions, *found.files])
    return hashlib.sha256(repr(names).encode()).hexdigest()
