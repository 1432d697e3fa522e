"""Installs lorelog into Gemini CLI's `settings.json`, which may have comments."""

from lorelog.agents.gemini.dialect import EVENTS
from lorelog.agents.setup.hooks import Hooks, timeouts_of
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.mcp_servers import SERVER, Entry, JsonServer
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest
from lorelog.fileedit.drafts import UTF8
from lorelog.fileedit.json_editor import JsonText


def _parts(request: InstallRequest) -> list[InstallPart]:
    settings = request.location("settings.json", comments=True)
    milliseconds = timeouts_of(EVENTS, 1000)
    return [GeminiHooks(request, settings, milliseconds), GeminiServer(request, settings)]


class GeminiHooks(Hooks):
    labels = (("name", SERVER),)  # Shown while the hook runs, in place of its command.

    def add(self, drafts: Drafts) -> None:
        super().add(drafts)
        draft = drafts[self.place]
        if draft.encoding != UTF8:
            drafts.notes.append(f"{draft.path} is in {draft.encoding}. Save it as plain UTF-8.")

    def _why_off(self, drafts: Drafts) -> str:
        draft = drafts[self.place]
        disabled = JsonText(draft).get(("hooksConfig", "disabled"), list) or []
        is_off = JsonText(draft).peek(("hooksConfig", "enabled")) is False or SERVER in disabled
        return f"The hooks do not run while hooksConfig in {draft.path} says so." if is_off else ""


class GeminiServer(JsonServer):
    def wanted(self, found: Entry) -> Entry:
        """Return the entry with `trust` set or removed. A false one is the user's, and stays."""
        entry = dict(super().wanted(found))
        if self.request.options.trust_tools:
            entry.setdefault("trust", True)
        elif entry.get("trust") is not False:
            entry.pop("trust", None)
        return entry


INSTALLER = Installer("gemini", _parts, home_option="--gemini-dir")
