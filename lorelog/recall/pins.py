"""Finds the pinned memories that sessions do not start with, and says why."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from lorelog.policy.project_context import context_with_id
from lorelog.recall import session_start
from lorelog.recall.projects import can_be_recalled
from lorelog.recall.ranking_context import ProjectRankingContext
from lorelog.recall.served import Recipient
from lorelog.store import Store
from projections import memory_queries
from projections.match import GLOBAL
from projections.memory_queries import Memory, MemoryFilter

_SECONDS_FOR_FILES = 0.15


class _Frame(NamedTuple):
    reasons: dict[str, str]
    """Why each pinned memory that the frame lacks is not in it."""
    overflow: str = ""
    """The reason that applies to those for which there is no room, if there are any."""


class Pins:
    """Builds each project's frame once, as a hook does. A global memory competes in them all."""

    def __init__(self, store: Store) -> None:
        self._store, self._frames = store, dict[str, _Frame]()

    def why_left_out(self, memory: Memory) -> str:
        """Say why sessions do not start with a pinned memory, or return "" if they do."""
        if not (memory.pinned and memory.state == "current"):
            return ""
        if not (memory.own or any(map(self._store.settings.prompt_context.trusts, memory.pools))):
            return "Sessions start with a teammate's memory only after `lorelog pool inject`."
        if memory.done:
            return "Sessions do not start with a todo that is done."
        reasons = (frame.reasons.get(memory.id) for frame in self._frames_of(memory))
        return next(filter(None, reasons), "")

    def warnings(self, memories: Iterable[Memory]) -> list[str]:
        """What to tell someone who has pinned these, which may also have displaced other pins."""
        said = []
        for memory in memories:
            said += [self.why_left_out(memory), *(f.overflow for f in self._frames_of(memory))]
        return [*filter(None, dict.fromkeys(said))]

    @cached_property
    def _pinned(self) -> list[Memory]:
        trusted = self._store.settings.prompt_context.trusted
        only = MemoryFilter(pinned=True, unfinished=True, trusted=trusted)
        return memory_queries.latest(self._store.index, only, -1)

    def _frames_of(self, memory: Memory) -> list[_Frame]:
        projects = [memory.project] if memory.project else sorted({m.project for m in self._pinned})
        for project in set(projects) - self._frames.keys():
            self._frames[project] = self._frame(project)
        return [self._frames[project] for project in projects]

    def _frame(self, project: str) -> _Frame:
        index, settings = self._store.index, self._store.settings
        context = context_with_id(index, settings, project)
        where = f" in {context.project.name}" if context else ""
        if context and not can_be_recalled(index, context):
            why = f"No session{where} gets it, as that project is off or has no folder."
            return _Frame({m.id: why for m in self._pinned if m.project in context.project.members})
        visible = context.visible if context else (GLOBAL,)
        only = MemoryFilter(projects=visible, trusted=settings.prompt_context.trusted)
        contents = session_start.contents_of(index, self._store.ledger, only)
        ranking = ProjectRankingContext(index, settings, context, patience=_SECONDS_FOR_FILES)
        frame = session_start.frame(
            index, contents, settings.injection, ranking, Recipient("", "", "")
        )
        pinned = {memory.id for memory in self._pinned if memory.project in visible}
        missing = pinned.difference(frame.memories)
        leading = {note.memory.id for note in contents.ranked[: session_start.MOST_LINES]}
        outranked = leading.difference(note.memory.id for note in contents.notes)
        conflict = "Sessions start with another pinned memory instead, which contradicts it."
        overflow = (
            f"Sessions{where} start with only {len(pinned - missing)} of {len(pinned)} pinned "
            "memories. Unpin some, or raise the setting `injection.budget_tokens`."
        )
        reasons = {id: conflict if id in outranked else overflow for id in missing}
        return _Frame(reasons, overflow if missing - outranked else "")
