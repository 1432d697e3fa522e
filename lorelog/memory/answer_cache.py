"""Caches checksums of the answers that memories give, for the wiki's search for contradictions.

Parsing every memory of a large store takes many seconds, and a saved memory never changes. The
cache is in `state.db`. It is made from users' text, so each erasure clears it.
"""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from ledger.errors import StorageError
from ledger.kinds import Erased
from lorelog import __version__
from lorelog.store import Store
from projections.memory_queries import Memory

_MILESTONE = "answer checksums"
_FEWEST_TO_SAVE = 200  # Fewer memories are parsed again in a moment.


class _Saved(msgspec.Struct):
    version: str = __version__
    """Another version may parse the same text differently."""
    checksums: dict[bytes, bytes] = {}
    """Keyed by the start of the ID of the event that saved the memory."""


class AnswerCache:
    def __init__(self, store: Store, compute: Callable[[Memory], bytes]) -> None:
        self._store, self._compute = store, compute
        self._erasures = store.ledger.count(Erased.KIND)
        store.index.refresh()  # It may still hold what the last of those erased.
        self._checksums = _load(store)
        self._loaded = len(self._checksums)

    def checksums_of(self, memory: Memory) -> bytes:
        if (key := memory.event[:8]) not in self._checksums:
            self._checksums[key] = self._compute(memory)
        return self._checksums[key]

    def save(self) -> None:
        """Store the checksums, unless something was erased meanwhile or the disk is full."""
        if len(self._checksums) - self._loaded < _FEWEST_TO_SAVE:
            return
        with suppress(StorageError), self._store.ledger.lock:
            if self._store.ledger.count(Erased.KIND) == self._erasures:
                packed = msgspec.msgpack.encode(_Saved(checksums=self._checksums))
                self._store.state.set_milestone(_MILESTONE, packed)


def clear(store: Store) -> None:
    """Delete the checksums. The caller holds the ledger's lock."""
    store.state.execute("DELETE FROM milestones WHERE name = ?", (_MILESTONE,))


def _load(store: Store) -> dict[bytes, bytes]:
    try:
        saved = msgspec.msgpack.decode(store.state.milestone(_MILESTONE) or b"", type=_Saved)
    except msgspec.DecodeError:
        return {}
    return saved.checksums if saved.version == __version__ else {}
