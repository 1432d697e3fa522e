"""Tracks the prompts that the user types while Claude Code is busy (`queue-operation` lines).

The words come again as a `user` record if the turn ends first, and in newer versions as an
attachment if it does not. Those have IDs, so the queue gives only the words that neither repeats.
"""

import msgspec

from ledger.kinds import Prompt
from lorelog.agents.harness_text import Words
from lorelog.agents.transcript import TranscriptContext, TranscriptRecord

_MOST_WAITING = 64


class _Entry(msgspec.Struct, gc=False):
    record: TranscriptRecord
    state: str = "queued"
    """Later `dequeued` (a record should follow), or `removed` into the turn and then `given`."""
    removed_at: int = 0


class ClaudeQueue:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._has_dequeued = False

    def __bool__(self) -> bool:
        return bool(self._entries)

    def enqueue(self, words: Words, at: int, context: TranscriptContext) -> None:
        same_time = sum(entry.record.at == at for entry in self._entries)
        # The key leaves out the session, since a fork's copy has another.
        key = f"queued/{at}/{len(words.typed)}/{same_time}"
        record = TranscriptRecord(
            Prompt, key, key, at, context, words.typed, via=words.via or "queued"
        )
        self._entries = [*self._entries[-_MOST_WAITING:], _Entry(record)]

    def dequeue(self) -> None:
        self._has_dequeued = bool(self._entries)
        for entry in self._in("queued")[:1]:
            entry.state = "dequeued"

    def remove(self, text: str | None, at: int) -> None:
        """Mark a waiting prompt as removed from the queue into the running turn.

        Older versions give no `text`. Plain prompts are then taken before slash commands.
        """
        waiting = self._in("queued", "dequeued")
        waiting.sort(key=lambda entry: (entry.state != "queued", entry.record.via == "slash"))
        for entry in [each for each in waiting if text in (None, each.record.text)][:1]:
            entry.state, entry.removed_at = "removed", at

    def withdraw(self, text: str | None) -> None:
        """Drop a prompt that the user took back to edit or discard. The agent never saw it."""
        for entry in self._in("queued", "dequeued"):
            if text in (None, entry.record.text):
                self._entries.remove(entry)

    def attached(self, text: str) -> bool:
        """Drop the entry that an attachment or notice repeats. True if it was recorded."""
        entry = self._find(text)
        if entry:
            self._entries.remove(entry)
        return entry is not None and entry.state == "given"

    def prompted(self, text: str) -> tuple[list[TranscriptRecord], bool]:
        """Take a prompt. Return the queued prompts now due, and whether it was recorded."""
        entry, has_dequeued = self._find(text), self._has_dequeued
        if entry and (entry.state != "given" or has_dequeued):
            self._entries.remove(entry)
            self._has_dequeued = bool(self._entries)
            return [], entry.state == "given"
        # One record may join several entries. Whatever else still waits will get no record.
        unrepeated = self._in("removed") if has_dequeued else self._in("removed", "queued")
        self._entries, self._has_dequeued = [], False
        lines = f"\n{text}\n"
        return [e.record for e in unrepeated if f"\n{e.record.text}\n" not in lines], False

    def replied(self, at: int | None) -> list[TranscriptRecord]:
        """Return the prompts removed before this reply, for which no attachment will come.

        The queue's lines are written ahead of the messages, so only their times tell the order.
        """
        due = [entry for entry in self._in("removed") if at is None or at >= entry.removed_at]
        for entry in due:
            entry.state = "given"
        return [entry.record for entry in due]

    def _in(self, *states: str) -> list[_Entry]:
        return [entry for entry in self._entries if entry.state in states]

    def _find(self, text: str) -> _Entry | None:
        same = (entry for entry in self._entries if entry.record.text == text)
        return min(same, key=lambda entry: entry.state == "given", default=None)
