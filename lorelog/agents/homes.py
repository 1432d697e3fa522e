"""Finds each agent's own folder, for its parser, its installer and its model provider alike."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Home(NamedTuple):
    usual: str
    """The agent's folder, below the user's home."""
    variable: str = ""
    below_variable: str = ""
    """The path from the folder that `variable` names to the agent's own folder."""


HOMES = {
    "claude": Home(".claude", "CLAUDE_CONFIG_DIR"),
    "codex": Home(".codex", "CODEX_HOME"),
    "pi": Home(".pi/agent", "PI_CODING_AGENT_DIR"),
    "opencode": Home(".config/opencode", "XDG_CONFIG_HOME", "opencode"),
    "gemini": Home(".gemini", "GEMINI_CLI_HOME", ".gemini"),
    "copilot": Home(".copilot", "COPILOT_HOME"),
    "cursor": Home(".cursor"),
    "qwen": Home(".qwen", "QWEN_HOME"),
    "cline": Home(".cline", "CLINE_DIR"),
    "kiro": Home(".kiro", "KIRO_HOME"),
    "hermes": Home(".hermes", "HERMES_HOME"),
}


def home_of(agent: str, environment: Mapping[str, str]) -> Path:
    return moved_home(agent, environment) or user_home(environment) / HOMES[agent].usual


def moved_home(agent: str, environment: Mapping[str, str]) -> Path | None:
    """Return the agent's folder if its variable is set, or else None."""
    named = environment.get(HOMES[agent].variable)
    return Path(named, HOMES[agent].below_variable) if named else None


def user_home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())
