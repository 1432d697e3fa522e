"""The agents and transcript formats that lorelog knows. Each is loaded only when it is used."""

import importlib
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorelog.agents.setup.installer import Installer
    from lorelog.agents.transcript import Format

AGENTS = {"claude": "Claude Code", "codex": "Codex"}
AGENT_NAMES = tuple(AGENTS)
FORMATS = {"claude": "claude", "codex-rollout": "codex", "records": "records"}
"""The names that `--format` takes, and whose transcripts they are."""


@cache
def format_of(agent: str) -> "Format":
    found: Format = importlib.import_module(f"lorelog.agents.{agent}.transcript").FORMAT
    return found


def installer_of(agent: str) -> "Installer":
    found: Installer = importlib.import_module(f"lorelog.agents.{agent}.installer").INSTALLER
    return found


def resume_command(agent: str, session: str) -> list[str] | None:
    """What reopens a conversation, when it is run in the session's directory."""
    opening = format_of(agent).resume if agent in AGENTS else ()
    return [*opening, session] if opening and not session.startswith("-") else None
