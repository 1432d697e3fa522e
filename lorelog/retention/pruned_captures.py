"""Destroys the text of old captures, and records the remnants that the ledger keeps of them."""

from collections.abc import Sequence

from ledger.event import Draft, Event
from ledger.kinds import Capture, Prompt, Pruned, Remnant
from ledger.store import Ledger
from lorelog.memory.share_review import asks_for_privacy


def prune(ledger: Ledger, events: Sequence[Event]) -> list[Event]:
    """Destroy these captures' bodies, and nothing that was drawn from them, in one commit."""
    sessions: dict[tuple[str, str, str], list[tuple[Event, Capture]]] = {}
    for event in events:
        if isinstance(body := event.body, Capture):
            sessions.setdefault((body.project, body.agent, body.session), []).append((event, body))
    ids = [event.id for captures in sessions.values() for event, _ in captures]
    notes = [Draft(_note_of(captures)) for captures in sessions.values()]
    return ledger.erase(ids, notes, retention=True) if ids else []


def _note_of(captures: Sequence[tuple[Event, Capture]]) -> Pruned:
    first = captures[0][1]
    return Pruned(
        agent=first.agent,
        session=first.session,
        project=first.project,
        cwd=first.cwd,
        remnants=tuple(
            Remnant(
                event.position, event.header.at, body.KIND, body.speaker, body.subagent, body.turn
            )
            for event, body in captures
        ),
        confided=any(isinstance(c, Prompt) and asks_for_privacy(c.text) for _, c in captures),
    )
