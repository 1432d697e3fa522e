"""The base class of event bodies, how each kind is handled, and the bounds of their numbers."""

from typing import Annotated, ClassVar, Literal, NamedTuple

import msgspec

Revision = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Number = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
"""An integer that fits SQLite. MessagePack holds larger ones, which would stop the index."""


class Handling(NamedTuple):
    """What a kind of event is about, and what sync, erasure and a restore do with it."""

    subject: Literal["memory", "session", "project", "rule", "pool", "store", "undeclared"]
    sync: Literal["device", "personal", "team"]
    """The widest scope that it may be signed for. A team's event of any other kind is not read."""
    erase: Literal["with_subject", "never"] = "with_subject"
    """Bookkeeping is never erased, since that would undo a choice or have a record read again."""
    restore: Literal["lost", "carried"] = "lost"
    """Choices and withdrawals are carried into a backup that is restored."""
    text: tuple[str, ...] = ()
    """The fields that hold what people and agents wrote."""
    paths: tuple[str, ...] = ()
    """The fields that name folders, files or projects."""


class Body(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    KIND: ClassVar[str]
    HANDLING: ClassVar[Handling] = Handling("undeclared", "device")
