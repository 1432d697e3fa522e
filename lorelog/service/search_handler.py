"""Answers the searches that `client/fast_search.py` sends.

It declines whatever is unusual or fails. The command then searches for itself, and names the cause.
"""

import marshal
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ledger.errors import LorelogError
from lorelog.app import search_everything
from lorelog.app.search import MemorySelection, describe, notes_on, search_memories
from lorelog.client import fast_search
from lorelog.config.loading import load
from lorelog.config.paths import Paths
from lorelog.recall.backends import Backend, ServiceEmbedder
from lorelog.recall.vector_query import VectorQuery
from lorelog.sessions import queries, result_text, session_search
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from lorelog.text.terminal import printable, printable_json

_AT_ONCE = 4  # The service's other threads are kept for hooks.


class SearchRequest(NamedTuple):
    process_settings: str
    config_file: str
    data: str
    directory: str
    variables: dict[str, str]
    group: str
    """The word before `search` in the command, if there is one."""
    query: str
    limit: int
    by_session: bool
    all_projects: bool
    as_json: bool


class SearchHandler:
    """Runs searches in the service on a command's behalf. It is thread-safe."""

    def __init__(
        self, paths: Paths, await_capture: Callable[[], None], nearest: ServiceEmbedder
    ) -> None:
        self._data, self._await_capture, self._nearest = paths.data, await_capture, nearest
        self._slots = threading.Semaphore(_AT_ONCE)

    def answer(self, message: bytes) -> bytes:
        """The encoded output for the command to print, or no bytes if the search is declined."""
        fields = marshal.loads(message)
        # Another version may send other fields.
        if fields[0] == fast_search.process_settings() and self._slots.acquire(blocking=False):
            try:
                with suppress(_Declined, LorelogError, OSError):
                    return fast_search.ANSWERED + marshal.dumps(self._run(SearchRequest(*fields)))
            finally:
                self._slots.release()
        return b""

    def _run(self, request: SearchRequest) -> tuple[str, str]:
        paths = Paths(Path(request.config_file), self._data)
        settings = load(paths.config_file, request.variables)
        # The caller found this service without reading its settings, which may name other data.
        is_moved = settings.data_dir and paths != Paths.locate(request.variables, paths.config_file)
        if is_moved or Path(request.data) != self._data:
            raise _Declined
        selection = MemorySelection(directory=request.directory, all_projects=request.all_projects)
        self._await_capture()
        with Store(paths, settings) as store:
            backend = Backend(store, None, self._require_nearest, request.directory)
            result, notes, lines = _SEARCHES[request.group](backend, store, request, selection)
            if request.as_json:
                return "", f"{printable_json(result)}\n"
            return _text(notes), _text(lines)

    def _require_nearest(self, query: VectorQuery) -> dict[int, float]:
        if (nearest := self._nearest(query)) is None:
            raise _Declined  # The caller's model is not the service's.
        return nearest


class _Declined(Exception):
    pass


_Output = tuple[object, Iterable[str], Iterable[str]]
"""What `--json` prints, and otherwise the remarks and the lines of the result."""


def _everything(
    backend: Backend, store: Store, request: SearchRequest, selection: MemorySelection
) -> _Output:
    found = search_everything.search(backend, store, request.query, selection, request.limit)
    return found, found.notes, str(found).split("\n")[:-1]


def _memories(
    backend: Backend, store: Store, request: SearchRequest, selection: MemorySelection
) -> _Output:
    found = search_memories(backend, store, request.query, selection, request.limit)
    return found, notes_on(store, found, selection), map(describe, found.hits)


def _sessions(
    backend: Backend, store: Store, request: SearchRequest, selection: MemorySelection
) -> _Output:
    question = queries.Search(well_formed(request.query), request.limit, request.by_session)
    scope = queries.Scope(selection.filter(store).projects, backend=backend)
    found = session_search.merged([question.answer(store, scope)], request.limit)
    result: dict[str, object] = msgspec.structs.asdict(found) | {"remotes": []}
    return result, result_text.notes_on(found), map(result_text.describe, found.hits)


_SEARCHES = {"": _everything, "recall": _memories, "session": _sessions}


def _text(lines: Iterable[str]) -> str:
    return printable("".join(f"{line}\n" for line in lines))
