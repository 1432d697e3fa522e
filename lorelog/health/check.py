"""One of `doctor`'s findings."""

from typing import Literal

import msgspec


class Check(msgspec.Struct, frozen=True):
    name: str
    status: Literal["ok", "warn", "fail"]
    summary: str
    """The finding in a few words, with no path, name or text of the user's, so it can be public."""
    fix: str = ""
    detail: str = ""
