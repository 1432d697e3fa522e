"""Registers a pool at a relay: its first, one that lost its data, or one that it moves to."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from identity.encryption import scope_of
from ledger.errors import LorelogError, blaming
from ledger.event import Draft
from ledger.kinds import PoolMoved
from lorelog.memory import memberships
from lorelog.memory.memberships import Address
from lorelog.sync import code_files, former_relays, hosted_relay, invites, relay_moves, repairs
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.pool_link import PoolLink, connect, pin_if_shown
from lorelog.sync.team_link import TeamLink
from relay.address import origin, relay_url
from relay.client.chain import head_of
from relay.client.sync import Removed
from relay.client.transport import Transport
from relay.errors import Conflict, UnknownPool


class Enrolment(msgspec.Struct, frozen=True):
    relay: str
    kit_updated: bool
    others_told: bool | None
    """Whether the old relay accepted the event of the move; None if there was no move."""


def enrol(
    link: PersonalLink, relay: str, pin: bytes | None, token: Callable[[], bytes]
) -> Enrolment:
    """Register the personal pool at a relay, and sync. It is safe to repeat.

    `token` is called only if the relay does not have the pool. A member of a team there needs none.
    """

    def register(transport: Transport) -> None:
        try:
            transport.enrol(token(), link.first_batch(), refill=old.relay is not None)
        except LorelogError as error:
            if error.code != "token_required" or not link.enrol_as_member(transport, relay):
                raise

    teams_pins = (team.pin for team in memberships.current(link.store) if team.relay == relay)
    pin = pin or pin_if_shown(relay, next(teams_pins, None), link.keys)
    with link.exclusive():
        old = link.identity
        moving = old.relay is not None and (old.relay, old.pin) != (relay, pin)
        told = _switch_relay(link, relay, pin, register, moving)
        updated = code_files.update_relay(Path(old.kit), old.pool, relay, pin) if old.kit else False
        link.round()
        link.update(unsent_chain=())
    return Enrolment(relay, updated, told)


def token_or_refusal(token: bytes | None, how_to_give_it: str) -> Callable[[], bytes]:
    def given() -> bytes:
        if token is None:
            hint = f"Ask its operator to run `lorelog relay token`, and {how_to_give_it}."
            message = "This relay does not have your pool."
            raise LorelogError("token_required", message, hint, field="enrolment")
        return token

    return given


def host(
    link: PersonalLink, interface: str, port: int, name: str, start_service: Callable[[], object]
) -> Enrolment:
    """Have the service run a relay, which other devices reach by `name`, and enrol there."""
    from relay.server.tokens import issue_token

    paths = link.store.paths
    before = hosted_relay.load(paths)
    with hosted_relay.undone_on_failure(paths):
        with blaming("listen"):
            hosted = hosted_relay.begin(paths, link.store.settings, interface, port)
        start_service()
        hosted_relay.await_listening(hosted)
        result = enrol(
            link,
            relay_url(origin("https", name, hosted.port)),
            hosted.pin,
            lambda: issue_token(hosted_relay.database(paths), time.time() + 60),
        )
    if result.others_told and before and before != hosted:  # Nothing answers where they ask.
        return msgspec.structs.replace(result, others_told=False)
    return result


def move(team: TeamLink, relay: str, pin: bytes | None) -> bool | None:
    """Point a team's pool at a relay. Only an admin can create the pool there; others follow.

    Returns what `Enrolment.others_told` holds.
    """

    def register(transport: Transport) -> None:
        team.require_admin("move it to another relay")
        transport.create_pool(team.personal.pool, team.first_batch(), refill=True)

    with team.exclusive():
        told = _switch_relay(team, relay, pin, register, team.address[:2] != (relay, pin))
        team.round()
    return told


def _switch_relay(
    link: PoolLink,
    relay: str,
    pin: bytes | None,
    register: Callable[[Transport], object],
    moving: bool,
) -> bool | None:
    link.replica.reload()
    _require_not_removed(link)
    told = None
    with connect(link.store, relay, pin, link.keys) as transport:
        try:
            transport.entries(link.pool, head_of(link.replica.roster))
        except UnknownPool:
            if link.replica.roster.seq < 0:
                raise
            register(transport)
        except Conflict:
            pass  # It has some of the chain, or another history, and the pull says which.
        if moving:
            # Nobody is sent to a relay until it has taken the whole chain.
            was_forked = repairs.pull_from_next_relay(link, transport)
            if link.is_admin:
                told = _announce_move(link, relay, pin) and not was_forked
    if told is False:
        former_relays.tell_later(link.chain, link.address)
    link.set_address(Address(relay, pin, link.replica.roster.seq))
    return told


def _require_not_removed(link: PoolLink) -> None:
    if link.keys.public in link.replica.roster.removed:
        raise Removed(personal=link.replica.roster.personal)


def _announce_move(link: PoolLink, relay: str, pin: bytes | None) -> bool:
    """Publish `pool.moved` on the old relay, unless it is there. Returns whether it is now.

    If that relay is gone, the event goes to the new one, so that no earlier move is the last.
    """

    def is_known() -> bool:
        move = relay_moves.latest(link.chain)
        return move is not None and (move.relay, move.pin) == (relay, pin)

    if is_known():
        return True
    is_up = False
    with suppress(LorelogError):
        invites.revoke_all(link)  # Their codes name the old relay.
        is_up = True
        link.round()
    _require_not_removed(link)
    if not is_known():
        event = PoolMoved(relay=relay, pin=pin, device=link.keys.public)
        link.store.append([Draft(event, scope_of(link.replica.roster))])
        if is_up:
            with suppress(LorelogError):
                link.sync.push()
    return is_known()
