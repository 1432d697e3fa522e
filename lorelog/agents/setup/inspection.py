"""What `status` and `doctor` learn about an install."""

from typing import Literal

import msgspec

PartName = Literal["hooks", "mcp", "skill", "trust"]
State = Literal[
    "installed",
    "missing",
    "outdated",  # Ours, but for another version, interpreter or data directory.
    "unmanaged",  # Something that we did not write has our name.
    "unreadable",
    "untrusted",
    "disabled",  # The agent's settings switch it off.
]


class InstallCheck(msgspec.Struct, frozen=True):
    part: PartName
    state: State
    fix: str = ""
    """The command or step that mends it. Unlike the other fields, it can hold a path."""
    scope: str = "user"
    runs: bool = False
    """It is ours, is not switched off, and its interpreter is there."""
    serves: bool = False
    """It runs this installation of lorelog, with these settings and this data."""

    @property
    def summary(self) -> str:
        return "hooks untrusted" if self.state == "untrusted" else f"{self.part} {self.state}"


class Inspection(msgspec.Struct, frozen=True):
    checks: list[InstallCheck]
