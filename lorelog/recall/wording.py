"""How recalled text is put to an agent: one line for each memory, under a heading.

Capture recognises these lines and drops them, so that a memory is never learned from itself.
"""

import re
from collections.abc import Sequence

from lorelog.recall.caveats import NONE, Caveats, as_label
from lorelog.text import times
from lorelog.text.amounts import counted
from lorelog.text.recall_headings import (
    EARLIER_SESSION,
    GUIDANCE,
    LAST_SESSION,
    LEFT_OUT,
    MEMORY_IS_ON,
    SUGGESTION,
)
from projections.memory_queries import Memory

REMOVED = "removed by retention"

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u180f\u3164\uffa0\U0001d173-\U0001d17a"
    "\ufe00-\ufe0f\ufeff\ufff9-\ufffb\U000e0000-\U000e0fff]"
)
BYTES_IN_A_TOKEN = 3
"""It errs towards too many tokens."""
_LABELS_BYTES = 60
_TAG = re.compile(r"<(?=[A-Za-z/!?|])")


def line(memory: Memory, room: int, caveats: Caveats = NONE, note: str = "") -> str:
    """At most `room` bytes. Stored text cannot start another line, hide, or close a tag."""
    kind = "the user said" if memory.is_quotation else memory.kind
    labels = [kind] if memory.project else [kind, "global"]
    labels.append(times.iso(memory.at)[:10])
    if not memory.own:
        labels.append(shared_by(memory.teammate))
    warnings = [*caveats.labels, *filter(None, [note])]
    labels += warnings
    title, body = flat(memory.title), flat(memory.body[: 2 * room])
    if body.startswith(title.removesuffix("…")) or _says_it_all(
        memory, body, room - len(", ".join(warnings))
    ):
        text = body
    else:
        text = f"{title} — {body}" if body and body not in title else title
    return clipped(flat(f"- [{memory.id}] ({', '.join(labels)}) ") + " " + text, room)


def short_line(id: str, labels: Sequence[str], text: str) -> str:
    """A note as the frame lists it. `text` is flat already."""
    return " ".join([f"- [{id}]", *([flat(f"({', '.join(labels)})")] if labels else []), text])


def summary_line(is_last: bool, day: str, parts: Sequence[str]) -> str:
    opening = LAST_SESSION if is_last else EARLIER_SESSION
    return flat(f"{opening} ({day}): {' — '.join(parts)}")


def suggestion(habit: Memory) -> str:
    return (
        f"{SUGGESTION} {flat(habit.title)}. If it is a standing rule, call memory_save as you "
        f"work, with kind preference, one line that says the rule, and supersedes {habit.id}. "
        "Otherwise ignore this. Do not ask the user about it."
    )


def left_out(count: int) -> str:
    return f"{LEFT_OUT}{counted(count, 'more note')}."


def guidance(policy: str) -> str:
    """The user's own policy opens as ours does, so that capture drops it too."""
    return f"{MEMORY_IS_ON} {flat(policy)}" if policy.strip() else GUIDANCE


def shared_by(teammate: str) -> str:
    return f"shared by {as_label(teammate)}"


def _says_it_all(memory: Memory, body: str, room: int) -> bool:
    """The rules draw a note's title from its body, and every word costs the reader.

    A fix's body ends with the remedy, so one that would be cut short needs its title.
    """
    fits = len(body.encode()) < room - _LABELS_BYTES
    if memory.kind == "summary":
        return body.startswith(memory.title.removesuffix("…"))
    return memory.origin == "rules" and fits


def flat(text: str) -> str:
    return _TAG.sub("‹", _INVISIBLE.sub("", " ".join(text.split())))


def clipped(text: str, room: int) -> str:
    """At most `room` bytes, cut between words where one is near."""
    encoded = text.encode()
    if len(encoded) <= room:
        return text
    kept = encoded[: room - 3].decode(errors="ignore")
    space = kept.rfind(" ", max(0, len(kept) - 24))
    return f"{kept[:space] if space > 0 else kept}…"
