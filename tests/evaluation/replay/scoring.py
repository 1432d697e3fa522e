"""Scores what the agent was told, and what was kept, against a project's labels."""

import math
from collections import Counter
from typing import NamedTuple

LONGEST_NOTE = 700
"""Of a longer line or memory, only this much can state a fact."""


class Told(NamedTuple):
    """What a hook put before the model, at a line of a session."""

    session: int
    line: int
    event: str
    text: str


def states(text, fact):
    """Whether the text holds a string from each of the fact's groups of keys."""
    text = text[:LONGEST_NOTE].lower()
    return all(any(key.lower() in text for key in group) for group in fact["keys"])


def score(told, memories, facts, needs):
    """The counts for one project, which add up over several."""
    counts = Counter(
        sessions=len({each.session for each in told}),
        bytes=sum(len(each.text.encode()) for each in told),
    )
    return counts + _kept(memories, facts) + _helped(told, facts, needs) + _outdated(told, facts)


def figures(counts):
    def share(part, whole):
        return round(counts[part] / max(1, counts[whole]), 3)

    return {
        "helped": share("helped", "needs"),
        "kept": share("kept", "musts"),
        "precision": share("labelled", "memories"),
        "noise": share("broken", "silent"),
        "outdated": share("ended", "stated"),
        "bytes": round(share("bytes", "sessions")),
        "memories": counts["memories"],
        "musts": counts["musts"],
        "needs": counts["needs"],
    }


def _kept(memories, facts):
    counts = Counter()
    memories = [memory for memory in memories if memory["kind"] != "summary"]
    texts = [f"{memory['title']} {memory['body']}" for memory in memories]
    for fact in facts:
        if fact["worth"] == "must":
            counts.update(musts=1, kept=any(states(text, fact) for text in texts))
    for memory, text in zip(memories, texts, strict=True):
        if memory.get("state", "current") == "current":
            counts.update(memories=1, labelled=any(states(text, fact) for fact in facts))
    return counts


def _helped(told, facts, needs):
    """A need is met by anything that its session was told before the next prompt."""
    counts, by_id = Counter(), {fact["id"]: fact for fact in facts}
    starts = sorted(_place(label["at"]) for label in needs)
    answered = {(t.session, t.line) for t in told if t.event == "UserPromptSubmit" and t.text}
    for label in needs:
        session, line = _place(label["at"])
        end = next((at for other, at in starts if other == session and at > line), math.inf)
        heard = "\n".join(t.text for t in told if t.session == session and t.line < end).split("\n")
        for id in label.get("needs", []):
            counts.update(needs=1, helped=any(states(note, by_id[id]) for note in heard))
        if label.keys() == {"at"}:
            counts.update(silent=1, broken=(session, line) in answered)
    return counts


def _outdated(told, facts):
    counts = Counter()
    for each in told:
        for note in each.text.split("\n"):
            if ends := [fact["ends"] for fact in facts if states(note, fact)]:
                ended = all(end and _place(end)[0] < each.session for end in ends)
                counts.update(stated=1, ended=ended)
    return counts


def _place(at):
    """The session and the line in `SESSION:LINE`."""
    return tuple(map(int, at.split(":")))
