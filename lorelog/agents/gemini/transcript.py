"""Reads Gemini CLI's chat files: `tmp/PROJECT/chats/session-*.jsonl`, or in 2025 one JSON file.

A message is written again, under its ID, as its tool calls go on.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path

import msgspec

from ledger.kinds import Reply
from lorelog.agents import dialogs
from lorelog.agents.decoding import UNKNOWN_RECORD, read_document, try_parse, try_read
from lorelog.agents.gemini.harness_text import shell_outcome, unwrap, unwrapped
from lorelog.agents.homes import home_of
from lorelog.agents.model_vendors import server_of
from lorelog.agents.storage import Storage, StoredSession
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, ToolCall, ToolFeedback, TranscriptRecord
from lorelog.system.files import open_without_waiting
from lorelog.text import times
from lorelog.text.jsonl import JsonLine, UnreadableRecord, parse, read_lines
from lorelog.text.textfile import decode_leniently

_TOOLS = ToolKinds(shells=("run_shell_command",), editors=("replace", "write_file"))
_OUTCOMES = {"success": False, "error": True, "cancelled": None}
_HEAD_BYTES = 4096
_FIELD = re.compile(r'"(sessionId|projectHash)"\s*:\s*"([\w-]+)"')


class GeminiResponse(msgspec.Struct, gc=False):
    output: object = ""
    error: object = ""


class FunctionResponse(msgspec.Struct, gc=False):
    response: GeminiResponse = msgspec.field(default_factory=GeminiResponse)


class GeminiPart(msgspec.Struct, rename="camel", gc=False):
    text: str = ""
    thought: object = None
    function_response: FunctionResponse | None = None


Content = str | GeminiPart | list[GeminiPart | str] | None


class GeminiToolCall(msgspec.Struct, gc=False):
    id: str
    name: str
    args: msgspec.Raw = msgspec.Raw(b"{}")
    status: str = ""
    result: Content = None


class GeminiLine(msgspec.Struct, rename="camel", gc=False):
    session_id: str = ""
    kind: str = ""
    id: str = ""
    type: str = ""
    timestamp: str = ""
    model: str | None = None
    content: Content = None
    display_content: Content = None
    tool_calls: list[GeminiToolCall] | None = None


class Answered(msgspec.Struct, gc=False):
    answers: dict[int, str]


class Document(msgspec.Struct, rename="camel"):
    session_id: str
    messages: list[msgspec.Raw]
    kind: str = ""


class Registry(msgspec.Struct):
    projects: dict[str, str]


_LINE = msgspec.json.Decoder(GeminiLine)


class GeminiParser(Parser):
    """Parses a Gemini CLI chat. Edits of the past (`$set`, `$patch`, `$rewindTo`) are ignored."""

    def start(self, memo: bytes) -> None:
        self._given: list[str] = msgspec.msgpack.decode(memo) if memo else []

    @property
    def memo(self) -> bytes:
        """The keys of the records that the latest message has produced so far."""
        return msgspec.msgpack.encode(self._given)

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        if entry.session_id:
            field = "subagent" if entry.kind == "subagent" else "session"
            self.set_context(**{field: entry.session_id})
        elif entry.type in ("user", "gemini") and entry.id:
            records = self._from_message(entry)
            new = [record for record in records if record.key not in self._given]
            self._given = [record.key for record in records]
            return new
        elif entry.type not in ("info", "warning", "error") and not _revises(line or b""):
            raise UnreadableRecord(UNKNOWN_RECORD)
        return ()

    def _from_message(self, entry: GeminiLine) -> list[TranscriptRecord]:
        id, at = entry.id, times.parse(entry.timestamp)
        if entry.type == "user":
            words = unwrap(_text(entry.display_content or entry.content))
            return self.user_records(words, id, id, at)
        if entry.model:
            is_googles = entry.model.startswith(("gemini-", "gemma-"))
            self.set_context(party="google" if is_googles else server_of(entry.model))
        records = self.message_records(Reply, id, id, at, _text(entry.content))
        for used in entry.tool_calls or ():
            if used.status in _OUTCOMES:
                call = _TOOLS.call(used.name, bytes(used.args))
                use = self.tool_record(used.id, f"{id}/{used.id}", at, call, *_outcome(used))
                records.append(use)
                if used.name == "ask_user":
                    records += self.feedback_records(use, _answers(call, use.text), at)
        return records


def _answers(call: ToolCall, output: str) -> list[ToolFeedback]:
    if (given := try_parse(Answered, output.encode())) is None:
        return []
    questions = enumerate(dialogs.questions_in(call))
    return [dialogs.answer(asked, given.answers.get(number, "")) for number, asked in questions]


def _revises(line: bytes) -> bool:
    return line.lstrip(b"{ \t").startswith(b'"$')


def _parts(content: Content) -> list[GeminiPart]:
    parts = content if isinstance(content, list) else [content or ""]
    return [GeminiPart(part) if isinstance(part, str) else part for part in parts]


def _text(content: Content) -> str:
    return "\n".join([part.text for part in _parts(content) if not part.thought]).strip()


def _outcome(used: GeminiToolCall) -> tuple[str, bool | None]:
    responses = [p.function_response.response for p in _parts(used.result) if p.function_response]
    texts = [str(response.error or response.output) for response in responses]
    output = unwrapped("\n".join(texts) or _text(used.result))
    if used.name in _TOOLS.shells and used.status == "success":
        return shell_outcome(output)
    return output, _OUTCOMES[used.status]


class Chats(Storage):
    endings = (".jsonl", ".json")
    names_directory = True

    def is_transcript(self, path: str) -> bool:
        """Tell a chat file from the logs and checkpoints in the same tree."""
        file = Path(path)
        is_chat = file.name.startswith("session-") or "chats" in file.parts[-3:-1]
        return is_chat and super().is_transcript(path)

    def found_in(self, file: str) -> list[StoredSession]:
        path = Path(file)
        fields = dict(_FIELD.findall(_head(path)))
        if path.parent.parent.name == "chats":  # A subagent's lies in a folder of its session.
            session, project = path.parent.name, path.parent.parent.parent
        else:
            session, project = fields.get("sessionId", path.stem), path.parent.parent
        cwd = _directory(project, fields.get("projectHash", ""))
        return [StoredSession(file, session, os.stat(file).st_mtime_ns, cwd)]

    def lines(self, path: Path, start: int) -> Iterator[JsonLine]:
        if path.suffix != ".json":
            yield from read_lines(path, start)
        else:
            document = read_document(path, Document, "a chat of Gemini CLI")
            header = {"sessionId": document.session_id, "kind": document.kind}
            yield JsonLine(msgspec.json.encode(header), 0, False)
            yield from (JsonLine(bytes(message), 0, True) for message in document.messages)

    def subagents(self, path: Path) -> list[Path]:
        return sorted(path.parent.glob(f"{escape(path.stem[-8:])}-*/*.jsonl"))


def _directory(project: Path, digest: str) -> str:
    """Return a project's directory. Older versions keep only a hash, so known ones are tried."""
    with suppress(OSError):
        return _head(project / ".project_root").strip()
    registry = try_read(Registry, project.parent.parent / "projects.json")
    known = [os.getcwd(), *(registry.projects if registry else ())]
    hashed = {hashlib.sha256(os.fsencode(folder)).hexdigest(): folder for folder in known}
    return hashed.get(digest, "")


def _head(path: Path) -> str:
    with open_without_waiting(path) as file:
        return decode_leniently(file.read(_HEAD_BYTES) or b"")


FORMAT = Format(
    parser=GeminiParser,
    storage=Chats(),
    history=lambda environment: [home_of("gemini", environment) / "tmp"],
    unwrap=lambda message, cwd: unwrap(message),
    resume=("gemini", "--resume"),
)
