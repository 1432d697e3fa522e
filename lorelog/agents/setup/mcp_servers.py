"""Edits lorelog's entry among an agent's MCP servers."""

from abc import abstractmethod
from collections.abc import Mapping

from lorelog.agents import launchers
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest, State
from lorelog.fileedit.drafts import FileDraft
from lorelog.fileedit.json_editor import JsonText, Keys
from lorelog.fileedit.locations import FileLocation

SERVER = "lorelog"
TOOLS = (
    "memory_recall",
    "memory_search",
    "memory_timeline",
    "memory_get",
    "memory_save",
    "memory_retract",
    "memory_feedback",
    "session_search",
    "session_context",
    "knowledge_search",
)
"""The tools that an install approves. `knowledge_manage` is not one, as it picks files to read."""
Entry = Mapping[str, object]


class ServerEntry(InstallPart):
    """lorelog's MCP server entry, in any file format. Fields that the user added are kept."""

    name = "mcp"

    @abstractmethod
    def read(self, draft: FileDraft) -> Entry | None: ...

    @abstractmethod
    def write(self, draft: FileDraft, entry: Entry | None) -> None: ...

    def wanted(self, found: Entry) -> Entry:
        if self._is_current(found):
            return found
        program, *arguments = launchers.mcp_command(self.request.paths)
        return {**found, "command": program, "args": arguments}

    def add(self, drafts: Drafts) -> None:
        draft = drafts[self.place]
        found = self.read(draft)
        if self.state(drafts) == "unmanaged":
            drafts.notes.append(
                f"{draft.path} has an MCP server named {SERVER} that lorelog did not write. "
                "It is left as it is, and its tools are not approved."
            )
        elif (wanted := self.wanted(found or {})) != found:
            self.write(draft, wanted)
            draft.details.append(f"{'update' if found else 'add'} the MCP server {SERVER}")

    def remove(self, drafts: Drafts) -> None:
        if self.state(drafts) not in ("missing", "unmanaged"):
            self.write(drafts[self.place], None)
            drafts[self.place].details.append(f"remove the MCP server {SERVER}")

    def state(self, drafts: Drafts) -> State:
        found = self.read(drafts[self.place])
        if found is None:
            return "missing"
        if not launchers.is_our_server(found.get("args")):
            return "unmanaged"
        if not self._is_current(found):
            return "outdated"
        is_off = found.get("enabled") is False or found.get("disabled") is True
        return "disabled" if is_off else "installed"

    def launcher(self, drafts: Drafts) -> launchers.Launcher | None:
        match self.read(drafts[self.place]):
            case {"command": command, "args": [*arguments]}:
                return launchers.launcher_in([command, *arguments])
        return None

    def _is_current(self, entry: Entry) -> bool:
        program, arguments = entry.get("command"), entry.get("args")
        wanted = launchers.mcp_command(self.request.paths)
        return isinstance(arguments, list) and launchers.same_command([program, *arguments], wanted)


class JsonServer(ServerEntry):
    def __init__(
        self, request: InstallRequest, place: FileLocation, section: Keys = ("mcpServers",)
    ) -> None:
        super().__init__(request, place)
        self._keys = (*section, SERVER)

    @property
    def claim(self) -> str:
        return f"{super().claim} {self._keys}"

    def read(self, draft: FileDraft) -> Entry | None:
        return JsonText(draft).get(self._keys, dict)

    def write(self, draft: FileDraft, entry: Entry | None) -> None:
        document = JsonText(draft)
        if entry is None:
            document.remove(self._keys)
        elif (found := self.read(draft)) is None:
            document.set(self._keys, entry)
        else:
            for key in found.keys() - entry.keys():
                document.remove((*self._keys, key))
            for key, value in entry.items():
                document.set((*self._keys, key), value)
