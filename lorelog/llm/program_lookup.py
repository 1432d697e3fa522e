"""Finds an agent's program when PATH lacks it, as under a service manager or a desktop app."""

import os
import re
import shutil
from pathlib import Path

_HOME_FOLDERS = (
    ".local/bin", ".claude/local", ".npm-global/bin", ".volta/bin", ".bun/bin",
    ".local/share/pnpm", "Library/pnpm", ".local/share/fnm/aliases/default/bin",
    "Library/Application Support/fnm/aliases/default/bin", ".local/share/mise/shims",
    ".asdf/shims",
)  # fmt: skip
_SYSTEM_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin")


def find(binary: str, path: str) -> tuple[str, str] | None:
    """Return a program's absolute path, and a PATH on which that program finds Node."""
    binary, folders = os.path.expanduser(binary), path.split(os.pathsep)
    folders += [folder for folder in _usual_folders() if folder not in folders]
    if not (found := shutil.which(binary, path=os.pathsep.join(folders))):
        return None
    program = os.path.abspath(found)
    # The Node that installed a program is beside it, and the system's may be too old.
    if (own := os.path.dirname(program)) not in path.split(os.pathsep):
        folders.insert(0, own)
    return program, os.pathsep.join(folders)


def _usual_folders() -> list[str]:
    """The folders that installers use and that exist here, with nvm's newest Node first."""
    home = Path.home()
    of_nvm = sorted(
        [*home.glob(".nvm/versions/node/*/bin"), *home.glob(".config/nvm/versions/node/*/bin")],
        key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.parent.name)],
        reverse=True,
    )
    folders = [*(home / name for name in _HOME_FOLDERS), *of_nvm, *map(Path, _SYSTEM_FOLDERS)]
    return [str(folder) for folder in folders if os.path.isdir(folder)]
