"""Runs in the service the command that `entry.py` has offered it: the same code, for a caller.

Whatever is unusual is declined, failures too, and the caller then runs the command itself.
"""

import marshal
import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import click

from ledger.errors import LorelogError
from lorelog.cli import entry, output
from lorelog.cli.invocation import Invocation
from lorelog.cli.main import lorelog
from lorelog.config.paths import Paths
from lorelog.recall.backends import Backend, Lender, Question

_MOST_HITS = 1_000
_AT_ONCE = 4  # The service's other threads are kept for hooks.


class Errand(NamedTuple):
    surroundings: str
    config_file: str
    data: str
    directory: str
    variables: dict[str, str]
    arguments: list[str]


class Delegate:
    """Any number of threads may call it."""

    def __init__(self, paths: Paths, settle: Callable[[], None], lender: Lender) -> None:
        self.data, self.settle, self.lender = paths.data, settle, lender
        self._places = threading.Semaphore(_AT_ONCE)

    def run(self, request: bytes) -> bytes:
        """What the command printed, or nothing if it is declined."""
        fields = marshal.loads(request)
        if fields[0] != entry.surroundings():  # Another version may send other fields.
            return b""
        errand = Errand(*fields)
        if errand.arguments[:2] != entry.DELEGATED or not self._places.acquire(blocking=False):
            return b""
        invocation = partial(_ForCaller, self, errand)
        try:
            with (
                output.diverted() as printed,
                lorelog.make_context(
                    "lorelog", errand.arguments, obj=invocation, help_option_names=[]
                ) as context,
            ):
                failed = lorelog.invoke(context)
        except (_Declined, click.ClickException, LorelogError, OSError):
            return b""
        finally:
            self._places.release()
        return b"" if failed else entry.PRINTED + marshal.dumps(printed)


class _Declined(Exception):
    pass


class _ForCaller(Invocation):
    def __init__(
        self, delegate: Delegate, errand: Errand, context: click.Context, as_json: bool
    ) -> None:
        super().__init__(context, as_json)
        given = context.params
        if (
            Path(errand.data) != delegate.data
            or context.meta.keys() & {"config", "data_dir"}
            or given["project"] is not None  # It may be a path from the caller's directory.
            or given["explain"]  # It loads a model of its own.
            or given["limit"] + given["offset"] > _MOST_HITS
        ):
            raise _Declined
        self._delegate, self._errand = delegate, errand
        self.paths = Paths(Path(errand.config_file), delegate.data)
        self.variables = errand.variables
        if self.settings.data_dir and self.paths != Paths.locate(
            errand.variables, self.paths.config_file
        ):
            raise _Declined  # The caller found this service without reading its settings.

    @property
    def directory(self) -> str:
        return self._errand.directory

    @cached_property
    def backend(self) -> Backend:
        return Backend(self.store, lender=self._nearest)

    def _trace(self) -> None:
        """The service traces, or does not, by its own settings."""

    def _settle(self) -> None:
        self._delegate.settle()

    def _nearest(self, question: Question) -> dict[int, float]:
        if (nearest := self._delegate.lender(question)) is None:
            raise _Declined  # The caller's model is not the service's.
        return nearest
