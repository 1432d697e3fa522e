"""Reads OpenCode's messages: in 1.x a message has `parts`, and in 2.x `content`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Notice, Reply
from lorelog.agents import dialogs
from lorelog.agents.decoding import UNKNOWN_RECORD, TextPart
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
    content: list[TextPart] = []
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
    """Marks a compaction. It is the summary's text in 2.x, and True in 1.x."""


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
            return self.user_records(words, id, id, at)
        if entry.role == "synthetic" and data.metadata and data.metadata.source == "goal":
            return self.user_records(goal_in(text), id, id, at)
        if entry.role == "compaction" or data.summary is True:
            return self.message_records(Notice, id, id, at, text or str(data.summary or ""))
        if entry.role == "assistant":
            records = self.message_records(Reply, id, id, at, text)
            for part in parts:
                if part.state:
                    call_id = part.call_id or part.id
                    call = _TOOLS.call(part.tool or part.name, bytes(part.state.input))
                    output, failed = _outcome(part.state)
                    use = self.tool_record(call_id, f"{id}/{call_id}", at, call, output, failed)
                    feedback = _feedback(call, output, failed)
                    records += [use, *self.feedback_records(use, feedback, at)]
            return records
        if entry.role in _BOOKKEEPING or entry.role.endswith("-switched"):
            return ()
        raise UnreadableRecord(UNKNOWN_RECORD)


def _feedback(call: ToolCall, output: str, failed: bool | None) -> list[ToolFeedback]:
    if failed is None and (error := output.removeprefix("Error: ")).startswith(_REASON):
        return [dialogs.rejection(call, error.removeprefix(_REASON))]
    if call.tool != "question" or failed is not False:
        return []
    told = dialogs.quoted_answers(dialogs.questions_in(call), output)
    answers = ((question, dialogs.unquoted(text)) for question, text in told)
    return [dialogs.answer(question, text) for question, text in answers if text != "Unanswered"]


def _outcome(state: OpenCodeState) -> tuple[str, bool | None]:
    """Return a tool's output and whether it failed. A failed command still has "completed"."""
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
