"""Reads Cline's sessions. Each is one JSON document, `ID.messages.json`, beside an `ID.json`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Reply
from lorelog.agents.decoding import read_document, try_parse, try_read
from lorelog.agents.harness_text import Words, words_in
from lorelog.agents.homes import home_of
from lorelog.agents.storage import Storage, StoredSession
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, ToolCall, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import JsonLine, parse

_TOOLS = ToolKinds(shells=(), editors=("editor", "apply_patch"))
_ENDING = ".messages.json"
_INPUT = re.compile(r"<user_input\b[^>]*>(.*)</user_input>", re.DOTALL)
_MODE_NOTICE = re.compile(r"\A\s*<mode_notice>.*?</mode_notice>", re.DOTALL)
_EXIT = re.compile(r"\A\[Command exited with code -?\d+\]\s*(?:\[stderr\]\n)?")


class ClineBlock(msgspec.Struct, gc=False):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    tool_use_id: str = ""
    content: msgspec.Raw = msgspec.Raw(b'""')
    is_error: bool = False


class ClineMessage(msgspec.Struct, gc=False):
    id: str
    role: str
    content: str | list[ClineBlock]
    ts: int | None = None


class ClineStep(msgspec.Struct, gc=False):
    """One of the commands, searches or files of a call."""

    query: str
    result: object = ""
    success: bool = True


class ClineDocument(msgspec.Struct):
    messages: list[msgspec.Raw]


class ClineSession(msgspec.Struct):
    cwd: str


_MESSAGE = msgspec.json.Decoder(ClineMessage)


class ClineParser(Parser):
    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_MESSAGE, line)
        key, at = f"{self.context.session}/{entry.id}", times.parse(entry.ts) if entry.ts else None
        content = entry.content
        blocks = [ClineBlock("text", content)] if isinstance(content, str) else content
        text = "\n".join(block.text for block in blocks if block.type == "text").strip()
        if entry.role == "user":
            records = [use for block in blocks for use in self._ended(block)]
            return records + self.user_records(unwrap(text), entry.id, key, at)
        records = self.message_records(Reply, entry.id, key, at, text)
        for used in (block for block in blocks if block.type == "tool_use"):
            call = _TOOLS.call(used.name, bytes(used.input))
            records += self.open_call(used.id, f"{key}/{used.id}", at, call)
        return records

    def _ended(self, block: ClineBlock) -> Iterator[TranscriptRecord]:
        """Yield the record of the call that a block ends, or one for each of its commands."""
        data = bytes(block.content)
        steps = try_parse(list[ClineStep], data) or []
        output = try_parse(str, data) or "\n".join(str(step.result) for step in steps)
        failed = block.is_error or not all(step.success for step in steps)
        for use in self.close_call(block.tool_use_id, output, failed):
            if not (steps and use.tool == "run_commands"):
                yield use
                continue
            for number, step in enumerate(steps):
                call, printed = ToolCall(use.tool, step.query), _EXIT.sub("", str(step.result))
                key = f"{use.key}/{number}"
                yield self.tool_record(use.id, key, use.at, call, printed, not step.success)


class Documents(Storage):
    endings = (_ENDING,)
    names_directory = True

    def is_transcript(self, path: str) -> bool:
        """A subagent's messages lie in the same folder, under another name."""
        return os.path.basename(path) == os.path.basename(os.path.dirname(path)) + _ENDING

    def found_in(self, file: str) -> list[StoredSession]:
        stem = file.removesuffix(_ENDING)
        about = try_read(ClineSession, Path(f"{stem}.json")) or ClineSession("")
        return [StoredSession(file, os.path.basename(stem), os.stat(file).st_mtime_ns, about.cwd)]

    def lines(self, path: Path, start: int) -> Iterator[JsonLine]:
        document = read_document(path, ClineDocument, "a session of Cline")
        return (JsonLine(bytes(message), 0, True) for message in document.messages)


def unwrap(message: str) -> Words:
    """Whatever stands outside `<user_input>` is Cline's own, or a hook's."""
    typed = _INPUT.match(message)
    return words_in(_MODE_NOTICE.sub("", typed[1])) if typed else Words()


def _history(environment: Mapping[str, str]) -> list[Path]:
    data = Path(environment.get("CLINE_DATA_DIR") or home_of("cline", environment) / "data")
    return [Path(environment.get("CLINE_SESSION_DATA_DIR") or data / "sessions")]


FORMAT = Format(
    parser=ClineParser,
    storage=Documents(),
    history=_history,
    unwrap=lambda message, cwd: unwrap(message) if "<user_input" in message else words_in(message),
    resume=("cline", "--id"),
)
