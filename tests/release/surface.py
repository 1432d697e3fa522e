"""What programs can rely on, read from the code: a set of items for each command, tool and so on.

An item that starts with `!` is a demand on the caller. Those may go, and may not come.
"""

import importlib
import inspect
import re
from pathlib import Path

import click

from lorelog.cli.main import lorelog
from lorelog.config import loading
from lorelog.config.default_paths import PATH_VARIABLES
from lorelog.config.settings import Settings
from lorelog.mcp import consolidator, server
from lorelog.service import http_routes
from lorelog.ui import access, app
from relay.server.routes import Routes

SNAPSHOT = Path(__file__).with_name("surface.txt")
PUBLIC = (
    "lorelog.__version__",
    "lorelog.cli.entry.main",
    "lorelog.cli.main.main",
    "lorelog.cli.main.run",
)

_TYPED = re.compile(r"([\w.\[\]]+):[a-z]+")


def commands(group=lorelog, path=()):
    found, context = {}, click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        is_group = isinstance(command, click.Group)
        if not is_group or command.invoke_without_command:
            found[" ".join((*path, name))] = command
        if is_group:
            found |= commands(command, (*path, name))
    return found


def declared():
    surface = {f"command {name}": set(_options(each)) for name, each in commands().items()}
    for tool in (*server.USUAL.values(), *consolidator.TOOLS.values()):
        surface[f"tool {tool.NAME}"] = set(_arguments(server.listed(tool)["inputSchema"]))
    for name in PUBLIC:
        module, _, attribute = name.rpartition(".")
        value = getattr(importlib.import_module(module), attribute)
        parameters = inspect.signature(value).parameters.values() if callable(value) else ()
        surface[f"python {name}"] = {p.name for p in parameters} | {
            f"!{p.name}" for p in parameters if p.default is p.empty
        }
    pages = [route for part in app.PARTS for route in part.pages.routes if route.method == "GET"]
    surface["routes service"] = {f"{route.method}:{route.path}" for route in http_routes.api}
    surface["routes ui"] = {f"{r.method}:/ui{r.path}" for r in (*access.routes, *pages)}
    relay = object.__new__(Routes).application().router.routes()  # Its table needs no database.
    surface["routes relay"] = {f"{route.method}:{route.resource.canonical}" for route in relay}
    surface["settings"] = {".".join(key) for key, _ in loading.keys(Settings())}
    surface["variables"] = {*loading.variables(), *PATH_VARIABLES}
    return surface


def breaks(promised, offered):
    """What a program written against `promised` could trip over."""
    found = [f"{owner} is gone" for owner in promised.keys() - offered.keys()]
    for owner in promised.keys() & offered.keys():
        then, now = promised[owner], offered[owner]
        found += (f"{owner} has lost {item}" for item in then - now if item[0] != "!")
        found += (f"{owner} now needs {item[1:]}" for item in now - then if item[0] == "!")
    return sorted(found)


def read():
    lines = (line.partition(" =") for line in SNAPSHOT.read_text().splitlines())
    return {owner: {*items.split(), *_untyped(items.split())} for owner, _, items in lines}


def write(surface):
    """A field's path is left out where it also stands with its type."""
    with SNAPSHOT.open("w") as file:
        for owner, items in sorted(surface.items()):
            print(owner, "=", *sorted(items - _untyped(items)), file=file)


def _untyped(items):
    return {found[1] for item in items if (found := _TYPED.fullmatch(item))}


def _options(command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        names = [*each.opts, *each.secondary_opts]
        if each in arguments:
            names = [f"#{arguments.index(each) + 1}"]
        elif not each.is_flag:
            names = [f"{name}=" for name in names]
        yield from names
        yield from (f"{names[0]}{choice}" for choice in getattr(each.type, "choices", ()))
        yield from [f"{names[0]}…"] * (each.multiple or each.nargs == -1)
        yield from [f"!{names[0]}"] * each.required


def _arguments(schema, path=""):
    for option in schema.get("anyOf", ()):
        yield from _arguments(option, path)
    yield from [path, f"{path}:{schema['type']}"] if path and "type" in schema else ()
    yield from (f"{path}={choice}" for choice in schema.get("enum", ()))
    yield from _arguments(schema["items"], f"{path}[]") if "items" in schema else ()
    yield from (f"!{name}" for name in schema.get("required", ()))
    for name, inner in schema.get("properties", {}).items():
        yield from _arguments(inner, name)
