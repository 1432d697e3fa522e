"""Installs lorelog's extension for pi."""

from pathlib import Path

from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.parts import InstallPart, InstallRequest
from lorelog.agents.setup.plugin import Plugin


def _parts(request: InstallRequest) -> list[InstallPart]:
    return [Plugin(request, "extensions/lorelog.ts", Path(__file__).with_name("extension.js"))]


INSTALLER = Installer(
    "pi", _parts, home_option="--agent-dir", afterwards="In a pi that is running, type /reload."
)
