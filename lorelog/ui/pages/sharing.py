"""Where sync stands in each pool, and a person's own devices."""

from ledger.errors import LorelogError
from lorelog.plurals import counted
from lorelog.sessions import cards
from lorelog.sync import devices, hosting, invites, members, memberships, record, rounds, status
from lorelog.sync.status import DeviceView
from lorelog.ui.pages import links
from lorelog.ui.visit import Pages, Redirect, View, Visit, caught
from relay.client.chain import Chain

_MOST_COUNTED = 100
_MINUTES_FOR_A_DEVICE = 60

pages = Pages()


@pages.get("/sharing")
def overview(visit: Visit) -> View:
    if (identity := record.load(visit.paths)) is None:
        return View("sharing/empty.html")
    store = visit.store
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
                "is_injected": visit.settings.prompt_context.trusts(team.membership.pool),
            }
            for pool, team in shown
        ],
        "is_hosted": hosting.shortcut(visit.paths, identity.pin) is not None,
        "is_locked": visit.premises.listener.syncer.lacks_passphrase(identity),
        "most_counted": _MOST_COUNTED,
    }
    return View("sharing/overview.html", values)


@pages.post("/sharing/sync")
def sync_now(visit: Visit) -> Redirect:
    with caught() as errors:
        cards.write_due(visit.store)
        outcome = rounds.everywhere(links.personal(visit))
        failed = f"{counted(len(outcome.failures), 'pool')} could not be synced."
        problems = (
            [LorelogError("sync_failed", failed, "See why below.")] if outcome.failures else []
        )
        moved = f"Received {counted(outcome.received, 'event')} and sent {outcome.sent:,}."
        if outcome.received or outcome.sent:
            return Redirect("/sharing", moved, problems)
        return Redirect("/sharing", "" if problems else "Synced. Nothing was waiting.", problems)
    return Redirect("/sharing", problems=errors)


@pages.post("/sharing/devices/invite")
def invite(visit: Visit) -> View | Redirect:
    with caught() as errors:
        (link := links.personal(visit)).round()
        code = invites.issue(link, _MINUTES_FOR_A_DEVICE).code
        values = {"code": code, "pool": link.pool.hex(), "role": None, "lasts": "an hour"}
        return View("sharing/code.html", values)
    return Redirect("/sharing", problems=errors)


@pages.post("/sharing/devices/revoke")
def revoke(visit: Visit) -> Redirect:
    with caught() as errors:
        count = invites.revoke_all(links.personal(visit))
        return Redirect("/sharing", f"Revoked {counted(count, 'code')}.")
    return Redirect("/sharing", problems=errors)


@pages.get("/sharing/devices/{id}/remove")
def removal_form(visit: Visit) -> View:
    return View("sharing/remove_device.html", {"device": _device(visit)})


@pages.post("/sharing/devices/{id}/remove")
def remove(visit: Visit) -> Redirect:
    with caught() as errors:
        device, link = _device(visit), links.personal(visit)
        devices.remove(link, bytes.fromhex(device.id))
        notes = [f"Removed {device.name}.", "The pool has a new key."]
        if link.replica.roster.stale:
            notes[1] = "The next of your other devices to sync gives the pool a new key."
        if failures := devices.remove_from_teams(link):
            notes.append("It can read the pools below until a sync reaches them.")
        problems = [rounds.placed(link, *failure) for failure in failures.items()]
        return Redirect("/sharing", " ".join(notes), problems)
    return Redirect("/sharing", problems=errors)


def _device(visit: Visit) -> DeviceView:
    """By its ID alone, since a device can be named after another's."""
    identity = record.require(visit.paths)
    known = status.devices_of(
        visit.store, identity, Chain(visit.store.ledger, identity.pool).roster
    )
    if device := next((each for each in known if each.id == visit.path["id"]), None):
        return device
    raise LorelogError("not_found", "There is no such device.", "It may have been removed already.")
