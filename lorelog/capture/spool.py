"""Keeps notes from hooks that got no answer. A note holds a transcript's path, never its text."""

import time
import zlib
from contextlib import suppress
from pathlib import Path

from ledger.files import make_private_directory, write_atomically
from lorelog.agents.hook_call import HookCall
from lorelog.agents.hook_payloads import parse_payload, payload_of

_MARKER_SECONDS = 7 * 86_400


def leave(spool: Path, call: HookCall) -> None:
    """Write a call's note. Equal calls share a file, so a long outage does not fill the disk."""
    if call.transcript:
        payload = payload_of(call)
        make_private_directory(spool)
        write_atomically(spool / f"{_digest(payload)}.{call.agent}.note", payload)


def notes(spool: Path) -> list[tuple[Path, HookCall]]:
    found = []
    for file in spool.glob("*.*.note"):
        with suppress(FileNotFoundError):  # Another process has dealt with it.
            found.append((file, parse_payload(file.suffixes[0][1:], file.read_bytes())))
    return found


def count_miss(spool: Path, session: str) -> int:
    """Count one more unanswered prompt of a session, and return the total, up to 10."""
    make_private_directory(spool)
    marker = spool / f"{_digest(session.encode())}.missed"
    marker.touch(0o600)
    with marker.open("ab") as file:
        if (count := file.tell() + 1) < 10:
            file.write(b".")
    return count


def tidy(spool: Path) -> None:
    for file in (*spool.glob("*.missed"), *spool.glob(".*.tmp")):
        with suppress(FileNotFoundError):
            if time.time() - file.stat().st_mtime > _MARKER_SECONDS:
                file.unlink()


def _digest(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"
