"""Installs lorelog into the `hooks.json` and `mcp.json` that Cursor and its CLI share."""

from lorelog.agents.cursor.dialect import EVENTS
from lorelog.agents.setup.hooks import FlatHooks, timeouts_of
from lorelog.agents.setup.installer import Installer, Layout
from lorelog.agents.setup.mcp_servers import JsonServer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.skill import shared_skills
from lorelog.config.paths import Paths


class CursorInstaller(Installer):
    agent = "cursor"
    program = "cursor-agent"
    usual_home = ".cursor"

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        place = self.location(options, "hooks.json", comments=True)
        server = JsonServer(self.location(options, "mcp.json", comments=True), paths)
        hooks = FlatHooks(place, paths, self.agent, timeouts_of(EVENTS))
        return Layout(hooks, shared_skills(options), [server])


INSTALLER = CursorInstaller()
