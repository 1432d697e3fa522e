"""Erasures, and what keeps erased text from coming back."""

from ledger.kinds.body import Body, Handling, Number


class Erased(Body, frozen=True, kw_only=True):
    """Lists the events whose bodies were destroyed in the same commit."""

    KIND = "ledger.erased"
    HANDLING = Handling("store", "device", erase="never")

    ids: tuple[bytes, ...]
    retention: bool = False
    """They were captures that had grown old. What was drawn from them stays."""


class ErasureNoticed(Body, frozen=True, kw_only=True):
    """Tells devices that something was erased elsewhere, which they may have recorded too."""

    KIND = "erasure.noticed"
    HANDLING = Handling("store", "personal", restore="carried")

    devices: tuple[bytes, ...]
    sender: bytes = b""
    """The device that erased a text."""
    memories: tuple[str, ...] = ()
    """Without a sender, the known IDs of our memories that an admin erased from a pool."""
    check: bytes = b""
    """A salt and one byte of the text's hash: enough to tell it from most others, and no more."""


class NoticesHeeded(Body, frozen=True, kw_only=True):
    KIND = "erasure.heeded"
    HANDLING = Handling("store", "device", erase="never", restore="carried")

    notices: tuple[bytes, ...]


class ValueBanned(Body, frozen=True, kw_only=True):
    """Recognises an erased text, for redaction, without holding it."""

    KIND = "redaction.banned"
    HANDLING = Handling("rule", "personal", restore="carried")

    salt: bytes
    word: bytes
    """A hash of its longest word."""
    word_length: Number
    word_start: Number
    whole: bytes
    length: Number


class Tombstone(Body, frozen=True, kw_only=True):
    """Recognises what was erased, should an edit, an import or another device bring it back."""

    KIND = "erasure.tombstone"
    HANDLING = Handling("rule", "personal", restore="carried")

    memories: tuple[str, ...] = ()
    """The IDs of the erased memories that other devices may have corrected meanwhile."""
    text: ValueBanned | None = None
    """The text for which they were erased. Without one, all their corrections go too."""


class LinesWithheld(Body, frozen=True, kw_only=True):
    """Lines of users' files that held an erased text, each by its length and a short hash."""

    KIND = "knowledge.withheld"
    HANDLING = Handling("rule", "device", restore="carried")

    salt: bytes
    lines: tuple[tuple[Number, bytes], ...]
