"""What an install is made of."""

from abc import ABC, abstractmethod
from typing import ClassVar

from lorelog.agents.setup.command_recognition import Launcher
from lorelog.agents.setup.drafts import Drafts
from lorelog.agents.setup.inspection import PartName, State
from lorelog.fileedit.locations import FileLocation


class InstallPart(ABC):
    """Something of ours in one file of an agent. Adding or removing it twice changes nothing."""

    name: ClassVar[PartName]
    place: FileLocation

    @property
    def claim(self) -> str:
        """Equal for two parts only if they are the same entry in the same file."""
        return f"{self.name} {self.place.target()}"

    @abstractmethod
    def add(self, drafts: Drafts) -> None: ...

    @abstractmethod
    def remove(self, drafts: Drafts) -> None: ...

    @abstractmethod
    def state(self, drafts: Drafts) -> State | None:
        """None for a part that lorelog works without."""

    def launcher(self, drafts: Drafts) -> Launcher | None:
        """What it runs, as it stands."""
        return None

    def fix(self, state: State, install_command: str, cause: str) -> str:
        """The step that leads from `state` to `installed`."""
        match state:
            case "installed":
                return ""
            case "unreadable":
                return f"{cause} Once that is mended, run: {install_command}"
            case "unmanaged":
                return (
                    f"Rename your own `lorelog` in {self.place.path}, then run: {install_command}"
                )
            case "disabled":
                return f"Remove the setting that switches it off in {self.place.path}."
        return install_command
