"""Installs lorelog's hooks for Copilot CLI and VS Code, and its MCP server for each."""

import os
from collections.abc import Mapping

from lorelog.agents.copilot.dialect import EVENTS
from lorelog.agents.editors import user_folder
from lorelog.agents.setup.hooks import FlatHooks, timeouts_of
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.mcp_servers import JsonServer
from lorelog.agents.setup.parts import InstallPart, InstallRequest
from lorelog.fileedit.locations import FileLocation


def _parts(request: InstallRequest) -> list[InstallPart]:
    project, editor = request.options.project_dir, user_folder("Code", os.environ)
    folder = project / ".github" if project else request.home
    place = FileLocation(folder / "hooks/lorelog.json", project)
    hooks = FlatHooks(request, place, timeouts_of(EVENTS))
    for_cli = project / ".mcp.json" if project else folder / "mcp-config.json"
    parts = [hooks, JsonServer(request, FileLocation(for_cli, project))]
    if editor.is_dir():
        file = (project / ".vscode" if project else editor) / "mcp.json"
        parts.append(JsonServer(request, FileLocation(file, project, comments=True), ("servers",)))
    return parts


class CopilotInstaller(Installer):
    def detected(self, environment: Mapping[str, str]) -> bool:
        in_the_editor = user_folder("Code", environment) / "globalStorage/github.copilot-chat"
        return super().detected(environment) or in_the_editor.is_dir()


INSTALLER = CopilotInstaller("copilot", _parts)
