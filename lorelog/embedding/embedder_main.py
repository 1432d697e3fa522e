"""The child process of `subprocess_embedder.py`: loads a model, and answers until it is unused."""

import gc
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any, NoReturn

from lorelog.embedding.errors import NoVectors
from lorelog.system.heap import Heap

if TYPE_CHECKING:
    from projections.nearest_vectors import Vectors


class _Server:
    def __init__(self) -> None:
        self.last_used = time.monotonic()

    def answer(self, descriptor: int, embed: Callable[[Any, Any], "Vectors"]) -> NoReturn:
        """Answer requests. When the service has closed its end, or on any fault, exit."""
        try:
            with _stream(descriptor) as stream:
                while True:
                    request, self.last_used = pickle.load(stream), time.monotonic()
                    try:
                        _send(descriptor, embed(*request).astype("float32").tobytes())
                    except NoVectors as error:
                        _send(descriptor, error.as_json())
        finally:
            os._exit(0)


def main(queries: int, documents: int) -> None:
    gc.disable()
    heap = Heap()
    from lorelog.embedding import local_models

    with _stream(queries) as stream:
        files, must_check, idle_seconds, load_seconds = pickle.load(stream)
    try:
        if must_check:
            files.check()
        embedder = local_models.load(files)
    except NoVectors as error:
        return _send(queries, error.as_json())
    gc.freeze()
    gc.enable()
    is_quick = time.process_time() < load_seconds
    _send(queries, (embedder.name, embedder.english_only))
    heap.trim()

    def query(text: str, hurried: bool) -> "Vectors":
        with embedder.pausing_documents():
            return embedder.query(text, hurried)

    server = _Server()
    sys.setswitchinterval(0.0002)
    for channel in ((queries, query), (documents, embedder.documents)):
        threading.Thread(target=server.answer, args=channel).start()
    while is_quick and (left := server.last_used + idle_seconds - time.monotonic()) > 0:
        time.sleep(left)
    return os._exit(0) if is_quick else None


def _stream(descriptor: int) -> IO[bytes]:
    return open(descriptor, "rb", closefd=False)


def _send(descriptor: int, reply: object) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        pickle.dump(reply, stream)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
