"""Recovers what the user typed from a prompt that OpenCode quoted or expanded from a command."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from lorelog.agents import templates
from lorelog.agents.harness_text import Words, slash_command, words_in
from lorelog.agents.homes import home_of
from lorelog.agents.templates import REST, Template, template

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_NOT_JSON = re.compile(r'("(?:\\.|[^"\\])*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*+"?)|,(?=\s*[}\]])')
_SKILL = re.compile(
    r"\n\nBase directory for this skill: ([^\n]+)\nRelative paths in this skill [^\n]*"
)
_BUILT_IN = (
    template(
        "review",
        "You are a code reviewer. Your job is to review code changes and provide actionable "
        f"feedback.\n\n---\n\nInput: $ARGUMENTS\n\n---\n\n## Determining What to Review{REST}",
    ),
    template(
        "init",
        f"Create or update `AGENTS.md` for this repository.{REST}"
        f"User-provided focus or constraints (honor these):$ARGUMENTS## How to investigate{REST}",
    ),
)


def unwrap(message: str, cwd: str) -> Words:
    text = _unquoted(message.strip())
    if skill := _SKILL.search(text):
        command: Words | None = slash_command(Path(skill[1]).name or "skill", text[skill.end() :])
    else:
        command = templates.command_in(text, _templates(cwd))
    if command is None:
        return words_in(text)
    name, _, arguments = command.typed.partition(" ")
    return command_of(name, arguments)


def command_of(name: str, arguments: str) -> Words:
    return slash_command(name, _unquoted(arguments))


def goal_in(message: str) -> Words:
    """Return the `/goal` command behind the message that set a goal. Reminders give nothing."""
    if not message.startswith("A goal is now active"):
        return Words()
    objective = message.partition("<untrusted_objective>")[2]
    return slash_command("goal", objective.rpartition("</untrusted_objective>")[0])


def _unquoted(text: str) -> str:
    """Remove the quotes that `opencode run` puts around an argument that has spaces."""
    quoted = _QUOTED.fullmatch(text)
    return quoted[1].replace('\\"', '"') if quoted and " " in text else text


def _templates(cwd: str) -> Iterator[Template]:
    yield from _BUILT_IN
    above = [Path(cwd), *Path(cwd).parents] if cwd else []
    folders = [home_of("opencode", os.environ), *(place / ".opencode" for place in above)]
    folders = list(filter(os.path.isdir, folders))
    for folder in folders:
        for name in ("command", "commands"):
            yield from templates.in_folder(folder / name)
    for folder in (*folders, *above):
        for name in ("opencode.json", "opencode.jsonc"):
            yield from templates.in_file(folder / name, _configured)


def _configured(text: str) -> list[Template]:
    """Return the command templates in settings, which may have comments and trailing commas."""
    try:
        settings = json.loads(_LAST_COMMA.sub(r"\1", _NOT_JSON.sub(r"\1", text)))
    except (ValueError, RecursionError):
        return []
    match settings:
        case {"command": dict(commands)} | {"commands": dict(commands)}:
            given = {name: c.get("template") for name, c in commands.items() if isinstance(c, dict)}
            return [template(name, body) for name, body in given.items() if isinstance(body, str)]
    return []
