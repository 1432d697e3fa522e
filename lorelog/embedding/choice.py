"""Chooses between the two built-in models.

Every process reads the choice from the models' folder. With `recall_search.model` at `auto`, the
multilingual model is wanted once its folder exists, and is used once its files are there. Nothing
removes them, so the choice never goes back by itself.
"""

from importlib.util import find_spec

from ledger.files import make_private_directory
from lorelog.config.paths import Paths
from lorelog.config.settings import LOCAL_MODEL, RecallSearch
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.files import ENGLISH, MULTILINGUAL, BuiltIn


def missing_runtime(settings: RecallSearch) -> NoVectors | None:
    """Return an error if the settings need ONNX Runtime, and lorelog was installed without it."""
    if settings.provider != LOCAL_MODEL or find_spec("onnxruntime"):
        return None
    return NoVectors(
        "onnxruntime_missing",
        "ONNX Runtime is not installed. It has no build for Python 3.14 on Intel Macs or macOS 13.",
        "To search by meaning too, install lorelog with Python 3.13. To keep to words, run "
        "`lorelog config set recall_search.backend fts`.",
    )


def in_use(paths: Paths, settings: RecallSearch) -> BuiltIn | None:
    """The built-in model in use, or None if the settings choose no vectors or another model."""
    if settings.provider != LOCAL_MODEL or settings.model_dir:
        return None
    if settings.model == "auto":
        return MULTILINGUAL if MULTILINGUAL.is_in(paths.models) else ENGLISH
    return MULTILINGUAL if settings.model == "multilingual" else ENGLISH


def may_switch(paths: Paths, settings: RecallSearch) -> bool:
    is_default = settings.model == "auto" and in_use(paths, settings) is ENGLISH
    return is_default and not missing_runtime(settings)


def is_switching(paths: Paths, settings: RecallSearch) -> bool:
    """Whether the multilingual model is wanted, and the English one serves until it has come."""
    return may_switch(paths, settings) and (paths.models / MULTILINGUAL.name).is_dir()


def begin_switch(paths: Paths) -> None:
    make_private_directory(paths.models)
    make_private_directory(paths.models / MULTILINGUAL.name)
