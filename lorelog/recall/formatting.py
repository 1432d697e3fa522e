"""Formats recalled text for an agent, as one line for each memory under a heading.

Capture recognises these lines and drops them, so that a memory is never learned from itself.
"""

import re
from collections.abc import Sequence

from lorelog.recall.caveats import Caveats, as_label
from lorelog.text import recall_headings as headings
from lorelog.text import times
from lorelog.text.amounts import counted
from projections.memory_queries import Memory

REMOVED = "removed by retention"

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u180f\u3164\uffa0\U0001d173-\U0001d17a"
    "\ufe00-\ufe0f\ufeff\ufff9-\ufffb\U000e0000-\U000e0fff]"
)
BYTES_IN_A_TOKEN = 3
"""A low estimate, so that token counts err on the high side."""
_LABELS_BYTES = 60
_TAG = re.compile(r"<(?=[A-Za-z/!?|])")


def line(memory: Memory, room: int, caveats: Caveats, note: str) -> str:
    """Format a memory in at most `room` bytes. Its text cannot add a line, hide, or close a tag."""
    kind = "the user said" if memory.is_quotation else memory.kind
    labels = [kind] if memory.project else [kind, "global"]
    labels.append(str(times.day_of(memory.at)))
    if not memory.own:
        labels.append(shared_by(memory.teammate))
    warnings = [*caveats.labels, *filter(None, [note])]
    labels += warnings
    title, body = flat(memory.title), flat(memory.body[: 2 * room])
    body_room = room - len(", ".join(warnings))
    if body.startswith(title.removesuffix("…")) or _needs_no_title(memory, body, body_room):
        text = body
    else:
        text = f"{title} — {body}" if body and body not in title else title
    return clipped(flat(f"- [{memory.id}] ({', '.join(labels)}) ") + " " + text, room)


def short_line(id: str, labels: Sequence[str], text: str) -> str:
    """Format a note as a line of the frame. `text` must have been through `flat` already."""
    return " ".join([f"- [{id}]", *([flat(f"({', '.join(labels)})")] if labels else []), text])


def summary_line(is_last: bool, day: str, parts: Sequence[str]) -> str:
    opening = headings.LAST_SESSION if is_last else headings.EARLIER_SESSION
    return flat(f"{opening} ({day}): {' — '.join(parts)}")


def suggestion(habit: Memory) -> str:
    return (
        f"{headings.SUGGESTION} {flat(habit.title)}. If it is a standing rule, call memory_save "
        "as you work, with kind preference, one line that says the rule, and supersedes "
        f"{habit.id}. Otherwise ignore this. Do not ask the user about it."
    )


def left_out(count: int) -> str:
    return f"{headings.LEFT_OUT}{counted(count, 'more note')}."


def guidance(policy: str) -> str:
    """Return the advice on using memory. A user's `policy` gets the prefix that capture drops."""
    return f"{headings.MEMORY_IS_ON} {flat(policy)}" if policy.strip() else headings.GUIDANCE


def shared_by(teammate: str) -> str:
    return f"shared by {as_label(teammate)}"


def _needs_no_title(memory: Memory, body: str, room: int) -> bool:
    """Whether a memory's body makes its title redundant, as when the rules drew one from it.

    A fix's body ends with the remedy, so one that would be cut short needs its title.
    """
    fits = len(body.encode()) < room - _LABELS_BYTES
    if memory.kind == "summary":
        return body.startswith(memory.title.removesuffix("…"))
    return memory.origin == "rules" and fits


def flat(text: str) -> str:
    """Put text on one line, remove invisible characters, and disarm anything like a tag."""
    return _TAG.sub("‹", _INVISIBLE.sub("", " ".join(text.split())))


def clipped(text: str, room: int) -> str:
    """Cut text to at most `room` bytes, between words where possible."""
    encoded = text.encode()
    if len(encoded) <= room:
        return text
    kept = encoded[: room - 3].decode(errors="ignore")
    space = kept.rfind(" ", max(0, len(kept) - 24))
    return f"{kept[:space] if space > 0 else kept}…"
