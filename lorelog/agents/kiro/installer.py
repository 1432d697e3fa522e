"""Installs lorelog into Kiro CLI: 2.x has hooks in an agent's file, and 3.x in a hooks folder."""

from lorelog.agents import launchers
from lorelog.agents.kiro.dialect import EVENTS
from lorelog.agents.setup.hooks import timeout_of
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.mcp_servers import Entry, JsonServer
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest, State
from lorelog.fileedit.json_editor import JsonText, Keys
from lorelog.fileedit.locations import FileLocation

Lists = dict[Keys, list[Entry]]


def _parts(request: InstallRequest) -> list[InstallPart]:
    server = JsonServer(request, request.location("settings/mcp.json"))
    return [_hooks_of_2(request), _hooks_of_3(request), server]


class ListedHooks(InstallPart):
    """lorelog's hooks as entries in a JSON file's lists. An empty file also gets `rest`."""

    name = "hooks"

    def __init__(
        self, request: InstallRequest, place: FileLocation, lists: Lists, rest: Entry
    ) -> None:
        super().__init__(request, place)
        self._lists, self._rest = lists, rest

    def add(self, drafts: Drafts) -> None:
        if self._ours(drafts) == self._lists:
            return
        draft, verb = drafts[self.place], "update" if self.launcher(drafts) else "add"
        self._take_out(drafts)
        document = JsonText(draft)
        for key, value in () if document.get((), dict) else self._rest.items():
            document.set((key,), value)
        for keys, entries in self._lists.items():
            for entry in entries:
                document.append(keys, entry)
        draft.details.append(f"{verb} lorelog's hooks")

    def remove(self, drafts: Drafts) -> None:
        if self.launcher(drafts):
            self._take_out(drafts)
            drafts[self.place].details.append("remove lorelog's hooks")

    def state(self, drafts: Drafts) -> State:
        if not self.launcher(drafts):
            return "missing"
        current = self._ours(drafts) == self._lists
        current = current and launchers.hook_script_is_current(self.request.paths)
        return "installed" if current else "outdated"

    def launcher(self, drafts: Drafts) -> launchers.Launcher | None:
        entries = (entry for entries in self._ours(drafts).values() for entry in entries)
        return next(map(_launcher, entries), None)

    def _ours(self, drafts: Drafts) -> dict[Keys, list[object]]:
        document = JsonText(drafts[self.place])
        return {
            keys: list(filter(_launcher, document.get(keys, list) or [])) for keys in self._lists
        }

    def _take_out(self, drafts: Drafts) -> None:
        document = JsonText(drafts[self.place])
        for keys in self._lists:
            for position, entry in reversed(list(enumerate(document.get(keys, list) or []))):
                if _launcher(entry):
                    document.remove((*keys, position))
        if document.get((), dict) == self._rest:
            for key in self._rest:
                document.remove((key,))


def _hooks_of_2(request: InstallRequest) -> ListedHooks:
    chosen = request.options.settings
    place = FileLocation(chosen) if chosen else request.location("agents/lorelog.json")
    command = launchers.hook_command(request.paths, "kiro")
    lists: Lists = {
        ("hooks", theirs): [{"command": command, "timeout_ms": 1000 * timeout_of(ours)}]
        for theirs, ours in EVENTS.items()
    }
    agent = {"name": place.path.stem, "tools": ["*"], "includeMcpJson": True}
    return ListedHooks(request, place, lists, agent)


def _hooks_of_3(request: InstallRequest) -> ListedHooks:
    hooks: list[Entry] = []
    for event in EVENTS.values():
        command = launchers.hook_command(request.paths, f"kiro:{event}")
        hook = {"name": f"lorelog {event}", "trigger": event}
        action = {"type": "command", "command": command}
        hooks.append({**hook, "action": action, "timeout": timeout_of(event)})
    place = request.location("hooks/lorelog.json")
    return ListedHooks(request, place, {("hooks",): hooks}, {"version": "v1"})


def _launcher(entry: object) -> launchers.Launcher | None:
    match entry:
        case {"command": command} | {"action": {"command": command}}:
            return launchers.launcher_of_hook(command)
    return None


INSTALLER = Installer(
    "kiro",
    _parts,
    program="kiro-cli",
    takes_settings=True,
    shares_skills=False,
    afterwards=(
        "Kiro 2.x runs hooks only with the agent that holds them: `kiro-cli chat --agent lorelog`, "
        "or install with --settings and the file of your own agent."
    ),
)
