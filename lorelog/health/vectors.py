"""Whether the chosen backend has its model and its vectors."""

import os
from contextlib import closing

import msgspec

from ledger.labels import digest
from lorelog import __version__, faults
from lorelog.embedding.errors import NoVectors
from lorelog.recall import vector_files
from lorelog.store import Store
from projections import memory_queries, session_queries

_COMPLETE = "vectors complete"


class Progress(msgspec.Struct, frozen=True):
    backend: str
    made: int = 0
    wanted: int = 0


def progress_of(store: Store) -> Progress:
    """Loads no model."""
    settings, made = store.settings.recall_search, 0
    if not settings.provider:
        return Progress(settings.backend)
    for corpus in vector_files.CORPORA:
        with closing(vector_files.file_of(store.paths, settings.provider, corpus)) as file:
            made += file.count()
    wanted = memory_queries.count_rows(store.index) + session_queries.count_spoken(store.index)
    return Progress(settings.backend, min(made, wanted), wanted)


def trouble_of(store: Store) -> NoVectors | None:
    """Tries the model as a search would, and downloads nothing."""
    from lorelog.embedding.files import not_downloaded
    from lorelog.embedding.model import open_model

    settings = store.settings.recall_search
    try:
        model = open_model(store.paths, settings)
        model.query("Is the model working?")
        for corpus in vector_files.CORPORA:
            with closing(
                vector_files.file_of(store.paths, settings.provider or "", corpus)
            ) as file:
                model.made(file.space)
    except NoVectors as error:
        is_cause = error.code == "model_not_downloaded" and last_failure(store)
        return not_downloaded("in the service's last attempt") if is_cause else error
    return None


def last_failure(store: Store) -> str | None:
    """The error code with which the service last failed to make vectors, unless it has since."""
    return next((p.code for p in store.state.problems() if p.work == faults.VECTORS), None)


def is_as_left(store: Store) -> bool:
    """Whether no vector is missing, and nothing has changed since `note_complete`.

    Loading a model to ask it takes longer than all the rest of an idle sweep.
    """
    if store.settings.recall_search.server or store.state.milestone(_COMPLETE) != _stamp(store):
        return False
    progress = progress_of(store)
    return progress.made == progress.wanted


def note_complete(store: Store) -> None:
    store.state.set_milestone(_COMPLETE, _stamp(store))


def _stamp(store: Store) -> bytes:
    """Changes with the ledger, the settings and the model's files."""
    settings, paths = store.settings.recall_search, store.paths
    chosen = paths.config_file.parent / os.path.expanduser(settings.model_dir)
    folder = chosen if settings.model_dir else paths.models
    files = [file.stat() for file in sorted(folder.rglob("*")) if file.is_file()]
    versions = [(status.st_ino, status.st_size, status.st_mtime_ns) for status in files]
    facts = (__version__, store.ledger.head(), settings, versions)
    return digest(b"vectors", msgspec.msgpack.encode(facts))
