"""Connections to pools, made with the keys that the service holds. Nothing here can prompt."""

from lorelog.recall.pools import pool_named
from lorelog.sync import memberships, record
from lorelog.sync.link import Link
from lorelog.sync.memberships import Team
from lorelog.sync.team_link import TeamLink
from lorelog.ui.visit import Visit


def personal(visit: Visit) -> Link:
    """It is closed with the visit."""
    identity = record.require(visit.paths)
    keys = visit.premises.listener.syncer.keys_of(identity)
    return visit.enter_context(Link(visit.store, identity, keys))


def team_in_path(visit: Visit) -> Team:
    """As of the last sync."""
    return memberships.team_of(visit.store, pool_named(visit.store.index, visit.path["pool"]))


def as_admin(visit: Visit, action: str) -> TeamLink:
    """To the team in the path, with what its relay has now."""
    team = visit.enter_context(TeamLink(personal(visit), team_in_path(visit).membership))
    team.pull()
    team.require_admin(action)
    return team
