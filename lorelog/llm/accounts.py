"""Tracks a model account's quota, failures and pauses, to say whether it may be called now."""

import time
from collections.abc import Sequence

import msgspec

from lorelog.config.providers import SchedulerSettings
from lorelog.llm.provider import LanguageModel, ModelFailure, QuotaWindow
from lorelog.store.state import State

FRESH_SECONDS = 120
FAILURES_BEFORE_A_PAUSE = 3

_FIRST_PAUSE = 60
_LONGEST_PAUSE = 6 * 3600
_LONGEST_RETRY_AFTER = 8 * 86_400
_UNKNOWN_RESET = 3600


class Wait(msgspec.Struct, frozen=True):
    reason: str
    until: float | None = None
    """When the wait ends, in seconds since 1970, if that is known."""


class ModelAccount(msgspec.Struct, frozen=True):
    failures: int = 0
    """How many calls have failed in a row."""
    code: str = ""
    message: str = ""
    paused_until: float = 0
    asked_until: float = 0
    """The end of the part of the pause that the provider asked for."""
    settings: str = ""
    """A digest of the settings under which the last call failed."""
    windows: tuple[QuotaWindow, ...] = ()
    read_at: float = 0
    asked_at: float = 0
    may_take_a_reading: bool = False

    def failed(self, failure: ModelFailure, settings: str, now: float) -> "ModelAccount":
        """Return the account after a failed call, paused if need be.

        Pauses double, so that a provider which stays broken costs four calls a day. A provider's
        own retry time is trusted only at first, since it may always say "now".
        """
        # Calls that were under way when a pause began can only add what the provider asks for.
        failures = self.failures + (not self.is_paused(now))
        beyond = failures - (1 if failure.is_account_fault else FAILURES_BEFORE_A_PAUSE)
        until = now + min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(beyond, 20)) if beyond >= 0 else 0
        asked = now + _FIRST_PAUSE if failure.code == "rate_limited" else 0
        if failure.retry_at:
            asked = min(max(failure.retry_at, now + 1), now + _LONGEST_RETRY_AFTER)
            until = until if failures >= FAILURES_BEFORE_A_PAUSE else 0
        if self.is_paused(now) and asked <= self.asked_until:
            return self
        return msgspec.structs.replace(
            self,
            failures=failures,
            code=failure.code,
            message=failure.message,
            settings=settings,
            paused_until=max(until, asked),
            asked_until=asked,
        )

    def is_paused(self, now: float) -> bool:
        return now < self.paused_until <= now + _LONGEST_RETRY_AFTER  # The clock may be set back.

    def unpaused(self, now: float) -> "ModelAccount":
        """Return the account without lorelog's own pause. One that the provider asked for stays."""
        until = self.asked_until if self.asked_until > now else 0
        return msgspec.structs.replace(self, paused_until=until)

    def allowed_to_retry(self, now: float) -> "ModelAccount":
        """Return the account unpaused, with one call allowed if its quota is unknown."""
        return msgspec.structs.replace(
            self.unpaused(now), may_take_a_reading=not self.quota_is_known(now)
        )

    def recovered(self, now: float) -> "ModelAccount":
        if self.asked_until > now:
            return self.unpaused(now)
        return msgspec.structs.replace(self, failures=0, code="", message="", paused_until=0)

    def with_reading(self, windows: Sequence[QuotaWindow], now: float) -> "ModelAccount":
        return msgspec.structs.replace(
            self, windows=tuple(windows), read_at=now, may_take_a_reading=False
        )

    def quota_is_known(self, now: float) -> bool:
        return bool(self.windows) and 0 <= now - self.read_at <= FRESH_SECONDS

    def wait(self, model: LanguageModel, rules: SchedulerSettings, now: float) -> Wait | None:
        if self.is_paused(now):
            return Wait(self.code, self.paused_until)
        low = (w for w in self.windows if 100 - w.used_percent <= rules.quota_reserve_percent)
        resets = max(
            (window.resets_at or self.read_at + _UNKNOWN_RESET for window in low), default=0
        )
        if resets > now and not self.may_take_a_reading:  # The plan or the login may be new.
            return Wait("quota_reserve", resets)
        lacks_quota = model.has_quota and not (self.quota_is_known(now) or self.may_take_a_reading)
        return Wait("quota_unknown") if lacks_quota and rules.unknown_quota == "pause" else None


def load(state: State, name: str, settings: str | None = None) -> ModelAccount:
    """Load an account's stored state. A change of `settings` ends a pause that failures caused."""
    account = msgspec.json.decode(state.milestone(f"account {name}") or b"{}", type=ModelAccount)
    is_changed = settings is not None and account.failures and account.settings != settings
    return account.recovered(time.time()) if is_changed else account


def save(state: State, name: str, account: ModelAccount) -> None:
    state.set_milestone(f"account {name}", msgspec.json.encode(account))
