"""Reads Qwen Code's chats, which are in `projects/PROJECT/chats/ID.jsonl`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Notice, Reply
from lorelog.agents.decoding import UNKNOWN_RECORD
from lorelog.agents.gemini.harness_text import shell_outcome
from lorelog.agents.harness_text import Words, words_in
from lorelog.agents.homes import home_of
from lorelog.agents.model_vendors import server_of
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_TOOLS = ToolKinds(shells=("run_shell_command",), editors=("edit", "replace", "write_file"))
_ADDED = ("<qwen:", "--- Content from referenced files ---")


class QwenCall(msgspec.Struct, gc=False):
    id: str = ""
    name: str = ""
    args: msgspec.Raw = msgspec.Raw(b"{}")
    response: dict[str, object] = {}


class QwenPart(msgspec.Struct, rename="camel", gc=False):
    text: str = ""
    thought: object = None
    function_call: QwenCall | None = None
    function_response: QwenCall | None = None


class QwenMessage(msgspec.Struct, gc=False):
    parts: list[QwenPart] = []


class QwenResult(msgspec.Struct, rename="camel", gc=False):
    status: str = ""
    result_display: object = None


class QwenLine(msgspec.Struct, rename="camel", gc=False):
    uuid: str
    type: str
    session_id: str
    cwd: str = ""
    git_branch: str | None = None
    agent_id: str | None = None
    timestamp: str = ""
    model: str | None = None
    provenance: str = "real_user"
    message: QwenMessage = msgspec.field(default_factory=QwenMessage)
    system_payload: object = None
    tool_call_result: QwenResult = msgspec.field(default_factory=QwenResult)


_LINE = msgspec.json.Decoder(QwenLine)


class QwenParser(Parser):
    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        id, at, parts = entry.uuid, times.parse(entry.timestamp), entry.message.parts
        if cwd := entry.cwd or self.context.cwd:
            self.set_context(cwd=cwd, start=self.context.start or cwd)
        subagent, branch = entry.agent_id or "", entry.git_branch or ""
        self.set_context(session=entry.session_id, subagent=subagent, branch=branch)
        text = "\n".join(part.text for part in parts if part.text and not part.thought).strip()
        if entry.type == "user" and entry.provenance == "real_user":
            return self.abandon_calls() + self.user_records(_typed(entry, text), id, id, at)
        if entry.type == "user":
            return self.message_records(Notice, id, id, at, text)
        if entry.type == "assistant":
            self.set_context(party=server_of(entry.model or ""))
            records = self.message_records(Reply, id, id, at, text)
            for used in filter(None, (part.function_call for part in parts)):
                call = _TOOLS.call(used.name, bytes(used.args))
                records += self.open_call(used.id, f"{id}/{used.id}", at, call)
            return records
        if entry.type not in ("tool_result", "system"):
            raise UnreadableRecord(UNKNOWN_RECORD)
        ended = filter(None, (part.function_response for part in parts))
        return [use for each in ended for use in self.close_call(each.id, *_outcome(entry, each))]


def _typed(entry: QwenLine, text: str) -> Words:
    match entry.system_payload:
        case {"displayText": str(typed)}:
            return words_in(typed)
    for mark in _ADDED:
        text = text.partition(mark)[0]
    return words_in(text)


def _outcome(entry: QwenLine, ended: QwenCall) -> tuple[str, bool | None]:
    """Prefer the output that the person saw, since hooks have added to the model's."""
    failed = {"success": False, "error": True}.get(entry.tool_call_result.status)
    match entry.tool_call_result.result_display:
        case {"output": str(output), "exitCode": int(code)}:
            return output, code != 0
    output = str(ended.response.get("error") or ended.response.get("output") or "")
    return shell_outcome(output) if ended.name in _TOOLS.shells else (output, failed)


def _history(environment: Mapping[str, str]) -> list[Path]:
    runtime = Path(environment.get("QWEN_RUNTIME_DIR") or home_of("qwen", environment))
    return sorted(runtime.glob("projects/*/chats"))


FORMAT = Format(
    parser=QwenParser,
    history=_history,
    resume=("qwen", "--resume"),
    session_variable="QWEN_CODE_SESSION_ID",
)
