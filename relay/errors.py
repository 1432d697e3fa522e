"""Defines the errors of a request to a relay. A device shows its own text, never a relay's."""

import re

import msgspec

from identity.refusals import REASONS
from ledger.errors import LorelogError
from relay.wire import (
    MOST_BATCH_BYTES,
    MOST_BATCH_ENTRIES,
    MOST_DEVICES,
    MOST_PAYLOAD_BYTES,
    PoolHead,
)


class RelayError(LorelogError):
    """A request to a relay failed. Failures that no caller tells apart use this class itself."""

    status = 400
    retry_after = 0
    """The seconds for which the relay asked to be left alone."""


class Unreachable(RelayError):
    """The relay gave no usable answer. A write may have gone through all the same."""

    status = 503


class DatabaseDown(Unreachable):
    pass


class CatchingUp(RelayError):
    """The relay takes only refills, until its operator says otherwise. Nothing was stored."""

    status = 503


class Untrusted(RelayError):
    """TLS failed, or the certificate is not the relay's. Nothing was sent."""


class BadReply(RelayError):
    """The server that answered does not speak the relay's protocol."""


class PollCancelled(RelayError):
    pass


class Unauthenticated(RelayError):
    status = 401


class Forbidden(RelayError):
    """The relay denies this key access. Only a signed entry proves a device's removal."""

    status = 403


class UnknownPool(RelayError):
    status = 404


class NotFound(RelayError):
    status = 404


class PayloadErased(RelayError):
    status = 410


class TooLarge(RelayError):
    status = 413


class Rejected(RelayError):
    """The batch breaks a rule. None of it was stored."""

    status = 422


class QuotaFull(RelayError):
    status = 507


class Suspended(QuotaFull):
    """The operator has suspended the account that holds the pool, so it is treated as full."""

    status = 403


class RateLimited(RelayError):
    status = 429

    def __init__(self, retry_after: int) -> None:
        message = "The relay is getting too many requests from here."
        super().__init__("rate_limited", message, f"Try again in {retry_after} s.")
        self.retry_after = retry_after


class Conflict(RelayError):
    """The relay's chain ends at `head`, and not where the request expected."""

    status = 409
    REASON: tuple[str, str, str]

    def __init__(self, head: PoolHead) -> None:
        super().__init__(*self.REASON)
        self.head = head


class HeadMoved(Conflict):
    REASON = ("head_moved", "Another device wrote to the pool first.", "Sync again.")


class RelayBehind(Conflict):
    """The relay has fewer entries than the reader, who must check that `head` is on its chain."""

    REASON = (
        "relay_behind",
        "The relay holds less of the pool than this device does.",
        "Run `lorelog sync now` to refill it.",
    )


class Diverged(Conflict):
    REASON = (
        "diverged",
        "The relay holds another history of the pool than this device does.",
        "See `lorelog sync status`, then run `lorelog sync repair`.",
    )


_REPORT = "Upgrade lorelog here and on the relay. If it stays, please report it."
_NEW_TOKEN = "Ask the relay's operator for a new one (`lorelog relay token`)."
_NEW_INVITE = "Ask for a new invite."

