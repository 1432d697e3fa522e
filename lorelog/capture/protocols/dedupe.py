"""Tells news from repetition. Snapshots, lookups and each run's input all say old things again.

A message that has changed is stored again, as its next version. Versions are told apart by their
stored text, since a hash of it would outlive an erasure.
"""

import json
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ledger.event import source_key
from ledger.kinds import Capture, Notice, Prompt, Reply, ToolUse
from lorelog.agents.transcript import ToolCall, TranscriptContext, TranscriptRecord
from lorelog.capture.protocols.assembler import Said, as_json
from lorelog.capture.protocols.ordering import ASSEMBLERS, Conversation, Delivery
from lorelog.capture.text_cleaning import LONGEST_MESSAGE, LONGEST_TOOL_TEXT, clean
from lorelog.store import Store
from lorelog.text.jsonl import UnreadableRecord, well_formed

MOST_VERSIONS = 500


class Version(msgspec.Struct, frozen=True):
    text: str
    call: ToolCall | None = None


class Versions:
    def __init__(self, store: Store, conversation: Conversation, members: Sequence[str]) -> None:
        """What a project that was merged with this one has stored counts as well.

        An AG-UI thread repeats its messages to whichever agent takes over, so they are the
        thread's and not a producer's.
        """
        self._store, self._conversation = store, conversation
        producer = "" if conversation.protocol == "ag-ui" else conversation.producer
        self._homes = [
            replace(conversation, project=project, producer=name).key
            for project in dict.fromkeys((conversation.project, *members))
            for name in dict.fromkeys((producer, conversation.producer))
        ]
        """New versions go to the first."""
        self._known: dict[tuple[str, str, str], list[Version | None]] = {}

    def news(self, said: Said, delivery: Delivery) -> TranscriptRecord | None:
        """The record to store, if there is one. It counts as stored from here on."""
        if said.role == "aside":
            return None
        known = [version for home in self._homes for version in self._at(home, said)]
        versions = [version for version in known if version]
        if len(versions) < len(known):
            return None  # It was erased, or said during a pause.
        new = (
            self._of_tool(said, versions) if said.role == "tool" else self._of_text(said, versions)
        )
        if new is None:
            return None
        if len(known) >= MOST_VERSIONS:
            raise UnreadableRecord(f"a message or event has more than {MOST_VERSIONS} versions")
        here = self._at(self._homes[0], said)
        key = _key(self._homes[0], said, len(here))
        here.append(new)
        conversation = self._conversation
        context = TranscriptContext(
            conversation.session, conversation.directory, subagent=said.subagent
        )
        kind, speaker = self._author(said, delivery)
        return TranscriptRecord(
            kind, said.id[:256], key, delivery.at, context, new.text, speaker, new.call
        )

    def _of_text(self, said: Said, versions: list[Version]) -> Version | None:
        text = clean(said.text.strip(), self._store.redactor, LONGEST_MESSAGE)
        repeats = (text == old.text if said.whole else text in old.text for old in versions)
        return Version(text) if text and not any(repeats) else None

    def _of_tool(self, said: Said, versions: list[Version]) -> Version | None:
        """A call and its result are one record, unless they came in different runs."""
        redactor = self._store.redactor
        calls = [old.call for old in versions if old.call]
        text = clean(said.text.strip(), redactor, LONGEST_TOOL_TEXT)
        if any(text == old.text for old in versions):
            text = ""
        if said.call:
            arguments = clean(_tidied(said.call.arguments), redactor, LONGEST_TOOL_TEXT)
            call = ToolCall(said.call.tool[:256], arguments=arguments)
            if call not in calls and (said.whole or not calls):
                return Version(text, call)
        return Version(text, ToolCall(calls[0].tool if calls else "")) if text else None

    def _author(self, said: Said, delivery: Delivery) -> tuple[type[Capture], str]:
        conversation = self._conversation
        if said.role != "client":
            kinds: dict[str, type[Capture]] = {"agent": Reply, "notice": Notice, "tool": ToolUse}
            return kinds[said.role], "" if said.role == "notice" else conversation.producer
        usual = "person" if ASSEMBLERS[conversation.protocol].client_is_person else None
        if (delivery.author or usual) == "person":
            return Prompt, ""
        return Notice, conversation.agent

    def _at(self, home: str, said: Said) -> list[Version | None]:
        if (known := self._known.get((home, said.kind, said.id))) is None:
            known = self._known[home, said.kind, said.id] = []
            while events := self._store.ledger.with_sources(
                [source_key(self._conversation.agent, _key(home, said, len(known)))]
            ):
                body = events[0].body
                known.append(self._as_stored(body) if isinstance(body, Capture) else None)
        return known

    def _as_stored(self, capture: Capture) -> Version:
        """By today's patterns, or a new one would make old messages look changed."""
        redact = self._store.redactor.redact
        if isinstance(capture, ToolUse):
            call = ToolCall(capture.tool, arguments=redact(capture.arguments))
            return Version(redact(capture.text), call)
        return Version(redact(capture.text))


def _key(home: str, said: Said, version: int) -> str:
    return f"forwarded\0{home}\0{said.kind}\0{said.id}\0{version}"


def _tidied(arguments: str) -> str:
    """A snapshot may space a call's JSON otherwise than its stream did."""
    try:
        return well_formed(as_json(json.loads(arguments)))
    except (ValueError, RecursionError):
        return arguments
