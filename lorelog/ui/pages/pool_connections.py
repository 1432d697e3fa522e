"""Connections to pools, made with the keys that the service holds. Nothing here can prompt."""

from lorelog.memory import memberships
from lorelog.memory.memberships import Team
from lorelog.recall.pools import pool_named
from lorelog.store import identity_file
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.team_link import TeamLink
from lorelog.ui.page_request import PageRequest


def personal(request: PageRequest) -> PersonalLink:
    """Connect to the personal pool, until the request ends."""
    identity = identity_file.require(request.paths)
    keys = request.service.syncer.keys_of(identity)
    return request.enter_context(PersonalLink(request.store, identity, keys))


def team_in_path(request: PageRequest) -> Team:
    """The team that the URL names, as of the last sync."""
    return memberships.team_of(request.store, pool_named(request.store.index, request.path["pool"]))


def as_admin(request: PageRequest, action: str) -> TeamLink:
    """Connect to the team that the URL names, try to pull it, and require that we are an admin."""
    team = request.enter_context(TeamLink(personal(request), team_in_path(request).membership))
    team.pull_if_possible()
    team.require_admin(action)
    return team
