"""Detects that the user has repeated a habit, so that the agent can be asked to save a rule.

The agent is asked at that moment because its model then has the context.
"""

from collections.abc import Sequence

from lorelog.recall.note_ranking import Note
from projections.memory_queries import Memory

VIA = "suggestion"

_LONGEST_PROMPT = 2_000


def habits(notes: Sequence[Note]) -> list[Memory]:
    """Return the notes that quote the user and were seen in more than one session."""
    return [note.memory for note in notes if note.memory.is_quotation and note.sessions > 1]


def repeated_in(prompt: str, habits: Sequence[Memory]) -> Memory | None:
    if not habits or len(prompt) > _LONGEST_PROMPT:
        return None
    from lorelog.text import remarks  # A frame need not wait for its patterns.

    known = {remarks.key_of(habit.title): habit for habit in habits}
    found = (remarks.closest(remark.key, known) for remark in remarks.remarks_in(prompt))
    return next((known[key] for key in found if key), None)
