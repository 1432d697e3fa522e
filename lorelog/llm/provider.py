"""Defines the interface of a language model, with its requests and its failures."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from ledger.errors import LorelogError

WITHHELD_VARIABLE = "_LORELOG_WITHHELD"
"""Names the variables that decide where an agent sends requests, and that a service lacks."""

Code = Literal[
    "logged_out",
    "rate_limited",
    "provider_unreachable",
    "provider_unusable",
    "transport_refused",
    "destination_unknown",
    "unsupported",
    "model_not_found",
    "refused",
    "timeout",
    "provider_error",
    "bad_reply",
    "output_truncated",
    "output_too_large",
    "input_too_large",
    "interrupted",
]
_ACCOUNT_FAULTS = (
    "logged_out", "rate_limited", "provider_unreachable", "provider_unusable", "transport_refused",
    "destination_unknown", "unsupported", "model_not_found",
)  # fmt: skip
_HINTS: dict[Code, str] = {
    "logged_out": "Log in again or mend the key, then run `lorelog repair retry-jobs`.",
    "rate_limited": "It goes on by itself when the limit ends.",
    "provider_unreachable": "Start the server, or check `provider` in the settings.",
    "provider_unusable": "Mend `provider` in the settings.",
    "transport_refused": "Nothing was sent. Mend `provider.openai` in the settings.",
    "unsupported": "Upgrade the program, or check the model's name in the settings.",
    "destination_unknown": "Nothing was sent. When it is mended, run `lorelog repair retry-jobs`.",
    "model_not_found": "Check the model's name in the settings, or install the model.",
    "refused": "`lorelog extract rerun` reads the session again, as with another provider.",
    "timeout": "Raise the provider's timeout, or lower `extract.request_target_bytes`.",
    "provider_error": "See whether the provider works, then run `lorelog repair retry-jobs`.",
    "bad_reply": "Choose a more capable model, then run `lorelog repair retry-jobs`.",
    "output_truncated": "Raise the model's output limit, or lower its reasoning effort.",
    "output_too_large": "Raise the provider's `max_output_bytes`, or choose another model.",
    "input_too_large": "Give the model a larger context, or choose another.",
    "interrupted": "It is tried again.",
}


class ModelFailure(LorelogError):
    """A call to a model failed. The message is stored, so it never quotes a request or a reply."""

    def __init__(self, code: Code, message: str, retry_at: float | None = None) -> None:
        super().__init__(code, message, _HINTS[code])
        self.retry_at = retry_at
        """When the provider said to come back, in seconds since 1970."""

    @property
    def is_account_fault(self) -> bool:
        """Whether the account or its set-up is at fault, so any other request would fail too."""
        return self.code in _ACCOUNT_FAULTS

    @property
    def is_request_fault(self) -> bool:
        """Whether the request is at fault, so it would fail again while others would not."""
        return self.code in ("refused", "output_truncated", "input_too_large")


def hint_for(code: str) -> str:
    return next((hint for known, hint in _HINTS.items() if known == code), "")


class ModelRequest(msgspec.Struct, frozen=True):
    instructions: str
    text: str
    """A JSON document."""
    schema: dict[str, Any]


class QuotaWindow(msgspec.Struct, frozen=True):
    """One of an account's usage limits."""

    name: str
    used_percent: float
    resets_at: float | None = None


class ModelCall(msgspec.Struct, frozen=True):
    """The controls of one request: its stop signal, its quota callback and its timeout."""

    stopping: threading.Event
    on_quota: Callable[[Sequence[QuotaWindow]], None] = lambda windows: None
    seconds: float = math.inf
    """The timeout. The provider's own holds if it is shorter."""


class LanguageModel(ABC):
    kind: str
    label: str
    """The name that memories from this model give as their origin."""
    account: str
    """Who is charged, in words. Calls on one account share its pauses and its quota."""
    most_bytes: int
    """The size of the largest request that the model takes."""
    has_quota = False

    @abstractmethod
    def ask(self, request: ModelRequest, call: ModelCall) -> bytes:
        """Send a request and return the reply's text, unchecked. Raises `ModelFailure`."""

    def parties(self) -> set[str]:
        """Name the vendors that a call goes to, as transcripts do. Raises `ModelFailure`."""
        return set()

    def is_redirected_in(self, project: Path) -> bool:
        """Whether a project's own settings choose a vendor that transcripts would not show."""
        return False

    def size_of(self, request: ModelRequest) -> int:
        schema = msgspec.json.encode(request.schema)
        return len(request.instructions.encode()) + len(request.text.encode()) + len(schema)

    def read_quota(self, call: ModelCall) -> Sequence[QuotaWindow]:
        """Read the account's usage limits, if the provider tells them without a model call."""
        return ()


def failure_for_status(status: int, who: str, retry_at: float | None = None) -> ModelFailure:
    codes: dict[int, Code] = {
        **dict.fromkeys((401, 402, 403), "logged_out"),
        **dict.fromkeys((404, 405), "unsupported"),
        413: "input_too_large",
        429: "rate_limited",
    }
    return ModelFailure(codes.get(status, "provider_error"), f"{who} got HTTP {status}.", retry_at)
