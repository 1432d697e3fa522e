"""Old sessions go to a model only once the user has seen how much that is, and agreed."""

from collections.abc import Iterable, Sequence
from math import ceil

import msgspec

from ledger.database import pages
from ledger.event import Draft
from ledger.kinds import Capture, ExtractionAgreed, ToolUse
from lorelog.extract.chunks import MOST_EVENTS
from lorelog.store import Store
from projections.extraction import Stretch, captures_in
from projections.session_queries import Session

_FRAME_OF_AN_EVENT = 50
_FRAME_OF_A_REQUEST = 4_000
_BYTES_IN_A_TOKEN = 3.5


class Size(msgspec.Struct, frozen=True):
    """Earlier memories come on top, up to 32 KiB for each request."""

    sessions: int
    events: int
    bytes: int
    requests: int

    @property
    def tokens(self) -> int:
        return int(self.bytes / _BYTES_IN_A_TOKEN)


def size_of(store: Store, stretches: Iterable[tuple[Session, Stretch]]) -> Size:
    settings, sizes = store.settings, []
    limit = settings.extract.request_target_bytes
    if settings.provider.kind == "openai":
        limit = min(limit, settings.provider.openai.context_bytes)
    for session, stretch in stretches:
        positions = captures_in(store.index, session.key, stretch)
        bodies = (event.body for page in pages(positions, 500) for event in store.ledger.at(page))
        each = [_bytes_of(body) for body in bodies if isinstance(body, Capture)]
        size = sum(each)
        requests = max(ceil(size / (limit - _FRAME_OF_A_REQUEST)), ceil(len(each) / MOST_EVENTS))
        sizes.append((1, len(each), size + requests * _FRAME_OF_A_REQUEST, requests))
    return Size(*map(sum, zip((0, 0, 0, 0), *sizes, strict=True)))


def agree(store: Store, sessions: Sequence[Session], destination: str, *, again: bool) -> None:
    """It covers what each session holds now, and that destination alone."""
    words = (
        ExtractionAgreed(
            agent=session.agent,
            session=session.id,
            project=session.project,
            through=session.last_position,
            destination=destination,
            again=again,
        )
        for session in sessions
    )
    store.append([Draft(word) for word in words])


def _bytes_of(capture: Capture) -> int:
    call = capture.command or capture.arguments if isinstance(capture, ToolUse) else ""
    return len(msgspec.json.encode(call + capture.text)) + _FRAME_OF_AN_EVENT
