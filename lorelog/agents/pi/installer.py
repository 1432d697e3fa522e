"""lorelog's extension for pi."""

from pathlib import Path

from lorelog.agents.setup.installer import Installer, Layout
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.plugin import Plugin
from lorelog.agents.setup.skill import shared_skills
from lorelog.config.paths import Paths
from lorelog.fileedit.locations import FileLocation


class PiInstaller(Installer):
    agent = "pi"
    home_variable = "PI_CODING_AGENT_DIR"
    home_option = "--agent-dir"
    usual_home = ".pi/agent"
    afterwards = "In a pi that is running, type /reload."

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        project = options.project_dir
        folder = project / ".pi" if project else self.home(options)
        place = FileLocation(folder / "extensions" / "lorelog.ts", project)
        extension = Plugin(place, paths, self.agent, Path(__file__).with_name("extension.js"))
        return Layout(extension, shared_skills(options), [])


INSTALLER = PiInstaller()
