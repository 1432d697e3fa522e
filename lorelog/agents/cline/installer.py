"""Installs lorelog's plugin and MCP server for Cline, whose hook files get no typed prompt."""

from pathlib import Path

from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.mcp_servers import JsonServer
from lorelog.agents.setup.parts import InstallPart, InstallRequest
from lorelog.agents.setup.plugin import Plugin


def _parts(request: InstallRequest) -> list[InstallPart]:
    plugin = Plugin(request, "plugins/lorelog.js", Path(__file__).with_name("plugin.js"))
    return [plugin, JsonServer(request, request.location("data/settings/cline_mcp_settings.json"))]


INSTALLER = Installer("cline", _parts, scopes=("user",))  # It has no MCP settings for one project.
