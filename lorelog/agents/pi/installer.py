"""Installs lorelog's extension for pi."""

from pathlib import Path

from lorelog.agents.setup.plugin import PluginInstaller


class PiInstaller(PluginInstaller):
    agent = "pi"
    home_variable = "PI_CODING_AGENT_DIR"
    home_option = "--agent-dir"
    usual_home = ".pi/agent"
    afterwards = "In a pi that is running, type /reload."
    installed_as = "extensions/lorelog.ts"
    source = Path(__file__).with_name("extension.js")


INSTALLER = PiInstaller()
