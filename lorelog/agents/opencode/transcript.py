"""Reads OpenCode's messages: in 1.x a message has `parts`, and in 2.x `content`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Notice, Reply, ToolUse
from lorelog.agents import dialogs
from lorelog.agents.opencode.harness_text import command_of, goal_in, unwrap
from lorelog.agents.opencode.tables import OpenCodeTables
from lorelog.agents.sqlite_storage import SessionHeader
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, ToolCall, ToolFeedback, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_BOOKKEEPING = ("idle", "shell", "skill", "synthetic", "system")
_TOOLS = ToolKinds(
    shells=("bash", "shell"), editors=("apply_patch", "edit", "multiedit", "patch", "write")
)
_REASON = (
    "The user rejected permission to use this specific tool call with the following feedback: "
)
_NEVER_RAN = re.compile(r"rejected permission|permission denied:|execution (?:aborted|interrupted)")


class OpenCodeText(msgspec.Struct, gc=False):
    text: str = ""


class Error(msgspec.Struct, gc=False):
    message: str = ""


class OpenCodeMetadata(msgspec.Struct, gc=False):
    exit: object = None
    source: object = None
    lorelog_command: tuple[str, str] | None = None
    """The name and the arguments of the command that a part came from, as our plugin noted."""


class OpenCodeState(msgspec.Struct, gc=False):
    status: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    output: str = ""
    content: list[OpenCodeText] = []
    error: str | Error = ""
    metadata: OpenCodeMetadata | None = None


class OpenCodePart(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""
    synthetic: bool = False
    id: str = ""
    call_id: str = msgspec.field(default="", name="callID")
    name: str = ""
    tool: str = ""
    state: OpenCodeState | None = None
    metadata: OpenCodeMetadata | None = None


class OpenCodeData(msgspec.Struct, gc=False):
    text: str = ""
    content: list[OpenCodePart] = []
    metadata: OpenCodeMetadata | None = None
    summary: object = None
    """Of a compaction: its text in 2.x, and True in 1.x."""


class OpenCodeLine(msgspec.Struct, gc=False):
    header: SessionHeader | None = None
    id: str = ""
    role: str = ""
    at: int = 0
    data: OpenCodeData = msgspec.field(default_factory=OpenCodeData)
    parts: list[OpenCodePart] = []


_LINE = msgspec.json.Decoder(OpenCodeLine)


class OpenCodeParser(Parser):
    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        if entry.header:
            self.context = entry.header.context
            return ()
        id, at, data = entry.id, times.parse(entry.at), entry.data
        parts = entry.parts or data.content
        texts = [part.text for part in parts if part.type == "text" and not part.synthetic]
        text = data.text or "\n".join(texts).strip()
        if entry.role == "user":
            noted = (part.metadata.lorelog_command for part in parts if part.metadata)
            command = next(filter(None, noted), None)
            words = command_of(*command) if command else unwrap(text, self.context.cwd)
            return self.heard(words, id, id, at)
        if entry.role == "synthetic" and data.metadata and data.metadata.source == "goal":
            return self.heard(goal_in(text), id, id, at)
        if entry.role == "compaction" or data.summary is True:
            return self.said(Notice, id, id, at, text or str(data.summary or ""))
        if entry.role == "assistant":
            records = self.said(Reply, id, id, at, text)
            for use in [self._use(id, at, part, part.state) for part in parts if part.state]:
                remarks = _remarks(use.call, use.text, use.failed) if use.call else []
                records += [use, *self.remarked(use, remarks, at)]
            return records
        if entry.role in _BOOKKEEPING or entry.role.endswith("-switched"):
            return ()
        raise UnreadableRecord("a kind of record that this version does not know")

    def _use(
        self, message: str, at: int | None, part: OpenCodePart, state: OpenCodeState
    ) -> TranscriptRecord:
        id = part.call_id or part.id
        call = _TOOLS.call(part.tool or part.name, bytes(state.input))
        output, failed = _outcome(state)
        return TranscriptRecord(
            ToolUse, id, f"{message}/{id}", at, self.context, output, "", call, failed
        )


def _remarks(call: ToolCall, output: str, failed: bool | None) -> list[ToolFeedback]:
    if failed is None and (error := output.removeprefix("Error: ")).startswith(_REASON):
        return [dialogs.rejection(call, error.removeprefix(_REASON))]
    if call.tool != "question" or failed is not False:
        return []
    told = dialogs.told_answers(dialogs.questions_in(call), output)
    answers = ((question, dialogs.unquoted(text)) for question, text in told)
    return [dialogs.answer(question, text) for question, text in answers if text != "Unanswered"]


def _outcome(state: OpenCodeState) -> tuple[str, bool | None]:
    """A command that fails has completed, as far as its tool is concerned."""
    error = state.error if isinstance(state.error, str) else state.error.message
    if state.status == "error":
        return error, None if _NEVER_RAN.search(error) else True
    output = state.output or "\n".join([part.text for part in state.content])
    code = state.metadata.exit if state.metadata else None
    return output, bool(code) if state.status == "completed" else None


def _history(environment: Mapping[str, str]) -> list[Path]:
    data = Path(environment.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"
    named = environment.get("OPENCODE_DB")
    return [data / named] if named else sorted(data.glob("opencode*.db"))


FORMAT = Format(
    parser=OpenCodeParser,
    storage=OpenCodeTables(),
    history=_history,
    unwrap=unwrap,
    is_summary=lambda notice: True,
    resume=("opencode", "--session"),
    session_variable="OPENCODE_SESSION_ID",
)
