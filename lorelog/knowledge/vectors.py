"""The vectors of a base's chunks. They are kept by a chunk's text, so they outlive a rename."""

from collections.abc import Callable
from contextlib import closing

from lorelog.config.paths import Paths
from lorelog.embedding.model import EmbeddingModel
from lorelog.knowledge.bases import Base
from lorelog.knowledge.indexing import writing
from lorelog.policy.permits import Permit
from lorelog.recall.embedding_backlog import BATCH
from lorelog.recall.vector_files import knowledge_index_of
from projections.nearest_vectors import Vectors, packed, signs_of

_PATIENCE = 120.0


def embed(
    paths: Paths,
    base: Base,
    model: EmbeddingModel,
    goes_on: Callable[[], bool] = lambda: True,
    reached: Callable[[int, int], None] = lambda done, total: None,
    permit: Permit | None = None,
) -> int:
    """Make a base's missing vectors for as long as `goes_on`. Returns how many are left."""
    with writing(paths, base, _PATIENCE) as index:
        if not model.made(index.vectors.space):
            index.vectors.start_afresh(model.space, b"")
        waiting = index.keys_without_vectors()
    total = len(waiting)
    with closing(knowledge_index_of(paths, base.id)) as index:
        while waiting and goes_on():
            batch, done = waiting[-BATCH:], index.vectors.vectors(waiting[-BATCH:])
            del waiting[-BATCH:]
            if texts := index.texts_of([key for key in batch if key not in done]):
                _store(paths, base, model, texts, model.documents([*texts.values()], permit))
            reached(total - len(waiting), total)
    return len(waiting)


def _store(
    paths: Paths, base: Base, model: EmbeddingModel, texts: dict[int, str], vectors: Vectors
) -> None:
    """Store vectors under the lock that erasing takes, so that no vector outlives its text."""
    with writing(paths, base, _PATIENCE) as index:
        if model.made(index.vectors.space):
            present = index.texts_of(texts)
            rows = zip(texts, packed(vectors), signs_of(vectors), strict=True)
            index.vectors.add([row for row in rows if present.get(row[0]) == texts[row[0]]], b"")
