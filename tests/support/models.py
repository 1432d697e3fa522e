"""The real embedding models, downloaded once for all tests."""

import os
from functools import cache
from pathlib import Path

import pytest

from lorelog.embedding import files
from lorelog.embedding.errors import NoVectors

MODELS = Path(__file__).parents[2] / ".cache" / "models"
FOLDER = MODELS / files.ENGLISH.name


@cache
def _failure(is_english):
    try:
        files.download(files.ENGLISH if is_english else files.MULTILINGUAL, MODELS)
    except NoVectors as error:
        return error.message
    return None


def real_model(model=files.ENGLISH):
    """Its folder. Without the network the test skips, except in CI."""
    if failure := _failure(model is files.ENGLISH):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(failure)
    return str(MODELS / model.name)
