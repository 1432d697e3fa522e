"""Tells new messages from those that snapshots, task lookups and each run's input repeat.

A message that has changed is stored again, as its next version. Versions are told apart by their
stored text, since a hash of it would outlive an erasure.
"""

import json

import msgspec
from msgspec.structs import replace

from ledger.event import source_key
from ledger.kinds import Capture, Notice, Prompt, Reply, ToolUse
from lorelog.agents.transcript import ToolCall, TranscriptContext, TranscriptRecord
from lorelog.capture.protocols.assembler import StreamItem, as_json
from lorelog.capture.protocols.ordering import ASSEMBLERS, Conversation, Delivery
from lorelog.capture.text_cleaning import LONGEST_MESSAGE, LONGEST_TOOL_TEXT, clean
from lorelog.store import Store
from lorelog.text.jsonl import UnreadableRecord, well_formed
from projections import projects

MOST_VERSIONS = 500


class Version(msgspec.Struct, frozen=True):
    text: str
    call: ToolCall | None = None


class Versions:
    def __init__(self, store: Store, conversation: Conversation) -> None:
        """Look up versions in this conversation's project and in the projects merged with it.

        An AG-UI thread repeats its messages to whichever agent takes over, so they are the
        thread's and not a producer's.
        """
        self._store, self._conversation = store, conversation
        producer = "" if conversation.protocol == "ag-ui" else conversation.producer
        members = projects.members_of(store.index, conversation.project)
        self._scopes = [
            replace(conversation, project=project, producer=name).key
            for project in dict.fromkeys((conversation.project, *members))
            for name in dict.fromkeys((producer, conversation.producer))
        ]
        """The conversation keys under which versions are looked up. New ones use the first."""
        self._known: dict[tuple[str, str, str], list[Version | None]] = {}

    def new_record(self, item: StreamItem, delivery: Delivery) -> TranscriptRecord | None:
        """Return the record to store if the item is new or changed. It then counts as stored."""
        if item.role == "aside":
            return None
        known = [version for scope in self._scopes for version in self._stored(scope, item)]
        versions = [version for version in known if version]
        if len(versions) < len(known):
            return None  # It was erased, or said during a pause.
        new_version = self._of_tool if item.role == "tool" else self._of_text
        if (new := new_version(item, versions)) is None:
            return None
        if len(known) >= MOST_VERSIONS:
            raise UnreadableRecord(f"a message or event has more than {MOST_VERSIONS} versions")
        here = self._stored(self._scopes[0], item)
        key = _key(self._scopes[0], item, len(here))
        here.append(new)
        conversation = self._conversation
        context = TranscriptContext(
            conversation.session, conversation.directory, subagent=item.subagent
        )
        kind, speaker = self._author(item, delivery)
        return TranscriptRecord(
            kind, item.id[:256], key, delivery.at, context, new.text, speaker, new.call
        )

    def _of_text(self, item: StreamItem, versions: list[Version]) -> Version | None:
        text = clean(item.text.strip(), self._store.redactor, LONGEST_MESSAGE)
        repeats = (text == old.text if item.whole else text in old.text for old in versions)
        return Version(text) if text and not any(repeats) else None

    def _of_tool(self, item: StreamItem, versions: list[Version]) -> Version | None:
        """Return what is new of a tool call. Call and result are one record if in one run."""
        redactor = self._store.redactor
        calls = [old.call for old in versions if old.call]
        text = clean(item.text.strip(), redactor, LONGEST_TOOL_TEXT)
        if any(text == old.text for old in versions):
            text = ""
        if item.call:
            arguments = clean(_normalised(item.call.arguments), redactor, LONGEST_TOOL_TEXT)
            call = ToolCall(item.call.tool[:256], arguments=arguments)
            if call not in calls and (item.whole or not calls):
                return Version(text, call)
        return Version(text, ToolCall(calls[0].tool if calls else "")) if text else None

    def _author(self, item: StreamItem, delivery: Delivery) -> tuple[type[Capture], str]:
        conversation = self._conversation
        if item.role != "client":
            kinds: dict[str, type[Capture]] = {"agent": Reply, "notice": Notice, "tool": ToolUse}
            return kinds[item.role], "" if item.role == "notice" else conversation.producer
        usual = "person" if ASSEMBLERS[conversation.protocol].client_is_person else None
        if (delivery.author or usual) == "person":
            return Prompt, ""
        return Notice, conversation.agent

    def _stored(self, scope: str, item: StreamItem) -> list[Version | None]:
        if (known := self._known.get((scope, item.kind, item.id))) is None:
            known = self._known[scope, item.kind, item.id] = []
            while events := self._store.ledger.with_sources(
                [source_key(self._conversation.agent, _key(scope, item, len(known)))]
            ):
                body = events[0].body
                known.append(self._as_stored(body) if isinstance(body, Capture) else None)
        return known

    def _as_stored(self, capture: Capture) -> Version:
        """Redact a stored version by today's patterns, so that a new pattern is not a change."""
        redact = self._store.redactor.redact
        if isinstance(capture, ToolUse):
            call = ToolCall(capture.tool, arguments=redact(capture.arguments))
            return Version(redact(capture.text), call)
        return Version(redact(capture.text))


def _key(scope: str, item: StreamItem, version: int) -> str:
    return f"forwarded\0{scope}\0{item.kind}\0{item.id}\0{version}"


def _normalised(arguments: str) -> str:
    """Normalise a call's JSON arguments, which a snapshot may space otherwise than its stream."""
    try:
        return well_formed(as_json(json.loads(arguments)))
    except (ValueError, RecursionError):
        return arguments
