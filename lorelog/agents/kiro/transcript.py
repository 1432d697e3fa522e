"""Reads the sessions of Kiro CLI 2.x: `ID.jsonl`, whose directory is in `ID.json` beside it."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Notice, Reply
from lorelog.agents.decoding import UNKNOWN_RECORD, try_read
from lorelog.agents.harness_text import words_in
from lorelog.agents.homes import home_of
from lorelog.agents.storage import Storage, StoredSession
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_TOOLS = ToolKinds(shells=("execute_bash", "shell"), editors=("fs_write", "write"))


class Sidecar(msgspec.Struct):
    cwd: str = ""
    parent_session_id: str | None = None


class KiroResult(msgspec.Struct, gc=False):
    data: object = ""


class KiroTool(msgspec.Struct, rename="camel", gc=False):
    """A tool call or a tool result in Kiro's transcript."""

    tool_use_id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    content: list[KiroResult] | str = ""
    status: str = ""


class KiroBlock(msgspec.Struct, gc=False):
    kind: str
    data: str | KiroTool | None = None


class Meta(msgspec.Struct, gc=False):
    timestamp: float | None = None


class KiroData(msgspec.Struct, gc=False):
    message_id: str = ""
    content: list[KiroBlock] = []
    meta: Meta | None = None


class KiroLine(msgspec.Struct, gc=False):
    kind: str
    data: KiroData | None = None


_LINE = msgspec.json.Decoder(KiroLine)


class KiroSessions(Storage):
    names_directory = True

    def found_in(self, file: str) -> list[StoredSession]:
        path = Path(file)
        about = try_read(Sidecar, path.with_suffix(".json")) or Sidecar()
        if about.parent_session_id:
            return []  # A subagent's task would pass for the user's words.
        return [StoredSession(file, path.stem, os.stat(file).st_mtime_ns, about.cwd)]


class KiroParser(Parser):
    """Parses a Kiro session. Only a prompt has a time, so the rest of its turn gets that time."""

    def start(self, memo: bytes) -> None:
        known: tuple[int, int | None] = msgspec.msgpack.decode(memo) if memo else (0, None)
        self._entries, self._at = known

    @property
    def memo(self) -> bytes:
        return msgspec.msgpack.encode((self._entries, self._at))

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        data = entry.data or KiroData()
        self._entries += 1
        if data.meta and data.meta.timestamp:
            self._at = times.parse(data.meta.timestamp)
        id = data.message_id or str(self._entries)
        key = f"{self.context.session}/{id}"
        texts = [b.data for b in data.content if b.kind == "text" and isinstance(b.data, str)]
        text = "\n".join(texts).strip()
        if entry.kind == "Prompt":
            return self.abandon_calls() + self.user_records(words_in(text), id, key, self._at)
        if entry.kind == "AssistantMessage":
            return self.message_records(Reply, id, key, self._at, text) + self._tools(data, key)
        if entry.kind == "ToolResults":
            return self._tools(data, key)
        if entry.kind in ("Clear", "Compaction"):
            return self.message_records(Notice, id, key, self._at, text)
        raise UnreadableRecord(UNKNOWN_RECORD)

    def _tools(self, data: KiroData, key: str) -> list[TranscriptRecord]:
        records = []
        for number, block in enumerate(data.content):
            if isinstance(tool := block.data, KiroTool) and block.kind == "toolUse":
                call = _TOOLS.call(tool.name, bytes(tool.input))
                records += self.open_call(tool.tool_use_id, f"{key}/{number}", self._at, call)
            elif isinstance(tool, KiroTool) and block.kind == "toolResult":
                output, failed = _outcome(tool.content)
                failed = failed or tool.status.lower() == "error"
                records += self.close_call(tool.tool_use_id, output, failed)
        return records


def _outcome(content: list[KiroResult] | str) -> tuple[str, bool]:
    """Return the text of a tool's results, and whether a command among them failed."""
    if isinstance(content, str):
        return content, False
    texts, failed = [], False
    for result in (each.data for each in content):
        match result:
            case {"exit_status": status, "stdout": str(stdout), "stderr": str(stderr)}:
                texts += [stdout, stderr]
                failed = failed or re.search("[1-9]", str(status)) is not None
            case str():
                texts.append(result)
            case _:
                texts.append(json.dumps(result, ensure_ascii=False))
    return "\n".join(filter(None, texts)), failed


FORMAT = Format(
    parser=KiroParser,
    storage=KiroSessions(),
    history=lambda environment: [home_of("kiro", environment) / "sessions" / "cli"],
    resume=("kiro-cli", "chat", "--resume-id"),
)
