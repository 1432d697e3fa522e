"""Runs a step in each of a person's pools, so that a failure in one does not hold up the rest."""

from collections.abc import Callable, Collection

import msgspec

from identity.keys import DeviceKeys
from ledger.errors import LorelogError
from lorelog.memory import memberships
from lorelog.recall.pools import label_of
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.pool_link import PoolLink
from lorelog.sync.team_link import TeamLink


class PoolResults(msgspec.Struct):
    received: int = 0
    sent: int = 0
    failures: dict[bytes, LorelogError] = {}


def in_teams(
    link: PersonalLink,
    step: Callable[[TeamLink], object],
    *,
    keys: DeviceKeys | None = None,
    only: Collection[bytes] | None = None,
) -> PoolResults:
    outcome = PoolResults()
    for membership in memberships.current(link.store):
        if only is None or membership.pool in only:
            with TeamLink(link, membership, keys) as team:
                try:
                    step(team)
                except LorelogError as error:
                    outcome.failures[team.pool] = error
                outcome.received += team.replica.received
                outcome.sent += team.replica.sent
    return outcome


def everywhere(
    link: PersonalLink,
    step: Callable[[PoolLink], object] = PoolLink.round,
    only: Collection[bytes] | None = None,
) -> PoolResults:
    """Run a step in the personal pool, which names the teams and devices, and then in each team.

    Someone who has only joined a team has no relay for the personal pool, and that is no failure.
    """
    failures: dict[bytes, LorelogError] = {}

    def in_personal_pool() -> None:
        try:
            step(link)
        except LorelogError as error:
            failures[link.pool] = error

    takes_part = bool(link.identity.relay) or not memberships.current(link.store)
    if takes_part:
        in_personal_pool()
    mark = link.change_marker()
    teams = in_teams(link, step, only=only)
    if takes_part and not failures and link.change_marker() != mark and link.has_unsent():
        in_personal_pool()
    received, sent = link.replica.received + teams.received, link.replica.sent + teams.sent
    return PoolResults(received, sent, failures | teams.failures)


def with_pool_name(link: PersonalLink, pool: bytes, error: LorelogError) -> LorelogError:
    """The error with the name of its team's pool put before the message."""
    place = "" if pool == link.pool else f"In the pool {label_of(link.store.index, pool)}: "
    return LorelogError(error.code, place + error.message, error.hint)
