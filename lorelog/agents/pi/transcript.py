"""Reads pi's session files, from the unversioned ones of 2025 to format 3."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.files import expanded
from ledger.kinds import Notice, Reply
from lorelog.agents import templates
from lorelog.agents.decoding import UNKNOWN_RECORD
from lorelog.agents.harness_text import Words, slash_command, words_in
from lorelog.agents.homes import home_of
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_BOOKKEEPING = ("context_edit", "custom", "custom_message", "label", "session_info", "usage")
_TOOLS = ToolKinds(shells=("bash", "powershell"), editors=("edit", "write"))
_EXPANDED = re.compile(r'\A\s*(?:<(skill|file) name="[^\n]*>.*?</\1>\s*)+', re.DOTALL)
_SKILL = re.compile(r'\s*<skill name="([^"\n]+)"')
_INTERRUPTED = ("Command aborted", "Operation aborted")
_BRANCH_SUMMARY = "The user explored a different conversation branch"


class PiBlock(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: msgspec.Raw = msgspec.Raw(b"{}")


class PiMessage(msgspec.Struct, rename="camel", gc=False):
    role: str
    content: str | list[PiBlock] | None = None
    tool_call_id: str = ""
    is_error: bool = False


class PiLine(msgspec.Struct, gc=False):
    type: str
    id: str = ""
    timestamp: str = ""
    cwd: str = ""
    summary: str = ""
    message: PiMessage | None = None
    custom_type: str = msgspec.field(default="", name="customType")


class Command(msgspec.Struct, gc=False):
    """The typed command, which lorelog's extension logs before the command's expansion."""

    data: str


_LINE = msgspec.json.Decoder(PiLine)
_COMMAND = msgspec.json.Decoder(Command)


class PiParser(Parser):
    """Parses a pi session. Every branch of its tree is read, in the order of writing."""

    def start(self, memo: bytes) -> None:
        self._entries = int(memo or 0)
        self._command = ""

    @property
    def is_waiting(self) -> bool:
        return bool(self.open_calls or self._command)

    @property
    def memo(self) -> bytes:
        return b"%d" % self._entries

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        self._entries += 1
        # A fork keeps an entry's ID and time. The ID alone is too short to be the only one.
        id = entry.id or str(self._entries)
        key, at = f"{id}/{entry.timestamp}", times.parse(entry.timestamp)
        if entry.type == "session":
            cwd = entry.cwd or self.context.cwd
            self.set_context(session=entry.id or self.context.session, cwd=cwd, start=cwd)
        elif entry.type in ("compaction", "branch_summary"):
            return self.message_records(Notice, id, key, at, entry.summary)
        elif entry.type == "message" and entry.message:
            return self._from_message(entry.message, id, key, at)
        elif entry.type == "custom" and entry.custom_type == "lorelog-command":
            self._command = parse(_COMMAND, line).data
        elif entry.type not in _BOOKKEEPING and not entry.type.endswith("_change"):
            raise UnreadableRecord(UNKNOWN_RECORD)
        return ()

    def _from_message(
        self, message: PiMessage, id: str, key: str, at: int | None
    ) -> list[TranscriptRecord]:
        content = message.content
        blocks = [PiBlock("text", content)] if isinstance(content, str) else content or []
        text = "\n".join([block.text for block in blocks if block.type == "text"]).strip()
        if message.role == "user":
            words = words_in(self._command) if self._command else unwrap(text, self.context.cwd)
            self._command = ""
            return self.abandon_calls() + self.user_records(words, id, key, at)
        if message.role == "toolResult":
            failed = None if message.is_error and text.endswith(_INTERRUPTED) else message.is_error
            return self.close_call(message.tool_call_id, text, failed)
        if message.role != "assistant":
            return []
        records = self.message_records(Reply, id, key, at, text)
        for number, block in enumerate(blocks):
            if block.type == "toolCall":
                call = _TOOLS.call(block.name, bytes(block.arguments))
                records += self.open_call(block.id, f"{key}/{number}", at, call)
        return records


def unwrap(message: str, cwd: str) -> Words:
    """Recover what the user typed from a prompt that pi expanded with a skill, file or template."""
    text = _EXPANDED.sub("", message).strip()
    if skill := _SKILL.match(message):
        return slash_command(f"skill:{skill[1]}", text)
    folders = [home_of("pi", os.environ), *([Path(cwd) / ".pi"] if cwd else [])]
    known = (each for folder in folders for each in templates.in_folder(folder / "prompts"))
    return templates.command_in(text, known) or words_in(text)


def _history(environment: Mapping[str, str]) -> list[Path]:
    home = home_of("pi", environment)
    return [expanded(environment.get("PI_CODING_AGENT_SESSION_DIR") or home / "sessions")]


FORMAT = Format(
    parser=PiParser,
    history=_history,
    unwrap=unwrap,
    is_summary=lambda notice: not notice.startswith(_BRANCH_SUMMARY),
    resume=("pi", "--session"),
    session_variable="PI_SESSION_ID",
)
