"""Reads AG-UI 1.0: a `RunAgentInput`, and the events of its run."""

from collections.abc import Sequence
from typing import Any

import msgspec

from lorelog.agents.transcript import ToolCall
from lorelog.capture.protocols.assembler import Assembler, Role, StreamItem, as_json, attachment
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_ROLES: dict[str | None, Role] = {"user": "client", "assistant": "agent", None: "agent"}
"""The roles that are stored. System, developer, reasoning and activity messages are not."""

# These pass between the chunks of a message without ending it.
_ASIDES = ("RAW", "ACTIVITY_", "STATE_", "REASONING_ENCRYPTED_VALUE")


class AgUiShape(msgspec.Struct, rename="camel", kw_only=True):
    pass


class AgUiSource(AgUiShape):
    type: str = ""
    value: str = ""
    mime_type: str | None = None


class AgUiPart(AgUiShape):
    type: str = "text"
    text: str = ""
    source: AgUiSource | None = None


class AgUiFunction(AgUiShape):
    name: str = ""
    arguments: str = ""


class AgUiToolCall(AgUiShape):
    id: str
    function: AgUiFunction


class AgUiMessage(AgUiShape):
    id: str
    role: str
    content: str | list[AgUiPart] | dict[str, Any] | None = None
    tool_calls: list[AgUiToolCall] | None = None
    tool_call_id: str | None = None


class Interrupt(AgUiShape):
    id: str
    reason: str = ""
    message: str | None = None


class AgUiOutcome(AgUiShape):
    interrupts: Sequence[Interrupt] = ()


class AgUiAnswer(AgUiShape):
    interrupt_id: str
    status: str = ""
    payload: Any = None


class AgUiEvent(AgUiShape):
    """Any AG-UI event or, if it has no `type`, a run's input."""

    type: str = ""
    timestamp: float | None = None
    subagent_run_id: str | None = None
    input: "AgUiEvent | None" = None
    messages: list[AgUiMessage] | None = None
    resume: list[AgUiAnswer] | None = None
    message_id: str | None = None
    role: str | None = None
    delta: str | list[Any] | None = None
    tool_call_id: str | None = None
    tool_call_name: str | None = None
    content: str | list[AgUiPart] | dict[str, Any] | None = None
    outcome: AgUiOutcome | str | None = None
    message: str | None = None
    code: str | int | None = None
    name: str | None = None
    value: Any = None


_EVENT = msgspec.json.Decoder(AgUiEvent)


