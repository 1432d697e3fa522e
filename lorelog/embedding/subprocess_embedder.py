"""Runs a local model in a child process, which exits when it is unused and starts again on demand.

The model and its runtime are half of the service's memory, and only an exit gives all of it back.
"""

from __future__ import annotations

import pickle
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lorelog.embedding.errors import NoVectors
from lorelog.embedding.files import ModelFiles
from lorelog.system.processes import start_detached

if TYPE_CHECKING:  # The child process is started before this one loads NumPy.
    from projections.nearest_vectors import Vectors

IDLE_SECONDS = 180.0
LOAD_SECONDS = 0.7
"""How long a prompt waits for the model. One that takes longer to load never exits when idle."""

_PATIENCE = 60.0


class _Channel:
    """One end of a socket pair, for one request at a time."""

    def __init__(self) -> None:
        ours, self.theirs = socket.socketpair()
        with ours:
            ours.settimeout(_PATIENCE)
            self._stream, self._lock = ours.makefile("rwb"), threading.Lock()

    def ask(self, request: object) -> Any:
        with self._lock:
            self._stream.write(pickle.dumps(request))
            self._stream.flush()
            reply = pickle.load(self._stream)
        if isinstance(reply, dict):
            raise NoVectors(**reply)
        return reply

    def __del__(self) -> None:
        self._stream.close()


class _Child:
    """One run of `embedder_main.py`. Queries have their own channel, to overtake documents."""

    def __init__(self, files: ModelFiles, is_first: bool) -> None:
        self.queries, self.documents = _Channel(), _Channel()
        self.loaded = threading.Event()
        self.failure: NoVectors | None = None
        self.about: tuple[str, bool] = ("", False)
        with self.queries.theirs as one, self.documents.theirs as other:
            ends = (one.fileno(), other.fileno())
            flags = "-EP" if sys.flags.ignore_environment else "-P"  # As this process was started.
            command = [sys.executable, flags, "-m", "lorelog.embedding.embedder_main"]
            self.process = start_detached([*command, *map(str, ends)], cwd="/", pass_fds=ends)
        threading.Thread(target=self._load, args=(files, is_first), daemon=True).start()
        threading.Thread(target=self.process.wait, daemon=True).start()

    def _load(self, files: ModelFiles, is_first: bool) -> None:
        try:
            self.about = self.queries.ask((files, not is_first, IDLE_SECONDS, LOAD_SECONDS))
        except NoVectors as error:
            self.failure = error
        except (OSError, EOFError, pickle.UnpicklingError):
            pass  # The first request meets the same fault.
        finally:
            self.loaded.set()


class SubprocessEmbedder:
    """An `Embedder` whose model is in a child process. Any number of threads may call it."""

    def __init__(self, files: ModelFiles) -> None:
        self._files, self._starting, self._paused = files, threading.Lock(), threading.Lock()
        self._child = child = _Child(files, is_first=True)
        child.loaded.wait()
        if child.failure or not child.about[0]:
            raise child.failure or _ended()
        self.name, self.english_only = child.about

    def documents(self, texts: Sequence[str], abridged: bool = False) -> Vectors:
        rows = []
        for text in texts:
            with self._paused:
                pass
            rows.append(self._ask("documents", ([text], abridged), None))
        return _as_vectors(rows)

    def query(self, text: str, hurried: bool) -> Vectors:
        row = self._ask("queries", (text, hurried), LOAD_SECONDS if hurried else None)
        return _as_vectors([row])

    @contextmanager
    def pausing_documents(self) -> Iterator[None]:
        """Send no document during the block. That is when a hook runs, so the child is started."""
        with self._paused:
            self._running()
            yield

    def _running(self) -> _Child:
        with self._starting:
            if self._child.process.returncode is not None:
                self._child = _Child(self._files, is_first=False)
            return self._child

    def _ask(self, channel: str, request: object, patience: float | None) -> bytes:
        for _ in range(2):  # The child may be exiting just now.
            child = self._running()
            if not child.loaded.wait(patience):
                raise NoVectors("model_loading", "The embedding model is still loading.")
            if child.failure:
                raise child.failure
            try:
                return bytes(getattr(child, channel).ask(request))
            except (OSError, EOFError, pickle.UnpicklingError):
                child.process.kill()
                child.process.wait()
        raise _ended()


def _as_vectors(rows: Sequence[bytes]) -> Vectors:
    import numpy as np

    return np.stack([np.frombuffer(row, np.float32) for row in rows])


def _ended() -> NoVectors:
    message = "The process that runs the embedding model ended."
    return NoVectors("model_unreadable", message, "Check that the machine has memory to spare.")
