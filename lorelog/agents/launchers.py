"""Writes the commands by which agents run lorelog, and recognises those of any installation.

The commands stay the same across upgrades.
"""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ledger.files import make_private_directory, write_atomically
from lorelog.config.paths import Paths

_SCRIPT = b"""\
# lorelog's hook. Python compiles a script at every run, but keeps the bytecode of what it loads.
exec(type(__loader__)("body", __file__.removesuffix(".py") + "_body.py").get_code("body"))
"""


class Launcher(NamedTuple):
    """The interpreter and the directories that an installed lorelog command uses."""

    python: str
    paths: Paths


def hook_arguments(paths: Paths, agent: str) -> list[str]:
    return [agent, str(paths.socket), str(paths.data), str(paths.config_file)]


def hook_words(paths: Paths, agent: str) -> list[str]:
    return [sys.executable, "-I", "-S", str(paths.hook_script), *hook_arguments(paths, agent)]


def hook_command(paths: Paths, agent: str) -> str:
    """A shell command that exits 0 in silence even when the script or the interpreter is gone."""
    return f"{shlex.join(hook_words(paths, agent))} 2>/dev/null || true"


def mcp_command(paths: Paths) -> list[str]:
    """The MCP server's command. `-P` keeps a project's own `ledger` package from shadowing ours."""
    return [sys.executable, "-E", "-P", "-m", "lorelog", *paths.arguments, "mcp"]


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
    if not os.path.exists(one):
        return False
    return one.parent.resolve() == other.parent.resolve() and one.samefile(other)


def hook_script_is_current(paths: Paths) -> bool:
    return all(path.is_file() and path.read_bytes() == text for path, text in _hook_files(paths))


def place_hook_script(paths: Paths) -> None:
    if not hook_script_is_current(paths):
        make_private_directory(paths.data)
        make_private_directory(paths.data / "__pycache__")  # Python would leave it open to all.
        for path, text in _hook_files(paths):
            write_atomically(path, text)


def remove_hook_script(paths: Paths) -> None:
    """Delete the installed hook, so that sessions which are still open start no service."""
    files = [path for path, _ in _hook_files(paths)]
    if files[0].exists():  # Without its body, a `hook.py` is someone else's.
        for path in reversed(files):
            path.unlink(missing_ok=True)


def _hook_files(paths: Paths) -> list[tuple[Path, bytes]]:
    """The paths and contents of the installed hook, in writing order: body first, then script."""
    package = Path(__file__).parents[1]
    body = b"\n".join((package / name).read_bytes() for name in ("client/connection.py", "hook.py"))
    return [(paths.hook_script.with_name("hook_body.py"), body), (paths.hook_script, _SCRIPT)]
