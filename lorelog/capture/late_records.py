"""Decides whether to store records that an earlier parser missed, from their neighbours' fate.

An erasure, retention and a pause bar a record by its key. A record that was missed has no such key,
and would come back with the next import.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from ledger.event import Event, now
from ledger.kinds import Erased, Withheld
from ledger.store import Ledger
from lorelog.text.times import SECOND

_RECENT = 600 * SECOND


class RecordPlace(NamedTuple):
    """A record's transcript, key and time, which `LateRecords` judges it by."""

    path: str
    source: bytes
    at: int
    may_be_late: bool
    derived_from: tuple[bytes, ...]


class LateRecords:
    def __init__(
        self, ledger: Ledger, places: Sequence[RecordPlace], taken: Collection[bytes]
    ) -> None:
        """Judge `places`, which are in transcript order. `taken` holds the stored source keys."""
        self._ledger = ledger
        self.barred: set[bytes] = set()
        self.old: set[bytes] = set()
        """The keys of late records in a part of a session that was read before, so are history."""
        before, after = _neighbours(places, taken), _neighbours(places[::-1], taken)
        late = [place for place in places if place.source in before]
        wanted = {*before.values(), *after.values()}
        wanted.update(source for place in late for source in place.derived_from)
        known = {event.header.source: event for event in ledger.with_sources(wanted)}
        erased = self._last_erasures([place for place in places if place.source in taken])
        for place in late:
            previous, following = known.get(before[place.source]), known.get(after[place.source])
            if place.derived_from:
                is_barred = any(_is_gone(known.get(source)) for source in place.derived_from)
            else:
                # An erased text may have been typed here, and repeated anywhere in the session.
                is_barred = place.at <= erased.get(place.path, -1)
                is_barred = is_barred or _is_gone(following) or self._went_after(previous, place.at)
            if is_barred:
                self.barred.add(place.source)
            elif following or (previous and now() - place.at > _RECENT):
                self.old.add(place.source)

    def _went_after(self, event: Event | None, at: int) -> bool:
        """Whether an event was erased or withheld at or after `at`. Later records are wanted."""
        if event is None or not _is_gone(event):
            return False
        erasure = None if event.body else self._erasures.get(event.id)
        return at <= (erasure or event).header.at

    def _last_erasures(self, stored: Sequence[RecordPlace]) -> dict[str, int]:
        """Return, for each transcript, when the user last erased any of these records."""
        if not (stored and self._ledger.count(Erased.KIND)):
            return {}
        paths, times = {place.source: place.path for place in stored}, dict[str, int]()
        for event in self._ledger.with_sources(paths):
            erasure = None if event.body else self._erasures.get(event.id)
            if erasure and isinstance(erasure.body, Erased) and not erasure.body.retention:
                path = paths[event.header.source or b""]
                times[path] = max(times.get(path, 0), erasure.header.at)
        return times

    @cached_property
    def _erasures(self) -> dict[bytes, Event]:
        """The erasure events, by the IDs of the events that they erased."""
        erasures = self._ledger.read(kinds=[Erased.KIND])
        return {id: e for e in erasures if isinstance(e.body, Erased) for id in e.body.ids}


def _neighbours(places: Sequence[RecordPlace], taken: Collection[bytes]) -> dict[bytes, bytes]:
    """Map each new, possibly late record to the last one before it that any parser would give."""
    found, path, last = {}, "", b""
    for place in places:
        if place.path != path:
            path, last = place.path, b""
        if place.may_be_late and place.source not in taken:
            found[place.source] = last
        else:
            last = place.source
    return found


def _is_gone(event: Event | None) -> bool:
    return event is not None and (event.body is None or isinstance(event.body, Withheld))
