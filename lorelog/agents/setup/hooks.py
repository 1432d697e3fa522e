"""Edits lorelog's hooks in a file of the form `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`."""

import shlex
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from lorelog.agents import launchers
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest, State
from lorelog.config.providers import LONGEST_PLANNING
from lorelog.fileedit.json_editor import JsonText, Keys
from lorelog.fileedit.locations import FileLocation

TIMEOUT_SECONDS = 5
_EVENTS = (
    "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SubagentStart",
    "SubagentStop", "PreCompact", "SessionEnd",
)  # fmt: skip
TIMEOUTS = dict.fromkeys(_EVENTS, TIMEOUT_SECONDS)
"""The timeout, in seconds, of each event that every agent with such a file has."""
TIMEOUTS["UserPromptSubmit"] += LONGEST_PLANNING

MATCHERS = {"PreToolUse": {"matcher": "Bash|Grep|Glob"}}
"""A tool waits for this hook, so it runs only before those that can search."""

Timeouts = Mapping[str, int]


class Handler(NamedTuple):
    event: str
    group: int
    position: int | None
    """None in a file whose handlers stand in no group."""
    fields: Mapping[str, object]

    @property
    def keys(self) -> Keys:
        within = () if self.position is None else ("hooks", self.position)
        return ("hooks", self.event, self.group, *within)

    @property
    def launcher(self) -> launchers.Launcher | None:
        return launchers.launcher_of_hook(self.fields.get("command"))


class Hooks(InstallPart):
    name = "hooks"
    labels: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Extra fields that each new handler gets."""

    def __init__(self, request: InstallRequest, place: FileLocation, timeouts: Timeouts) -> None:
        super().__init__(request, place)
        self._command = launchers.hook_command(request.paths, request.agent)
        self._timeouts = timeouts

    def ours(self, drafts: Drafts) -> list[Handler]:
        return [handler for handler in self.handlers(drafts) if handler.launcher]

    def handlers(self, drafts: Drafts) -> list[Handler]:
        """List all hooks in the file. Only events that lorelog uses must have the usual shape."""
        document = JsonText(drafts[self.place])
        found = []
        for event, groups in (document.get(("hooks",), dict) or {}).items():
            if event not in self._timeouts and not isinstance(groups, list):
                continue
            for group in range(len(document.get(("hooks", event), list) or [])):
                found += self._handlers_in(document, event, group)
        return found

    def add(self, drafts: Drafts) -> None:
        draft, present = drafts[self.place], self._first_of_each_event(drafts)
        self._drop(drafts, [each for each in self.ours(drafts) if each not in present.values()])
        present, document = self._first_of_each_event(drafts), JsonText(draft)
        added, updated = [], []
        for event, timeout in self._timeouts.items():
            if event not in present:
                handler = {"type": "command", "command": self._command, "timeout": timeout}
                handler |= dict(self.labels)
                document.append(("hooks", event), self._group_of(event, handler))
                added.append(event)
            elif not self._is_current(present[event]):
                document.set((*present[event].keys, "command"), self._command)
                document.set((*present[event].keys, "timeout"), timeout)
                updated.append(event)
        draft.details += _summary("add", added) + _summary("update", updated)
        if note := self._why_off(drafts):
            drafts.notes.append(note)

    def remove(self, drafts: Drafts) -> None:
        self._drop(drafts, self.ours(drafts))

    def state(self, drafts: Drafts) -> State:
        ours = self.ours(drafts)
        if not ours:
            return "missing"
        complete = sorted(handler.event for handler in ours) == sorted(self._timeouts)
        current = complete and all(map(self._is_current, ours))
        if not (current and launchers.hook_script_is_current(self.request.paths)):
            return "outdated"
        return "disabled" if self._why_off(drafts) else "installed"

    def launcher(self, drafts: Drafts) -> launchers.Launcher | None:
        return next((handler.launcher for handler in self.ours(drafts)), None)

    def _why_off(self, drafts: Drafts) -> str:
        """Name the setting that keeps the hooks from running, or return "" if there is none."""
        return ""

    def _handlers_in(self, document: JsonText, event: str, group: int) -> list[Handler]:
        keys = ("hooks", event, group, "hooks")
        positions = range(len(document.get(keys, list) or []))
        return [Handler(event, group, n, document.get((*keys, n), dict) or {}) for n in positions]

    def _group_of(self, event: str, handler: Mapping[str, object]) -> Mapping[str, object]:
        return {**MATCHERS.get(event, {}), "hooks": [handler]}

    def _first_of_each_event(self, drafts: Drafts) -> dict[str, Handler]:
        ours = reversed(self.ours(drafts))
        return {handler.event: handler for handler in ours if handler.event in self._timeouts}

    def _is_current(self, handler: Handler) -> bool:
        found, wanted = shlex.split(str(handler.fields["command"])), shlex.split(self._command)
        in_time = handler.fields.get("timeout") == self._timeouts[handler.event]
        return in_time and launchers.same_command(found, wanted)

    def _drop(self, drafts: Drafts, handlers: list[Handler]) -> None:
        draft = drafts[self.place]
        document = JsonText(draft)
        for handler in reversed(handlers):
            group = () if handler.position is None else document.get(handler.keys[:-1], list)
            alone = len(group or ()) == 1
            document.remove(handler.keys[:-2] if alone else handler.keys)
        draft.details += _summary("remove", [handler.event for handler in handlers])


class SwitchableHooks(Hooks):
    """Hooks in a file that can switch them all off."""

    def _why_off(self, drafts: Drafts) -> str:
        is_off = JsonText(drafts[self.place]).peek(("disableAllHooks",)) is True
        return f"No hook runs while {self.place.path} sets disableAllHooks." if is_off else ""


class FlatHooks(Hooks):
    """Hooks in a file of the form `{"version": 1, "hooks": {EVENT: [HANDLER]}}`."""

    def add(self, drafts: Drafts) -> None:
        if (document := JsonText(drafts[self.place])).peek(("version",)) is None:
            document.set(("version",), 1)
        super().add(drafts)

    def remove(self, drafts: Drafts) -> None:
        super().remove(drafts)
        document = JsonText(drafts[self.place])
        if drafts[self.place].receipt.created and [*(document.get((), dict) or ())] == ["version"]:
            document.remove(("version",))

    def _handlers_in(self, document: JsonText, event: str, group: int) -> list[Handler]:
        return [Handler(event, group, None, document.get(("hooks", event, group), dict) or {})]

    def _group_of(self, event: str, handler: Mapping[str, object]) -> Mapping[str, object]:
        return handler


def timeouts_of(events: Mapping[str, str], in_a_second: int = 1) -> dict[str, int]:
    """The timeouts of a dialect's events, in the agent's unit."""
    return {theirs: in_a_second * timeout_of(ours) for theirs, ours in events.items()}


def timeout_of(event: str) -> int:
    return TIMEOUTS.get(event, TIMEOUT_SECONDS)


def _summary(verb: str, events: list[str]) -> list[str]:
    return [f"{verb} lorelog's hook for {', '.join(events)}"] if events else []
