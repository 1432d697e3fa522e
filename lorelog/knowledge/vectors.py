"""The vectors of a base's chunks. They are kept by a chunk's text, so they outlive a rename."""

from collections.abc import Callable
from contextlib import closing

from lorelog.config.paths import Paths
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.model import Model
from lorelog.knowledge.bases import Base
from lorelog.knowledge.building import index_of, writing
from lorelog.recall.backends import Question
from lorelog.recall.vectorising import BATCH
from projections.knowledge import KnowledgeIndex
from projections.neighbours import Neighbours, Selection, Vectors, keys_in, packed, signs_of

_MOST_LACKING = 0.1
_PATIENCE = 120.0


def embed(
    paths: Paths,
    base: Base,
    model: Model,
    goes_on: Callable[[], bool] = lambda: True,
    reached: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Make what is missing, while `goes_on`. Returns how many are left."""
    with writing(paths, base, _PATIENCE) as index:
        if not model.made(index.vectors.space):
            index.vectors.start_afresh(model.space, b"")
        waiting = index.keys_without_vectors()
    total = len(waiting)
    with closing(index_of(paths, base.id)) as index:
        while waiting and goes_on():
            batch, done = waiting[-BATCH:], index.vectors.vectors(waiting[-BATCH:])
            del waiting[-BATCH:]
            if texts := index.texts_of([key for key in batch if key not in done]):
                _store(paths, base, model, texts, model.documents([*texts.values()]))
            reached(total - len(waiting), total)
    return len(waiting)


def nearest(paths: Paths, question: Question, model: Model, vector: Vectors) -> dict[int, float]:
    """Closeness by chunk. Raises `NoVectors` until nearly all have one."""
    with closing(index_of(paths, question.base)) as index:
        neighbours, among = Neighbours(index.vectors), Selection(keys_in(index.listed_keys()))
        wanted = index.count_texts()
        made = len(among) - neighbours.lacking(among) if model.made(neighbours.refresh()) else 0
        if wanted - made > _MOST_LACKING * wanted:
            hint = "The service makes them, and `lorelog knowledge refresh --wait` does it now."
            raise NoVectors(
                "vectors_building",
                f"{wanted - made:,} of {wanted:,} chunks still lack a vector.",
                hint,
            )
        closeness = neighbours.nearest(vector, among, question.count, index.keys_of(question.also))
        return {chunk: closeness[key] for chunk, key in index.chunks_with(closeness)}


def _store(paths: Paths, base: Base, model: Model, texts: dict[int, str], vectors: Vectors) -> None:
    """Under the lock that erasing takes, so that no vector outlives its text."""
    with writing(paths, base, _PATIENCE) as index:
        if model.made(index.vectors.space):
            index.vectors.add(_still_wanted(index, texts, vectors), b"")


def _still_wanted(
    index: KnowledgeIndex, texts: dict[int, str], vectors: Vectors
) -> list[tuple[int, bytes, bytes]]:
    present = index.texts_of(texts)
    rows = zip(texts, packed(vectors), signs_of(vectors), strict=True)
    return [row for row in rows if present.get(row[0]) == texts[row[0]]]
