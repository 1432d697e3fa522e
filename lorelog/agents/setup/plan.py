"""Describes the changes that an install or uninstall will make, and applies them."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import msgspec

from lorelog.agents import launchers
from lorelog.agents.setup import receipts
from lorelog.agents.setup.parts import Drafts
from lorelog.agents.setup.receipts import Install
from lorelog.config.paths import Paths
from lorelog.fileedit import commit
from lorelog.fileedit.drafts import FileDraft

Action = Literal["create", "edit", "delete"]


class FileChange(msgspec.Struct, frozen=True):
    path: Path
    action: Action
    details: list[str]


class InstallPlan:
    def __init__(
        self, paths: Paths, install: Install, drafts: Drafts, folders: set[Path], *, adding: bool
    ) -> None:
        """Plan the drafts' changes. `folders` are the enclosing folders that lorelog made."""
        self._paths = paths
        self._install = install
        self._drafts = list(drafts.by_path.values())
        self._folders = folders
        self._adding = adding
        self.notes: list[str] = list(dict.fromkeys(drafts.notes))
        self.changes: list[FileChange] = [_change(draft) for draft in self._drafts if draft.changed]
        if adding and not launchers.hook_script_is_current(paths):
            action: Action = "edit" if paths.hook_script.exists() else "create"
            details = ["write the script that the hooks run"]
            self.changes.append(FileChange(paths.hook_script, action, details))

    def describe(self, but: Collection[FileChange] = ()) -> str:
        return describe_changes([change for change in self.changes if change not in but])

    def apply(self) -> None:
        """Make every change or none. A file that changed since it was read stops it."""
        changed = [draft for draft in self._drafts if draft.changed]
        with ExitStack() as undo:
            if self._adding:
                launchers.place_hook_script(self._paths)
            made = commit.store(changed, undo)
            if self._adding or receipts.load(self._paths.data).installs:
                self._record({*made, *self._folders})
            undo.pop_all()
        if not self._adding:
            commit.remove_empty(self._folders)

    def _record(self, folders: set[Path]) -> None:
        with receipts.editing(self._paths.data) as known:
            if not self._adding:
                known.installs = known.others(self._install)
            elif self._install not in known.installs:
                known.installs = [*known.others(self._install), self._install]
            for draft in self._drafts:
                if draft.before is None and not draft.changed:
                    known.files.pop(str(draft.path), None)
                else:
                    known.files[str(draft.path)] = draft.receipt
            known.folders |= set(map(str, folders))


def describe_changes(changes: list[FileChange]) -> str:
    """Format changes for the user. Equal changes in sibling folders share one entry."""
    alike: dict[tuple[object, ...], list[FileChange]] = {}
    for change in changes:
        key = (change.action, change.path.parent.parent, change.path.name, *change.details)
        alike.setdefault(key, []).append(change)
    lines = []
    for first, *others in alike.values():
        path = first.path
        if others:
            folders = ",".join(sorted(change.path.parent.name for change in (first, *others)))
            path = path.parent.parent / f"{{{folders}}}" / path.name
        lines.append(f"{first.action.capitalize()} {path}")
        lines += [f"  - {detail}" for detail in first.details]
    return "\n".join(lines) or "Nothing needs to change."


def _change(draft: FileDraft) -> FileChange:
    if draft.before is None:
        return FileChange(draft.path, "create", draft.details)
    return FileChange(draft.path, "delete" if draft.after is None else "edit", draft.details)
