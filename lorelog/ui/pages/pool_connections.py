"""Connections to pools, made with the keys that the service holds. Nothing here can prompt."""

from lorelog.memory import memberships
from lorelog.memory.memberships import Team
from lorelog.recall.pools import pool_named
from lorelog.store import identity_file
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.team_link import TeamLink
from lorelog.ui.page_request import PageRequest


def personal(request: PageRequest) -> PersonalLink:
    """It is closed with the visit."""
    identity = identity_file.require(request.paths)
    keys = request.app_state.service.syncer.keys_of(identity)
    return request.enter_context(PersonalLink(request.store, identity, keys))


def team_in_path(request: PageRequest) -> Team:
    """As of the last sync."""
    return memberships.team_of(request.store, pool_named(request.store.index, request.path["pool"]))


def as_admin(request: PageRequest, action: str) -> TeamLink:
    """To the team in the path, with what its relay has now."""
    team = request.enter_context(TeamLink(personal(request), team_in_path(request).membership))
    team.pull()
    team.require_admin(action)
    return team
