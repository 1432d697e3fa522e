"""What every transcript parser gives: the records of a session, in one shape."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.event import source_key
from ledger.kinds import Capture, Notice, Prompt, ToolUse
from lorelog.agents.harness_text import OBSERVER, Words, without_placeholders
from lorelog.agents.storage import Storage

MOST_OPEN_CALLS = 256
PARSER_VERSION = 2
"""Raise it when a parser finds more than before, so that an import reads known files again."""


class TranscriptContext(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What earlier lines said about the later ones. It is kept with the cursor: no users' text."""

    session: str
    cwd: str
    start: str = ""
    """The directory that the session began in."""
    branch: str = ""
    commit: str = ""
    remote: str = ""
    turn: str = ""
    subagent: str = ""
    opened_by: str = ""
    """`OBSERVER` if the first message was another memory tool's, and `user` after any other."""
    party: str = ""
    """Whose model answers, if the transcript tells."""


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    tool: str
    command: str = ""
    arguments: str = ""
    changed: tuple[str, ...] = ()


class TranscriptRecord(msgspec.Struct, gc=False):
    kind: type[Capture]
    id: str
    key: str
    """The same in every copy of this record, and in no other record of this agent."""
    at: int | None
    context: TranscriptContext
    text: str = ""
    speaker: str = ""
    call: ToolCall | None = None
    failed: bool | None = None
    via: str = ""
    about: str = ""
    derived_from: tuple[str, ...] = ()
    """The keys of other records that hold its text, or did under an earlier parser."""


class ToolFeedback(msgspec.Struct, frozen=True, gc=False):
    """A person's words inside a tool's result."""

    text: str
    via: str
    about: str


class Parser:
    """Turns the lines of one file into records, joining each tool call to its result."""

    def __init__(self, context: TranscriptContext, memo: bytes) -> None:
        """`context` and `memo` are those of the parser that stopped where this one starts."""
        self.context = context
        self.open_calls: dict[str, TranscriptRecord] = {}

    @property
    def memo(self) -> bytes:
        """Whatever else this format needs in order to resume."""
        return b""

    @property
    def is_waiting(self) -> bool:
        """Whether it holds text for a later line. No memo may, so those lines are read again."""
        return bool(self.open_calls)

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        """The records that this line completes. Raises `Unreadable` if it cannot be used."""
        raise NotImplementedError

    def note(self, **facts: str) -> None:
        self.context = msgspec.structs.replace(self.context, **facts)

    def said(
        self, kind: type[Capture], id: str, key: str, at: int | None, text: str
    ) -> list[TranscriptRecord]:
        return [TranscriptRecord(kind, id, key, at, self.context, text)] if text else []

    def heard(self, words: Words, id: str, key: str, at: int | None) -> list[TranscriptRecord]:
        """The records of a message in the user's place. A subagent's user is another agent."""
        if not (words.typed or words.notice):
            return []
        if not self.context.opened_by:
            self.note(opened_by=OBSERVER if words.speaker == OBSERVER else "user")
        if self.context.subagent:
            return self.said(Notice, id, key, at, words.notice or words.typed)
        prompt = TranscriptRecord(Prompt, id, key, at, self.context, words.typed, via=words.via)
        if not words.notice:
            return [prompt]
        notice = TranscriptRecord(Notice, id, key, at, self.context, words.notice, words.speaker)
        prompt.key, prompt.derived_from = f"{key}/typed", (key,)
        return [notice, prompt] if words.typed else [notice]

    def remarked(
        self, use: TranscriptRecord, remarks: Sequence[ToolFeedback], at: int | None
    ) -> list[TranscriptRecord]:
        """The prompts for what a person said in reply to a tool call."""
        records = []
        for number, remark in enumerate(remarks):
            if text := without_placeholders(remark.text):
                record = TranscriptRecord(
                    Prompt, use.id, f"{use.key}/said/{number}", at, self.context, text
                )
                record.via, record.about, record.derived_from = remark.via, remark.about, (use.key,)
                records.append(record)
        return records

    def open_call(
        self, id: str, key: str, at: int | None, call: ToolCall
    ) -> list[TranscriptRecord]:
        abandoned = self.abandon_calls() if len(self.open_calls) >= MOST_OPEN_CALLS else []
        self.open_calls[id] = TranscriptRecord(ToolUse, id, key, at, self.context, call=call)
        return abandoned

    def close_call(self, id: str, output: str, failed: bool | None) -> list[TranscriptRecord]:
        if (record := self.open_calls.pop(id, None)) is None:
            return []
        record.text, record.failed = output, failed
        return [record]

    def abandon_calls(self) -> list[TranscriptRecord]:
        """Calls whose result will never come, as when a new prompt begins."""
        records = list(self.open_calls.values())
        self.open_calls.clear()
        return records


class Format(msgspec.Struct, frozen=True, kw_only=True):
    parser: type[Parser]
    storage: Storage = msgspec.field(default_factory=Storage)
    history: Callable[[Mapping[str, str]], list[Path]] = lambda environment: []
    """The folders or files that hold this agent's sessions."""
    unwrap: Callable[[str, str], Words] = lambda message, cwd: Words(message)
    """Divides a message in the user's place, from a session in this directory, by who wrote it."""
    is_summary: Callable[[str], bool] = lambda notice: False
    """Whether a notice, other than a subagent's, is a compaction's account of what came before."""
    keys_are_global: bool = True
    """False if two projects' files may give unrelated records the same key."""
    resume: tuple[str, ...] = ()
    """The command that reopens a session, less the session's ID."""
    session_variable: str = ""
    """Tells the commands that the agent runs which session they are in."""

    def typed_part(self, prompt: str, cwd: str = "") -> str:
        """What a person typed of a prompt; empty if the harness wrote it all."""
        return self.unwrap(prompt, cwd).typed


def followed_key(project: str, agent: str, session: str, subagent: str = "") -> bytes:
    """Made from the session, since a key outlives erasure and a path may name a client."""
    return source_key(agent, f"followed\0{project}\0{session}\0{subagent}")
