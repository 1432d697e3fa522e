"""The page of a new invite's code. It has an address of its own, so a reload makes no other."""

from identity.entries import Role
from lorelog.sync.invites import Issued
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View
from relay.client.chain import Chain

pages = Pages()


def show(request: PageRequest, pool: bytes, issued: Issued, role: Role | None) -> Redirect:
    """Hold a code in the service's memory, and go to its page. A device's has no `role`."""
    request.browser_state["invite"] = pool, issued, role
    return Redirect("/sharing/code")


@pages.get("/sharing/code")
def code(request: PageRequest) -> View | Redirect:
    if held := request.browser_state.get("invite"):
        pool, issued, role = held
        if issued.key in Chain(request.store.ledger, pool).roster.invites:
            return View(
                "sharing/code.html", {"code": issued.code, "pool": pool.hex(), "role": role}
            )
    return Redirect("/sharing")


@pages.post("/sharing/code")
def done(request: PageRequest) -> Redirect:
    request.browser_state.pop("invite", None)
    return Redirect("/sharing")
