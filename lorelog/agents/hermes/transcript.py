"""Reads the messages of Hermes's sessions."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Notice, Reply
from lorelog.agents.decoding import TextPart, try_parse
from lorelog.agents.harness_text import Words, slash_command, words_in
from lorelog.agents.hermes.tables import HermesTables
from lorelog.agents.homes import home_of
from lorelog.agents.sqlite_storage import SessionHeader
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, ToolFeedback, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import parse

_TOOLS = ToolKinds(shells=("terminal",), editors=("patch", "write_file"))
_STRUCTURED = "\0json:"
_NO_ANSWER = ("The user did not provide", "The user cancelled", "[")
_COMPACTION = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY", "[PRIOR CONTEXT")
"""The starts of a compaction's summary, which may be stored as either side's message."""
_NOTICES = (
    *_COMPACTION,
    *("[System", "[SYSTEM", "[IMPORTANT: ", "[Your active task list"),
    "Continue from the compressed conversation context above.",
    "You've reached the maximum number of tool-calling iterations",
    "You just executed tool calls but returned an empty response.",
)
_SKILL = re.compile(r'\[(?:IMPORTANT|SYSTEM): The user has invoked the "([^"\n]+)" skill( bundle)?')
_ARGUMENTS = "The user has provided the following instruction alongside the skill invocation: "


class HermesFunction(msgspec.Struct, gc=False):
    name: str = ""
    arguments: str = "{}"


class HermesToolCall(msgspec.Struct, gc=False):
    id: str = ""
    function: HermesFunction = msgspec.field(default_factory=HermesFunction)


class HermesResult(msgspec.Struct, gc=False):
    output: str | None = None
    exit_code: int | None = None
    error: object = None


class Clarified(msgspec.Struct, gc=False):
    question: str
    user_response: str


class HermesLine(msgspec.Struct, gc=False):
    header: SessionHeader | None = None
    id: int | str = ""
    role: str = ""
    content: str = ""
    calls: str = ""
    call_id: str = ""
    at: float | None = None


_LINE = msgspec.json.Decoder(HermesLine)
_CALLS = msgspec.json.Decoder(list[HermesToolCall])
_PARTS = msgspec.json.Decoder(list[TextPart | str] | TextPart)


class HermesParser(Parser):
    def start(self, memo: bytes) -> None:
        self._attended = not memo

    @property
    def memo(self) -> bytes:
        return b"" if self._attended else b"unattended"

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        if header := entry.header:
            self.context = header.context
            self._attended = header.attended and not header.parent
            return ()
        id = str(entry.id)
        at = times.parse(entry.at) if entry.at else None
        text = _text(entry)
        key = f"{self.context.session}/{id}"
        if entry.role == "user" and self._attended:
            return self.abandon_calls() + self.user_records(unwrap(text), id, key, at)
        if entry.role == "user":
            return self.abandon_calls() + self.message_records(Notice, id, key, at, text)
        if entry.role == "tool":
            uses = self.close_call(entry.call_id, *_outcome(text))
            if self._attended and uses and uses[0].tool == "clarify":
                return uses + self.feedback_records(uses[0], _answers(text), at)
            return uses
        if entry.role != "assistant":
            return ()
        kind = Notice if text.startswith(_COMPACTION) else Reply
        records = self.message_records(kind, id, key, at, text)
        for number, used in enumerate(parse(_CALLS, entry.calls.encode() or b"[]")):
            call = _TOOLS.call(used.function.name, used.function.arguments.encode())
            records += self.open_call(used.id, f"{key}/{number}", at, call)
        return records


def unwrap(message: str) -> Words:
    text = message.strip()
    if not (skill := _SKILL.match(text)):
        return Words(notice=text) if text.startswith(_NOTICES) else words_in(text)
    if skill[2]:
        heading = text.partition("\n\n[Loaded as part of the ")[0]
        return slash_command(skill[1], heading.partition("\nUser instruction: ")[2])
    _, found, arguments = text.rpartition(_ARGUMENTS)
    return slash_command(skill[1], arguments.partition("\n\n[Runtime note:")[0] if found else "")


def _text(entry: HermesLine) -> str:
    if not entry.content.startswith(_STRUCTURED):
        return entry.content.strip()
    content = parse(_PARTS, entry.content.removeprefix(_STRUCTURED).encode())
    parts = content if isinstance(content, list) else [content]
    return "\n".join([part if isinstance(part, str) else part.text for part in parts]).strip()


def _answers(output: str) -> list[ToolFeedback]:
    """Return the user's answer to `clarify`, unless it is Hermes's text for no answer."""
    told = try_parse(Clarified, output.encode())
    if told is None or told.user_response.startswith(_NO_ANSWER):
        return []
    return [ToolFeedback(told.user_response, "answer", told.question)]


def _outcome(text: str) -> tuple[str, bool | None]:
    if (result := try_parse(HermesResult, text.encode())) is None:
        return text, None
    return result.output or text, bool(result.exit_code or result.error)


def _history(environment: Mapping[str, str]) -> list[Path]:
    home = home_of("hermes", environment)
    return [home / "state.db", *sorted(home.glob("profiles/*/state.db"))]


FORMAT = Format(
    parser=HermesParser,
    storage=HermesTables(),
    unwrap=lambda message, cwd: unwrap(message),
    is_summary=lambda notice: notice.startswith(_COMPACTION),
    history=_history,
    resume=("hermes", "--resume"),
)
