"""Works out the command that removes the lorelog package, from how it was installed."""

import shlex
import sys
from importlib import metadata
from pathlib import Path


def removal_command() -> str:
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv tool uninstall lorelog"
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx uninstall lorelog"
    python = shlex.quote(sys.executable)
    installers = (found.read_text("INSTALLER") for found in metadata.distributions(name="lorelog"))
    if (next(installers, None) or "").strip() == "uv":
        return f"uv pip uninstall --python {python} lorelog"
    return f"{python} -m pip uninstall lorelog"
