"""Installs lorelog into Codex's settings, and checks whether Codex trusts the hooks."""

import hashlib
import json
import re

from ledger.errors import LorelogError
from lorelog.agents.setup.hooks import TIMEOUTS, Handler, Hooks
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.mcp_servers import SERVER, TOOLS, Entry, ServerEntry
from lorelog.agents.setup.parts import Drafts, InstallPart, InstallRequest, State
from lorelog.fileedit import toml_editor
from lorelog.fileedit.drafts import MARKED_UTF8, UTF8, FileDraft
from lorelog.fileedit.json_editor import JsonText
from lorelog.fileedit.locations import FileLocation, real

LONGEST_SESSION_END = 3
_JSON_ENCODINGS = (UTF8,)
_TOML_ENCODINGS = (UTF8, MARKED_UTF8)
_APPROVED = {"approval_mode": "approve"}


def _parts(request: InstallRequest) -> list[InstallPart]:
    timeouts = {**TIMEOUTS, "SessionEnd": LONGEST_SESSION_END}
    hooks = CodexHooks(request, request.location("hooks.json"), timeouts)
    return [hooks, CodexServer(request, request.location("config.toml")), Trust(hooks)]


class CodexHooks(Hooks):
    """lorelog's hooks in Codex's `hooks.json`. A hook that moves there must be trusted again."""

    def add(self, drafts: Drafts) -> None:
        self._require_loadable(drafts)
        super().add(drafts)
        drafts.notes += _encoding_faults(drafts[self.place], _JSON_ENCODINGS)
        self._warn_of_moves(drafts)

    def remove(self, drafts: Drafts) -> None:
        super().remove(drafts)
        self._warn_of_moves(drafts)

    def state(self, drafts: Drafts) -> State:
        state = super().state(drafts)
        if state != "missing":
            self._require_loadable(drafts)
            for fault in _encoding_faults(drafts[self.place], _JSON_ENCODINGS):
                raise LorelogError("invalid_agent_settings", fault)
        return state

    def _require_loadable(self, drafts: Drafts) -> None:
        document = JsonText(drafts[self.place])
        fatal = "makes Codex ignore every hook in the file"
        for key in document.get((), dict) or {}:
            if key not in ("hooks", "description"):
                raise document.refusal((key,), f"is unknown, which {fatal}")
        for handler in self.handlers(drafts):
            if handler.fields.get("type") == "http":
                raise document.refusal(handler.keys, f"has the type http, which {fatal}")

    def _warn_of_moves(self, drafts: Drafts) -> None:
        before, after = (
            [handler for handler in self.handlers(version) if not handler.launcher]
            for version in (drafts.as_found(), drafts)
        )
        moved = [old.event for old, new in zip(before, after, strict=True) if old != new]
        if moved:
            drafts.notes.append(
                f"Your own hooks for {', '.join(dict.fromkeys(moved))} move up in the file, and "
                "Codex skips them until they are trusted again: start `codex` and open /hooks."
            )


class CodexServer(ServerEntry):
    def add(self, drafts: Drafts) -> None:
        super().add(drafts)
        drafts.notes += _encoding_faults(drafts[self.place], _TOML_ENCODINGS)

    def read(self, draft: FileDraft) -> Entry | None:
        if SERVER not in toml_editor.get_table(draft, "mcp_servers"):
            return None
        return toml_editor.get_table(draft, "mcp_servers", SERVER)

    def write(self, draft: FileDraft, entry: Entry | None) -> None:
        toml_editor.put_table(draft, "mcp_servers", SERVER, None if entry is None else dict(entry))

    def wanted(self, found: Entry) -> Entry:
        """Return the entry with its tool approvals. The user's own tool settings are kept."""
        entry = dict(super().wanted(found))
        tools = entry.pop("tools", {})
        if isinstance(tools, dict) and self.request.options.trust_tools:
            tools = dict.fromkeys(TOOLS, _APPROVED) | tools
        elif isinstance(tools, dict):
            tools = {
                name: own for name, own in tools.items() if name not in TOOLS or own != _APPROVED
            }
        return entry | {"tools": tools} if tools else entry


class Trust(InstallPart):
    """Reports whether the user has trusted the hooks in Codex. It never grants that trust."""

    name = "trust"

    def __init__(self, hooks: Hooks) -> None:
        super().__init__(hooks.request, FileLocation(hooks.request.home / "config.toml"))
        self._hooks = hooks

    @property
    def claim(self) -> str:
        return f"{self.name} {self._hooks.place.target()}"

    def add(self, drafts: Drafts) -> None:
        state = self.state(drafts)
        if state and state != "installed":
            drafts.notes.append(f"Codex does not run the hooks yet. {self.fix(state, '', '')}")

    def remove(self, drafts: Drafts) -> None:
        """Do nothing, since the record of trust belongs to Codex."""

    def state(self, drafts: Drafts) -> State | None:
        ours = self._hooks.ours(drafts)
        if not ours:
            return None
        config = drafts[self.place]
        if toml_editor.get_table(config, "features").get("hooks") is False:
            return "disabled"
        document = JsonText(drafts[self._hooks.place])
        records = toml_editor.get_table(config, "hooks", "state")
        for handler in ours:
            record = next((records[key] for key in self._keys(handler) if key in records), None)
            matcher = document.peek((*handler.keys[:-2], "matcher"))
            wanted = _hash(handler, matcher)
            if not isinstance(record, dict) or record.get("trusted_hash") != wanted:
                return "untrusted"
            if record.get("enabled") is False:
                return "disabled"
        return "installed"

    def fix(self, state: State, install_command: str, cause: str) -> str:
        if state != "untrusted":
            return super().fix(state, install_command, cause)
        project = self._hooks.place.project
        start = f"Start `codex` in {project}, trust the folder," if project else "Start `codex`,"
        return f"{start} open /hooks and trust lorelog's hooks."

    def _keys(self, handler: Handler) -> list[str]:
        """Return a hook's possible trust keys. Codex resolves links only in CODEX_HOME."""
        file = self._hooks.place.path
        position = f"{_snake_case(handler.event)}:{handler.group}:{handler.position}"
        return [f"{folder / file.name}:{position}" for folder in (file.parent, real(file.parent))]


def _encoding_faults(draft: FileDraft, readable: tuple[str, ...]) -> list[str]:
    if draft.encoding in readable:
        return []
    return [f"Codex cannot read {draft.path}: it is in {draft.encoding}. Save it as plain UTF-8."]


def _hash(handler: Handler, matcher: object) -> str:
    identity: dict[str, object] = {
        "event_name": _snake_case(handler.event),
        "hooks": [{"async": False, **handler.fields}],
    }
    if matcher is not None:
        identity |= {"matcher": matcher}
    text = json.dumps(identity, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _snake_case(event: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()


INSTALLER = Installer("codex", _parts, home_option="--codex-home")
