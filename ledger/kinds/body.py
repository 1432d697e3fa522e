"""The base class of event bodies, and the bounded numbers that bodies hold."""

from typing import Annotated, ClassVar

import msgspec

Revision = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Number = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
"""An integer that fits SQLite. MessagePack holds larger ones, which would stop the index."""


class Body(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    KIND: ClassVar[str]
    DEVICE_ONLY: ClassVar[bool] = False
    """The body may hold raw captures or local paths, so it cannot be signed for a pool."""
    FOR_TEAMS: ClassVar[bool] = False
    """It may be signed for a team's pool. A teammate's event of any other kind is not read."""
