"""Holds the choices that a user can make about an install."""

from pathlib import Path

import msgspec


class InstallOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    scope: str = "user"
    project_dir: Path | None = None
    """The project of a project or local install. The default is the current directory."""
    settings: Path | None = None
    """The file for the hooks, in place of the scope's own."""
    agent_home: Path | None = None
    """The agent's folder, if not the usual one. The default comes from the agent's variable."""
    skills_dir: Path | None = None
    skill: bool = True
    trust_tools: bool = True
