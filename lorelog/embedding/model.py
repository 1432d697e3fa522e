"""Checks an embedding model's vectors, and measures its baseline similarity."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from ledger.errors import LorelogError
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.embedding import choice, files
from lorelog.embedding.errors import NoVectors, wrong_size
from lorelog.text.words import looks_english
from projections.nearest_vectors import Vectors, packed, unpacked
from projections.vectors import Space

LONGEST_DOCUMENT = 1_500
LONGEST_QUERY = 500

# These sentences are unrelated, so their mean similarity is what a model gives to any pair.
_PROBES = (
    "The nightly backup ran out of disk space",
    "Centre the logo on narrow screens",
    "Quicksort is slow on sorted input",
    "Invoices are rounded to whole cents",
    "The mutex is released twice on shutdown",
    "Translate the welcome email into French",
)
_SAME_MODEL = 0.97


class Embedder(Protocol):
    """A source of vectors. It returns a row for each text, or raises `NoVectors`."""

    name: str
    """An ID that changes whenever the vectors would."""
    english_only: bool

    def documents(self, texts: Sequence[str], abridged: bool = False) -> Vectors: ...

    def query(self, text: str, hurried: bool) -> Vectors: ...

    def pausing_documents(self) -> AbstractContextManager[None]: ...


class SendPermit(Protocol):
    """The part of a `Permit` that a model on another machine needs with every text."""

    def check(self) -> None: ...

    def redact(self, text: str) -> str: ...


class EmbeddingModel:
    """Turns texts into checked vectors of length one. Any number of threads may call it."""

    def __init__(
        self,
        embedder: Embedder,
        *,
        is_remote: bool = False,
        built_in: files.BuiltIn | None = None,
        margin: float = 0.0,
    ) -> None:
        """Measure unrelated texts' similarity. `margin` moves it that fraction closer to one."""
        self._embedder, self.is_remote, self._built_in = embedder, is_remote, built_in
        probes = _normalised(embedder.documents(_PROBES), len(_PROBES))
        pairs = (probes @ probes.T)[np.triu_indices(len(_PROBES), 1)]
        background = min(0.95, max(0, float(pairs.mean())))
        self.space = Space(embedder.name, packed(probes)[0], background + margin * (1 - background))

    def is_superseded(self, paths: Paths, settings: RecallSearch) -> bool:
        """Whether the other built-in model has taken over. This one must then store no vectors."""
        return self._built_in is not choice.in_use(paths, settings)

    def documents(
        self, texts: Sequence[str], permit: SendPermit | None = None, *, abridged: bool = False
    ) -> Vectors:
        """Embed texts. Of `abridged` ones a local model reads less, to save time."""
        cut = [text[:LONGEST_DOCUMENT] for text in self._released(texts, permit)]
        return self._checked(self._embedder.documents(cut, abridged), len(texts))

    def query(
        self, text: str, permit: SendPermit | None = None, *, hurried: bool = False
    ) -> Vectors:
        """Embed a query. For a hook, which is `hurried`, less is read and the timeout is short."""
        text = self._released([text], permit)[0][:LONGEST_QUERY]
        if self._embedder.english_only and not looks_english(text):
            # To such a model, any two texts of another language are alike.
            hint = "For other languages, set `recall_search.model` to `multilingual`."
            raise NoVectors("not_english", "The model in use reads English only.", hint)
        vector: Vectors = self._checked(self._embedder.query(text, hurried), 1)[0]
        return vector

    def pausing_documents(self) -> AbstractContextManager[None]:
        """Pause the embedding of documents during a block, so that the block has the processor."""
        return self._embedder.pausing_documents()

    def made(self, space: Space | None) -> bool:
        """Whether vectors of that space are this model's. A server may swap a model unannounced.

        Hours of work are not thrown away for what may be a glitch, so another size is an error.
        """
        if space is None or space.name != self.space.name:
            return False
        if space.dimensions != self.space.dimensions:
            raise wrong_size(f"{self.space.dimensions} numbers, not {space.dimensions} as before")
        ours, theirs = unpacked([self.space.probe, space.probe])
        return bool(ours @ theirs >= _SAME_MODEL)

    def _released(self, texts: Sequence[str], permit: SendPermit | None) -> Sequence[str]:
        """Return the texts as the model may have them. Raises `NoVectors` if it may not."""
        if not self.is_remote:
            return texts
        if permit is None:
            raise NoVectors("not_allowed", "Nothing may go to the embedding server from here.")
        try:
            permit.check()
        except LorelogError as why:
            raise NoVectors(
                why.code, why.message, "The embedding server is another machine."
            ) from why
        return [*map(permit.redact, texts)]

    def _checked(self, vectors: Vectors, count: int) -> Vectors:
        if vectors.shape[-1] != self.space.dimensions:
            raise wrong_size(f"{vectors.shape[-1]} numbers, not {self.space.dimensions} as before")
        return _normalised(vectors, count)


def _normalised(vectors: Vectors, count: int) -> Vectors:
    if vectors.ndim != 2 or len(vectors) != count:
        raise wrong_size(f"{len(vectors)} vectors for {count} texts")
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise wrong_size("a vector is empty, zero or not finite")
    scaled: Vectors = (vectors / lengths).astype(np.float32)
    return scaled
