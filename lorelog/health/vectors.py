"""Whether the chosen backend has its model and its vectors."""

from contextlib import closing

import msgspec

from lorelog import faults
from lorelog.embedding.errors import NoVectors
from lorelog.recall import vector_files
from lorelog.store import Store
from projections import memory_queries, session_queries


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
