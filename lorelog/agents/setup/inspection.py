"""Holds the results of checking an install, which `status` and `doctor` report."""

import msgspec

from lorelog.agents.setup.parts import PartName, State


class InstallCheck(msgspec.Struct, frozen=True):
    part: PartName
    state: State
    fix: str = ""
    """The command or step that fixes the part. Unlike the other fields, it can hold a path."""
    scope: str = "user"
    runs: bool = False
    """True if the part is lorelog's, is not switched off, and its interpreter exists."""
    serves: bool = False
    """True if the part runs this installation of lorelog, with these settings and this data."""

    @property
    def summary(self) -> str:
        return "hooks untrusted" if self.state == "untrusted" else f"{self.part} {self.state}"
