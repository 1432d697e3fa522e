"""Reads Cursor's sessions from transcripts, from the editor's database, and from hooks.

The three share no IDs. So a record's key is made of its text and of how often that has come up in
the session, and whichever source gives it first is the one that is stored.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Capture, Prompt, Reply, ToolUse
from lorelog.agents.cursor.dialect import shell_outcome
from lorelog.agents.cursor.history import DATABASE, History
from lorelog.agents.decoding import UNKNOWN_RECORD, try_parse
from lorelog.agents.editors import user_folder
from lorelog.agents.harness_text import Words, words_in
from lorelog.agents.hook_call import LONGEST_FIELD, HookCall
from lorelog.agents.sqlite_storage import SessionHeader
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, ToolCall, TranscriptContext, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_TOOLS = ToolKinds(
    shells=("Shell", "run_terminal_cmd", "run_terminal_command_v2"),
    editors=("Write", "StrReplace", "ApplyPatch", "write", "search_replace", "edit_file_v2"),
)


class CursorBlock(msgspec.Struct, gc=False):
    type: str
    text: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")


class CursorMessage(msgspec.Struct, gc=False):
    content: list[CursorBlock] = []


class CursorTool(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    raw_args: str = ""
    params: str = ""
    result: str = ""
    status: str = ""


class CursorLine(msgspec.Struct, rename="camel", gc=False):
    """A transcript's line, which has a `role`, or a database's header or bubble."""

    role: str = ""
    message: CursorMessage = msgspec.field(default_factory=CursorMessage)
    header: SessionHeader | None = None
    type: str | int = ""
    text: str = ""
    created_at: str | int = ""
    tool_former_data: CursorTool | None = None


class McpCall(msgspec.Struct, rename="camel"):
    server: str
    tool_name: str


_LINE = msgspec.json.Decoder(CursorLine)


class CursorParser(Parser):
    def start(self, memo: bytes) -> None:
        self._seen = Counter[str](msgspec.msgpack.decode(memo) if memo else {})

    @property
    def memo(self) -> bytes:
        return msgspec.msgpack.encode(dict(self._seen))

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        at = times.parse(entry.created_at) if entry.created_at else None
        text = "\n".join(block.text for block in entry.message.content if block.text).strip()
        if entry.header:
            self.context = entry.header.context
            return ()
        if entry.role == "user" or entry.type == 1:
            words = unwrap(text) if entry.role else words_in(entry.text)
            key = self._key(Prompt, words.typed)
            return self.user_records(words, key, key, at)
        if not (entry.role or entry.type):
            raise UnreadableRecord(UNKNOWN_RECORD)
        key = self._key(Reply, text := text or entry.text.strip())
        records = self.message_records(Reply, key, key, at, text)
        for used in (block for block in entry.message.content if block.type == "tool_use"):
            records.append(self._use(_call(used.name, bytes(used.input)), at, "", None))
        if (tool := entry.tool_former_data) and tool.name:
            output, failed = shell_outcome(tool.result)
            outcome = {"completed": failed, "error": True}.get(tool.status)
            call = _call(tool.name, (tool.raw_args or tool.params).encode())
            records.append(self._use(call, at, output, outcome))
        return records

    def _use(
        self, call: ToolCall, at: int | None, text: str, failed: bool | None
    ) -> TranscriptRecord:
        # The stores name other tools and their arguments differently, so those are only counted.
        key = self._key(ToolUse, call.command)
        return self.tool_record(key, key, at, call, text, failed)

    def _key(self, kind: type[Capture], text: str) -> str:
        stem = _stem(self.context, kind, text)
        self._seen[stem] += 1
        return f"{stem}/{self._seen[stem]}"


def told_by(call: HookCall) -> TranscriptRecord | None:
    """The record of a hook's prompt or command. Its key lacks the count, which the caller adds."""
    context = TranscriptContext(call.session, call.cwd)
    if max(len(call.prompt), len(call.command)) > LONGEST_FIELD:  # The hook has cut it.
        return None
    if call.tool == "Bash" and call.command:
        stem, shell = _stem(context, ToolUse, call.command), ToolCall("Shell", call.command)
        output = call.output.strip()
        return TranscriptRecord(ToolUse, stem, stem, None, context, output, "", shell, call.failed)
    words = words_in(call.prompt)
    stem = _stem(context, Prompt, words.typed)
    record = TranscriptRecord(Prompt, stem, stem, None, context, words.typed, via=words.via)
    return record if words.typed else None


def unwrap(message: str) -> Words:
    """Whatever stands outside `<user_query>` is Cursor's own."""
    return words_in(message.partition("<user_query>")[2].rpartition("</user_query>")[0])


def _call(name: str, arguments: bytes) -> ToolCall:
    if server := try_parse(McpCall, arguments):
        name = f"mcp__{server.server}__{server.tool_name}"
    return _TOOLS.call(name, arguments)


def _stem(context: TranscriptContext, kind: type[Capture], text: str) -> str:
    """A hash of a record's session and text. It is short, so that it cannot confirm a guess."""
    digest = hashlib.sha256(f"{kind.KIND}\0{text.strip()}".encode(errors="replace")).hexdigest()
    return f"{context.subagent or context.session}/{digest[:6]}"


def _history(environment: Mapping[str, str]) -> list[Path]:
    database = user_folder("Cursor", environment) / "globalStorage" / DATABASE
    return [database, *sorted(Path.home().glob(".cursor/projects/*/agent-transcripts"))]


FORMAT = Format(
    parser=CursorParser,
    storage=History(),
    history=_history,
    told_by=told_by,
    resume=("cursor-agent", "--resume"),
)
