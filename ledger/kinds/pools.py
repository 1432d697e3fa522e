"""The events about devices, teams and their members."""

import msgspec

from ledger.kinds.body import Body, Handling, Number, Revision


class DeviceNamed(Body, frozen=True, kw_only=True):
    KIND = "device.named"
    HANDLING = Handling("pool", "personal", text=("name",))

    device: bytes
    name: str


class PoolMoved(Body, frozen=True, kw_only=True):
    """Sends a pool's other devices to its new relay. The last in the chain counts."""

    KIND = "pool.moved"
    HANDLING = Handling("pool", "team")

    relay: str
    pin: bytes | None = None
    device: bytes = b""
    """The one that chose it."""


class PoolJoined(Body, frozen=True, kw_only=True):
    """Tells a person's other devices, and their recovery, of a team. The highest revision holds."""

    KIND = "pool.joined"
    HANDLING = Handling("pool", "personal", erase="never", restore="carried")

    pool: bytes
    relay: str
    pin: bytes | None = None
    since: Number = 0
    """The chain's seq when `relay` was chosen. Only a later `PoolMoved` is followed."""
    member_name: str = ""
    left: bool = False
    revision: Revision


class PoolBound(Body, frozen=True, kw_only=True):
    """Sends a project's future memories of these kinds to a pool. Without kinds, none are sent."""

    KIND = "pool.bound"
    HANDLING = Handling("rule", "personal", erase="never", restore="carried")

    project: str
    pool: bytes
    kinds: tuple[str, ...] = ()
    review: bool = False
    revision: Revision


class PoolInjected(Body, frozen=True, kw_only=True):
    """Tells a person's devices whether to inject a team's memories. The highest revision holds."""

    KIND = "pool.injected"
    HANDLING = Handling("pool", "personal", erase="never", restore="carried")

    pool: bytes
    injected: bool
    revision: Revision


class PoolNamed(Body, frozen=True, kw_only=True):
    KIND = "pool.named"
    HANDLING = Handling("pool", "team", text=("name",))

    name: str


class MemberNamed(Body, frozen=True, kw_only=True):
    """Names the member who carries the event or, from an admin, whoever uses an invite."""

    KIND = "member.named"
    HANDLING = Handling("pool", "team", text=("name",))

    name: str
    invite: bytes = b""


class Carriage(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Where an event stands in a team's chain, and who put it there."""

    event: bytes
    seq: Number
    member: bytes
    seat: bytes
    device: bytes
    admin: bool
    """Whether the member was an admin at that seq."""


class Carried(Body, frozen=True, kw_only=True):
    """Records who carried some events in a team's chain, so that projections need only events."""

    KIND = "pool.carried"
    HANDLING = Handling("pool", "device", erase="never")

    events: tuple[Carriage, ...]
