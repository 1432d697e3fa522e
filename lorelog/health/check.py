"""One of `doctor`'s findings."""

from typing import Literal

import msgspec


class Check(msgspec.Struct, frozen=True):
    name: str
    status: Literal["ok", "warn", "fail"]
    summary: str
    """Safe to make public: it holds no path, name or text of the user's."""
    fix: str = ""
    detail: str = ""
