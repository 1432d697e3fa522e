"""Installs lorelog into Claude Code's settings."""

import re
import subprocess
from pathlib import Path

from lorelog.agents.homes import HOMES
from lorelog.agents.setup.hooks import TIMEOUT_SECONDS, TIMEOUTS, Hooks, SwitchableHooks
from lorelog.agents.setup.installer import DEFAULTS, Installer
from lorelog.agents.setup.mcp_servers import SERVER, TOOLS, JsonServer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest
from lorelog.fileedit.json_editor import JsonText, Keys
from lorelog.fileedit.locations import FileLocation, real

_TOOL_RULES: dict[str, Keys] = {
    f"mcp__{SERVER}__{tool}": ("permissions", "allow") for tool in TOOLS
}
_SERVER_RULE: dict[str, Keys] = {SERVER: ("enabledMcpjsonServers",)}
_LARGEST_SUBAGENT = 1 << 20
_ALLOWS_OUR_TOOLS = re.compile(
    rf"\bmcp__{SERVER}(?:__|(?![\w-]))|(?:^|[\s,\[])['\"]?\*['\"]?(?:$|[,\]])"
)


def _parts(request: InstallRequest) -> list[InstallPart]:
    options = request.options
    name = "settings.local.json" if options.scope == "local" else "settings.json"
    settings = FileLocation(options.settings) if options.settings else request.location(name)
    hooks = SwitchableHooks(request, settings, {**TIMEOUTS, "PostToolUseFailure": TIMEOUT_SECONDS})
    server = _server(request)
    return [hooks, server, Approvals(hooks, server)]


def _server(request: InstallRequest) -> JsonServer:
    project = request.options.project_dir
    if project and request.options.scope == "project":
        return JsonServer(request, FileLocation(project / ".mcp.json", project))
    state = request.home / ".config.json"  # An older name, which wins where it exists.
    if not state.is_file():
        state = (request.options.agent_home or Path.home()) / ".claude.json"
    section = ("projects", str(_main_checkout(project))) if project else ()
    return JsonServer(request, FileLocation(state), (*section, "mcpServers"))


class ClaudeInstaller(Installer):
    def subagent_advice(self, options: InstallOptions = DEFAULTS) -> str:
        home = self._settle(options).agent_home or Path.home() / HOMES[self.agent].usual
        folders = (home, (options.project_dir or Path()) / ".claude")
        subagents = {file for folder in folders for file in real(folder / "agents").rglob("*.md")}
        files = ", ".join(str(file) for file in sorted(subagents) if _lacks_our_tools(file))
        return files and (
            f"To let these subagents recall and save, add mcp__{SERVER} to their `tools`: {files}"
        )


class Approvals(InstallPart):
    """The settings that pre-approve lorelog's tools. Entries that the user made are kept."""

    name = "trust"

    def __init__(self, hooks: Hooks, server: JsonServer) -> None:
        super().__init__(hooks.request, hooks.place)
        self._hooks, self._server = hooks, server
        is_shared = self.request.options.scope == "project"
        self._rules = _TOOL_RULES | (_SERVER_RULE if is_shared else {})

    def add(self, drafts: Drafts) -> None:
        if not self.request.options.trust_tools or self._server.state(drafts) == "unmanaged":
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


def _lacks_our_tools(subagent: Path) -> bool:
    """Whether a subagent's file has a `tools` list that leaves out lorelog's tools."""
    from lorelog.agents.decoding import try_read_text
    from lorelog.text.markdown import split_front_matter

    tools = split_front_matter(try_read_text(subagent, _LARGEST_SUBAGENT))[0].get("tools", "")
    return bool(tools) and not _ALLOWS_OUR_TOOLS.search(tools)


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


INSTALLER = ClaudeInstaller(
    "claude", _parts, scopes=("user", "project", "local"), takes_settings=True, shares_skills=False
)
