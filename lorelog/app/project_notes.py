"""Gives hooks a project's notes: in the frame, and later as they are learned or needed."""

from collections.abc import Collection, Sequence

from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import prompt_digest, served, session_start, suggestions, wording
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.ranking_context import RankingContext
from lorelog.recall.served import Recipient
from lorelog.recall.situations import Situations
from lorelog.store import Store
from lorelog.store.state import State
from lorelog.text import recall_headings
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

_MOST_CONTEXTS = 1_000
_MOST_WITH_SITUATIONS = 200
_MOST_FOR_A_SITUATION = 2


class ProjectNotes:
    """For one thread at a time, which has refreshed the index."""

    def __init__(self, paths: Paths, index: Index, state: State) -> None:
        self._paths, self._index, self._state = paths, index, state
        self._basis: object = None
        self._layout: object = None
        self._contents: dict[MemoryFilter, session_start.Contents] = {}
        self._situations: dict[MemoryFilter, Situations] = {}
        """As of the last frame. They outlive new memories, but not an erasure."""
        self._told_through: dict[Recipient, int] = {}
        """The ledger position up to which each context knows the notes."""
        self._habits: dict[Recipient, list[Memory]] = {}
        """Those that each context may yet be asked to put into a rule."""

    def at_start(
        self,
        to: Recipient,
        context: ProjectContext,
        settings: Settings,
        ranking: RankingContext,
        seen: Collection[str],
    ) -> Injection:
        index, contents = self._index, self._contents_of(context, settings)
        if len(self._told_through) >= _MOST_CONTEXTS:
            del self._told_through[oldest := next(iter(self._told_through))]
            self._habits.pop(oldest, None)
        if to.session:
            self._told_through[to] = index.position
            self._habits.setdefault(to, [] if to.subagent else suggestions.habits(contents.notes))
        given = session_start.frame(index, contents, settings.injection, ranking, to)
        if served.FRAME not in seen:
            return Injection(given.text, (served.FRAME, *given.memories))
        new = set(given.memories).difference(seen)  # A resumed session holds the rest already.
        due = [note for note in contents.notes if note.memory.id in new]
        return session_start.listing(index, due, settings.injection.budget_tokens, ranking)

    def late(
        self,
        to: Recipient,
        context: ProjectContext,
        settings: Settings,
        ranking: RankingContext,
        seen: Collection[str],
    ) -> Injection:
        """What other sessions have taught since this context's frame."""
        after, through = self._told_through.get(to), self._index.position
        if after is None or after == through:
            return Injection()
        self._told_through[to] = through
        late = session_start.late_notes(self._index, _visible(context, settings), after, to.session)
        due = [note for note in late if note.memory.id not in seen]
        return session_start.listing(
            self._index, due, settings.injection.budget_tokens // 4, ranking
        )

    def for_request(
        self,
        prompt: str,
        context: ProjectContext,
        settings: Settings,
        ranking: RankingContext,
        seen: Collection[str],
    ) -> Injection:
        """The notes that arose when much the same was asked before."""
        known = self._known_situations(context, settings)
        found = self._current(known.of_request(prompt) if known else [], seen)
        limits = settings.prompt_context
        chosen = found[: min(limits.max_items, prompt_digest.lines_in(limits.max_bytes))]
        return prompt_digest.listing(recall_headings.EVIDENCE, chosen, limits.max_bytes, ranking)

    def for_error(self, error: str, context: ProjectContext, settings: Settings) -> list[Memory]:
        """The notes that arose from this error, whether or not they quote it."""
        known = self._known_situations(context, settings)
        return self._current(known.of_error(error) if known else [], ())

    def suggestion(self, to: Recipient, prompt: str) -> Injection:
        """At most once for each context and for each habit."""
        if (habit := suggestions.repeated_in(prompt, self._habits.get(to, []))) is None:
            return Injection()
        self._habits[to] = []
        rows = served.history(self._state, "", habit.id, None, None)
        if any(row.via == suggestions.VIA for row in rows) or not self._current([habit.id], ()):
            return Injection()
        return Injection(wording.suggestion(habit), (habit.id,))

    def _contents_of(self, context: ProjectContext, settings: Settings) -> session_start.Contents:
        index, only = self._index, _visible(context, settings)
        if (basis := session_start.basis_of(index)) != self._basis:
            self._basis, self._contents = basis, {}
        if only not in self._contents:
            with Store(self._paths, settings) as store:
                contents = self._contents[only] = session_start.contents_of(
                    index, store.ledger, only
                )
                ranked = [note.memory for note in contents.ranked if note.memory.session]
                self._known_situations(context, settings)
                self._situations[only] = Situations(
                    index, store.ledger, ranked[:_MOST_WITH_SITUATIONS]
                )
        return self._contents[only]

    def _known_situations(self, context: ProjectContext, settings: Settings) -> Situations | None:
        if (layout := self._index.layout) != self._layout:
            self._layout, self._situations = layout, {}
        return self._situations.get(_visible(context, settings))

    def _current(self, ids: Sequence[str], seen: Collection[str]) -> list[Memory]:
        """The best are chosen before those seen are dropped, or each repeat would bring more."""
        best = [*dict.fromkeys(ids)][:_MOST_FOR_A_SITUATION]
        found = (memory_queries.get(self._index, id) for id in best if id not in seen)
        return [m for m in found if m and m.state == "current" and not (m.done or m.archived)]


def _visible(context: ProjectContext, settings: Settings) -> MemoryFilter:
    return MemoryFilter(projects=context.visible, trusted=settings.prompt_context.trusted)
