"""Installs the script that a plugin-based agent loads to run lorelog's hook and MCP server."""

import json
import re
from pathlib import Path

from ledger.errors import UNDECODABLE
from lorelog.agents import launchers
from lorelog.agents.setup.hooks import timeout_of
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest, State
from lorelog.fileedit.drafts import LINE_END

_MARK = "// Written by lorelog, which keeps it current. Edits are lost."
_COMMANDS = re.compile(r"^const LORELOG = (\{.*\});$", re.MULTILINE)


class Plugin(InstallPart):
    """A plugin file, made of this machine's commands, `bridge.js` and the agent's `source`."""

    name = "hooks"

    def __init__(self, request: InstallRequest, installed_as: str, source: Path) -> None:
        """`installed_as` is the script's path below the agent's folder."""
        super().__init__(request, request.location(installed_as))
        self._hook = launchers.hook_words(request.paths, request.agent)
        self._source = source

    def add(self, drafts: Drafts) -> None:
        draft, state = drafts[self.place], self.state(drafts)
        if state == "unmanaged":
            raise draft.refusal("is not the file that lorelog writes", None)
        if not self._is_current(drafts):
            draft.text = self._text(self._hook[0])
            verb = "add" if state == "missing" else "update"
            draft.details.append(f"{verb} the script that runs lorelog's hook and MCP server")

    def remove(self, drafts: Drafts) -> None:
        if self.state(drafts) in ("installed", "outdated"):
            draft = drafts[self.place]
            draft.text, draft.receipt.created = "", True
            draft.details.append("remove lorelog's script")

    def state(self, drafts: Drafts) -> State:
        if not drafts[self.place].text.strip():
            return "missing"
        if _MARK not in drafts[self.place].text:
            return "unmanaged"
        current = self._is_current(drafts) and launchers.hook_script_is_current(self.request.paths)
        return "installed" if current else "outdated"

    def launcher(self, drafts: Drafts) -> launchers.Launcher | None:
        found = _COMMANDS.search(LINE_END.sub("\n", drafts[self.place].text))
        try:
            return launchers.launcher_in(json.loads(found[1]).get("hook")) if found else None
        except UNDECODABLE:
            return None

    def _is_current(self, drafts: Drafts) -> bool:
        found = self.launcher(drafts)
        if not (found and launchers.same_command([found.python], self._hook[:1])):
            return False
        return LINE_END.sub("\n", drafts[self.place].text) == self._text(found.python)

    def _text(self, python: str) -> str:
        server = launchers.mcp_command(self.request.paths)
        commands = {
            "hook": [python, *self._hook[1:]],
            "server": [python, *server[1:]],
            "timeout": 1000 * timeout_of("UserPromptSubmit"),
        }
        header = f"{_MARK}\nconst LORELOG = {json.dumps(commands)};\n"
        scripts = (Path(__file__).with_name("bridge.js"), self._source)
        return "\n".join([header, *(script.read_text("utf-8") for script in scripts)])
