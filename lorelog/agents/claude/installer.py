"""Installs lorelog into Claude Code's settings."""

import subprocess
from pathlib import Path

from lorelog.agents.claude.subagents import without_our_tools
from lorelog.agents.setup.hooks import TIMEOUT_SECONDS, TIMEOUTS, Hooks, SwitchableHooks
from lorelog.agents.setup.installer import DEFAULTS, Installer, Layout
from lorelog.agents.setup.mcp_servers import SERVER, TOOLS, JsonServer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.parts import Drafts, InstallPart
from lorelog.agents.setup.skill import skills_in
from lorelog.config.paths import Paths
from lorelog.fileedit.json_editor import JsonText, Keys
from lorelog.fileedit.locations import FileLocation, real

_TOOL_RULES: dict[str, Keys] = {
    f"mcp__{SERVER}__{tool}": ("permissions", "allow") for tool in TOOLS
}
_SERVER_RULE: dict[str, Keys] = {SERVER: ("enabledMcpjsonServers",)}


class ClaudeInstaller(Installer):
    agent = "claude"
    home_variable = "CLAUDE_CONFIG_DIR"
    usual_home = ".claude"
    scopes = ("user", "project", "local")
    takes_settings = True

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        name = "settings.local.json" if options.scope == "local" else "settings.json"
        usual = self.location(options, name)
        settings = FileLocation(options.settings) if options.settings else usual
        timeouts = {**TIMEOUTS, "PostToolUseFailure": TIMEOUT_SECONDS}
        hooks = SwitchableHooks(settings, paths, self.agent, timeouts)
        server = self._server(paths, options)
        skills = skills_in(self.location(options, "skills"), options)
        return Layout(hooks, skills, [server, Approvals(hooks, server, options)])

    def subagent_advice(self, options: InstallOptions = DEFAULTS) -> str:
        folders = (self.home(self._settle(options)), (options.project_dir or Path()) / ".claude")
        found = without_our_tools(real(folder / "agents") for folder in folders)
        files = ", ".join(map(str, found))
        return files and (
            f"To let these subagents recall and save, add mcp__{SERVER} to their `tools`: {files}"
        )

    def _server(self, paths: Paths, options: InstallOptions) -> JsonServer:
        project = options.project_dir
        if project and options.scope == "project":
            return JsonServer(FileLocation(project / ".mcp.json", project), paths)
        state = self.home(options) / ".config.json"  # An older name, which wins where it exists.
        if not state.is_file():
            state = (options.agent_home or Path.home()) / ".claude.json"
        section = ("projects", str(_main_checkout(project))) if project else ()
        return JsonServer(FileLocation(state), paths, (*section, "mcpServers"))


class Approvals(InstallPart):
    """The settings that pre-approve lorelog's tools. Entries that the user made are kept."""

    name = "trust"

    def __init__(self, hooks: Hooks, server: JsonServer, options: InstallOptions) -> None:
        self.place = hooks.place
        self._hooks = hooks
        self._server = server
        self._wanted = options.trust_tools
        self._rules = _TOOL_RULES | (_SERVER_RULE if options.scope == "project" else {})

    def add(self, drafts: Drafts) -> None:
        if not self._wanted or self._server.state(drafts) == "unmanaged":
            self.remove(drafts)
            return
        draft, ours = drafts[self.place], self._ours(drafts)
        document = JsonText(draft)
        new = [rule for rule in self._rules if rule not in self._list(document, rule)]
        for rule in new:
            document.append(self._rules[rule], rule)
        draft.receipt.approvals = [rule for rule in self._rules if rule in (*ours, *new)]
        if new:
            draft.details.append("let lorelog's memory tools run without asking")

    def remove(self, drafts: Drafts) -> None:
        draft, ours = drafts[self.place], self._ours(drafts)
        document = JsonText(draft)
        present = [rule for rule in ours if rule in self._list(document, rule)]
        for rule in present:
            document.remove((*self._rules[rule], self._list(document, rule).index(rule)))
        draft.receipt.approvals = []
        if present:
            draft.details.append("remove the approval of lorelog's memory tools")

    def state(self, drafts: Drafts) -> None:
        return None

    def _ours(self, drafts: Drafts) -> list[str]:
        """Return the entries that lorelog added. With no receipt, all count if its hooks do."""
        recorded = drafts[self.place].receipt.approvals
        if recorded is None:
            return list(self._rules) if self._hooks.ours(drafts.as_found()) else []
        return [rule for rule in self._rules if rule in recorded]

    def _list(self, document: JsonText, rule: str) -> list[object]:
        return document.get(self._rules[rule], list) or []


def _main_checkout(project: Path) -> Path:
    """Return the root of the main checkout, under which Claude Code keeps a project's settings."""
    command = ["git", "-C", str(project), "rev-parse", "--git-common-dir", "--show-toplevel"]
    try:
        output = subprocess.run(command, capture_output=True, check=True, timeout=10).stdout
        git_folder, top = output.decode(errors="surrogateescape").splitlines()
    except (OSError, ValueError, subprocess.SubprocessError):
        return project
    common = real(project / git_folder)
    return common.parent if common.name == ".git" else Path(top)


INSTALLER = ClaudeInstaller()
