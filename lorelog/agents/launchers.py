"""The commands by which agents run lorelog. They stay the same across upgrades."""

import shlex
import sys
from pathlib import Path

from ledger.files import make_private_directory, write_atomically
from lorelog.config.paths import Paths

_SCRIPT = b"""\
# lorelog's hook. Python compiles a script at every run, but keeps the bytecode of what it loads.
exec(type(__loader__)("body", __file__.removesuffix(".py") + "_body.py").get_code("body"))
"""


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
