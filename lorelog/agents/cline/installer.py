"""Installs lorelog's plugin and MCP server for Cline, whose hook files get no typed prompt."""

from pathlib import Path

from lorelog.agents.setup.installer import Layout
from lorelog.agents.setup.mcp_servers import JsonServer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.plugin import PluginInstaller
from lorelog.config.paths import Paths


class ClineInstaller(PluginInstaller):
    agent = "cline"
    home_variable = "CLINE_DIR"
    usual_home = ".cline"
    scopes = ("user",)  # It has no MCP settings for one project.
    installed_as = "plugins/lorelog.js"
    source = Path(__file__).with_name("plugin.js")

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        layout = super().layout(paths, options)
        settings = self.location(options, "data/settings/cline_mcp_settings.json")
        return Layout(layout.hooks, layout.skills, [JsonServer(settings, paths)])


INSTALLER = ClineInstaller()
