"""Defines a part of an install, such as its hooks, and the file drafts that parts edit."""

import copy
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from lorelog.agents.homes import HOMES
from lorelog.agents.launchers import Launcher
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.receipts import Receipts
from lorelog.config.paths import Paths
from lorelog.fileedit.drafts import FileDraft, FileReceipt
from lorelog.fileedit.locations import FileLocation

PartName = Literal["hooks", "mcp", "skill", "trust"]
State = Literal[
    "installed",
    "missing",
    "outdated",  # lorelog wrote it, but for another version, interpreter or data directory.
    "unmanaged",  # Something that lorelog did not write has its name.
    "unreadable",
    "untrusted",
    "disabled",  # The agent's settings switch it off.
]


class InstallRequest(NamedTuple):
    """An install as it was asked for. Paths are absolute, and only `user` has no `project_dir`."""

    agent: str
    paths: Paths
    options: InstallOptions

    @property
    def home(self) -> Path:
        return self.options.agent_home or Path.home() / HOMES[self.agent].usual

    def location(self, name: str, comments: bool = False) -> FileLocation:
        """Locate a file in the project's `.AGENT` folder, or else in the agent's own."""
        project = self.options.project_dir
        folder = project / f".{self.agent}" if project else self.home
        return FileLocation(folder / name, project, comments=comments)


class Drafts:
    """Unsaved edits to a plan's files. Each file is read once, whatever links lead to it."""

    def __init__(self, receipts: Receipts) -> None:
        self.by_path: dict[Path, FileDraft] = {}
        self.notes: list[str] = []
        self._receipts = receipts

    def __getitem__(self, place: FileLocation) -> FileDraft:
        path = place.target()
        if path not in self.by_path:
            receipt = copy.deepcopy(self._receipts.files.get(str(path), FileReceipt()))
            self.by_path[path] = FileDraft(path, receipt, 0o644 if place.project else 0o600)
            self.by_path[path].allows_comments = place.comments
        return self.by_path[path]

    def as_found(self) -> "Drafts":
        """Return drafts of the same files as they were before any edit."""
        found = Drafts(self._receipts)
        for path, draft in self.by_path.items():
            found.by_path[path] = copy.copy(draft)
            found.by_path[path].text = draft.original
        return found

    def folders_made(self) -> set[Path]:
        """Return the folders around these files that lorelog created."""
        around = {folder for path in self.by_path for folder in path.parents}
        return {folder for folder in around if str(folder) in self._receipts.folders}


class InstallPart(ABC):
    """One thing that lorelog puts in an agent's file. Adding and removing it are idempotent."""

    name: ClassVar[PartName]

    def __init__(self, request: InstallRequest, place: FileLocation) -> None:
        self.request, self.place = request, place

    @property
    def claim(self) -> str:
        """An identifier that two parts share only if they are the same entry in the same file."""
        return f"{self.name} {self.place.target()}"

    @abstractmethod
    def add(self, drafts: Drafts) -> None: ...

    @abstractmethod
    def remove(self, drafts: Drafts) -> None: ...

    @abstractmethod
    def state(self, drafts: Drafts) -> State | None:
        """Return the part's install state, or None for a part that lorelog works without."""

    def launcher(self, drafts: Drafts) -> Launcher | None:
        """Return the interpreter and directories that the installed part runs with, if any."""
        return None

    def fix(self, state: State, install_command: str, cause: str) -> str:
        """Return the instruction that tells the user how to get from `state` to `installed`."""
        file = self.place.path
        match state:
            case "installed":
                return ""
            case "unreadable":
                return f"{cause} Once that is mended, run: {install_command}"
            case "unmanaged":
                return f"Rename your own `lorelog` in {file}, then run: {install_command}"
            case "disabled":
                return f"Remove the setting that switches it off in {file}."
        return install_command
