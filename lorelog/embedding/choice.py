"""Chooses between the two built-in models.

Every process reads the choice from the models' folder. With `recall_search.model` at `auto`, the
multilingual model is wanted once its folder exists, and is used once its files are there. Nothing
removes them, so the choice never goes back by itself.
"""

from ledger.files import make_private_directory
from lorelog.config.paths import Paths
from lorelog.config.settings import LOCAL_MODEL, RecallSearch
from lorelog.embedding.files import ENGLISH, MULTILINGUAL, BuiltIn


def in_use(paths: Paths, settings: RecallSearch) -> BuiltIn | None:
    """The built-in model in use, or None if the settings choose no vectors or another model."""
    if settings.provider != LOCAL_MODEL or settings.model_dir:
        return None
    if settings.model == "auto":
        return MULTILINGUAL if MULTILINGUAL.is_in(paths.models) else ENGLISH
    return MULTILINGUAL if settings.model == "multilingual" else ENGLISH


def may_switch(paths: Paths, settings: RecallSearch) -> bool:
    return settings.model == "auto" and in_use(paths, settings) is ENGLISH


def is_switching(paths: Paths, settings: RecallSearch) -> bool:
    """Whether the multilingual model is wanted, and the English one serves until it has come."""
    return may_switch(paths, settings) and (paths.models / MULTILINGUAL.name).is_dir()


def begin_switch(paths: Paths) -> None:
    make_private_directory(paths.models)
    make_private_directory(paths.models / MULTILINGUAL.name)
