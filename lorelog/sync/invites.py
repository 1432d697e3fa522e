"""Issues, awaits and revokes invites, which admit a device or a team's member to a pool."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from identity.codes import Code, Kind, encode_code
from identity.entries import Invite, Join, RevokeInvite, Role, decode_entry
from identity.keys import InviteKey, new_seed
from ledger.errors import LorelogError
from lorelog.sync.pool_link import PoolLink
from relay.client.sync import PoolSync
from relay.errors import RateLimited, Unreachable

WAIT_FOR_A_NAME = 10
WAIT_FOR_THE_KEY = 600

_POLL_SECONDS = 20
_OUTAGE_SECONDS = 15


class Issued(NamedTuple):
    key: bytes
    code: str
    """The secret for the invitee, which works once."""


def issue(link: PoolLink, minutes: int, role: Role = "admin", token: bytes | None = None) -> Issued:
    link.pull()
    link.sync.require_member()
    if not link.is_keyed:
        message = "This device still waits for the pool's key, so it cannot hand it on."
        raise LorelogError("not_keyed", message, "Run `lorelog sync now` on one that has it.")
    seed = new_seed()
    key, expires = InviteKey(seed).public, link.sync.transport.now() + 60 * minutes
    link.sync.expire_by_own_clock(key, 60 * minutes)
    # The entry comes first: an invite that nobody holds only expires.
    link.commit(lambda batch: batch.add(link.keys, Invite(key, role, expires)))
    kind: Kind = "device" if link.replica.roster.personal else "member"
    code = Code(kind, link.address.relay, link.address.pin, link.pool, seed, token)
    return Issued(key, encode_code(code))


def await_guest(link: PoolLink, invite_key: bytes, since: int) -> bytes:
    """Wait until an invite is used, and send the pool's key. Returns the new device's key."""
    sync_until(link, lambda: invite_key not in link.replica.roster.invites)
    entries = (decode_entry(signed.entry) for signed in link.chain.entries(since))
    joins = {e.seq for e in entries if isinstance(e.op, Join) and e.signer == invite_key}
    for key, device in link.replica.roster.devices.items():
        if device.added in joins and not device.is_recovery:
            sync_until(link, lambda: not link.replica.roster.stale)
            return key
    message = "The code expired or was revoked before it was used."
    raise LorelogError("code_expired", message, "Make another.")


def await_key(link: PoolLink) -> None:
    def is_keyed() -> bool:
        return link.replica.roster.devices[link.sync.require_member().public].keyed

    sync_until(link, is_keyed, WAIT_FOR_THE_KEY)
    if not is_keyed():
        raise LorelogError(
            "no_key_yet",
            "No device has sent the pool's key, so joining is not finished.",
            "A later sync gets it once the inviter has synced. If the pool has moved to another "
            "relay since the code was made, ask for a new code.",
        )


def revoke_all(link: PoolLink) -> int:
    link.pull_if_possible()
    revocations = [*map(RevokeInvite, link.replica.roster.invites)]
    link.withdraw(revocations)
    return len(revocations)


def is_admitted(reading: AbstractContextManager[PoolSync], key: bytes) -> bool:
    """Whether a key is in the pool that is read, as when an earlier join's answer was lost."""
    try:
        with reading as sync:
            return key in sync.replica.roster.devices
    except LorelogError as error:
        if error.code == "code_refused":
            return False
        raise


def refusal(error: LorelogError, hint: str) -> LorelogError:
    """Reword a relay's refusal of an invite code for the person who used the code."""
    if error.code == "invite_expired":
        return LorelogError("code_expired", "This code has expired.", hint)
    return LorelogError("code_refused", "This code was used, revoked or has expired.", hint)


def sync_until(
    link: PoolLink, condition: Callable[[], bool], seconds: float = float("inf")
) -> None:
    deadline, down_since = time.monotonic() + seconds, 0.0
    while not condition() and (remaining := deadline - time.monotonic()) > 0:
        try:
            if not down_since and not (link.replica.roster.stale and link.is_keyed):
                link.wait(min(remaining, _POLL_SECONDS))
            link.round()
            down_since = 0
        except RateLimited as error:
            time.sleep(min(error.retry_after, remaining))
        except Unreachable as error:
            down_since = down_since or time.monotonic()
            if time.monotonic() - down_since > max(_OUTAGE_SECONDS, 5 * error.retry_after):
                raise
            time.sleep(min(max(1, error.retry_after), remaining))
            link.timeouts.clear()
        except LorelogError as error:
            if error.code not in ("quota_full", "read_only"):  # Only our own events wait then.
                raise
