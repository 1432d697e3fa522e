"""The Sharing page, which shows the state of sync, and invites and removes a person's devices."""

from identity.entries import Role
from ledger.errors import LorelogError
from lorelog.memory import memberships
from lorelog.sessions import cards
from lorelog.store import identity_file
from lorelog.sync import devices, each_pool, hosted_relay, invites, members, status
from lorelog.sync.status import DeviceView
from lorelog.text.amounts import counted
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View
from lorelog.ui.pages import pool_connections
from relay.client.chain import Chain

_MOST_COUNTED = 100
_MINUTES_FOR_A_DEVICE = 60

pages = Pages()


@pages.get("/sharing")
def overview(request: PageRequest) -> View:
    if (identity := identity_file.load(request.paths)) is None:
        return View("sharing/empty.html")
    store = request.store
    own, *others = status.pools_of(store, _MOST_COUNTED)
    roster = Chain(store.ledger, identity.pool).roster
    teams = memberships.teams_of(store)
    shown = [(pool, teams[bytes.fromhex(pool.id)]) for pool in others]
    values = {
        "own": own,
        "devices": list(status.devices_of(store, identity, roster)),
        "codes": len(roster.invites),
        "teams": [
            {
                "pool": pool,
                "members": members.members_of(store, team),
                "codes": len(team.roster.invites),
                "is_injected": request.settings.prompt_context.trusts(team.membership.pool),
            }
            for pool, team in shown
        ],
        "is_hosted": hosted_relay.local_url(request.paths, identity.pin) is not None,
        "is_locked": request.service.syncer.lacks_passphrase(identity),
        "most_counted": _MOST_COUNTED,
    }
    return View("sharing/overview.html", values)


@pages.post("/sharing/sync", errors_to="/sharing")
def sync_now(request: PageRequest) -> Redirect:
    cards.write_due(request.store)
    outcome = each_pool.everywhere(pool_connections.personal(request))
    failed = f"{counted(len(outcome.failures), 'pool')} could not be synced."
    problems = [LorelogError("sync_failed", failed, "See why below.")] if outcome.failures else []
    moved = f"Received {counted(outcome.received, 'event')} and sent {outcome.sent:,}."
    if outcome.received or outcome.sent:
        return Redirect("/sharing", moved, problems)
    return Redirect("/sharing", "" if problems else "Synced. Nothing was waiting.", problems)


@pages.post("/sharing/devices/invite", errors_to="/sharing")
def invite(request: PageRequest) -> Redirect:
    (link := pool_connections.personal(request)).round()
    return show_code(request, link.pool, invites.issue(link, _MINUTES_FOR_A_DEVICE), None)


def show_code(
    request: PageRequest, pool: bytes, issued: invites.Issued, role: Role | None
) -> Redirect:
    """Hold an invite's code in the service's memory, and go to its page. A device's has no `role`.

    That page has an address of its own, so a reload makes no other code.
    """
    request.browser_state["invite"] = pool, issued, role
    return Redirect("/sharing/code")


@pages.get("/sharing/code")
def code(request: PageRequest) -> View | Redirect:
    if held := request.browser_state.get("invite"):
        pool, issued, role = held
        if issued.key in Chain(request.store.ledger, pool).roster.invites:
            values = {"code": issued.code, "pool": pool.hex(), "role": role}
            return View("sharing/code.html", values)
    return Redirect("/sharing")


@pages.post("/sharing/code")
def done(request: PageRequest) -> Redirect:
    request.browser_state.pop("invite", None)
    return Redirect("/sharing")


@pages.post("/sharing/devices/revoke", errors_to="/sharing")
def revoke(request: PageRequest) -> Redirect:
    count = invites.revoke_all(pool_connections.personal(request))
    return Redirect("/sharing", f"Revoked {counted(count, 'code')}.")


@pages.get("/sharing/devices/{id}/remove")
def removal_form(request: PageRequest) -> View:
    device = _device(request)
    key = bytes.fromhex(device.id)
    values = {
        "device": device,
        "let_in": devices.let_in_by(request.store, key),
        "hosting": devices.hosting_warning(request.store, key),
    }
    return View("sharing/remove_device.html", values)


@pages.post("/sharing/devices/{id}/remove", errors_to="/sharing")
def remove(request: PageRequest) -> Redirect:
    device, link = _device(request), pool_connections.personal(request)
    failures = devices.remove(link, bytes.fromhex(device.id))
    notes = [f"Removed {device.name}.", "The pool has a new key."]
    if link.replica.roster.stale:
        notes[1] = "The next of your other devices to sync gives the pool a new key."
    if failures:
        notes.append("It can read the pools below until a sync reaches them.")
    problems = [each_pool.with_pool_name(link, *failure) for failure in failures.items()]
    return Redirect("/sharing", " ".join(notes), problems)


def _device(request: PageRequest) -> DeviceView:
    """The device that the URL names. Only its ID counts, since a name may imitate another's."""
    identity = identity_file.require(request.paths)
    roster = Chain(request.store.ledger, identity.pool).roster
    known = status.devices_of(request.store, identity, roster)
    if device := next((each for each in known if each.id == request.path["id"]), None):
        return device
    raise LorelogError("not_found", "There is no such device.", "It may have been removed already.")
