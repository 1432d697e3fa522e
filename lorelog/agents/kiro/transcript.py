"""Reads the sessions of Kiro CLI 2.x: `ID.jsonl`, whose directory is in `ID.json` beside it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from ledger.kinds import Notice, Reply
from lorelog import times
from lorelog.agents.storage import Found, Storage
from lorelog.agents.toolbox import Toolbox
from lorelog.agents.transcript import Context, Format, Parser, Record
from lorelog.agents.wrapping import words_in
from lorelog.jsonl import LONGEST_LINE, Unreadable, parse
from lorelog.textfile import read_text, require_regular_file

_TOOLS = Toolbox(shells=("execute_bash", "shell"), editors=("fs_write", "write"))


class Sidecar(msgspec.Struct):
    cwd: str = ""
    parent_session_id: str | None = None


class Result(msgspec.Struct, gc=False):
    data: object = ""


class Tool(msgspec.Struct, rename="camel", gc=False):
    """A call or a result."""

    tool_use_id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    content: list[Result] | str = ""
    status: str = ""


class Block(msgspec.Struct, gc=False):
    kind: str
    data: str | Tool | None = None


class Meta(msgspec.Struct, gc=False):
    timestamp: float | None = None


class Data(msgspec.Struct, gc=False):
    message_id: str = ""
    content: list[Block] = []
    meta: Meta | None = None


class Line(msgspec.Struct, gc=False):
    kind: str
    data: Data | None = None


_LINE = msgspec.json.Decoder(Line)


class Sessions(Storage):
    names_directory = True

    def found_in(self, file: str) -> list[Found]:
        path, about = Path(file), Sidecar()
        with suppress(OSError, LorelogError, *UNDECODABLE):
            require_regular_file(sidecar := path.with_suffix(".json"))
            about = msgspec.json.decode(read_text(sidecar, LONGEST_LINE), type=Sidecar)
        if about.parent_session_id:
            return []  # A subagent's task would pass for the user's words.
        return [Found(file, path.stem, os.stat(file).st_mtime_ns, about.cwd)]


class KiroParser(Parser):
    """Only a prompt has a time, and the rest of its turn is given the same."""

    def __init__(self, context: Context, memo: bytes) -> None:
        super().__init__(context, memo)
        known: tuple[int, int | None] = msgspec.msgpack.decode(memo) if memo else (0, None)
        self._entries, self._at = known

    @property
    def memo(self) -> bytes:
        return msgspec.msgpack.encode((self._entries, self._at))

    def feed(self, line: bytes | None) -> Sequence[Record]:
        entry = parse(_LINE, line)
        data = entry.data or Data()
        self._entries += 1
        if data.meta and data.meta.timestamp:
            self._at = times.parse(data.meta.timestamp)
        id = data.message_id or str(self._entries)
        key = f"{self.context.session}/{id}"
        texts = [b.data for b in data.content if b.kind == "text" and isinstance(b.data, str)]
        text = "\n".join(texts).strip()
        if entry.kind == "Prompt":
            return self.abandon_calls() + self.heard(words_in(text), id, key, self._at)
        if entry.kind == "AssistantMessage":
            return self.said(Reply, id, key, self._at, text) + self._tools(data, key)
        if entry.kind == "ToolResults":
            return self._tools(data, key)
        if entry.kind in ("Clear", "Compaction"):
            return self.said(Notice, id, key, self._at, text)
        raise Unreadable("a kind of record that this version does not know")

    def _tools(self, data: Data, key: str) -> list[Record]:
        records = []
        for number, block in enumerate(data.content):
            if isinstance(tool := block.data, Tool) and block.kind == "toolUse":
                call = _TOOLS.call(tool.name, bytes(tool.input))
                records += self.open_call(tool.tool_use_id, f"{key}/{number}", self._at, call)
            elif isinstance(tool, Tool) and block.kind == "toolResult":
                results = [Result(tool.content)] if isinstance(tool.content, str) else tool.content
                output, failed = _outcome([result.data for result in results])
                failed = failed or tool.status.lower() == "error"
                records += self.close_call(tool.tool_use_id, output, failed)
        return records


def _outcome(results: list[object]) -> tuple[str, bool]:
    """The text of some results, and whether a command among them failed."""
    texts, failed = [], False
    for result in results:
        match result:
            case {"exit_status": status, "stdout": str(stdout), "stderr": str(stderr)}:
                texts += [stdout, stderr]
                failed = failed or re.search("[1-9]", str(status)) is not None
            case str():
                texts.append(result)
            case _:
                texts.append(json.dumps(result, ensure_ascii=False))
    return "\n".join(filter(None, texts)), failed


def _history(environment: Mapping[str, str]) -> list[Path]:
    return [Path.home() / ".kiro" / "sessions" / "cli"]


FORMAT = Format(
    parser=KiroParser,
    storage=Sessions(),
    history=_history,
    unwrap=lambda message, cwd: words_in(message),
    resume=("kiro-cli", "chat", "--resume-id"),
)
