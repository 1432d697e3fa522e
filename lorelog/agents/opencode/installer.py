"""lorelog's plugin for OpenCode. One file serves the plugin APIs of 1.x and 2.x."""

from pathlib import Path

from lorelog.agents.setup.installer import Installer, Layout
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.plugin import Plugin
from lorelog.agents.setup.skill import shared_skills
from lorelog.config.paths import Paths
from lorelog.fileedit.locations import FileLocation


class OpenCodeInstaller(Installer):
    agent = "opencode"
    home_variable = "XDG_CONFIG_HOME"
    below_variable = "opencode"
    home_option = "--config-dir"
    usual_home = ".config/opencode"
    afterwards = "OpenCode 2 keeps a service running: end it with `opencode service stop`."

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        project = options.project_dir
        folder = project / ".opencode" if project else self.home(options)
        place = FileLocation(folder / "plugins" / "lorelog.js", project)
        plugin = Plugin(place, paths, self.agent, Path(__file__).with_name("plugin.js"))
        return Layout(plugin, shared_skills(options), [])


INSTALLER = OpenCodeInstaller()
