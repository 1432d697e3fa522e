"""Passes the text of one session to another, which receives it with its next prompt."""

from collections.abc import Iterable, Sequence

from ledger.event import Draft, now
from ledger.kinds import SessionHanded
from lorelog.store import Store
from lorelog.store.state import State
from lorelog.text.times import DAY
from projections import handoffs
from projections.index import Index
from projections.session_queries import Session

MOST_TOKENS = 2_500
"""The largest handoff that leaves room for a digest of the usual size."""

_ROOM = 9_900  # Agents cut injected text at 10,000 bytes.
_KEPT_FOR = DAY


def queue_handoff(
    store: Store, parts: Sequence[Session], text: str, project: str, session: str
) -> None:
    """Queue a handoff for a session or, if `session` is empty, for the project's next one."""
    body = SessionHanded(
        agent=parts[0].agent,
        session=parts[0].id,
        projects=tuple(part.project for part in parts),
        text=text,
        to_project=project,
        to_session=session,
    )
    store.append([Draft(body)])


class HandoffDelivery:
    """Gives out each handoff once. It is not thread-safe."""

    def __init__(self, index: Index, state: State) -> None:
        self._index, self._state = index, state
        self._taken: set[bytes] = set()

    def take(self, session: str, projects: Sequence[str]) -> dict[bytes, str]:
        """Claim the handoffs due to a session, by event ID. Those that do not fit stay queued."""
        due: dict[bytes, str] = {}
        for event, text in handoffs.addressed_to(self._index, session, projects, now() - _KEPT_FOR):
            if event not in self._taken and not self._state.milestone(_receipt(event)):
                if not fit_one_prompt(*due.values(), text):
                    break
                due[event] = text
        self._taken.update(due)
        return due

    def take_back(self, events: Iterable[bytes]) -> None:
        """Queue again the handoffs that were claimed but did not reach the agent."""
        self._taken.difference_update(events)


def fit_one_prompt(*texts: str) -> bool:
    """Whether the texts together are small enough to inject with one prompt."""
    return len("\n".join(texts).encode()) <= _ROOM


def note_delivered(state: State, events: Iterable[bytes]) -> None:
    for event in events:
        state.set_milestone(_receipt(event), now())


def _receipt(event: bytes) -> str:
    return f"handed {event.hex()}"
