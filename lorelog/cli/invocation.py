"""What every command shares: `--json`, the paths, the store, and asking before acting."""

import os
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ledger.errors import LorelogError
from lorelog.cli.output import note, print_json, say
from lorelog.config.paths import Paths

if TYPE_CHECKING:
    from lorelog.config.settings import Settings
    from lorelog.recall.backends import Backend
    from lorelog.store import Store
    from lorelog.sync.device_seed import SeedStore

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
Callback = Callable[..., int | None]

FILE = click.Path(path_type=Path, readable=False)
"""A path that click does not check, so that a missing file is an error and not a usage mistake."""


class Invocation:
    """One run of a command: its common options, and the store, which opens on first use."""

    def __init__(self, context: click.Context, as_json: bool, yes: bool) -> None:
        self.as_json, self.yes = as_json, yes
        self._context = context

    @cached_property
    def paths(self) -> Paths:
        chosen = self._context.meta
        return Paths.locate(os.environ, chosen.get("config"), chosen.get("data_dir"))

    @cached_property
    def settings(self) -> "Settings":
        from lorelog.config.loading import load

        return load(self.paths.config_file, os.environ)

    @cached_property
    def store(self) -> "Store":
        from lorelog import tracing
        from lorelog.client import control
        from lorelog.store import Store

        control.await_capture(self.paths)
        if self.settings.tracing.enabled:
            self._context.call_on_close(tracing.start(self.settings.tracing, note))
        return self._context.with_resource(Store(self.paths, self.settings))

    @cached_property
    def backend(self) -> "Backend":
        from lorelog.client import control

        return control.backend(self.store)

    @cached_property
    def seed_store(self) -> "SeedStore":
        from lorelog.sync.device_seed import SeedStore

        return SeedStore(self.paths, self.settings, attended=True, can_ask=self.can_ask)

    @property
    def can_ask(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    @property
    def colour(self) -> bool:
        return sys.stdout.isatty() and not os.environ.get("NO_COLOR")

    def emit(self, result: T, render: str | Callable[[T], object]) -> None:
        """Print the result as JSON under `--json`. Otherwise print `render`, or call it."""
        if self.as_json:
            print_json(result)
        elif isinstance(render, str):
            say(render)
        else:
            render(result)

    def confirm(self, plan: str, question: str, *, default: bool = False) -> None:
        """Show the plan on stderr, and return only if the user agrees to it."""
        if plan and not (self.yes and self.as_json):
            note(plan)
        if self.yes:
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
    """Add `--config` and `--data-dir`, which may stand before or after a command's name."""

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


def with_invocation(function: Callback) -> Callback:
    """Pass a command its `Invocation` as first argument. The command may return an exit status.

    A parameter whose type is a named tuple receives the options that the tuple's fields name.
    """

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    @path_options(hidden=True)
    @wraps(function)
    def command(as_json: bool, yes: bool, **arguments: object) -> int | None:
        for name, annotation in function.__annotations__.items():
            if options := getattr(annotation, "_fields", None):
                arguments[name] = annotation(*map(arguments.pop, options))
        return function(Invocation(click.get_current_context(), as_json, yes), **arguments)

    return command


def invoked(function: Callback) -> Callback:
    """Set up a command that needs no confirmation. A script may still give it `--yes`."""
    return click.option("--yes", "-y", is_flag=True, hidden=True)(with_invocation(function))


def confirming(function: Callback) -> Callback:
    """Set up a command that asks before it acts, and so lists `--yes` in its help."""
    return click.option("--yes", "-y", is_flag=True, help="Do not ask.")(with_invocation(function))
