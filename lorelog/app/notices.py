"""Tells the person, and no model, what their agent was given and what lorelog learned."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ledger.event import now
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import formatting
from lorelog.recall.note_ranking import KINDS
from lorelog.store.state import State
from lorelog.text.amounts import counted
from lorelog.text.times import DAY
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

_MOST_LINES = 3
_LONGEST_TITLE = 110
_MOST_COUNTED = 100
_MOST_SESSIONS = 1_000
_NEWS_DAYS = 7


class Notice(NamedTuple):
    text: str = ""
    shown: Callable[[State], None] = lambda state: None
    """Records that the person has been told. It runs once the hook has the text."""


class Notices:
    """Writes the notices of hooks. It is for one thread, which refreshes the index."""

    def __init__(self, index: Index, state: State) -> None:
        self._index, self._state = index, state
        self._untold: dict[str, list[str]] = {}
        """By session, the memories given at events for which the agent shows no notice."""
        self._checked: dict[str, int] = {}
        """By project, a ledger position up to which there is no news."""

    def postpone(self, session: str, given: Sequence[str]) -> None:
        if len(self._untold) >= _MOST_SESSIONS:
            del self._untold[next(iter(self._untold))]
        self._untold.setdefault(session, []).extend(given)

    def for_event(self, session: str, context: ProjectContext, given: Sequence[str]) -> Notice:
        """Name the memories that the agent has just been `given`, and any new ones."""
        ids = dict.fromkeys(filter(None, [*self._untold.pop(session, ()), *given]))
        lines, learned = [*self._about_recalled([*ids])], self._learned(context)
        lines += (self._line("learned", memory) for memory in learned[:_MOST_LINES])
        if more := len(learned[_MOST_LINES:]):
            amount = counted(more, "more note") if len(learned) < _MOST_COUNTED else "many more"
            lines.append(f"lorelog learned {amount}. `lorelog review` goes through them.")
        milestone, position = _milestone_of(context), self._index.position

        def shown(state: State) -> None:
            if learned:
                state.set_milestone(milestone, position)

        return Notice("\n".join(lines), shown)

    def _about_recalled(self, ids: Sequence[str]) -> Iterator[str]:
        few = ids[: _MOST_LINES + 3]
        found = filter(None, (memory_queries.get(self._index, id) for id in few))
        notes = [memory for memory in found if memory.kind != "summary" or len(ids) == 1]
        if len(few) < len(ids):
            yield f"lorelog recalled {len(ids)} memories. `lorelog recall served` lists them."
        else:
            yield from (self._line("recalled", memory) for memory in notes)

    def _learned(self, context: ProjectContext) -> list[Memory]:
        """The project's notes that agents and extraction have made since the person was told."""
        index, milestone = self._index, _milestone_of(context)
        if self._checked.get(milestone) == index.position:
            return []
        after = max(self._state.milestone(milestone) or 0, self._checked.get(milestone, 0))
        if after > index.position:  # The ledger was restored from a backup.
            self._state.set_milestone(milestone, after := index.position)
        since = now() - _NEWS_DAYS * DAY
        only = MemoryFilter(projects=context.visible, kinds=KINDS, since=since, trusted=())
        found = memory_queries.stored_after(index, after, only, _MOST_COUNTED)
        if not (news := [memory for memory in found if memory.origin not in ("person", "import")]):
            self._checked[milestone] = index.position
        return news

    def _line(self, verb: str, memory: Memory) -> str:
        title = formatting.clipped(formatting.flat(memory.title), _LONGEST_TITLE)
        return f"lorelog {verb}: {title} [{memory_queries.short_id(self._index, memory.id)}]"


def _milestone_of(context: ProjectContext) -> str:
    return f"told of notes in {context.project.id}"
