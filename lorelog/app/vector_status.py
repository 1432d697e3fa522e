"""Reports whether the chosen search backend has its embedding model and all of its vectors."""

import os
from contextlib import closing
from typing import Literal

import msgspec

from ledger.labels import digest
from lorelog import __version__
from lorelog.embedding import choice
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.files import ENGLISH, not_downloaded
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.recall import vector_files
from lorelog.store import Store, failure_log
from projections import memory_queries, session_queries

_COMPLETE = "vectors complete"
_REASONS = {
    "setting": ", as `recall_search.model` says",
    "default": "",
    "switching": " until the multilingual one is downloaded",
    "detected": ", since you write a language other than English",
}


class VectorProgress(msgspec.Struct, frozen=True):
    backend: str
    made: int = 0
    wanted: int = 0
    model: str = ""
    """The built-in model in use, if one is: `english` or `multilingual`."""
    reason: Literal["", "setting", "default", "switching", "detected", "no_runtime"] = ""

    @property
    def explanation(self) -> str:
        """A clause that says which built-in model is used and why, or an empty string."""
        name = "English" if self.model == "english" else self.model
        return self.model and f", by the {name} model{_REASONS[self.reason]}"


def progress_of(store: Store) -> VectorProgress:
    """Count the vectors that exist and that are wanted, without loading a model."""
    settings, made = store.settings.recall_search, 0
    if not settings.provider:
        return VectorProgress(settings.backend)
    if choice.missing_runtime(settings):
        return VectorProgress(settings.backend, reason="no_runtime")
    for corpus in vector_files.CORPORA:
        with closing(vector_files.file_of(store.paths, settings.provider, corpus)) as file:
            made += file.count()
    wanted = memory_queries.count_rows(store.index) + session_queries.count_embedded(store.index)
    counts = (settings.backend, min(made, wanted), wanted)
    if (model := choice.in_use(store.paths, settings)) is None:
        return VectorProgress(*counts)
    if settings.model != "auto":
        return VectorProgress(*counts, model.language, "setting")
    if choice.is_switching(store.paths, settings):
        return VectorProgress(*counts, model.language, "switching")
    return VectorProgress(*counts, model.language, "default" if model is ENGLISH else "detected")


def model_problem(store: Store) -> NoVectors | None:
    """Return the error that a search would meet in the embedding model. Nothing is downloaded."""
    from lorelog.embedding.opening import open_model

    settings = store.settings.recall_search
    provider = settings.provider or ""
    try:
        model = open_model(store.paths, settings)
        model.query("Is the model working?", Permit(store, Origin(), gate.EMBEDDER))
        for corpus in vector_files.CORPORA:
            with closing(vector_files.file_of(store.paths, provider, corpus)) as file:
                model.made(file.space)
    except NoVectors as error:
        built_in = choice.in_use(store.paths, settings)
        if built_in and error.code == "model_not_downloaded" and last_failure(store):
            return not_downloaded(built_in, "in the service's last attempt")
        return error
    return None


def last_failure(store: Store) -> str | None:
    """Return the code of the service's last failure to make vectors, if it is still failing."""
    return next((p.code for p in store.state.problems() if p.work == failure_log.VECTORS), None)


def is_still_complete(store: Store) -> bool:
    """Whether no vector is missing, and nothing has changed since `note_complete`.

    Loading a model to ask it takes longer than all the rest of an idle sweep.
    """
    if store.settings.recall_search.server or store.state.milestone(_COMPLETE) != _stamp(store):
        return False
    progress = progress_of(store)
    return progress.made == progress.wanted and progress.reason != "switching"


def note_complete(store: Store) -> None:
    store.state.set_milestone(_COMPLETE, _stamp(store))


def _stamp(store: Store) -> bytes:
    """Return a hash of the ledger's head, the search settings and the model's files."""
    settings, paths = store.settings.recall_search, store.paths
    chosen = paths.config_file.parent / os.path.expanduser(settings.model_dir)
    folder = chosen if settings.model_dir else paths.models
    files = [file.stat() for file in sorted(folder.rglob("*")) if file.is_file()]
    versions = [(status.st_ino, status.st_size, status.st_mtime_ns) for status in files]
    facts = (__version__, store.ledger.head(), settings, versions)
    return digest(b"vectors", msgspec.msgpack.encode(facts))
