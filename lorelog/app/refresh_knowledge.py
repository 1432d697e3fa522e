"""Brings one knowledge base's index and vectors up to date with its folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from ledger.errors import LorelogError, explained
from lorelog.embedding.errors import NoVectors
from lorelog.knowledge import indexing
from lorelog.knowledge.bases import Base
from lorelog.knowledge.indexing import Refresh
from lorelog.knowledge.status import BaseStatus, status_of
from lorelog.recall.backends import Backend
from lorelog.store import Store

OpenBar = Callable[..., AbstractContextManager[Callable[[int, int], None]]]
"""Opens a progress bar, given its label and perhaps the `least` work that is worth showing."""

_SECONDS_WITHOUT_WAIT = 10.0


def refresh_base(
    store: Store, backend: Backend, base: Base, bar: OpenBar, *, wait: bool, full: bool
) -> tuple[BaseStatus, Refresh, list[str]]:
    """Index a base's changed files. Return its status, what was done, and remarks for the user.

    Without `wait` it stops after a few seconds, and makes no vectors.
    """
    done, failure, remarks = Refresh(), None, []
    try:
        with bar(f"Reading {base.name}") as reached:
            seconds = float("inf") if wait else _SECONDS_WITHOUT_WAIT
            done = indexing.refresh(store, base, seconds=seconds, full=full, reached=reached)
        if done.was_damaged:
            remarks.append(f"The index of `{base.name}` was damaged, and was made afresh.")
        if wait and backend.settings.provider:
            remarks += _embed(store, backend, base, bar)
    except (LorelogError, OSError) as error:
        failure = explained(error)
    return status_of(store, base, failure), done, remarks


def _embed(store: Store, backend: Backend, base: Base, bar: OpenBar) -> list[str]:
    from lorelog.knowledge import vectors

    try:
        permit = backend.permit_for([base.project])
        with bar("Embedding") as reached:
            model = backend.local.model(patient=True)
            vectors.embed(store.paths, base, model, reached=reached, permit=permit)
    except NoVectors as why:
        return [f"Search is by words alone. {why.message} {why.hint}"]
    return []
