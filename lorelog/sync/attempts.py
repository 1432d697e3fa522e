"""Records how each pool's last sync ended, and words a warning when sync has long been stopped."""

import msgspec

from ledger.errors import LorelogError
from ledger.event import now
from lorelog.config.settings import Settings
from lorelog.store.identity_file import Identity
from lorelog.store.state import State
from lorelog.text.amounts import counted
from lorelog.text.times import DAY
from projections import pools
from projections.reader import IndexReader


class Attempt(msgspec.Struct, frozen=True):
    succeeded: int | None = None
    """When a round last finished."""
    error: dict[str, str] | None = None
    stalled: int | None = None
    """Since when every round has failed, or has left this device without the pool's key."""


def note(state: State, pool: bytes, error: LorelogError | None, *, is_keyed: bool = True) -> None:
    before = last(state, pool)
    stalled = before.stalled or before.succeeded or now()
    if error:
        attempt = Attempt(before.succeeded, error.as_json(), stalled)
    else:
        attempt = Attempt(now(), None, None if is_keyed else stalled)
    state.set_milestone(f"sync {pool.hex()}", msgspec.json.encode(attempt))


def last(state: State, pool: bytes) -> Attempt:
    return msgspec.json.decode(state.milestone(f"sync {pool.hex()}") or b"{}", type=Attempt)


def tried_pools(state: State) -> list[bytes]:
    """The pools that were ever synced here. It needs no ledger or index, which may be at fault."""
    rows = state.execute("SELECT substr(name, 6) FROM milestones WHERE name GLOB 'sync *'")
    return [bytes.fromhex(pool) for (pool,) in rows]


def synced_pools(index: IndexReader, identity: Identity) -> list[bytes]:
    teams = (team for team in pools.memberships(index) if not (team.has_left or team.by_token))
    return [*([identity.pool] if identity.relay else []), *(team.pool for team in teams)]


def warning(index: IndexReader, state: State, identity: Identity, settings: Settings) -> str:
    """One line about a pool that has not synced for a day, unless it only lacked a running service.

    A service that has just started has tried nothing yet, so a missing passphrase is foreseen.
    """
    is_locked = identity.key_store == "file" and not settings.key_passphrase_file
    for pool in synced_pools(index, identity):
        attempt = last(state, pool)
        days = (now() - (attempt.stalled or attempt.succeeded or now())) // DAY
        code = attempt.error["code"] if attempt.error else attempt.stalled and "waiting_for_key"
        if is_locked and not code:
            code = "passphrase_required"
        if code and days >= 1:
            whose = "your devices" if pool == identity.pool else "your team"
            return (
                f"lorelog has not synced with {whose} for {counted(days, 'day')} ({code}). "
                "Run `lorelog sync status`."
            )
    return ""
