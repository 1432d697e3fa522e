"""`lorelog config`."""

import os

import click
import msgspec

from ledger.errors import LorelogError
from lorelog.cli.invocation import Invocation, RunnableGroup
from lorelog.cli.output import fields, note, say
from lorelog.config import loading


@click.group(cls=RunnableGroup, invoke_without_command=True)
def config(cli: Invocation) -> None:
    """Show where lorelog keeps its files, and every setting as it applies now.

    Example: lorelog config --json
    """
    paths = cli.paths
    places = {
        "config_file": paths.config_file,
        "config_dir": paths.config_file.parent,
        "data_dir": paths.data,
        "ledger": paths.ledger,
        "log": paths.log,
    }

    values = [
        (".".join(key), msgspec.json.encode(value).decode())
        for key, value in loading.keys(cli.settings)
        if key[0] not in places
    ]
    fields(*places.items(), *values)
    cli.emit(msgspec.structs.asdict(cli.settings) | places)


@config.command()
@click.argument("key")
def get(cli: Invocation, key: str) -> None:
    """Print one setting as it applies now.

    Example: lorelog config get injection.budget_tokens
    """
    path = loading.key_named(key)
    value = dict(loading.keys(cli.settings))[path]
    cli.emit({"key": ".".join(path), "value": value}, _shown(value))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
def set_value(cli: Invocation, key: str, value: str) -> None:
    """Change one setting in the file, and leave the rest of the file as it is.

    Write a list or an object as JSON. The value `default` takes the setting out of the file.

    Example: lorelog config set notices.enabled off
    """
    from lorelog.config import file_editing

    path = loading.key_named(key)
    stored = file_editing.set_typed(cli.paths.config_file, path, value)
    name, variable = ".".join(path), loading.set_by(os.environ).get(path)
    result = {"key": name, "value": stored, "overridden_by": variable}
    cli.emit(result, f"{name} is now {_shown(stored)}.")
    if variable:
        note(f"{variable} is set, and overrides the file.")


@config.command()
def validate(cli: Invocation) -> None:
    """Check the settings. Exits 1, naming the key, if one is wrong.

    Example: lorelog config validate --config draft.json
    """
    file = cli.paths.config_file
    if "config" in click.get_current_context().meta:
        file.stat()  # A file that was named must exist.
    settings = loading.load(file, os.environ)
    if settings.tracing.enabled:
        from lorelog.tracing.recording import require_extra

        require_extra()
    provider = settings.provider.for_agent()
    if provider.kind == "openai" and (refusal := provider.openai.refusal()):
        raise LorelogError("transport_refused", f"{file}: {refusal}", "Nothing is sent there.")
    warning = provider.openai.warning() if provider.kind == "openai" else ""
    unknown = loading.unknown_variables(os.environ)

    verdict = "is valid" if file.exists() else "does not exist, so the defaults apply"
    say(f"{file} {verdict}.")
    if warning:
        note(f"With this provider, {warning}.")
    for name in unknown:
        note(f"{name} is set, but lorelog has no such setting.")
    result = {"ok": True, "config_file": file, "unknown_variables": unknown}
    cli.emit(result | {"warnings": [warning] if warning else []})


def _shown(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
