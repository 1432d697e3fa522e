"""Finds the moment to ask a session's own model to put a quoted habit into a rule.

That moment is when the person says it yet again, since the model then has the context.
"""

from collections.abc import Sequence

from lorelog.recall.note_ranking import Note
from lorelog.text import remarks
from projections.memory_queries import Memory

VIA = "suggestion"

_LONGEST_PROMPT = 2_000


def habits(notes: Sequence[Note]) -> list[Memory]:
    """The quotations that the rules have met in more than one session."""
    return [note.memory for note in notes if note.memory.is_quotation and note.sessions > 1]


def repeated_in(prompt: str, habits: Sequence[Memory]) -> Memory | None:
    if not habits or len(prompt) > _LONGEST_PROMPT:
        return None
    known = {remarks.key_of(habit.title): habit for habit in habits}
    found = (remarks.closest(remark.key, known) for remark in remarks.remarks_in(prompt))
    return next((known[key] for key in found if key), None)
