"""Recognises the commands of `lorelog.agents.launchers`, whichever installation wrote them."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lorelog.config.paths import Paths
from lorelog.fileedit.locations import real


class Launcher(NamedTuple):
    """The interpreter and the directories that an installed lorelog command uses."""

    python: str
    paths: Paths


def launcher_of_hook(command: object) -> Launcher | None:
    """Parse a hook's command line. Return None unless it is exactly one of lorelog's hooks."""
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError:
        return None
    return launcher_in(words[:-3]) if words[-3:] == ["2>/dev/null", "||", "true"] else None


def launcher_in(words: object) -> Launcher | None:
    match words:
        case [str(python), "-I", "-S", str(script), _, str(socket), str(data), str(config)]:
            if Path(script) == Path(data, "hook.py") and "lorelog" in socket:
                return Launcher(python, Paths(Path(config), Path(data)))
        case [str(python), "-E", "-P", "-m", "lorelog", _, str(config), _, str(data), "mcp"]:
            return Launcher(python, Paths(Path(config), Path(data)))
    return None


def is_our_server(arguments: object) -> bool:
    match arguments:
        case ["-E", "-P", "-m", "lorelog", *_, "mcp"]:
            return True
    return False


def same_command(found: Sequence[object], wanted: Sequence[str]) -> bool:
    """Compare two commands. One environment's `python` and `python3` match, to keep trust."""
    if list(found[1:]) != list(wanted[1:]) or not isinstance(found[0], str):
        return False
    one, other = Path(found[0]), Path(wanted[0])
    return os.path.exists(one) and real(one.parent) == real(other.parent) and one.samefile(other)
