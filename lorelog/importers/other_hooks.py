"""Notices other memory tools whose hooks are active in an agent's settings."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ledger.errors import UNDECODABLE
from lorelog.agents.decoding import try_read_text
from lorelog.agents.homes import home_of

_IMPORTS = {"claude-mem": "claude-mem", "mehmory": "markdown ~/.mehmory"}
_TOOLS = re.compile(
    r"(?<![a-z0-9])(claude-mem|mehmory|mem0|supermemory|mempalace|engram|cavemem"
    r"|ccrecall|basic-memory|episodic-memory|agentmemory|memsearch)(?![a-z0-9])"
)
_LARGEST_SETTINGS = 4 << 20


def warnings(environment: Mapping[str, str], directory: Path) -> list[str]:
    """Return a warning for each other active memory tool. Unreadable settings are skipped."""
    claude, codex = home_of("claude", environment), home_of("codex", environment)
    in_project = (directory / ".claude" / f"settings{local}.json" for local in ("", ".local"))
    found: dict[str, Path] = {}
    for files in (
        (claude / "settings.json", *in_project),
        (codex / "hooks.json", codex / "config.toml", directory / ".codex" / "hooks.json"),
    ):
        for text, file in _active({file: _settings(file) for file in files}):
            if (tool := _TOOLS.search(text.lower())) and not _is_ours(text):
                found.setdefault(tool[1], file)
    return [_warning(tool, file) for tool, file in found.items()]


def _active(layers: dict[Path, dict[str, Any]]) -> Iterator[tuple[str, Path]]:
    """Yield the active hook commands and plugin names. A later file can switch either off."""
    plugins: dict[str, Path | None] = {}
    are_off = False
    for file, settings in layers.items():
        are_off = settings.get("disableAllHooks", are_off) is True
        listed = settings.get("enabledPlugins") or settings.get("plugins")
        for name, state in listed.items() if isinstance(listed, dict) else ():
            is_on = state.get("enabled", True) if isinstance(state, dict) else state
            plugins[name] = file if is_on else None
    if not are_off:
        yield from ((name, file) for name, file in plugins.items() if file)
        for file, settings in layers.items():
            yield from ((command, file) for command in _commands(settings.get("hooks")))


def _commands(hooks: object) -> Iterator[str]:
    if isinstance(hooks, dict) and isinstance(command := hooks.get("command"), str):
        yield command
    elif isinstance(hooks, dict | list):
        for part in hooks.values() if isinstance(hooks, dict) else hooks:
            yield from _commands(part)


def _settings(file: Path) -> dict[str, Any]:
    text = try_read_text(file, _LARGEST_SETTINGS)
    try:
        settings = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text)
    except UNDECODABLE:
        return {}
    return settings if isinstance(settings, dict) else {}


def _is_ours(command: str) -> bool:
    """Whether a command is lorelog's hook, whose paths may contain another tool's name."""
    return "lorelog" in command and "hook.py" in command


def _warning(tool: str, file: Path) -> str:
    text = (
        f"Warning: {tool} is active in {file}. With both, your agent is given memories twice, and "
        "each tool learns from the other's. Consider switching it off."
    )
    if tool in _IMPORTS:
        text += f" `lorelog import {_IMPORTS[tool]}` copies what it knows."
    return text
