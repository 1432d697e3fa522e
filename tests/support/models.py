"""The real embedding model, downloaded once for all tests."""

import os
from functools import cache
from pathlib import Path

import pytest

from lorelog.embedding import files
from lorelog.embedding.errors import NoVectors

FOLDER = Path(__file__).parents[2] / ".cache" / "models" / files.FOLDER_NAME


@cache
def _failure():
    try:
        files.download(FOLDER)
    except NoVectors as error:
        return error.message
    return None


def real_model():
    """Its folder. Without the network the test skips, except in CI."""
    if failure := _failure():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(failure)
    return str(FOLDER)
