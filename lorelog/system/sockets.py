"""Opens Unix sockets, and finds whose process is at the other end of a connection."""

import ipaddress
import os
import resource
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_HEADER = struct.Struct("=IHHII")
_UID = struct.Struct(f"={_HEADER.size + 64}xI")

Address = tuple[str, int]


def listen_unix(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen(128)
    return listener


def is_served_by_us(channel: socket.socket) -> bool:
    """Whether the other end of a Unix socket is this user's process, or root's."""
    if sys.platform == "linux":
        credentials = channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = channel.getsockopt(0, socket.LOCAL_PEERCRED, 76)
    return struct.unpack_from("2I", credentials)[1] in (0, os.getuid())


def is_another_user(caller: Address, ours: Address) -> bool:
    """Whether a loopback connection comes from another user. Only Linux can tell.

    Every user can reach loopback, and a browser sends a cookie to all of a host's ports, so a
    cookie alone would not keep them out. Root may be forwarding the port for us.
    """
    return _owner(caller, ours) not in (None, 0, os.getuid())


def _owner(caller: Address, ours: Address) -> int | None:
    """The user ID of the caller's TCP socket, from sock_diag(7), or None if it is unknown."""
    source, target = (ipaddress.ip_address(address[0]) for address in (caller, ours))
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    question = struct.pack("=BBxxi", family, socket.IPPROTO_TCP, -1) + struct.pack(
        "!HH16s16sIii", caller[1], ours[1], source.packed, target.packed, 0, -1, -1
    )
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, 1, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + question)
            answer = kernel.recv(4096)
    except (AttributeError, OSError):
        return None
    is_found = _HEADER.unpack_from(answer)[1] == _SOCK_DIAG_BY_FAMILY
    return int(_UID.unpack_from(answer)[0]) if is_found else None


def allow_many_connections() -> None:
    """Raise the limit on open files. Each waiting device holds one, and the limit may be 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
