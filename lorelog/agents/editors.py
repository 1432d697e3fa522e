"""Finds the files of VS Code, and of the editors that are built on it."""

import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import msgspec

from lorelog.agents.decoding import try_read


class Workspace(msgspec.Struct):
    folder: str


def user_folder(editor: str, environment: Mapping[str, str]) -> Path:
    usual = "Library/Application Support" if sys.platform == "darwin" else ".config"
    moved = sys.platform != "darwin" and environment.get("XDG_CONFIG_HOME")
    return Path(moved or Path.home() / usual, editor, "User")


def folder_of_workspace(storage: Path) -> str:
    """The folder on this machine that a folder of `workspaceStorage` is for, or ""."""
    workspace = try_read(Workspace, storage / "workspace.json")
    is_local = workspace and workspace.folder.startswith("file:///")
    return unquote(workspace.folder.removeprefix("file://")) if workspace and is_local else ""
