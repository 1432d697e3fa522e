"""The pages that create a team's pool, and invite, change and remove its members."""

from typing import get_args

from identity.codes import decode_token
from identity.entries import Role
from ledger.errors import LorelogError, blaming
from lorelog.recall.pools import name_or_id
from lorelog.store import identity_file
from lorelog.sync import injection_choice, invites, members, teams
from lorelog.text.amounts import counted
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View, caught
from lorelog.ui.pages import pool_connections, sharing

_MINUTES_FOR_A_MEMBER = 24 * 60
_POOL = "/sharing/pools/{pool:[0-9a-f]+}"
_MEMBER = _POOL + "/members/{member:[0-9a-f]+}"

pages = Pages()


@pages.get("/sharing/new-pool")
def creation_form(request: PageRequest) -> View:
    return View("sharing/new_pool.html", {"identity": identity_file.require(request.paths)})


@pages.post("/sharing/new-pool", errors_to=creation_form)
def create(request: PageRequest) -> Redirect:
    own = pool_connections.personal(request)
    team = request.enter_context(teams.create(own, request["name"], request["member_name"]))
    with caught() as later:  # The pool exists by now, so the form must not be sent again.
        if request["inject"]:
            injection_choice.choose(team.store, team.membership, True)
        own.round()
        team.round()
    return Redirect("/sharing", "Made the pool. Nothing is in it until you share it.", later)


@pages.get(f"{_POOL}/invite")
def invitation_form(request: PageRequest) -> View:
    return View("sharing/invite.html", {"pool": _name_of_pool(request)})


@pages.post(f"{_POOL}/invite", errors_to=invitation_form)
def invite(request: PageRequest) -> Redirect:
    with blaming("name"):
        name = identity_file.checked_name(request["name"]) if request["name"].strip() else None
    with blaming("enrolment"):
        token = decode_token(request["enrolment"]) if request["enrolment"].strip() else None
    role, team = _role(request), pool_connections.as_admin(request, "invite")
    issued = members.invite(team, _MINUTES_FOR_A_MEMBER, role, name, token)
    return sharing.show_code(request, team.pool, issued, role)


@pages.post(f"{_POOL}/revoke", errors_to="/sharing")
def revoke(request: PageRequest) -> Redirect:
    count = invites.revoke_all(pool_connections.as_admin(request, "revoke invites"))
    return Redirect("/sharing", f"Revoked {counted(count, 'code')}.")


@pages.get(f"{_MEMBER}/{{change:role|remove}}")
def change_form(request: PageRequest) -> View:
    known = members.members_of(request.store, pool_connections.team_in_path(request))
    values = {"member": _member_in_path(request, known), "pool": _name_of_pool(request)}
    is_removal = request.path["change"] == "remove"
    return View("sharing/remove_member.html" if is_removal else "sharing/role.html", values)


@pages.post(f"{_MEMBER}/role", errors_to="/sharing")
def set_role(request: PageRequest) -> Redirect:
    role, team = _role(request), pool_connections.as_admin(request, "change a role")
    member = _member_in_path(request, members.seen_by(team))
    members.set_role(team, bytes.fromhex(member.id), role)
    return Redirect("/sharing", f"{member.name} is {'an' if role == 'admin' else 'a'} {role}.")


@pages.post(f"{_MEMBER}/remove", errors_to="/sharing")
def remove(request: PageRequest) -> Redirect:
    team = pool_connections.as_admin(request, "remove a member")
    if (member := _member_in_path(request, members.seen_by(team))).you:
        raise LorelogError("not_allowed", "That is you.", "Run `lorelog pool leave`.")
    members.remove(team, bytes.fromhex(member.id))
    invites = team.replica.roster.invites
    advice = " If they may hold an unused code, revoke it." if invites else ""
    return Redirect("/sharing", f"Removed {member.name}. The pool has a new key.{advice}")


def _member_in_path(request: PageRequest, known: list[members.MemberView]) -> members.MemberView:
    """The member that the URL names. Only the ID counts, since people choose their own names."""
    if member := next((each for each in known if each.id == request.path["member"]), None):
        return member
    raise LorelogError("not_found", "There is no such member.", "They may have left already.")


def _role(request: PageRequest) -> Role:
    roles: tuple[Role, ...] = get_args(Role)
    if role := next((role for role in roles if role == request["role"]), None):
        return role
    raise LorelogError("invalid_role", "No role was chosen.", "Nothing was changed.")


def _name_of_pool(request: PageRequest) -> str:
    return name_or_id(request.store.index, pool_connections.team_in_path(request).membership.pool)
