"""What every command shares: `--json`, the paths, the store, and asking before acting."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ledger.errors import LorelogError
from lorelog.cli.output import note, print_json
from lorelog.config.paths import Paths

if TYPE_CHECKING:
    from lorelog.config.settings import Settings
    from lorelog.recall.backends import Backend
    from lorelog.store import Store

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)
"""Unchecked, so that a missing file fails like any other and not as a usage mistake."""

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


class Invocation:
    def __init__(self, context: click.Context, as_json: bool) -> None:
        self.as_json = as_json
        self.variables: Mapping[str, str] = os.environ
        self._context = context

    @cached_property
    def paths(self) -> Paths:
        chosen = self._context.meta
        return Paths.locate(self.variables, chosen.get("config"), chosen.get("data_dir"))

    @cached_property
    def settings(self) -> "Settings":
        from lorelog.config.loading import load

        return load(self.paths.config_file, self.variables)

    @cached_property
    def store(self) -> "Store":
        from lorelog import tracing
        from lorelog.client import control
        from lorelog.store import Store

        control.settle(self.paths)
        if self.settings.tracing.enabled:
            self._context.call_on_close(tracing.start(self.settings.tracing, note))
        return self._context.with_resource(Store(self.paths, self.settings))

    @cached_property
    def backend(self) -> "Backend":
        from lorelog.client import control

        return control.backend(self.store)

    @property
    def can_ask(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    @property
    def colour(self) -> bool:
        return sys.stdout.isatty() and not os.environ.get("NO_COLOR")

    def emit(self, result: T, render: Callable[[T], object]) -> None:
        """Print the result as one JSON object, or let `render` print it for a person."""
        if self.as_json:
            print_json(result)
        else:
            render(result)

    def confirm(self, plan: str, question: str, yes: bool, *, default: bool = False) -> None:
        """Show the plan on stderr, and return only if the user agrees to it."""
        if plan and not (yes and self.as_json):
            note(plan)
        if yes:
            return
        if not self.can_ask:
            raise LorelogError(
                "confirmation_required",
                "Nothing was changed: there is no terminal to ask on.",
                "Run it again with --yes.",
            )
        if not click.confirm(question, default=default, err=True):
            raise LorelogError("declined", "Nothing was changed.")


def path_options(*, hidden: bool) -> Callable[[Function], Function]:
    """`--config` and `--data-dir`, which may stand before or after a command's name."""

    def keep(context: click.Context, option: click.Parameter, value: Path | None) -> None:
        if value is not None:
            context.meta[str(option.name)] = value

    def decorate(function: Function) -> Function:
        for name, text in (
            ("--data-dir", "Another data directory."),
            ("--config", "Another settings file."),
        ):
            option = click.option(
                name, type=FILE, callback=keep, expose_value=False, hidden=hidden, help=text
            )
            function = option(function)
        return function

    return decorate


def invoked(function: Callable[..., int | None]) -> Callable[..., int | None]:
    """Give a command its `Invocation` as first argument. It may return an exit status."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    @path_options(hidden=True)
    @wraps(function)
    def command(as_json: bool, **arguments: object) -> int | None:
        context = click.get_current_context()
        return function(Invocation(context, as_json), **arguments)

    if "yes" in inspect.signature(function).parameters:
        return command
    # A script may answer a question that this command has no need to ask.
    return click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)(command)
