"""Gives hooks a project's notes: in the frame, and later as they are learned or needed."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lorelog.agents import instruction_files
from lorelog.app.hook_context import HookContext
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.recall import formatting, prompt_digest, served, session_start
from lorelog.recall.note_ranking import Note
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.served import Recipient
from lorelog.store import Store
from lorelog.store.state import State
from lorelog.text import recall_headings
from lorelog.text.restatements import is_stated_in
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

if TYPE_CHECKING:
    from lorelog.recall.situations import Situations

_MOST_RECIPIENTS = 1_000
_MOST_WITH_SITUATIONS = 200
_MOST_FOR_A_SITUATION = 2
_LONGEST_PROMPT = 2_000


class ProjectNotes:
    """Selects a project's notes for hooks. It is for one thread, which refreshes the index."""

    def __init__(self, paths: Paths, index: Index, state: State) -> None:
        self._paths, self._index, self._state = paths, index, state
        self._basis: object = None
        self._layout: object = None
        self._contents: dict[MemoryFilter, session_start.Contents] = {}
        self._situations: dict[MemoryFilter, Situations] = {}
        """The prompts and errors behind the notes, as of the last frame. An erasure clears them."""
        self._unread: dict[MemoryFilter, tuple[Settings, list[Memory]]] = {}
        """The notes whose situations are still to be read, since no frame waits for that."""
        self._served_through: dict[Recipient, int] = {}
        """The ledger position up to which each recipient has been given the notes."""
        self._habits: dict[Recipient, list[Memory]] = {}
        """The habits that lorelog may still suggest to each recipient as a written rule."""

    def prepare(self) -> bool:
        """Read the situations of one frame's notes. Returns whether there was anything to do."""
        if (only := next(iter(self._unread), None)) is not None:
            self._situations_of(only)
        return only is not None

    def at_start(self, hook: HookContext) -> Injection:
        """The frame for a starting session. A resumed session gets only the notes it lacks.

        Notes that the agent gets from its own files are left out, and added to `hook.seen`.
        """
        index, to, seen, limits = self._index, hook.recipient, hook.seen, hook.settings.injection
        contents, checkout = self._contents_of(hook.visible, hook.settings), hook.project.checkout
        # Some subagents are not given the project's files.
        if contents.notes and checkout and not to.subagent:
            texts = instruction_files.texts_given_to(to.agent, checkout)
            due = [note for note in contents.notes if not is_stated_in(texts, note.text)]
            seen.update({n.memory.id for n in contents.notes} - {n.memory.id for n in due})
            total = contents.total - len(contents.notes) + len(due)
            contents = replace(contents, notes=due, total=total)
        if len(self._served_through) >= _MOST_RECIPIENTS:
            del self._served_through[oldest := next(iter(self._served_through))]
            self._habits.pop(oldest, None)
        if to.session:
            self._served_through[to] = index.position
            self._habits.setdefault(to, [] if to.subagent else _habits_among(contents.notes))
        given = session_start.frame(index, contents, limits, hook.ranking, to)
        if served.FRAME not in seen:
            return Injection(given.text, (served.FRAME, *given.memories))
        new = set(given.memories).difference(seen)  # A resumed session holds the rest already.
        due = [note for note in contents.notes if note.memory.id in new]
        return session_start.listing(index, due, limits.budget_tokens, hook.ranking)

    def learned_since(self, hook: HookContext) -> Injection:
        """The notes that other sessions have added since the recipient was last given notes."""
        to = hook.recipient
        after, through = self._served_through.get(to), self._index.position
        if after is None or after == through:
            return Injection()
        self._served_through[to] = through
        new = session_start.late_notes(self._index, hook.visible, after, to.session)
        due = [note for note in new if note.memory.id not in hook.seen]
        budget = hook.settings.injection.budget_tokens // 4
        return session_start.listing(self._index, due, budget, hook.ranking)

    def for_request(self, prompt: str, hook: HookContext) -> Injection:
        """The notes that came from earlier prompts much like this one."""
        known = self._situations_of(hook.visible)
        found = self._current(known.of_request(prompt) if known else [], hook.seen)
        limits, ranking = hook.settings.prompt_context, hook.ranking
        chosen = found[: min(limits.max_items, prompt_digest.lines_in(limits.max_bytes))]
        return prompt_digest.listing(recall_headings.EVIDENCE, chosen, limits.max_bytes, ranking)

    def for_error(self, error: str, hook: HookContext) -> list[Memory]:
        """The notes that came from this error, whether or not they quote it."""
        known = self._situations_of(hook.visible)
        return self._current(known.of_error(error) if known else [], ())

    def suggestion(self, to: Recipient, prompt: str) -> Injection:
        """Suggest a rule if the prompt repeats a habit, at most once per recipient and habit.

        The agent is asked at that moment because its model then has the context.
        """
        if (habit := _repeated_in(prompt, self._habits.get(to, []))) is None:
            return Injection()
        self._habits[to] = []
        rows = served.history(self._state, "", habit.id)
        if any(row.via == served.SUGGESTION for row in rows) or not self._current([habit.id], ()):
            return Injection()
        return Injection(formatting.suggestion(habit), (habit.id,))

    def _contents_of(self, only: MemoryFilter, settings: Settings) -> session_start.Contents:
        index = self._index
        if (basis := session_start.cache_key_of(index)) != self._basis:
            self._basis, self._contents = basis, {}
        if only not in self._contents:
            with Store(self._paths, settings) as store:
                self._contents[only] = session_start.contents_of(index, store.ledger, only)
            ranked = [note.memory for note in self._contents[only].ranked if note.memory.session]
            self._drop_outdated()
            self._unread[only] = (settings, ranked[:_MOST_WITH_SITUATIONS])
        return self._contents[only]

    def _situations_of(self, only: MemoryFilter) -> "Situations | None":
        from lorelog.recall.situations import Situations

        self._drop_outdated()
        if only in self._unread:
            settings, notes = self._unread.pop(only)
            with Store(self._paths, settings) as store:
                self._situations[only] = Situations(self._index, store.ledger, notes)
        return self._situations.get(only)

    def _drop_outdated(self) -> None:
        if (layout := self._index.layout) != self._layout:
            self._layout, self._situations, self._unread = layout, {}, {}

    def _current(self, ids: Sequence[str], seen: Collection[str]) -> list[Memory]:
        """Load the first few of these memories, and keep those that are current and unseen.

        The limit applies before seen ones are dropped, or each repeat would bring more.
        """
        best = [*dict.fromkeys(ids)][:_MOST_FOR_A_SITUATION]
        found = (memory_queries.get(self._index, id) for id in best if id not in seen)
        return [m for m in found if m and m.state == "current" and not (m.done or m.archived)]


def _habits_among(notes: Sequence[Note]) -> list[Memory]:
    """Return the notes that quote the user and were seen in more than one session."""
    return [note.memory for note in notes if note.memory.is_quotation and note.sessions > 1]


def _repeated_in(prompt: str, habits: Sequence[Memory]) -> Memory | None:
    if not habits or len(prompt) > _LONGEST_PROMPT:
        return None
    from lorelog.text import remarks  # A frame need not wait for its patterns.

    known = {remarks.key_of(habit.title): habit for habit in habits}
    found = (remarks.closest(remark.key, known) for remark in remarks.remarks_in(prompt))
    return next((known[key] for key in found if key), None)
