"""Locates the files that hold the events' vectors, and removes the vectors of erased events.

Each provider has a folder, with a file for memories and one for turns. A key is a ledger position,
so a file also notes the ledger's head: after a restore, the positions may be other events'.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

import msgspec

from ledger.errors import StorageError
from ledger.store import Head, Ledger
from lorelog.config.paths import Paths
from projections.knowledge import KnowledgeIndex
from projections.vectors import VectorFile

Corpus = Literal["memories", "turns"]
CORPORA: tuple[Corpus, ...] = ("memories", "turns")


def file_of(paths: Paths, provider: str, corpus: Corpus) -> VectorFile:
    return VectorFile(paths.vectors / provider / f"{corpus}.db")


def of_turns(paths: Paths) -> list[VectorFile]:
    """Return the turns' vector file of every provider, whether or not it is in use."""
    return [VectorFile(path) for path in sorted(paths.vectors.glob("*/turns.db"))]


def source_of(ledger: Ledger) -> bytes:
    return msgspec.msgpack.encode(ledger.head())


def is_of(file: VectorFile, ledger: Ledger) -> bool:
    try:
        return ledger.has(msgspec.msgpack.decode(file.source or b"", type=Head))
    except msgspec.DecodeError:
        return False


def forget_erased(paths: Paths, ledger: Ledger) -> Iterator[str]:
    """Remove erased events' vectors, and yield each failure. The caller holds the ledger's lock."""
    files = [VectorFile(path) for path in sorted(paths.vectors.glob("*/*.db"))]
    erased = ledger.erased_positions() if files else []
    for file in files:
        try:
            with closing(file):
                if not is_of(file, ledger) or not file.forget(erased):
                    file.delete()  # The file is stale or in use, and vectors can be made again.
        except (StorageError, OSError) as error:
            yield f"{file.path}: {error}"


def delete_all(paths: Paths, ledger: Ledger) -> None:
    with ledger.lock:
        if paths.vectors.exists():
            shutil.rmtree(paths.vectors)


def knowledge_index_of(paths: Paths, base_id: str) -> KnowledgeIndex:
    return KnowledgeIndex(paths.knowledge / base_id)
