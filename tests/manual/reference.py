"""`make reference`: the pages that are written from the code."""

import inspect
import json
import re
from pathlib import Path

import click
import msgspec

from lorelog.agents.registry import AGENT_NAMES
from lorelog.config import loading
from lorelog.config.settings import Settings
from lorelog.mcp import consolidator, server
from tests.release.surface import commands

DOCS = Path(__file__).parents[2] / "docs"

_MADE = "<!-- `make reference` writes this page from the code. -->"
_SETTING = re.compile(r"^\| `([\w.]+)` \|.* \| (.*) \|$", re.MULTILINE)
_KINDS = {"boolean": "true or false", "integer": "a whole number", "number": "a number"}
_KINDS |= {"string": "text", "array": "a list", "object": "an object"}


def pages():
    return {
        DOCS / "reference/commands.md": commands_page(),
        DOCS / "reference/mcp.md": tools_page(),
        DOCS / "reference/settings.md": settings_page(),
    }


def commands_page():
    """The agents' commands are alike, so only the first agent's stand in full."""
    every = {name: each for name, each in commands().items() if not each.hidden}
    others = {name: every.pop(name) for name in list(every) if name.split()[0] in AGENT_NAMES[1:]}
    firsts = {}
    for name in every:
        firsts.setdefault(name.split()[0], name.replace(" ", "-"))
    parts = [
        f"# Commands\n\n{_MADE}",
        "Every command takes `--json`, `--config FILE` and `--data-dir DIR`. One that shares or "
        "destroys something shows its plan and asks; `--yes` answers.",
        " · ".join(f"[{group}](#{anchor})" for group, anchor in firsts.items()),
    ]
    for name, command in every.items():
        context = click.Context(command)
        pieces = (piece for each in command.params for piece in each.get_usage_pieces(context))
        usage = " ".join(["lorelog", name, *pieces])
        usage = usage.replace("[[", "[").replace("]]", "]")  # Some versions of click double them.
        text, _, example = inspect.cleandoc(command.help).replace("\b\n", "").partition("Example: ")
        parts += [f"## {name}", f"`{usage}`", text.strip()]
        parts.append(f"```sh\n{example.replace('Example: ', '').strip()}\n```")
        if options := _options(command):
            parts.append(_table(("Option", "Meaning"), options))
    rows = [(f"`{n}`", ", ".join(flag for flag, _ in _options(c))) for n, c in others.items()]
    parts += ["## Other agents", f"These work as those of `{AGENT_NAMES[0]}` do."]
    return "\n\n".join([*parts, _table(("Command", "Options"), rows)]) + "\n"


def _options(command):
    options = (each for each in command.params if isinstance(each, click.Option))
    records = filter(None, (each.get_help_record(click.Context(command)) for each in options))
    return [(f"`{flag}`", meaning) for flag, meaning in records if flag != "--json"]


def tools_page():
    parts = [f"# MCP tools\n\n{_MADE}", "Each result has text, and `structuredContent`."]
    modes = {"lorelog mcp": server.USUAL, "lorelog mcp --mode consolidator": consolidator.TOOLS}
    for command, tools in modes.items():
        parts.append(f"## `{command}`")
        for tool in map(server.listed, tools.values()):
            schema, only_reads = tool["inputSchema"], tool["annotations"]["readOnlyHint"]
            parts += [f"### {tool['name']}", tool["description"] + " It only reads." * only_reads]
            rows = [
                (
                    f"`{name}`",
                    "required" if name in schema["required"] else _default(each),
                    _accepted(each),
                    each.get("description", ""),
                )
                for name, each in schema["properties"].items()
            ]
            if rows:
                parts.append(_table(("Argument", "Default", "Takes", "Meaning"), rows))
    return "\n\n".join(parts) + "\n"


def settings_page():
    """Only the last column is written by hand, on the page itself."""
    meanings = dict(_SETTING.findall((DOCS / "reference/settings.md").read_text("utf-8")))
    definitions = msgspec.json.schema_components([Settings], ref_template="{name}")[1]
    rows = []
    for key, value in loading.keys(Settings()):
        schema = {"$ref": "Settings"}
        for part in key:
            schema = definitions[schema["$ref"]]["properties"][part]
        name, default = ".".join(key), json.dumps(msgspec.to_builtins(value))
        rows.append((f"`{name}`", f"`{default}`", _accepted(schema), meanings.get(name, "")))
    parts = [
        "# Every setting",
        "<!-- Write the meanings here. `make reference` writes the rest from the code. -->",
        "[Settings and files](../settings.md) says where they go, and how a change applies.",
        _table(("Key", "Default", "Takes", "Meaning"), rows),
    ]
    return "\n\n".join(parts) + "\n"


def _default(schema):
    is_empty = schema.get("default") in (None, "", [], ())
    return "" if is_empty else f"`{json.dumps(schema['default'])}`"


def _accepted(schema):
    if "anyOf" in schema:
        return ", or ".join(_accepted(one) for one in schema["anyOf"] if one.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "enum" in schema.get("items", ()):
        return f"a list of {_accepted(schema['items'])}"
    bounds = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"}
    bounds["exclusiveMaximum"] = "below"
    limits = (f"{word} {schema[name]:,}" for name, word in bounds.items() if name in schema)
    return " ".join([_KINDS[schema.get("type", "object")], *limits])


def _table(headings, rows):
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in (headings, *cells)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
