"""Whose process is at the other end of a loopback connection.

Every user of a machine can reach loopback, and a browser sends a cookie to all of a host's ports,
so a cookie alone would not keep them out. Only Linux says who is calling.
"""

import ipaddress
import os
import socket
import struct

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_HEADER = struct.Struct("=IHHII")
_UID = struct.Struct(f"={_HEADER.size + 64}xI")

Address = tuple[str, int]


def is_a_stranger(caller: Address, ours: Address) -> bool:
    """Root could read the files anyway, and may be forwarding the port for us."""
    return _owner(caller, ours) not in (None, 0, os.getuid())


def _owner(caller: Address, ours: Address) -> int | None:
    """Asks for the caller's one socket, by sock_diag(7)."""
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
