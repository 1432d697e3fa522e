"""Ways of opening and inspecting files that `pathlib` lacks."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

read_at = os.pread

_LINUX_GET_GENERATION = 0x80087601


def open_without_waiting(path: str | Path, *, follow_link: bool = True) -> BinaryIO:
    """Open a file for reading, and do not hang if it has become a named pipe."""
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow_link else os.O_NOFOLLOW)
    return open(os.open(path, flags), "rb")


def copy_owner(source: Path, target: Path) -> None:
    """Give `target` the owner and group of `source`, if this user may."""
    with suppress(PermissionError):
        os.chown(target, source.stat().st_uid, source.stat().st_gid)


def folder_fingerprint(folder: str) -> str:
    """Identify a folder by its inode and birth stamp, since inode numbers are reused. Or ""."""
    with suppress(OSError):
        if sys.platform == "darwin":
            status = os.stat(folder)
            return f"{status.st_ino}:{status.st_birthtime}"
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            generation = fcntl.ioctl(descriptor, _LINUX_GET_GENERATION, bytes(8))
            return f"{os.fstat(descriptor).st_ino}:{generation.hex()}" if any(generation) else ""
        finally:
            os.close(descriptor)
    return ""
