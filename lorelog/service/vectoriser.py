"""The thread that keeps the embedding model warm, and gives whatever is new its vector."""

import threading
import time
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress

from ledger.errors import explained
from ledger.files import FileLock
from ledger.store import Ledger
from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.model import Model, open_model
from lorelog.recall.backends import Question
from lorelog.recall.language import Survey
from lorelog.recall.meaning import FEW, Library
from lorelog.recall.vector_files import CORPORA
from lorelog.recall.vectorising import Backlog
from lorelog.service.live_settings import LiveSettings
from lorelog.service.model_fetcher import RETRY_SECONDS, ModelFetcher
from projections.index import Index, NotReady

_LOOK_SECONDS = 0.5
_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 60.0
_WAIT_FOR_A_SEARCH = 2.0


class Vectoriser(threading.Thread):
    """Its methods are for any thread. All of its work can be found again, so it may be dropped."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(name="vectoriser", daemon=True)
        self._paths, self._settings = paths, settings
        self._changed = threading.Condition()
        self._loaded: tuple[RecallSearch, Model] | None = None
        self._loading = True
        self._stopping = False
        self._looks_wanted = self._looks_made = 0
        self._waiting = self._most_waiting = 0
        self._reporter = faults.Reporter(paths, faults.VECTORS, "not yet tried")
        self._fetcher = ModelFetcher(paths)
        self._index = Index(paths.index, None)
        self._library, self._searching = Library(paths, self._index), threading.Lock()

    @property
    def is_busy(self) -> bool:
        return self._waiting > 0 or self._fetcher.is_busy

    @property
    def progress(self) -> tuple[int, int] | None:
        """Of the texts that came since it was last idle: made, and all. None without a model."""
        with self._changed:
            most = self._most_waiting if self._waiting else 0
            return (most - self._waiting, most) if self._loaded else None

    def model_for(self, settings: RecallSearch, patience: float) -> Model | None:
        """Waits only for a model that is being read from the disk."""
        with self._changed:
            self._changed.wait_for(lambda: not self._loading, patience)
        return self._still_loaded(settings)

    def giving_way(self) -> AbstractContextManager[None]:
        """A prompt needs two cores, so embedding in the background stops for the block."""
        loaded = self._loaded
        return loaded[1].right_of_way() if loaded else nullcontext()

    def distrust(self, model: Model, error: NoVectors) -> None:
        """Prompts do without it until it has answered this thread again."""
        with self._changed:
            if error.code.startswith("embedding_") and self._loaded and self._loaded[1] is model:
                self._loaded = None
                self._changed.notify_all()

    def nearest(self, question: Question) -> dict[int, float] | None:
        """None if the asker had better load the model itself."""
        if (model := self.model_for(question.settings, _WAIT_FOR_A_SEARCH)) is None:
            return None
        with self._changed:
            wanted = self._looks_wanted = self._looks_wanted + 1
            self._changed.notify_all()
        vector = model.query(question.text)
        with self._changed:  # A search finds what was saved just before it.
            self._changed.wait_for(
                lambda: self._looks_made >= wanted or self._waiting > FEW, _WAIT_FOR_A_SEARCH
            )
        with self._searching, suppress(NotReady):
            self._index.refresh()
            return self._library.nearest(question, model, vector)
        return None

    def stop(self, patience: float) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self.join(patience)

    def run(self) -> None:
        delay = _FIRST_RETRY_SECONDS
        while not self._stopping:
            chosen, problem = self._settings.read()
            settings = chosen.recall_search
            rest, kept = _LOOK_SECONDS, None
            try:
                if not settings.provider:
                    self._reporter.report(None)
                elif not problem:  # A file that does not load may be one that wants no model.
                    self._work(settings, self._still_loaded(settings) or self._open(settings))
                delay = _FIRST_RETRY_SECONDS
            except Exception as error:  # noqa: BLE001 - full-text search goes on, and this retries
                self._reporter.report(error)
                # A full disk is no fault of the model's, and prompts can go on using it.
                kept = self._loaded if explained(error).code == "disk_full" else None
                rest, delay = delay, min(2 * delay, _LAST_RETRY_SECONDS)
                if explained(error).code == "model_download_failed":
                    rest = RETRY_SECONDS
            self._announce(kept)
            self._rest(rest, settings)

    def _chosen(self) -> RecallSearch:
        return self._settings.read()[0].recall_search

    def _still_loaded(self, settings: RecallSearch) -> Model | None:
        loaded = self._loaded
        if not (loaded and loaded[0].has_the_model_of(settings)):
            return None
        return None if loaded[1].is_superseded(self._paths, settings) else loaded[1]

    def _open(self, settings: RecallSearch) -> Model:
        if not settings.server:
            with suppress(NoVectors):
                return open_model(self._paths, settings)
        self._announce(None)  # No prompt is to wait for the network.
        return open_model(self._paths, settings, patient=True)

    def _announce(self, loaded: tuple[RecallSearch, Model] | None) -> None:
        with self._changed:
            self._loaded, self._loading, self._waiting = loaded, False, 0
            self._changed.notify_all()

    def _rest(self, seconds: float, settings: RecallSearch) -> None:
        """Cut short by a change of the settings, or of the models that are downloaded."""
        deadline, models = time.monotonic() + seconds, self._downloaded()
        with self._changed:
            while not self._stopping and time.monotonic() < deadline:
                if (self._chosen(), self._downloaded()) != (settings, models):
                    return
                self._changed.wait(_LOOK_SECONDS)

    def _downloaded(self) -> set[object]:
        return set(self._paths.models.glob("*/tokenizer.json"))

    def _work(self, settings: RecallSearch, model: Model) -> None:
        """Until the service stops, another model is chosen, or this one is distrusted."""
        paths, provider = self._paths, settings.provider or ""
        self._announce((settings, model))
        with ExitStack() as stack:
            ledger = Ledger(paths.ledger, FileLock(paths.write_lock), paths.ledger_key)
            stack.callback(ledger.close)
            index = stack.enter_context(closing(Index(paths.index, None)))
            backlogs = [Backlog(paths, provider, corpus, model) for corpus in CORPORA]
            for backlog in backlogs:
                stack.callback(backlog.file.close)
            survey = Survey(paths, ledger, index)
            while self._still_loaded(self._chosen()):
                if self._stopping or ledger.database.replaced:
                    return
                self._step(ledger, index, backlogs)
                with suppress(NotReady):
                    self._fetcher.look(survey, settings, index.position)

    def _step(self, ledger: Ledger, index: Index, backlogs: list[Backlog]) -> None:
        wanted = self._looks_wanted
        with suppress(NotReady):
            index.refresh()
            for backlog in backlogs:
                backlog.look(ledger, index)
        with self._changed:
            self._waiting = sum(map(len, backlogs))
            self._most_waiting = self._waiting and max(self._most_waiting, self._waiting)
            self._looks_made = self._looks_made if self._waiting else wanted
            self._changed.notify_all()
            if not self._waiting:
                self._changed.wait_for(
                    lambda: self._stopping or self._looks_wanted > wanted, _LOOK_SECONDS
                )
        if first := next(filter(None, backlogs), None):
            first.advance(ledger)
        self._reporter.report(None)
