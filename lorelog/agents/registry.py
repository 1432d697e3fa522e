"""Lists the agents that lorelog knows, and loads each one's modules when they are first used.

In an agent's folder, `transcript.py` reads its sessions, and `installer.py`, if there is one,
connects it. `dialect.py` translates its hooks, unless they have Claude Code's format. A row in
`homes.py` says where the agent keeps its own files.
"""

import importlib
import os
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorelog.agents.dialect import Dialect
    from lorelog.agents.setup.installer import Installer
    from lorelog.agents.transcript import Format

AGENTS = {
    "claude": "Claude Code",
    "codex": "Codex",
    "pi": "pi",
    "opencode": "OpenCode",
    "gemini": "Gemini CLI",
    "copilot": "GitHub Copilot",
    "cursor": "Cursor",
    "qwen": "Qwen Code",
    "cline": "Cline",
    "kiro": "Kiro CLI",
    "hermes": "Hermes",
}
AGENT_NAMES = tuple(AGENTS)
FORMATS = {"codex-rollout": "codex", "pi-session": "pi", "records": "records"}
"""The names that `--format` takes, each with the agent whose parser reads that format."""
FORMATS |= {agent: agent for agent in AGENTS}


def _has(agent: str, module: str) -> bool:
    return agent in AGENTS and os.path.exists(f"{os.path.dirname(__file__)}/{agent}/{module}.py")


INSTALLABLE = tuple(agent for agent in AGENTS if _has(agent, "installer"))


@cache
def format_of(agent: str) -> "Format":
    found: Format = _load(agent, "transcript").FORMAT
    return found


def installer_of(agent: str) -> "Installer":
    found: Installer = _load(agent, "installer").INSTALLER
    return found


@cache
def dialect_of(agent: str) -> "Dialect | None":
    return _load(agent, "dialect").DIALECT if _has(agent, "dialect") else None


def resume_command(agent: str, session: str) -> list[str] | None:
    """Return the command that reopens a session, to be run in the session's directory."""
    opening = format_of(agent).resume if agent in AGENTS else ()
    return [*opening, session] if opening and not session.startswith("-") else None


def _load(agent: str, module: str) -> ModuleType:
    return importlib.import_module(f"lorelog.agents.{agent}.{module}")
