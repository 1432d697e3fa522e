"""Masks secrets and erased lines in a document before it is indexed. No line changes its number."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache

import msgspec

from ledger.kinds import LinesWithheld, ValueBanned
from lorelog import __version__
from lorelog.store import Store

ERASED = "[REDACTED:erased]"


class Masker:
    def __init__(self, store: Store) -> None:
        events = list(store.ledger.read(kinds=[LinesWithheld.KIND, ValueBanned.KIND]))
        self._redactor = cache(store.fresh_redactor)
        withheld = [event.body for event in events if isinstance(event.body, LinesWithheld)]
        self._withheld = {body.salt: frozenset(body.lines) for body in withheld}
        self._lengths = {length for body in withheld for length, _ in body.lines}
        rules = (__version__, store.settings.redaction, [e.id for e in events if e.body])
        self.fingerprint = hashlib.sha256(msgspec.msgpack.encode(rules)).hexdigest()[:16]
        """A hash of the masking rules. An index made under other rules reads its files again."""

    def masked(self, text: str) -> str:
        """The text with its secrets redacted and its erased lines replaced.

        Secrets go first, since an erased line may be what marks the next line as a secret.
        """
        redacted = self._redactor().redact(text)
        if not self._lengths:
            return redacted
        lines = zip(text.split("\n"), redacted.split("\n"), strict=True)
        return "\n".join(ERASED if self.is_withheld(line) else shown for line, shown in lines)

    def is_withheld(self, line: str) -> bool:
        line = line.strip()
        return len(line) in self._lengths and any(
            _line_key(salt, line) in lines for salt, lines in self._withheld.items()
        )


def withholding(lines: Iterable[str]) -> LinesWithheld:
    """The event that keeps these lines out of every knowledge index."""
    salt = os.urandom(16)
    return LinesWithheld(salt=salt, lines=tuple({_line_key(salt, line.strip()) for line in lines}))


def _line_key(salt: bytes, line: str) -> tuple[int, bytes]:
    """A line's length and salted hash. Four bytes tell lines apart, and cannot confirm a guess."""
    return len(line), hashlib.blake2b(line.encode(), salt=salt, digest_size=4).digest()
