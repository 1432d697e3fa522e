"""Reads Copilot CLI's `events.jsonl`, and VS Code's transcripts, which lack tools' output."""

import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import msgspec

from ledger.kinds import Notice, Reply
from lorelog.agents.copilot.dialect import shell_outcome
from lorelog.agents.decoding import try_parse
from lorelog.agents.editors import folder_of_workspace, user_folder
from lorelog.agents.harness_text import words_in
from lorelog.agents.homes import home_of
from lorelog.agents.model_vendors import server_of
from lorelog.agents.storage import Storage, StoredSession
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, ToolFeedback, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import parse, read_lines

_TOOLS = ToolKinds(
    shells=("bash", "run_in_terminal"),
    editors=("create", "edit", "apply_patch", "create_file", "replace_string_in_file"),
)
_ANSWERS = ("User responded: ", "User selected: ")


class CopilotPlace(msgspec.Struct, gc=False):
    cwd: str = ""
    branch: str | None = None


class CopilotResult(msgspec.Struct, rename="camel", gc=False):
    content: str = ""
    detailed_content: str = ""
    """Unlike `content`, it lacks what hooks have added."""
    message: str = ""


class CopilotUsage(msgspec.Struct, rename="camel", gc=False):
    model: str = ""
    is_byok: bool | None = None
    """Whether the user's own server answered, and not GitHub."""


class CopilotCall(msgspec.Struct, gc=False):
    usage: CopilotUsage


class CopilotData(CopilotPlace, rename="camel", gc=False):
    session_id: str = ""
    context: CopilotPlace | None = None
    content: str = ""
    source: str | None = None
    """What wrote a user's message, if the person did not."""
    summary_content: str = ""
    tool_call_id: str = ""
    parent_tool_call_id: str | None = None
    tool_name: str = ""
    arguments: msgspec.Raw = msgspec.Raw(b"{}")
    success: bool | None = None
    result: CopilotResult | None = None
    error: CopilotResult | None = None


class CopilotLine(msgspec.Struct, rename="camel", gc=False):
    type: str
    id: str
    timestamp: str = ""
    agent_id: str | None = None
    data: msgspec.Raw = msgspec.Raw(b"{}")


class Question(msgspec.Struct):
    question: str = ""


_LINE, _DATA = msgspec.json.Decoder(CopilotLine), msgspec.json.Decoder(CopilotData)
_READ = (
    *("session.start", "session.resume", "session.context_changed", "session.compaction_complete"),
    *("user.message", "assistant.message", "tool.execution_start", "tool.execution_complete"),
)
"""Copilot has over a hundred other kinds of event, none of which holds a turn."""


class CopilotParser(Parser):
    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        if entry.type == "session.usage_record":
            served = try_parse(CopilotCall, bytes(entry.data))
            usage = served.usage if served else CopilotUsage()
            self.set_context(party="github" if usage.is_byok is False else server_of(usage.model))
        if entry.type not in _READ:
            return ()
        id, at, data = entry.id, times.parse(entry.timestamp), parse(_DATA, bytes(entry.data))
        self.set_context(subagent=entry.agent_id or data.parent_tool_call_id or "")
        if (place := data.context or data).cwd:
            start = self.context.start or place.cwd
            self.set_context(cwd=place.cwd, start=start, branch=place.branch or "")
        match entry.type:
            case "user.message" if data.source in (None, "user"):
                return self.abandon_calls() + self.user_records(words_in(data.content), id, id, at)
            case "assistant.message":
                return self.message_records(Reply, id, id, at, data.content.strip())
            case "tool.execution_start":
                call = _TOOLS.call(data.tool_name, bytes(data.arguments))
                return self.open_call(data.tool_call_id, id, at, call)
            case "tool.execution_complete":
                return self._completed(data, at)
        return self.message_records(Notice, id, id, at, data.summary_content)

    def _completed(self, data: CopilotData, at: int | None) -> list[TranscriptRecord]:
        result = data.result or data.error or CopilotResult()
        output, failed = shell_outcome(result.detailed_content or result.content or result.message)
        # VS Code calls a command a success if it could be started.
        outcome = True if failed or data.success is False else False if data.result else None
        records = []
        for use in self.close_call(data.tool_call_id, output, outcome):
            records.append(use)
            if use.call and use.tool == "ask_user" and output.startswith(_ANSWERS):
                asked = try_parse(Question, use.call.arguments.encode()) or Question()
                answer = ToolFeedback(output.partition(": ")[2], "answer", asked.question)
                records += self.feedback_records(use, [answer], at)
        return records


class Events(Storage):
    names_directory = True

    def is_transcript(self, path: str) -> bool:
        is_of_the_editor = os.path.dirname(path).endswith("/transcripts")
        return path.endswith(".jsonl" if is_of_the_editor else "/events.jsonl")

    def found_in(self, file: str) -> list[StoredSession]:
        path, start = Path(file), CopilotData()
        for line in islice(read_lines(path), 1):
            entry = try_parse(CopilotLine, line.data or b"")
            start = (entry and try_parse(CopilotData, bytes(entry.data))) or start
        named = path.parent.name if path.stem == "events" else path.stem
        cwd = (start.context or start).cwd or folder_of_workspace(path.parent.parent.parent)
        return [StoredSession(file, start.session_id or named, os.stat(file).st_mtime_ns, cwd)]


def _history(environment: Mapping[str, str]) -> list[Path]:
    home = home_of("copilot", environment)
    editors = (user_folder(name, environment) for name in ("Code", "Code - Insiders"))
    chats = "workspaceStorage/*/GitHub.copilot-chat/transcripts"
    return [home / "session-state", *(found for each in editors for found in each.glob(chats))]


FORMAT = Format(
    parser=CopilotParser,
    storage=Events(),
    history=_history,
    is_summary=lambda notice: True,
    resume=("copilot", "--resume"),
)
