"""Installs lorelog into Kiro CLI: 2.x has hooks in an agent's file, and 3.x in a hooks folder."""

from collections.abc import Mapping

from lorelog.agents import launchers
from lorelog.agents.kiro.dialect import EVENTS
from lorelog.agents.setup.command_recognition import Launcher, launcher_of_hook
from lorelog.agents.setup.hooks import timeout_of
from lorelog.agents.setup.installer import Installer, Layout
from lorelog.agents.setup.mcp_servers import Entry, JsonServer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.parts import Drafts, InstallPart, State
from lorelog.agents.setup.skill import skills_in
from lorelog.config.paths import Paths
from lorelog.fileedit.json_editor import JsonText, Keys
from lorelog.fileedit.locations import FileLocation


class KiroInstaller(Installer):
    agent = "kiro"
    program = "kiro-cli"
    usual_home = ".kiro"
    home_variable = "KIRO_HOME"
    takes_settings = True
    afterwards = (
        "Kiro 2.x runs hooks only with the agent that holds them: `kiro-cli chat --agent lorelog`, "
        "or install with --settings and the file of your own agent."
    )

    def layout(self, paths: Paths, options: InstallOptions) -> Layout:
        own_agent = self.location(options, "agents/lorelog.json")
        agent = FileLocation(options.settings) if options.settings else own_agent
        others = [
            _hooks_of_3(self.location(options, "hooks/lorelog.json"), paths),
            JsonServer(self.location(options, "settings/mcp.json"), paths),
        ]
        skills = skills_in(self.location(options, "skills"), options)
        return Layout(_hooks_of_2(agent, paths), skills, others)


class ListedHooks(InstallPart):
    """lorelog's hooks as entries in a JSON file's lists. An empty file also gets `rest`."""

    name = "hooks"

    def __init__(
        self, place: FileLocation, paths: Paths, lists: Mapping[Keys, list[Entry]], rest: Entry
    ) -> None:
        self.place = place
        self._paths, self._lists, self._rest = paths, lists, rest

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
        current = current and launchers.hook_script_is_current(self._paths)
        return "installed" if current else "outdated"

    def launcher(self, drafts: Drafts) -> Launcher | None:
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


def _hooks_of_2(place: FileLocation, paths: Paths) -> ListedHooks:
    command = launchers.hook_command(paths, "kiro")
    lists: dict[Keys, list[Entry]] = {
        ("hooks", theirs): [{"command": command, "timeout_ms": 1000 * timeout_of(ours)}]
        for theirs, ours in EVENTS.items()
    }
    agent = {"name": place.path.stem, "tools": ["*"], "includeMcpJson": True}
    return ListedHooks(place, paths, lists, agent)


def _hooks_of_3(place: FileLocation, paths: Paths) -> ListedHooks:
    hooks: list[Entry] = [
        {
            "name": f"lorelog {event}",
            "trigger": event,
            "action": {
                "type": "command",
                "command": launchers.hook_command(paths, f"kiro:{event}"),
            },
            "timeout": timeout_of(event),
        }
        for event in EVENTS.values()
    ]
    return ListedHooks(place, paths, {("hooks",): hooks}, {"version": "v1"})


def _launcher(entry: object) -> Launcher | None:
    match entry:
        case {"command": command} | {"action": {"command": command}}:
            return launcher_of_hook(command)
    return None


INSTALLER = KiroInstaller()
