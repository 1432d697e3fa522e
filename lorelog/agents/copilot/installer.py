"""Installs lorelog's hooks for Copilot CLI and VS Code, and its MCP server for each."""

import os
from collections.abc import Mapping

from lorelog.agents.copilot.dialect import EVENTS
from lorelog.agents.editors import user_folder
from lorelog.agents.setup.hooks import FlatHooks, timeouts_of
from lorelog.agents.setup.installer import Installer, Layout
from lorelog.agents.setup.mcp_servers import JsonServer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.parts import InstallPart
from lorelog.agents.setup.skill import shared_skills
from lorelog.config.paths import Paths
from lorelog.fileedit.locations import FileLocation


class CopilotInstaller(Installer):
    agent = "copilot"
    home_variable = "COPILOT_HOME"
    usual_home = ".copilot"

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        project, editor = options.project_dir, user_folder("Code", os.environ)
        folder = project / ".github" if project else self.home(options)
        place = FileLocation(folder / "hooks/lorelog.json", project)
        for_cli = project / ".mcp.json" if project else folder / "mcp-config.json"
        servers: list[InstallPart] = [JsonServer(FileLocation(for_cli, project), paths)]
        if editor.is_dir():
            file = (project / ".vscode" if project else editor) / "mcp.json"
            servers.append(
                JsonServer(FileLocation(file, project, comments=True), paths, ("servers",))
            )
        hooks = FlatHooks(place, paths, self.agent, timeouts_of(EVENTS))
        return Layout(hooks, shared_skills(options), servers)

    def detected(self, environment: Mapping[str, str]) -> bool:
        in_the_editor = user_folder("Code", environment) / "globalStorage/github.copilot-chat"
        return super().detected(environment) or in_the_editor.is_dir()


INSTALLER = CopilotInstaller()
