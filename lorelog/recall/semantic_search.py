"""Answers which memories or turns are close to a text in meaning."""

from collections.abc import Callable
from contextlib import closing, nullcontext

from ledger.errors import StorageError, explained
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.embedding import files
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.model import EmbeddingModel
from lorelog.embedding.opening import open_model
from lorelog.policy.permits import Permit
from lorelog.recall import vector_files
from lorelog.recall.embedding_backlog import Backlog
from lorelog.recall.language_detection import LanguageDetector
from lorelog.recall.vector_files import CORPORA, Corpus, knowledge_index_of
from lorelog.recall.vector_query import VectorQuery
from lorelog.store import Store
from projections import memory_queries, retention_queries, session_queries
from projections.index import Index
from projections.nearest_vectors import Neighbours, Selection, Vectors, keys_in

MOST_EMBEDDED_AT_SEARCH = 64
"""A search waits for this many new texts to be embedded, and no more."""

_MOST_SELECTIONS = 8
_MOST_LACKING = 0.1


class VectorSearch:
    """Finds nearest vectors, and keeps their sign bits in memory. It is not thread-safe."""

    def __init__(self, paths: Paths, index: Index) -> None:
        self._paths, self._index = paths, index
        self._neighbours: dict[tuple[str, Corpus], Neighbours] = {}
        self._selections: dict[tuple[bytes, memory_queries.MemoryFilter], Selection] = {}
        self._turn_selection, self._selected_through = Selection(keys_in(None)), 0
        """The turns that pass the last filter, up to a ledger position."""
        self._turn_basis: object = None

    def close(self) -> None:
        for neighbours in self._neighbours.values():
            neighbours.file.close()

    def neighbours(
        self, settings: RecallSearch, corpus: Corpus, model: EmbeddingModel
    ) -> Neighbours:
        """Open a corpus's vectors for searching. Raise `NoVectors` unless this model made them."""
        key = (settings.provider or "", corpus)
        if key not in self._neighbours:
            self._neighbours[key] = Neighbours(vector_files.file_of(self._paths, *key))
        if not model.made(self._neighbours[key].refresh()):
            raise _building("Vectors are still being made.")
        return self._neighbours[key]

    def nearest(
        self, question: VectorQuery, model: EmbeddingModel, vector: Vectors
    ) -> dict[int, float]:
        if question.base:
            return _nearest_chunks(self._paths, question, model, vector)
        if not (among := self._selection(question)):
            return {}
        corpus = corpus_of(question)
        neighbours = self.neighbours(question.settings, corpus, model)
        if (lacking := neighbours.lacking(among)) > _MOST_LACKING * len(among):
            raise _building(f"{lacking:,} of {len(among):,} {corpus} still lack a vector.")
        return neighbours.nearest(vector, among, question.count, question.also)

    def _selection(self, question: VectorQuery) -> Selection:
        if question.memories is None:
            return self._turns(question.settings, question.turns or session_queries.SessionFilter())
        key = (self._index.revision, question.memories)
        if key not in self._selections:
            if len(self._selections) >= _MOST_SELECTIONS:
                self._selections.clear()
            listed = memory_queries.listed_positions(self._index, question.memories)
            self._selections[key] = Selection(keys_in(listed))
        return self._selections[key]

    def _turns(self, settings: RecallSearch, only: session_queries.SessionFilter) -> Selection:
        """Select the turns that pass a filter, by extending the last selection where possible.

        Listing a million turns takes longer than the rest of a search. An erased turn may stay
        selected, since it has no vector. Retention removes so many that they would crowd the others
        out of a shortlist.
        """
        if neighbours := self._neighbours.get((settings.provider or "", "turns")):
            neighbours.refresh()  # A restore replaces the file, and changes the positions.
        pruned = retention_queries.latest_note(self._index)
        basis = (neighbours and neighbours.file.opened, settings.provider, only, pruned)
        reached = self._index.position
        if only.labels or basis != self._turn_basis or reached < self._selected_through:
            self._turn_basis = basis
            self._turn_selection, self._selected_through = Selection(keys_in(None)), 0
        more = keys_in(session_queries.listed_positions(self._index, only, self._selected_through))
        if len(more):
            self._turn_selection = self._turn_selection.extended(more)
        self._selected_through = reached
        return self._turn_selection


class _KeptModel:
    """The model of a process that searches again and again. It runs apart, and rests when idle."""

    def __init__(self) -> None:
        self._kept: tuple[RecallSearch, EmbeddingModel] | None = None

    def model_for(self, paths: Paths, settings: RecallSearch) -> EmbeddingModel:
        kept = self._kept
        if not (kept and kept[0] == settings) or kept[1].is_superseded(paths, settings):
            kept = self._kept = (settings, open_model(paths, settings, apart=True))
        return kept[1]

    def forget_after(self, error: NoVectors) -> None:
        if error.blames_the_model:
            self._kept = None