_FAILURES: dict[str, tuple[type[RelayError], str, str]] = {
    "malformed_request": (
        RelayError,
        f"The relay cannot read the request, or its batch is not of 1 to {MOST_BATCH_ENTRIES}.",
        _REPORT,
    ),
    "unknown_route": (NotFound, "The relay does not know this kind of request.", _REPORT),
    "unauthenticated": (Unauthenticated, "The request is not signed as it must be.", _REPORT),
    "expired_request": (
        Unauthenticated,
        "The request's expiry does not fit the relay's clock.",
        "Try again. If it stays, the relay's operator should check its clock.",
    ),
    "wrong_origin": (
        Unauthenticated,
        "The relay does not know itself by this address.",
        "Use the address that it printed, or have its operator set `remote_public_origin`.",
    ),
    "unknown_token": (Forbidden, "This relay did not issue that enrolment token.", _NEW_TOKEN),
    "used_token": (Forbidden, "The enrolment token has been used.", _NEW_TOKEN),
    "expired_token": (Forbidden, "The enrolment token has expired.", _NEW_TOKEN),
    "not_enrolled": (
        Forbidden,
        "This device has no account on the relay.",
        "Run `lorelog sync enrol` first.",
    ),
    "not_member": (
        Forbidden,
        "The relay does not let this key read the pool.",
        "An invite works once, and can be revoked. Ask for a new one.",
    ),
    "invite_expired": (Forbidden, "The invite has expired.", _NEW_INVITE),
    "unknown_pool": (
        UnknownPool,
        "The relay does not hold this pool.",
        "Check its address. If it lost its data, run `lorelog sync enrol` with a new token.",
    ),
    "no_payload": (
        NotFound,
        "The relay has no payload for that entry.",
        "Let a device that holds it sync.",
    ),
    "payload_erased": (PayloadErased, "That event was erased, for good.", "Sync to learn of it."),
    "wrong_payload": (Rejected, "A payload is not the one that its entry names.", _REPORT),
    "wrong_pool_kind": (
        Rejected,
        "An account starts with a personal pool, and its other pools are team pools.",
        _REPORT,
    ),
    "relay_outdated": (
        Rejected,
        "The relay is too old for this entry.",
        "Ask its operator to upgrade lorelog.",
    ),
    "too_large": (
        TooLarge,
        f"The relay takes {MOST_PAYLOAD_BYTES >> 10} KiB for an event "
        f"and {MOST_BATCH_BYTES >> 20} MiB for a batch.",
        "If a proxy stands before the relay, check its limit on bodies too.",
    ),
    "too_many_devices": (
        QuotaFull,
        f"A pool can have {MOST_DEVICES} devices, and as many open invites.",
        "Remove or revoke some first.",
    ),
    "too_many_pools": (
        QuotaFull,
        "The account has as many pools as the relay allows.",
        "Ask its operator for more (`lorelog relay accounts quota`).",
    ),
    "too_many_members": (
        QuotaFull,
        "The relay makes no more accounts for this team's members.",
        "Ask its operator for a token (`lorelog relay token`), and give it as --token-file.",
    ),
    "quota_full": (
        QuotaFull,
        "The account has used up its space on the relay. New memories wait on this device.",
        "Erase some, or ask the operator for more (`lorelog relay accounts quota`).",
    ),
    "account_suspended": (
        Suspended,
        "The relay has suspended the account that holds this pool. "
        "New memories wait on this device.",
        "Ask the relay's operator. Reading, erasing and removing still work.",
    ),
    "catching_up": (
        CatchingUp,
        "The relay was restored from a backup, and takes nothing new while devices refill it. "
        "New memories wait on this device.",
        "Let your other devices sync. Its operator then runs `lorelog relay catch-up off`.",
    ),
    "database_down": (
        DatabaseDown,
        "The relay cannot reach its database at the moment.",
        "Try again later. Nothing is lost meanwhile.",
    ),
    "relay_unavailable": (
        Unreachable,
        "The relay cannot serve requests at the moment.",
        "Try again later. Its operator will find the cause in its log.",
    ),
}


class ErrorDetail(msgspec.Struct, frozen=True, omit_defaults=True):
    code: str
    message: str = ""
    hint: str = ""
    head: PoolHead | None = None
    retry_after: int | None = None


class ErrorReply(msgspec.Struct, frozen=True):
    error: ErrorDetail


def failure(code: str) -> RelayError:
    if code in _FAILURES:
        kind, message, hint = _FAILURES[code]
        return kind(code, message, hint)
    message, hint = REASONS[code]
    return Rejected(code, f"The relay refused an entry. {message}", hint)


def to_detail(error: RelayError) -> ErrorDetail:
    head = error.head if isinstance(error, Conflict) else None
    retry_after = error.retry_after if isinstance(error, RateLimited) else None
    return ErrorDetail(error.code, error.message, error.hint, head, retry_after)


def from_detail(detail: ErrorDetail) -> RelayError:
    for conflict in (HeadMoved, RelayBehind, Diverged):
        if detail.code == conflict.REASON[0] and detail.head:
            return conflict(detail.head)
    if detail.code in _FAILURES or detail.code in REASONS:
        return failure(detail.code)
    named = f" ({detail.code})" if re.fullmatch(r"[a-z_]{1,40}", detail.code) else ""
    message = f"The relay refused for a reason that this lorelog does not know{named}."
    return RelayError("relay_refused", message, "Upgrade lorelog, or ask the relay's operator.")
