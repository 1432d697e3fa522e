"""Loads the embedder that suits a model's files."""

from lorelog.embedding.files import MULTILINGUAL, ModelFiles
from lorelog.embedding.local import LocalEmbedder


def load(files: ModelFiles) -> LocalEmbedder:
    if files.are_of(MULTILINGUAL):
        from lorelog.embedding.multilingual import MultilingualEmbedder

        return MultilingualEmbedder(files)
    return LocalEmbedder(files)
