"""Installs lorelog's plugin for OpenCode. One file serves the plugin APIs of 1.x and 2.x."""

from pathlib import Path

from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.parts import InstallPart, InstallRequest
from lorelog.agents.setup.plugin import Plugin


def _parts(request: InstallRequest) -> list[InstallPart]:
    return [Plugin(request, "plugins/lorelog.js", Path(__file__).with_name("plugin.js"))]


INSTALLER = Installer(
    "opencode",
    _parts,
    home_option="--config-dir",
    afterwards="OpenCode 2 keeps a service running: end it with `opencode service stop`.",
)
