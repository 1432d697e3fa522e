"""Works out which events an erasure destroys, from a ledger alone, so that it suits any copy."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from ledger.errors import LorelogError
from ledger.event import Draft, Event
from ledger.kinds import (
    Body,
    Capture,
    Distilled,
    Erased,
    Followed,
    MemoryMarked,
    MemoryRestored,
    MemoryRetracted,
    MemorySaved,
    ProjectAliased,
    ProjectLocated,
    ProjectRuled,
)

SHORTEST_TEXT = 4
LONGEST_TEXT = 65_536


class Target(msgspec.Struct, frozen=True, kw_only=True):
    memories: frozenset[str] = frozenset()
    events: frozenset[bytes] = frozenset()
    sessions: frozenset[tuple[str, str, str]] = frozenset()
    """Each a project, an agent and an ID."""
    projects: frozenset[str] = frozenset()
    spellings: tuple[str, ...] = ()
    """Of a text; see `spellings_of`."""

    def is_in(self, text: str) -> bool:
        text = _folded(text)
        if any(" " in spelling for spelling in self.spellings):
            text = " ".join(text.split())
        return any(spelling in text for spelling in self.spellings)


class Plan(msgspec.Struct):
    positions: dict[bytes, int] = {}
    """Of the events to destroy, by their IDs."""
    kinds: Counter[str] = msgspec.field(default_factory=Counter)
    memories: list[str] = []
    sessions: list[str] = []
    """The IDs of the sessions that lose captures."""
    transcripts: set[str] = set()
    retractions: list[Draft] = []
    """Keep hidden what an erased correction or retraction was hiding. They hold no text."""
    spared_rules: int = 0
    """Rules that hold the text. Erasing one would switch capture back on."""


def spellings_of(text: str) -> tuple[str, ...]:
    """Case and spacing do not matter, and a tool's arguments hold text escaped as JSON."""
    text = text.strip()
    if not SHORTEST_TEXT <= len(text) <= LONGEST_TEXT:
        raise LorelogError(
            "invalid_text",
            f"The text to erase must have {SHORTEST_TEXT} to {LONGEST_TEXT:,} characters.",
            "Nothing was erased.",
        )
    forms = (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    return tuple({" ".join(_folded(form).split()) for form in forms})


def plan(events: Iterable[Event], target: Target) -> Plan:
    """What is named, the memories drawn from it, and what only spoke of those memories."""
    planner = _Planner(target)
    for event in events:
        if event.body is not None and not isinstance(event.body, Erased):
            planner.see(event, event.body)
    return planner.finish()


class _Planner:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._plan = Plan()
        self._remarks: list[Event] = []
        self._rules: list[tuple[Event, ProjectRuled]] = []
        self._uncovered: dict[tuple[str, bytes], None] = {}
        self._sessions: dict[str, None] = {}

    def see(self, event: Event, body: Body) -> None:
        if isinstance(body, MemoryRetracted | MemoryRestored | MemoryMarked):
            self._remarks.append(event)  # It may have arrived before its memory.
        elif isinstance(body, ProjectRuled):
            if self._names(event, body):
                self._rules.append((event, body))
        elif self._names(event, body) or self._is_drawn_from_doomed(body):
            self._doom(event)
            if isinstance(body, MemorySaved):
                self._plan.memories.append(body.id)
                self._uncovered |= {(old, event.header.scope): None for old in body.supersedes}
            elif isinstance(body, Followed):
                self._plan.transcripts.add(body.path)
            elif isinstance(body, Capture):
                self._sessions[body.session] = None

    def finish(self) -> Plan:
        gone = set(self._plan.memories)
        restorations = (e.body for e in self._remarks if isinstance(e.body, MemoryRestored))
        cancelled = {id for restoration in restorations for id in restoration.retractions}
        for event in self._remarks:
            body = event.body
            assert isinstance(body, MemoryRetracted | MemoryRestored | MemoryMarked)
            if body.memory in gone or self._names(event, body):
                self._doom(event)
                if isinstance(body, MemoryRetracted) and event.id not in cancelled:
                    self._uncovered[body.memory, event.header.scope] = None
        self._plan.retractions = [
            Draft(MemoryRetracted(memory=id), scope)
            for id, scope in self._uncovered
            if id not in gone
        ]
        latest = {(rule.subject, rule.pattern): rule.mode for _, rule in self._rules}
        for event, rule in self._rules:
            if latest[rule.subject, rule.pattern] is None:
                self._doom(event)
        self._plan.spared_rules = sum(mode is not None for mode in latest.values())
        self._plan.sessions = list(self._sessions)
        return self._plan

    def _doom(self, event: Event) -> None:
        self._plan.positions[event.id] = event.position
        self._plan.kinds[event.header.kind] += 1

    def _is_drawn_from_doomed(self, body: Body) -> bool:
        return isinstance(body, MemorySaved) and any(
            id in self._plan.positions for id in body.sources
        )

    def _names(self, event: Event, body: Body) -> bool:
        target = self._target
        if event.id in target.events:
            return True
        if isinstance(body, Capture | Followed | Distilled):
            session = (body.project, body.agent, body.session)
            if body.project in target.projects or session in target.sessions:
                return True
        elif isinstance(body, MemorySaved | ProjectLocated | ProjectAliased):
            project = body.project.id if body.project else None
            if project in target.projects or (
                isinstance(body, MemorySaved) and body.id in target.memories
            ):
                return True
        return bool(target.spellings) and target.is_in("\0".join(_texts(body)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, msgspec.Struct | tuple):
        for part in value if isinstance(value, tuple) else msgspec.structs.astuple(value):
            yield from _texts(part)
