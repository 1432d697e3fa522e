"""Erasures, and what keeps erased text from coming back."""

from ledger.kinds.body import Body, Number


class Erased(Body, frozen=True, kw_only=True):
    """Committed together with the clearing of these events' bodies."""

    KIND = "ledger.erased"
    DEVICE_ONLY = True

    ids: tuple[bytes, ...]
    retention: bool = False
    """They were captures that had grown old. What was drawn from them stays."""


class ErasureNoticed(Body, frozen=True, kw_only=True):
    """Something was erased elsewhere, and these devices may have recorded it too."""

    KIND = "erasure.noticed"

    devices: tuple[bytes, ...]
    sender: bytes = b""
    """The device that erased a text."""
    memories: tuple[str, ...] = ()
    """Or, the memories of ours that an admin erased from a pool, as far as they are known."""
    check: bytes = b""
    """A salt and one byte of the text's hash: enough to tell it from most others, and no more."""


class NoticesHeeded(Body, frozen=True, kw_only=True):
    KIND = "erasure.heeded"
    DEVICE_ONLY = True

    notices: tuple[bytes, ...]


class ValueBanned(Body, frozen=True, kw_only=True):
    """Recognises an erased text, for redaction, without holding it."""

    KIND = "redaction.banned"

    salt: bytes
    word: bytes
    """A hash of its longest word."""
    word_length: Number
    word_start: Number
    whole: bytes
    length: Number


class LinesWithheld(Body, frozen=True, kw_only=True):
    """Lines of users' files that held an erased text, each by its length and a short hash."""

    KIND = "knowledge.withheld"
    DEVICE_ONLY = True

    salt: bytes
    lines: tuple[tuple[Number, bytes], ...]
