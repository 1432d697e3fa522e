"""Installs lorelog into Qwen Code's `settings.json`, which may have comments."""

from lorelog.agents.gemini.installer import GeminiServer
from lorelog.agents.qwen.dialect import EVENTS
from lorelog.agents.setup.hooks import SwitchableHooks, timeouts_of
from lorelog.agents.setup.installer import Installer, Layout
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.skill import shared_skills
from lorelog.config.paths import Paths


class QwenInstaller(Installer):
    agent = "qwen"
    home_variable = "QWEN_HOME"
    usual_home = ".qwen"

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        settings = self.location(options, "settings.json", comments=True)
        hooks = SwitchableHooks(settings, paths, self.agent, timeouts_of(EVENTS))
        server = GeminiServer(settings, paths, options.trust_tools)
        return Layout(hooks, shared_skills(options), [server])


INSTALLER = QwenInstaller()
