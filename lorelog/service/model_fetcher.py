"""Downloads the multilingual model once it is wanted, while the English one goes on serving."""

import threading
import time

from ledger.errors import LorelogError
from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.embedding import files
from lorelog.recall.language import Survey

RETRY_SECONDS = 900.0

_SURVEY_SECONDS = 5.0


class ModelFetcher:
    """One thread calls `look`."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._next_look = 0.0
        self._surveyed: int | None = None
        self.is_busy = False

    def look(self, survey: Survey, settings: RecallSearch, position: int) -> None:
        """`position` is the index's. While that stands, the texts are not surveyed again."""
        if self.is_busy or position == self._surveyed or time.monotonic() < self._next_look:
            return
        self._next_look, self._surveyed = time.monotonic() + _SURVEY_SECONDS, position
        if survey.wants_download(settings):
            self.is_busy, self._surveyed = True, None
            threading.Thread(target=self._download, name="model fetcher", daemon=True).start()

    def _download(self) -> None:
        try:
            files.download(files.MULTILINGUAL, self._paths.models)
        except (LorelogError, OSError) as error:
            faults.log_failure(faults.VECTORS, error)
            self._next_look = time.monotonic() + RETRY_SECONDS
        finally:
            self.is_busy = False
