"""Making a team's pool, and what its admins do about members."""

from typing import get_args

from identity.codes import decode_token
from identity.entries import Role
from ledger.errors import LorelogError, blaming
from lorelog.config import editing
from lorelog.plurals import counted
from lorelog.sync import invites, members, record, teams
from lorelog.ui.pages import links
from lorelog.ui.visit import Pages, Redirect, View, Visit, caught
from projections import pools

_MINUTES_FOR_A_MEMBER = 24 * 60
_POOL = "/sharing/pools/{pool:[0-9a-f]+}"
_MEMBER = _POOL + "/members/{member:[0-9a-f]+}"

pages = Pages()


@pages.get("/sharing/new-pool")
def creation_form(visit: Visit) -> View:
    return View("sharing/new_pool.html", {"identity": record.require(visit.paths), "errors": []})


@pages.post("/sharing/new-pool")
def create(visit: Visit) -> View | Redirect:
    with caught() as errors:
        own = links.personal(visit)
        team = visit.enter_context(teams.create(own, visit["name"], visit["member_name"]))
        with caught() as later:  # The pool exists by now, so the form must not be sent again.
            editing.set_injected(visit.paths.config_file, team.pool, bool(visit["inject"]))
            own.round()
            team.round()
        return Redirect("/sharing", "Made the pool. Nothing is in it until you share it.", later)
    values = {"identity": record.require(visit.paths), "errors": errors}
    return View("sharing/new_pool.html", values, 422)


@pages.get(f"{_POOL}/invite")
def invitation_form(visit: Visit) -> View:
    return View("sharing/invite.html", {"pool": _name_of_pool(visit), "errors": []})


@pages.post(f"{_POOL}/invite")
def invite(visit: Visit) -> View:
    with caught() as errors:
        with blaming("name"):
            name = record.checked_name(visit["name"]) if visit["name"].strip() else None
        with blaming("enrolment"):
            token = decode_token(visit["enrolment"]) if visit["enrolment"].strip() else None
        role, team = _role(visit), links.as_admin(visit, "invite")
        code = members.invite(team, _MINUTES_FOR_A_MEMBER, role, name, token).code
        values = {"code": code, "pool": team.pool.hex(), "role": role, "lasts": "a day"}
        return View("sharing/code.html", values)
    return View("sharing/invite.html", {"pool": _name_of_pool(visit), "errors": errors}, 422)


@pages.post(f"{_POOL}/revoke")
def revoke(visit: Visit) -> Redirect:
    with caught() as errors:
        count = invites.revoke_all(links.as_admin(visit, "revoke invites"))
        return Redirect("/sharing", f"Revoked {counted(count, 'code')}.")
    return Redirect("/sharing", problems=errors)


@pages.get(f"{_MEMBER}/{{change:role|remove}}")
def change_form(visit: Visit) -> View:
    known = members.members_of(visit.store, links.team_in_path(visit))
    values = {"member": _present(visit, known), "pool": _name_of_pool(visit)}
    is_removal = visit.path["change"] == "remove"
    return View("sharing/remove_member.html" if is_removal else "sharing/role.html", values)


@pages.post(f"{_MEMBER}/role")
def set_role(visit: Visit) -> Redirect:
    with caught() as errors:
        role, team = _role(visit), links.as_admin(visit, "change a role")
        member = _present(visit, members.seen_by(team))
        members.set_role(team, bytes.fromhex(member.id), role)
        return Redirect("/sharing", f"{member.name} is {'an' if role == 'admin' else 'a'} {role}.")
    return Redirect("/sharing", problems=errors)


@pages.post(f"{_MEMBER}/remove")
def remove(visit: Visit) -> Redirect:
    with caught() as errors:
        team = links.as_admin(visit, "remove a member")
        if (member := _present(visit, members.seen_by(team))).you:
            raise LorelogError("not_allowed", "That is you.", "Run `lorelog pool leave`.")
        members.remove(team, bytes.fromhex(member.id))
        invites = team.replica.roster.invites
        advice = " If they may hold an unused code, revoke it." if invites else ""
        return Redirect("/sharing", f"Removed {member.name}. The pool has a new key.{advice}")
    return Redirect("/sharing", problems=errors)


def _present(visit: Visit, known: list[members.MemberView]) -> members.MemberView:
    """By their ID alone, since people choose their own names."""
    if member := next((each for each in known if each.id == visit.path["member"]), None):
        return member
    raise LorelogError("not_found", "There is no such member.", "They may have left already.")


def _role(visit: Visit) -> Role:
    roles: tuple[Role, ...] = get_args(Role)
    if role := next((role for role in roles if role == visit["role"]), None):
        return role
    raise LorelogError("invalid_role", "No role was chosen.", "Nothing was changed.")


def _name_of_pool(visit: Visit) -> str:
    pool = links.team_in_path(visit).membership.pool
    return pools.name_of(visit.store.index, pool) or pool.hex()[:12]