_KEPT = _KeptModel()


class LocalVectorSearch:
    """Vector search that loads the model in this process, for commands without the service."""

    def __init__(self, store: Store, settings: RecallSearch, *, keeps_model: bool = False) -> None:
        """`keeps_model` leaves a local model to this process's later searches."""
        self._store, self._settings = store, settings
        self._keeps_model = keeps_model and not settings.server
        self._model: EmbeddingModel | None = None
        self._backlogs: dict[Corpus, Backlog] = {}
        self.vector_search = VectorSearch(store.paths, store.index)
        store.closing.callback(self.vector_search.close)

    def model(self, *, patient: bool = False) -> EmbeddingModel:
        paths = self._store.paths
        if self._model is None or self._model.is_superseded(paths, self._settings):
            self._backlogs = {}
            if self._keeps_model:
                self._model = _KEPT.model_for(paths, self._settings)
            else:
                self._model = open_model(paths, self._settings, patient=patient)
        return self._model

    def switch_if_due(self) -> NoVectors | None:
        """Download the multilingual model if the store needs it, and return any failure."""
        store = self._store
        detector = LanguageDetector(store.paths, store.ledger, store.index)
        try:
            if detector.wants_download(self._settings):
                files.download(files.MULTILINGUAL, store.paths.models)
        except NoVectors as failure:
            return failure
        return None

    def nearest(self, question: VectorQuery, permit: Permit | None = None) -> dict[int, float]:
        try:
            model = self.model() if question.base else self.ready(corpus_of(question))
            return self.vector_search.nearest(question, model, model.query(question.text, permit))
        except NoVectors as why:
            _KEPT.forget_after(why)
            raise
        except (StorageError, OSError) as failure:
            error = explained(failure)
            raise NoVectors(error.code, error.message, error.hint) from failure

    def ready(self, corpus: Corpus) -> EmbeddingModel:
        """Return the model, after embedding the corpus's new texts if there are only a few."""
        backlog = self._backlog(corpus)
        while 0 < len(backlog) <= MOST_EMBEDDED_AT_SEARCH:
            backlog.advance(self._store.ledger)
        return self.model()

    def complete(self, reached: Callable[[int, int], None] = lambda done, total: None) -> int:
        """Make every vector that is missing, downloading the model if need be. Returns how many."""
        self.model(patient=True)
        backlogs = [self._backlog(corpus) for corpus in CORPORA]
        done, total = 0, sum(map(len, backlogs))
        for backlog in backlogs:
            while backlog:
                done += backlog.advance(self._store.ledger)
                reached(done, total)
        return done

    def _backlog(self, corpus: Corpus) -> Backlog:
        store, model, provider = self._store, self.model(), self._settings.provider or ""
        if corpus not in self._backlogs:
            backlog = Backlog(store.paths, provider, corpus, model, lambda: nullcontext(store))
            store.closing.callback(backlog.file.close)
            self._backlogs[corpus] = backlog
        self._backlogs[corpus].refresh(store.ledger, store.index)
        return self._backlogs[corpus]


def corpus_of(question: VectorQuery) -> Corpus:
    return "turns" if question.memories is None else "memories"


def _nearest_chunks(
    paths: Paths, question: VectorQuery, model: EmbeddingModel, vector: Vectors
) -> dict[int, float]:
    """Return a knowledge base's nearest chunks. Raise `NoVectors` until nearly all are embedded."""
    with closing(knowledge_index_of(paths, question.base)) as index:
        neighbours, among = Neighbours(index.vectors), Selection(keys_in(index.listed_keys()))
        wanted = index.count_texts()
        made = len(among) - neighbours.lacking(among) if model.made(neighbours.refresh()) else 0
        if wanted - made > _MOST_LACKING * wanted:
            hint = "The service makes them, and `lorelog knowledge refresh --wait` does it now."
            message = f"{wanted - made:,} of {wanted:,} chunks still lack a vector."
            raise NoVectors("vectors_building", message, hint)
        closeness = neighbours.nearest(vector, among, question.count, index.keys_of(question.also))
        return {chunk: closeness[key] for chunk, key in index.chunks_with(closeness)}


def _building(message: str) -> NoVectors:
    hint = "The service makes them in the background, and `lorelog sweep` does it now."
    return NoVectors("vectors_building", message, hint)
