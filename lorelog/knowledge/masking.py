"""What is kept out of an index: secrets, and lines that were erased. No line ever moves."""

import hashlib
import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from ledger.kinds import LinesWithheld, ValueBanned
from lorelog import __version__
from lorelog.store import Store

if TYPE_CHECKING:
    from lorelog.redaction.redactor import Redactor

ERASED = "[REDACTED:erased]"


class Masker:
    def __init__(self, store: Store) -> None:
        events = list(store.ledger.read(kinds=[LinesWithheld.KIND, ValueBanned.KIND]))
        self._store = store
        withheld = [event.body for event in events if isinstance(event.body, LinesWithheld)]
        self._withheld = {body.salt: frozenset(body.lines) for body in withheld}
        self._lengths = {length for body in withheld for length, _ in body.lines}
        rules = (__version__, store.settings.redaction, [e.id for e in events if e.body])
        self.fingerprint = hashlib.sha256(msgspec.msgpack.encode(rules)).hexdigest()[:16]
        """An index that was made under another must read its files again."""

    def masked(self, text: str) -> str:
        """Secrets go first, since an erased line may be the one that shows the next to be one."""
        redacted = self._redactor.redact(text)
        if not self._lengths:
            return redacted
        lines = zip(text.split("\n"), redacted.split("\n"), strict=True)
        return "\n".join(ERASED if self.is_withheld(line) else shown for line, shown in lines)

    def is_withheld(self, line: str) -> bool:
        line = line.strip()
        return len(line) in self._lengths and any(
            _known_by(salt, line) in lines for salt, lines in self._withheld.items()
        )

    @cached_property
    def _redactor(self) -> "Redactor":
        return self._store.fresh_redactor()


def withholding(lines: Iterable[str]) -> LinesWithheld:
    salt = os.urandom(16)
    return LinesWithheld(salt=salt, lines=tuple({_known_by(salt, line.strip()) for line in lines}))


def _known_by(salt: bytes, line: str) -> tuple[int, bytes]:
    """Four bytes tell a line from others of its length, and are too few to confirm a guess."""
    return len(line), hashlib.blake2b(line.encode(), salt=salt, digest_size=4).digest()
