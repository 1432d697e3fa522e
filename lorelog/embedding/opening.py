"""Opens the embedding model that the settings choose.

NumPy is imported late, so that a model's own process does not wait for that before it starts.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ledger.files import expanded
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.embedding import choice, files
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.subprocess_embedder import SubprocessEmbedder

if TYPE_CHECKING:
    from lorelog.embedding.model import Embedder, EmbeddingModel

_MULTILINGUAL_MARGIN = 0.05  # That model finds any two texts on software alike.


def open_model(
    paths: Paths, settings: RecallSearch, *, patient: bool = False, apart: bool = False
) -> EmbeddingModel:
    """Open the model that the settings choose. Only a `patient` caller downloads or waits long.

    A local model that is opened `apart` runs in a child process.
    """
    if server := settings.server:
        from lorelog.embedding.model import EmbeddingModel
        from lorelog.embedding.servers import ServerEmbedder

        return EmbeddingModel(ServerEmbedder(server, patient), is_remote=settings.is_remote)
    if missing := choice.missing_runtime(settings):
        raise missing
    built_in = choice.in_use(paths, settings)
    try:
        if built_in:
            found = _pinned(built_in, paths.models, download=patient)
        else:
            found = files.in_folder(paths.config_file.parent / expanded(settings.model_dir))
    except OSError as error:
        message = f"The embedding model cannot be read: {error}."
        raise NoVectors("model_unreadable", message, "Check its permissions.") from error
    margin = _MULTILINGUAL_MARGIN if found.are_of(files.MULTILINGUAL) else 0.0
    embedder = SubprocessEmbedder(found) if apart else _in_this_process(found)
    from lorelog.embedding.model import EmbeddingModel

    return EmbeddingModel(embedder, built_in=built_in, margin=margin)


def _in_this_process(found: files.ModelFiles) -> Embedder:
    from lorelog.embedding import local_models

    return local_models.load(found)


def _pinned(model: files.BuiltIn, models: Path, download: bool) -> files.ModelFiles:
    try:
        return files.pinned(model, models)
    except NoVectors:
        if not download:
            raise
    files.download(model, models)
    return files.pinned(model, models)
