"""The settings' file, the data directory and its socket, as plain strings.

`cli/entry.py` needs them before anything else is imported, so this does without `pathlib` and
`platformdirs`: either takes longer to load than the service takes to search.
"""

import os
import sys
import zlib

from lorelog.system.users import user_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

PATH_VARIABLES = ("LORELOG_HOME", "LORELOG_CONFIG", "LORELOG_CONFIG_DIR", "LORELOG_DATA_DIR")


def locate(
    environment: "Mapping[str, str]", config_file: str = "", data: str = ""
) -> tuple[str, str]:
    """The arguments outrank the variables, which outrank the platform's usual places."""
    home, file, config_dir, data_dir = (environment.get(name) for name in PATH_VARIABLES)
    config_dir = config_dir or (f"{home}/config" if home else _usual("XDG_CONFIG_HOME", ".config"))
    data_dir = data_dir or (f"{home}/data" if home else _usual("XDG_DATA_HOME", ".local/share"))
    config_file = os.path.expanduser(config_file or file or f"{config_dir}/config.json")
    return (
        config_file if os.path.isabs(config_file) else os.path.join(os.getcwd(), config_file),
        os.path.realpath(os.path.expanduser(data or data_dir)),
    )


def socket_of(data: str) -> str:
    """Short enough for a Unix socket, and the same whatever TMPDIR an agent passes on."""
    name = os.fsencode(data)
    return f"/tmp/lorelog-{user_id()}/{zlib.crc32(name):08x}{zlib.crc32(name[::-1]):08x}.sock"


def _usual(variable: str, on_linux: str) -> str:
    if os.path.isabs(chosen := os.environ.get(variable, "")):
        return f"{chosen}/lorelog"
    return f"~/{'Library/Application Support' if sys.platform == 'darwin' else on_linux}/lorelog"
