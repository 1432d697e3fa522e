"""Defines the base of every transcript parser, and the records that parsers produce."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.event import source_key
from ledger.kinds import Capture, Notice, Prompt, ToolUse
from lorelog.agents.harness_text import OBSERVER, Words, without_placeholders, words_in
from lorelog.agents.hook_call import HookCall
from lorelog.agents.storage import Storage

MOST_OPEN_CALLS = 256
PARSER_VERSION = 2
"""Raise it when a parser finds more than before, so that an import reads known files again."""


class TranscriptContext(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The session facts that earlier lines gave. It is saved with the cursor, so holds no text."""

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
    """The vendor of the model that answers, if the transcript says."""


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    tool: str
    command: str = ""
    arguments: str = ""
    changed: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    """Where a command ran, if the call says. It is not stored."""


class TranscriptRecord(msgspec.Struct, gc=False):
    kind: type[Capture]
    id: str
    key: str
    """An ID that every copy of this record shares, and no other record of this agent has."""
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

    @property
    def tool(self) -> str:
        return self.call.tool if self.call else ""


class ToolFeedback(msgspec.Struct, frozen=True, gc=False):
    """Text that the user gave inside a tool's result: an answer, or a reason for refusing."""

    text: str
    via: str
    about: str


class Parser:
    """Turns the lines of one file into records, joining each tool call to its result."""

    def __init__(self, context: TranscriptContext, memo: bytes) -> None:
        """Start parsing, with the `context` and `memo` of the parser that stopped here."""
        self.context = context
        self.open_calls: dict[str, TranscriptRecord] = {}
        self.start(memo)

    def start(self, memo: bytes) -> None:
        """Set up a parser's own state from a memo, which is empty at the start of a file."""

    @property
    def memo(self) -> bytes:
        """The state, besides `context`, that the parser needs in order to resume."""
        return b""

    @property
    def is_waiting(self) -> bool:
        """Whether text is held for a later line. No memo may hold text, so it is read again."""
        return bool(self.open_calls)

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        """Return the records that a line completes. Raises `UnreadableRecord` for a bad line."""
        raise NotImplementedError

    def set_context(self, **facts: str) -> None:
        self.context = msgspec.structs.replace(self.context, **facts)

    def message_records(
        self, kind: type[Capture], id: str, key: str, at: int | None, text: str
    ) -> list[TranscriptRecord]:
        return [TranscriptRecord(kind, id, key, at, self.context, text)] if text else []

    def user_records(
        self, words: Words, id: str, key: str, at: int | None
    ) -> list[TranscriptRecord]:
        """Return the records of a user-role message. A subagent's is a notice, not a prompt."""
        if not (words.typed or words.notice):
            return []
        if not self.context.opened_by:
            self.set_context(opened_by=OBSERVER if words.speaker == OBSERVER else "user")
        if self.context.subagent:
            return self.message_records(Notice, id, key, at, words.notice or words.typed)
        prompt = TranscriptRecord(Prompt, id, key, at, self.context, words.typed, via=words.via)
        if not words.notice:
            return [prompt]
        notice = TranscriptRecord(Notice, id, key, at, self.context, words.notice, words.speaker)
        prompt.key, prompt.derived_from = f"{key}/typed", (key,)
        return [notice, prompt] if words.typed else [notice]

    def feedback_records(
        self, use: TranscriptRecord, feedback: Sequence[ToolFeedback], at: int | None
    ) -> list[TranscriptRecord]:
        """Return a prompt record for each thing that the user said in reply to a tool call."""
        records = []
        for number, reply in enumerate(feedback):
            if text := without_placeholders(reply.text):
                record = TranscriptRecord(
                    Prompt, use.id, f"{use.key}/said/{number}", at, self.context, text
                )
                record.via, record.about, record.derived_from = reply.via, reply.about, (use.key,)
                records.append(record)
        return records

    def tool_record(
        self, id: str, key: str, at: int | None, call: ToolCall, output: str, failed: bool | None
    ) -> TranscriptRecord:
        return TranscriptRecord(ToolUse, id, key, at, self.context, output, "", call, failed)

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
        """Close and return the open calls, whose results will not come after a new prompt."""
        records = list(self.open_calls.values())
        self.open_calls.clear()
        return records


class Format(msgspec.Struct, frozen=True, kw_only=True):
    parser: type[Parser]
    storage: Storage = msgspec.field(default_factory=Storage)
    history: Callable[[Mapping[str, str]], list[Path]] = lambda environment: []
    """The folders or files that hold this agent's sessions."""
    unwrap: Callable[[str, str], Words] = lambda message, cwd: words_in(message)
    """Splits a user-role message into typed text and notice, given the session's directory."""
    is_summary: Callable[[str], bool] = lambda notice: False
    """Tells whether a notice, other than a subagent's, is the summary from a compaction."""
    told_by: Callable[[HookCall], TranscriptRecord | None] = lambda call: None
    """Gives the record that a hook holds, for an agent whose transcripts lack some."""
    keys_are_global: bool = True
    """False if two projects' files may give unrelated records the same key."""
    resume: tuple[str, ...] = ()
    """The command that reopens a session, less the session's ID."""
    session_variable: str = ""
    """The environment variable that gives the agent's commands their session's ID."""

    def typed_part(self, prompt: str, cwd: str = "") -> str:
        """Return the part of a prompt that the user typed, which may be empty."""
        return self.unwrap(prompt, cwd).typed


def followed_key(project: str, agent: str, session: str, subagent: str = "") -> bytes:
    """Key the event that follows a transcript. It outlives erasure, so it leaves out the path."""
    return source_key(agent, f"followed\0{project}\0{session}\0{subagent}")
