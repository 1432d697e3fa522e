"""The requests and errors in which notes arose, so that a note can come back when one returns.

Most prompts that need a note share no word with it: "commit this" needs the note on quoting paths.
Situations are read from the captures that a note cites, so they go when those do.
"""

from collections.abc import Iterator, Sequence

from rapidfuzz import fuzz, process

from ledger.event import Event
from ledger.kinds import MemorySaved, MemorySeen, Prompt, ToolUse
from ledger.store import Ledger
from lorelog.shell.error_lines import error_key
from lorelog.shell.outcomes import error_of
from lorelog.text.remarks import key_of
from projections import session_queries, sightings
from projections.index import Index
from projections.memory_queries import Memory

_SAME_REQUEST = 85
_LONGEST_REQUEST = 120
_MOST_SOURCES = 12


class Situations:
    """Looks up notes by the request or the error from which they arose."""

    def __init__(self, index: Index, ledger: Ledger, notes: Sequence[Memory]) -> None:
        """Index the notes, which are given best first and are returned in the same order."""
        self._requests: dict[str, list[str]] = {}
        self._errors: dict[str, list[str]] = {}
        for memory in notes:
            cited = _cited_by(index, ledger, memory)
            uses = (event.body for event in cited if isinstance(event.body, ToolUse))
            for error in {error_key(error_of(use)) for use in uses} - {""}:
                self._errors.setdefault(error, []).append(memory.id)
            for request in {key_of(text) for text in _requests_before(index, ledger, cited)} - {""}:
                self._requests.setdefault(request, []).append(memory.id)

    def of_request(self, prompt: str) -> list[str]:
        """The IDs of the notes that arose from a request nearly like this one."""
        if len(prompt) > _LONGEST_REQUEST or not (key := key_of(prompt)):
            return []
        alike = process.extract(
            key, [*self._requests], scorer=fuzz.ratio, score_cutoff=_SAME_REQUEST
        )
        return [id for request, _, _ in alike for id in self._requests[request]]

    def of_error(self, error: str) -> list[str]:
        return self._errors.get(error_key(error), [])


def _cited_by(index: Index, ledger: Ledger, memory: Memory) -> list[Event]:
    """The latest captures that a memory, or a sighting of it, cites."""
    positions = [memory.position, *sightings.positions_of(index, memory.id)]
    bodies = (event.body for event in ledger.at(positions))
    ids = [
        id for body in bodies if isinstance(body, MemorySaved | MemorySeen) for id in body.sources
    ]
    return [*ledger.with_ids(ids[-_MOST_SOURCES:])] if ids else []


def _requests_before(index: Index, ledger: Ledger, cited: Sequence[Event]) -> Iterator[str]:
    """The short prompts that opened the turns of these captures."""
    positions = {session_queries.prompt_before(index, event.position) for event in cited}
    for event in ledger.at([*filter(None, positions)]):
        if isinstance(event.body, Prompt) and len(event.body.text) <= _LONGEST_REQUEST:
            yield event.body.text
