"""Renders a systemd unit or a launchd property list, with a checksum that marks it as ours."""

import os
import plistlib
import re
from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec

Role = Literal["local", "remote"]

DESCRIPTIONS = {"local": "lorelog memory service", "remote": "lorelog relay"}

_MARK = "Written by `lorelog serve install`. Checksum:"
_MARK_LINE = re.compile(rf"^(?:#|<!--) {re.escape(_MARK)} (\w+) (\w+)(?: -->)?\n".encode(), re.M)
_ESCAPES = {ord("\\"): "\\\\", ord('"'): '\\"', ord("%"): "%%", ord("$"): "$$"}


class UnitDefinition(msgspec.Struct, frozen=True):
    """What a unit runs. `user` is set for a system unit, and None for a user's own."""

    role: Role
    command: tuple[str, ...]
    data: Path
    user: str | None = None
    environment: dict[str, str] = {}


def systemd_unit(job: UnitDefinition) -> bytes:
    lines = [
        "[Unit]",
        f"Description={DESCRIPTIONS[job.role]}",
        *(["Wants=network-online.target", "After=network-online.target"] if job.user else []),
        "",
        "[Service]",
        "Type=exec",
        f"ExecStart={_command_line(job.command)}",
        *(_assignment(name, value) for name, value in job.environment.items()),
        "Restart=always",  # The service exits cleanly when lorelog is upgraded under it.
        "RestartSec=5",
        "UMask=0077",
    ]
    if job.user:
        lines += [f"User={job.user}", "NoNewPrivileges=yes"]
        if job.role == "remote":
            lines.append("AmbientCapabilities=CAP_NET_BIND_SERVICE")
    lines += ["", "[Install]", f"WantedBy={'multi-user' if job.user else 'default'}.target", ""]
    body = "\n".join(lines).encode()
    return f"# {_mark(body, job.data)}\n".encode() + body


def launchd_plist(job: UnitDefinition) -> bytes:
    log = str(job.data / f"launchd-{job.role}.log")
    values = {
        "Label": launchd_label(job.role),
        "ProgramArguments": job.command,
        "RunAtLoad": True,
        "KeepAlive": True,
        "Umask": 0o077,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    values |= {"EnvironmentVariables": job.environment} if job.environment else {}
    body = plistlib.dumps(values | ({"UserName": job.user} if job.user else {}))
    return body + f"<!-- {_mark(body, job.data)} -->\n".encode()


def launchd_label(role: Role) -> str:
    return f"lorelog.{role}"


def is_ours(content: bytes) -> bool:
    """Whether lorelog wrote this unit file, and nobody has edited it since."""
    mark = _MARK_LINE.search(content)
    return bool(mark and mark[1].decode() == _checksum(_MARK_LINE.sub(b"", content, count=1)))


def serves(content: bytes, data: Path) -> bool:
    mark = _MARK_LINE.search(content)
    return bool(mark and mark[2].decode() == _checksum(os.fsencode(data)))


def _mark(body: bytes, data: Path) -> str:
    return f"{_MARK} {_checksum(body)} {_checksum(os.fsencode(data))}"


def _checksum(data: bytes) -> str:
    return sha256(data).hexdigest()[:12]


def _assignment(name: str, value: str) -> str:
    """Format a systemd `Environment=` line. `$` is not special there, unlike in a command."""
    escaped = value.translate(_ESCAPES | {ord("$"): "$"})
    return f'Environment="{name}={escaped}"'


def _command_line(command: tuple[str, ...]) -> str:
    # systemd has no way to write these characters in a program's path, only in its arguments.
    if re.search(r"""["'\\$]""", command[0]):
        command = ("/bin/sh", "-c", 'exec "$@"', "sh", *command)
    return " ".join(map(_quoted, command))


def _quoted(word: str) -> str:
    """Quote a word of a systemd command, where `%` starts a specifier and `$` a variable."""
    return word if re.fullmatch(r"[\w/.,:=+-]+", word, re.A) else f'"{word.translate(_ESCAPES)}"'
