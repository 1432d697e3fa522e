"""What a hook needs of whoever holds the embedding model."""

from typing import Protocol

from lorelog.config.settings import RecallSearch
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.model import EmbeddingModel


class EmbeddingModelSource(Protocol):
    """The worker that keeps the embedding model loaded, and unloads one that fails."""

    def model_for(self, settings: RecallSearch, patience: float) -> EmbeddingModel | None: ...

    def distrust(self, model: EmbeddingModel, error: NoVectors) -> None: ...
