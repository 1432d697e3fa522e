"""Installs lorelog into Gemini CLI's `settings.json`, which may have comments."""

from lorelog.agents.gemini.dialect import EVENTS
from lorelog.agents.setup.hooks import Hooks, timeouts_of
from lorelog.agents.setup.installer import Installer, Layout
from lorelog.agents.setup.mcp_servers import SERVER, Entry, JsonServer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.parts import Drafts
from lorelog.agents.setup.skill import shared_skills
from lorelog.config.paths import Paths
from lorelog.fileedit.drafts import UTF8
from lorelog.fileedit.json_editor import JsonText
from lorelog.fileedit.locations import FileLocation


class GeminiInstaller(Installer):
    agent = "gemini"
    home_variable = "GEMINI_CLI_HOME"
    below_variable = usual_home = ".gemini"
    home_option = "--gemini-dir"

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        settings = self.location(options, "settings.json", comments=True)
        milliseconds = timeouts_of(EVENTS, 1000)
        hooks = GeminiHooks(settings, paths, self.agent, milliseconds)
        server = GeminiServer(settings, paths, options.trust_tools)
        return Layout(hooks, shared_skills(options), [server])


class GeminiHooks(Hooks):
    labels = (("name", SERVER),)  # Shown while the hook runs, in place of its command.

    def add(self, drafts: Drafts) -> None:
        super().add(drafts)
        draft = drafts[self.place]
        if self._switched_off(drafts):
            drafts.notes.append(f"The hooks do not run while hooksConfig in {draft.path} says so.")
        if draft.encoding != UTF8:
            drafts.notes.append(f"{draft.path} is in {draft.encoding}. Save it as plain UTF-8.")

    def _switched_off(self, drafts: Drafts) -> bool:
        document = JsonText(drafts[self.place])
        disabled = document.get(("hooksConfig", "disabled"), list) or []
        return document.peek(("hooksConfig", "enabled")) is False or SERVER in disabled


class GeminiServer(JsonServer):
    def __init__(self, place: FileLocation, paths: Paths, trust_tools: bool) -> None:
        super().__init__(place, paths)
        self._trust_tools = trust_tools

    def wanted(self, found: Entry) -> Entry:
        """Return the entry with `trust` set or removed. A false one is the user's, and stays."""
        entry = dict(super().wanted(found))
        if self._trust_tools:
            entry.setdefault("trust", True)
        elif entry.get("trust") is not False:
            entry.pop("trust", None)
        return entry


INSTALLER = GeminiInstaller()
