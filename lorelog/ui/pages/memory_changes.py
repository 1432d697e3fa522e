"""Pins, retracts, restores and closes memories, from a memory's own page or from the list."""

from collections.abc import Sequence

from ledger.errors import LorelogError
from ledger.kinds import Flag
from lorelog.memory import status
from lorelog.recall import memory_search
from lorelog.recall.pins import Pins
from lorelog.text.amounts import counted
from lorelog.ui.page_request import PageRequest, Pages, Redirect, caught
from lorelog.ui.pages import memories

_MARKS: dict[str, tuple[Flag, bool]] = {
    "pin": ("pinned", True),
    "unpin": ("pinned", False),
    "done": ("done", True),
    "reopen": ("done", False),
}
_DONE = {
    "pin": "Pinned {}. Pinned memories come first when a session starts.",
    "unpin": "Unpinned {}.",
    "done": "Marked {} done. A todo that is done stays searchable, and is no longer injected.",
    "reopen": "Opened {} again.",
    "retract": "Retracted {}. Agents do not get what is retracted.",
    "restore": "Restored {}.",
}

pages = Pages()


@pages.post(f"/memories/{{id}}/{{change:{'|'.join(_DONE)}}}")
def of_one(request: PageRequest) -> Redirect:
    id = memory_search.find(request.store.index, request.path["id"]).id
    return _change(request, request.path["change"], [id], f"/memories/{id}")


@pages.post("/memories")
def from_the_list(request: PageRequest) -> Redirect:
    """A row's button names its own memory after the change. Any other is for the ticked ones."""
    change, _, id = request["change"].partition(" ")
    if change not in _DONE:
        raise LorelogError("not_found", "There is no such change.", "Nothing was changed.")
    ids = [id] if id else request.fields.getall("id", [])
    return _change(request, change, ids, memories.back_to(request.url.raw_query_string))


def _change(request: PageRequest, change: str, ids: Sequence[str], to: str) -> Redirect:
    """Change each memory that is still as the page showed it, and say what really happened."""
    index, changed, problems = request.store.index, list[str](), list[LorelogError]()
    for id in ids:
        with caught() as errors:
            changed += [id] if _carry_out(request, change, id) else []
        problems += errors
    if change == "pin":
        warnings = Pins(request.store).warnings(memory_search.find(index, id) for id in changed)
        problems += (LorelogError("not_injected", warning) for warning in warnings)
    notice = "" if problems else "That was so already, and nothing was changed."
    if changed:
        notice = _DONE[change].format(counted(len(changed), "memory"))
    return Redirect(to, notice, problems)


def _carry_out(request: PageRequest, change: str, id: str) -> bool:
    store = request.store
    status.require_latest(store, memory := memory_search.find(store.index, id))
    if change == "retract":
        return status.retract(store, memory, request["reason"])
    if change == "restore":
        return status.restore(store, memory)
    if memory.state == "retracted":
        raise LorelogError("retracted", f"{memory.id} has been retracted.", "Restore it first.")
    return status.mark(store, memory, *_MARKS[change])
