"""Installs lorelog into the `hooks.json` and `mcp.json` that Cursor and its CLI share."""

from lorelog.agents.cursor.dialect import EVENTS
from lorelog.agents.setup.hooks import FlatHooks, timeouts_of
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.mcp_servers import JsonServer
from lorelog.agents.setup.parts import InstallPart, InstallRequest


def _parts(request: InstallRequest) -> list[InstallPart]:
    hooks = FlatHooks(request, request.location("hooks.json", comments=True), timeouts_of(EVENTS))
    return [hooks, JsonServer(request, request.location("mcp.json", comments=True))]


INSTALLER = Installer("cursor", _parts, program="cursor-agent")
