"""Reads A2A 1.0: JSON-RPC requests and responses, or the objects that they carry."""

from collections.abc import Sequence
from typing import Any

import msgspec

from lorelog.capture.protocols.assembler import Assembler, StreamItem, as_json, attachment
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_AT_WORK = ("", "TASK_STATE_UNSPECIFIED", "TASK_STATE_SUBMITTED", "TASK_STATE_WORKING")


class A2AShape(msgspec.Struct, rename="camel", kw_only=True):
    pass


class A2APart(A2AShape):
    text: str | None = None
    data: Any = None
    url: str | None = None
    filename: str | None = None
    media_type: str | None = None


class A2AMessage(A2AShape):
    message_id: str
    role: str = ""
    parts: Sequence[A2APart] = ()


class Artifact(A2AShape):
    artifact_id: str
    name: str = ""
    parts: Sequence[A2APart] = ()


class A2AStatus(A2AShape):
    state: str = ""
    message: A2AMessage | None = None
    timestamp: str | None = None


class A2AFailure(A2AShape):
    code: int | str = ""
    message: str = ""


class Object(A2AShape):
    """Any A2A object. The objects carry no tag, so their fields tell them apart."""

    id: str | int | None = None
    method: str | None = None
    error: A2AFailure | None = None
    params: "Object | None" = None
    result: "Object | None" = None
    task: "Object | None" = None
    message: "Object | None" = None
    status_update: "Object | None" = None
    artifact_update: "Object | None" = None
    tasks: Sequence["Object"] = ()

    message_id: str | None = None
    role: str = ""
    parts: Sequence[A2APart] = ()
    task_id: str = ""
    status: A2AStatus | str | None = None  # `ListTasks` filters by a bare state.
    history: Sequence[A2AMessage] = ()
    artifacts: Sequence[Artifact] = ()
    artifact: Artifact | None = None
    append: bool = False
    last_chunk: bool = False

    def unwrapped(self) -> "list[Object]":
        inner = (self.params, self.result, self.task, self.message)
        found = [one for one in (*inner, self.status_update, self.artifact_update) if one]
        return [leaf for one in (*found, *self.tasks) for leaf in one.unwrapped()] or [self]


_OBJECT = msgspec.json.Decoder(Object)


class A2A(Assembler[Object]):
    @staticmethod
    def parse(data: bytes | None) -> Object:
        event = parse(_OBJECT, data)
        is_rpc = event.method or event.error or event.result
        leaves = event.unwrapped()
        if not (is_rpc or any(one.message_id or one.artifact or one.status for one in leaves)):
            raise UnreadableRecord("not an A2A request, response, message, task or update")
        return event

    @staticmethod
    def time_of(event: Object) -> int | None:
        status = event.unwrapped()[0].status
        stamp = status.timestamp if isinstance(status, A2AStatus) else None
        return times.parse(stamp) if stamp else None

    def feed(self, event: Object) -> list[StreamItem]:
        if error := event.error:
            text = f"The request failed ({error.code}): {error.message}"
            return [StreamItem("error", str(error.code), "notice", text)]
        return [item for leaf in event.unwrapped() for item in self._take(leaf)]

    def _take(self, leaf: Object) -> list[StreamItem]:
        if leaf.message_id:
            message = A2AMessage(message_id=leaf.message_id, role=leaf.role, parts=leaf.parts)
            return [_item_of(message)]
        task = leaf.task_id or str(leaf.id or "")
        if leaf.artifact:
            id = self._extend(task, leaf.artifact, append=leaf.append)
            return self.close("artifact", id) if leaf.last_chunk else []
        if not isinstance(status := leaf.status, A2AStatus):
            return []
        items = [_item_of(message) for message in leaf.history]
        if status.state == "TASK_STATE_SUBMITTED":  # A recording is being read from its start.
            self._close_task(task)
        for artifact in leaf.artifacts:
            self._extend(task, artifact, append=False)
        if status.state not in _AT_WORK:
            items += self._close_task(task)
        return items + ([_item_of(status.message)] if status.message else [])

    def _close_task(self, task: str) -> list[StreamItem]:
        keys = [key for key in self.open if key[1].startswith(f"{task}/")]
        return [item for key in keys for item in self.close(*key)]

    def _extend(self, task: str, artifact: Artifact, *, append: bool) -> str:
        """Add parts to an artifact, and return its ID. A task lookup gives each chunk as a part."""
        id = f"{task}/{artifact.artifact_id}"
        key = ("artifact", id)
        if not append or key not in self.open:
            heading = f"{artifact.name}\n\n" if artifact.name and not append else ""
            self.open[key] = StreamItem(*key, "agent", heading, whole=not append)
        item = self.open[key]
        for part in artifact.parts:
            if part.text is None:
                last = (item.pieces[-1] if item.pieces else item.text)[-1:]
                gap = "" if last in ("", "\n") else "\n"
                item.pieces.append(f"{gap}{_text(part)}\n")
            elif part.text:
                item.pieces.append(part.text)
        return id


def _item_of(message: A2AMessage) -> StreamItem:
    text = "\n".join(map(_text, message.parts))
    is_client = message.role.upper().endswith("USER")
    return StreamItem("message", message.message_id, "client" if is_client else "agent", text)


def _text(part: A2APart) -> str:
    if part.text is not None:
        return part.text
    if part.data is not None:
        return as_json(part.data)
    url = None if not part.url or part.url.startswith("data:") else part.url
    return attachment(part.filename, url, part.media_type)
