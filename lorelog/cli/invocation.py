"""What every command shares: `--json`, the paths, the store, and asking before acting."""

import gc
import os
import sys
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ledger.errors import LorelogError
from lorelog.cli.output import announce, print_json, say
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
            self._context.call_on_close(tracing.start(self.settings.tracing, announce))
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

    def emit(self, result: T, render: str | Callable[[T], object] | None = None) -> None:
        """Print the result as JSON under `--json`. Otherwise print `render`, or call it."""
        if self.as_json:
            print_json(result)
        elif isinstance(render, str):
            say(render)
        elif render:
            render(result)

    def confirm(self, plan: str, question: str, *, default: bool = False) -> None:
        """Show the plan on stderr, and return only if the user agrees to it."""
        if plan and not (self.yes and self.as_json):
            announce(plan)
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


def flag(*names: str, help: str) -> Callable[[Function], Function]:
    return click.option(*names, is_flag=True, help=help)


def confirming(function: Function) -> Function:
    """List `--yes` in the help of a command that asks before it acts."""
    return flag("--yes", "-y", help="Do not ask.")(function)


def path_options(*, hidden: bool) -> list[click.Parameter]:
    """Make `--config` and `--data-dir`, which may stand before or after a command's name."""

    def keep(context: click.Context, option: click.Parameter, value: Path | None) -> None:
        if value is not None:
            context.meta[str(option.name)] = value

    helps = {"--config": "Another settings file.", "--data-dir": "Another data directory."}
    return [
        click.Option([name], type=FILE, callback=keep, expose_value=False, hidden=hidden, help=text)
        for name, text in helps.items()
    ]


class Command(click.Command):
    """A command that takes the common options, and whose help shows each default that is not empty.

    Its function gets an `Invocation` as first argument, and may return an exit status. A parameter
    whose type is a named tuple receives the options that the tuple's fields name.
    """

    def __init__(self, name: str, callback: Callback, **settings: Any) -> None:
        super().__init__(name, callback=partial(_call, callback), **settings)
        for option in self.params:
            if isinstance(option, click.Option) and option.show_default is None:
                option.show_default = isinstance(option.default, int | str) and bool(option.default)
        if all(option.name != "yes" for option in self.params):  # A script may always give it.
            self.params.append(click.Option(["--yes", "-y"], is_flag=True, hidden=True))
        as_json = click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object.")
        self.params += [as_json, *path_options(hidden=True)]


class Group(click.Group):
    command_class = Command


class RunnableGroup(Command, Group):
    """A group that is a command too. Its function runs only if no subcommand is named."""


def _call(function: Callback, /, as_json: bool, yes: bool, **arguments: object) -> int | None:
    context = click.get_current_context()
    if context.invoked_subcommand:
        return None
    if not gc.isenabled():  # The entry point has switched it off.
        gc.freeze()  # What is imported by now lives until the end, so collections can skip it.
        gc.enable()
    for name, annotation in function.__annotations__.items():
        if options := getattr(annotation, "_fields", None):
            arguments[name] = annotation(*map(arguments.pop, options))
    return function(Invocation(context, as_json, yes), **arguments)
