"""Gives memories, prompts and replies their vectors, newest first. Tools' output gets none."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from ledger.event import DEVICE, Event
from ledger.files import make_private_directory
from ledger.kinds import Capture, MemorySaved
from ledger.store import Ledger
from lorelog.config.paths import Paths
from lorelog.embedding.model import EmbeddingModel
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.policy.places import ANYWHERE
from lorelog.recall import vector_files
from lorelog.recall.vector_files import Corpus
from lorelog.store import Store
from projections import memory_queries, projects, session_queries
from projections.index import Index
from projections.nearest_vectors import packed, signs_of
from projections.projects import card_in
from projections.sessions import full_text

BATCH = 16

_TIMES = {"memories": memory_queries.times_between, "turns": session_queries.times_between}
_COUNTS = {"memories": memory_queries.count_rows, "turns": session_queries.count_embedded}


class Backlog:
    """The texts that one vector file still lacks. It is not thread-safe, but several may run."""

    def __init__(
        self,
        paths: Paths,
        provider: str,
        corpus: Corpus,
        model: EmbeddingModel,
        open_store: Callable[[], AbstractContextManager[Store]],
    ) -> None:
        """`open_store` is called for each batch that goes to another machine, to ask the gate."""
        self.file = vector_files.file_of(paths, provider, corpus)
        self._corpus, self._model, self._open_store = corpus, model, open_store
        self._seen = 0
        self._basis: object = None
        self._waiting: list[tuple[int, int]] = []
        """The time and position of each text to embed, oldest first."""

    def __len__(self) -> int:
        return len(self._waiting)

    def refresh(self, ledger: Ledger, index: Index) -> None:
        """Queue the index's new texts. Vectors of another model or ledger are discarded."""
        if not self._is_current(ledger):
            with ledger.lock:
                if not self._is_current(ledger):
                    make_private_directory(self.file.path.parents[1])
                    make_private_directory(self.file.path.parent)
                    self.file.start_afresh(self._model.space, vector_files.source_of(ledger))
        rules = projects.rules(index) if self._model.is_remote else []
        # A text that a rule kept back, or a reply whose tool call was erased, may be wanted now.
        if (basis := (self.file.opened, rules, index.layout)) != self._basis:
            self._basis, self._seen, self._waiting = basis, self._complete_up_to(index), []
        if (reached := index.position) > self._seen:
            # The last reply may have turned out to be a remark before a tool call.
            done = self.file.keys_after(self._seen - 1)
            wanted = _TIMES[self._corpus](index, self._seen - 1, reached)
            if needless := {key for key in done if key <= reached} - {row[1] for row in wanted}:
                with ledger.lock:
                    self.file.drop(needless if self._is_current(ledger) else ())
            self._waiting += [row for row in wanted if row[1] > self._seen and row[1] not in done]
            self._waiting.sort()
            self._seen = reached

    def advance(self, ledger: Ledger) -> int:
        """Embed the next batch of texts, and return how many left the queue."""
        positions = [position for _, position in self._waiting[-BATCH:]]
        done = self.file.vectors(positions)  # Another process may have been quicker.
        events = ledger.at([position for position in positions if position not in done])
        events = [event for event in events if _text_of(event).strip()]
        if events and self._model.is_remote:
            self._send(ledger, events)
        elif events:
            self._embed(ledger, events)
        del self._waiting[-BATCH:]
        return len(positions)

    def _send(self, ledger: Ledger, events: list[Event]) -> None:
        with self._open_store() as store:
            origins = {event.id: _origin_of(event) for event in events}
            events = [e for e in events if not Permit(store, origins[e.id], gate.EMBEDDER).denial()]
            if events:
                permit = Permit(store, gate.joined(origins[e.id] for e in events), gate.EMBEDDER)
                self._embed(ledger, events, permit)

    def _complete_up_to(self, index: Index) -> int:
        """Return a position up to which no vector is missing. Counting is faster than listing."""
        count, last = self.file.tally(index.position)
        return last if count == _COUNTS[self._corpus](index, last) else 0

    def _embed(self, ledger: Ledger, events: list[Event], permit: Permit | None = None) -> None:
        """Make vectors, and save them under erasure's lock, so that none outlives its text."""
        texts = [*map(_text_of, events)]
        vectors = self._model.documents(texts, permit, abridged=self._corpus == "turns")
        positions = [event.position for event in events]
        rows = zip(positions, packed(vectors), signs_of(vectors), strict=True)
        with ledger.lock:
            still = {event.id for event in ledger.at(positions) if event.body is not None}
            kept = [row for event, row in zip(events, rows, strict=True) if event.id in still]
            if self._is_current(ledger):
                self.file.add(kept, vector_files.source_of(ledger))

    def _is_current(self, ledger: Ledger) -> bool:
        return self._model.made(self.file.space) and vector_files.is_of(self.file, ledger)


def _origin_of(event: Event) -> Origin:
    if isinstance(event.body, Capture):
        return Origin(projects=(event.body.project,))
    if card := card_in(event):
        return Origin(projects=(card.id,))
    # A global memory that stays on this device may have come from any project.
    return Origin(places=(ANYWHERE,) if event.header.scope == DEVICE else ())


def _text_of(event: Event) -> str:
    if isinstance(event.body, MemorySaved):
        return f"{event.body.title}\n{event.body.body}"
    return full_text(event.body) if isinstance(event.body, Capture) else ""
