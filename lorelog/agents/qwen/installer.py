"""Installs lorelog into Qwen Code's `settings.json`, which may have comments."""

from lorelog.agents.gemini.installer import GeminiServer
from lorelog.agents.qwen.dialect import EVENTS
from lorelog.agents.setup.hooks import SwitchableHooks, timeouts_of
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.parts import InstallPart, InstallRequest


def _parts(request: InstallRequest) -> list[InstallPart]:
    file = request.location("settings.json", comments=True)
    return [SwitchableHooks(request, file, timeouts_of(EVENTS)), GeminiServer(request, file)]


INSTALLER = Installer("qwen", _parts)