class AgUi(Assembler[AgUiEvent]):
    client_is_person = True

    _chunked: tuple[str, str] | None = None
    """The kind and ID of the message or call that a chunk without an ID continues."""

    @staticmethod
    def parse(data: bytes | None) -> AgUiEvent:
        event = parse(_EVENT, data)
        if not event.type and event.messages is None:
            raise UnreadableRecord("not an AG-UI event or RunAgentInput")
        if event.type.startswith(("TEXT_MESSAGE_", "TOOL_CALL_")):
            id = event.message_id if event.type.startswith("TEXT") else event.tool_call_id
            if not (id or event.type.endswith("_CHUNK")):
                raise UnreadableRecord("a piece of a message or tool call has no ID")
            if isinstance(event.delta, list):
                raise UnreadableRecord("`delta` is not text")
        return event

    @staticmethod
    def time_of(event: AgUiEvent) -> int | None:
        return times.parse(event.timestamp) if event.timestamp else None

    def feed(self, event: AgUiEvent) -> list[StreamItem]:
        if event.type.startswith(_ASIDES):
            return []
        if not event.type:
            self._chunked = None
            return self.abandon() + self._history(event) + self.close_all()
        if event.type in ("TEXT_MESSAGE_CHUNK", "TOOL_CALL_CHUNK"):
            return self._chunk(event)
        return self._end_chunks() + self._take(event)

    def _take(self, event: AgUiEvent) -> list[StreamItem]:
        match event.type:
            case "TEXT_MESSAGE_START" | "TOOL_CALL_START":
                self._start(event, _key(event), whole=True)
            case "TEXT_MESSAGE_CONTENT" | "TOOL_CALL_ARGS":
                self._extend(event, _key(event))
            case "TEXT_MESSAGE_END":
                return self.close(*_key(event))
            case "TOOL_CALL_RESULT":
                return [self._result(_key(event)[1], _text(event.content))]
            case "MESSAGES_SNAPSHOT" | "RUN_STARTED":
                return self._history(event.input or event)
            case "RUN_FINISHED" | "RUN_ERROR":
                return self.close_all() + _ending(event)
            case "CUSTOM":
                text = f"{event.name}: {as_json(event.value)}"
                return [StreamItem("custom", event.name or "", "notice", text)]
        return []

    def _start(self, event: AgUiEvent, key: tuple[str, str], *, whole: bool) -> None:
        subagent = event.subagent_run_id or ""
        if key[0] == "tool":
            call = ToolCall(event.tool_call_name or "")
            item = StreamItem(*key, "tool", "", call, whole, subagent)
        else:
            item = StreamItem(*key, _ROLES.get(event.role, "aside"), "", None, whole, subagent)
        self.open[key] = item

    def _extend(self, event: AgUiEvent, key: tuple[str, str]) -> None:
        if key not in self.open:
            self._start(event, key, whole=False)
        if isinstance(event.delta, str):
            self.open[key].pieces.append(event.delta)

    def _chunk(self, event: AgUiEvent) -> list[StreamItem]:
        kind, id = _key(event)
        ended = []
        if not (self._chunked and self._chunked[0] == kind and id in ("", self._chunked[1])):
            ended = self._end_chunks()
            self._chunked = (kind, id)
            # Parallel calls take turns, and only the first chunk of each names its tool.
            if kind == "message" or event.tool_call_name or (kind, id) not in self.open:
                self._start(event, (kind, id), whole=self.from_start and bool(id))
        self._extend(event, self._chunked)
        return ended

    def _end_chunks(self) -> list[StreamItem]:
        """Close the message that chunks were building. A tool call stays open for its result."""
        key, self._chunked = self._chunked, None
        return self.close(*key) if key and key[0] == "message" else []

    def _result(self, id: str, text: str) -> StreamItem:
        (item,) = self.close("tool", id) or [StreamItem("tool", id, "tool", whole=False)]
        item.text = text
        return item

    def _history(self, event: AgUiEvent) -> list[StreamItem]:
        found = []
        for message in event.messages or ():
            if message.tool_call_id:
                found.append(self._result(message.tool_call_id, _text(message.content)))
            elif role := _ROLES.get(message.role):
                is_over = ("message", message.id) not in self.open
                text = _text(message.content)
                found.append(StreamItem("message", message.id, role, text, whole=is_over))
            for call in message.tool_calls or ():
                made = ToolCall(call.function.name, arguments=call.function.arguments)
                key = ("tool", call.id)
                self.open.setdefault(key, StreamItem(*key, "tool", call=made))
        for answer in event.resume or ():
            payload = "" if answer.payload is None else f": {as_json(answer.payload)}"
            text = f"The question was {answer.status or 'answered'}{payload}"
            found.append(StreamItem("answer", answer.interrupt_id, "notice", text))
        return found


def _key(event: AgUiEvent) -> tuple[str, str]:
    if event.type.startswith("TOOL"):
        return "tool", event.tool_call_id or ""
    return "message", event.message_id or ""


def _ending(event: AgUiEvent) -> list[StreamItem]:
    if event.type == "RUN_ERROR":
        cause = f" ({event.code})" if event.code else ""
        text = f"The run failed{cause}: {event.message or ''}"
        return [StreamItem("error", str(event.code or ""), "notice", text)]
    asked = event.outcome.interrupts if isinstance(event.outcome, AgUiOutcome) else ()
    return [StreamItem("question", one.id, "agent", one.message or one.reason) for one in asked]


def _text(content: str | list[AgUiPart] | dict[str, Any] | None) -> str:
    if isinstance(content, list):
        return "\n".join(part.text if part.type == "text" else _file(part) for part in content)
    return as_json(content) if isinstance(content, dict) else content or ""


def _file(part: AgUiPart) -> str:
    source = part.source or AgUiSource()
    is_link = source.type == "url" and not source.value.startswith("data:")
    return attachment(source.value if is_link else None, source.mime_type or part.type)
