"""Installs lorelog's plugin for OpenCode. One file serves the plugin APIs of 1.x and 2.x."""

from pathlib import Path

from lorelog.agents.setup.plugin import PluginInstaller


class OpenCodeInstaller(PluginInstaller):
    agent = "opencode"
    home_variable = "XDG_CONFIG_HOME"
    below_variable = "opencode"
    home_option = "--config-dir"
    usual_home = ".config/opencode"
    afterwards = "OpenCode 2 keeps a service running: end it with `opencode service stop`."
    installed_as = "plugins/lorelog.js"
    source = Path(__file__).with_name("plugin.js")


INSTALLER = OpenCodeInstaller()
