"""Locates the settings file, the data directory and its socket, as plain strings.

A `recall search` that the service answers needs them first, so this module imports very little.
"""

import os
import sys
import zlib

from lorelog.system.users import user_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

PATH_VARIABLES = ("LORELOG_HOME", "LORELOG_CONFIG", "LORELOG_CONFIG_DIR", "LORELOG_DATA_DIR")


def usual_folders() -> tuple[str, str]:
    """The platform's folders for lorelog's settings and for its data."""
    from platformdirs import macos, unix

    folders = (macos.MacOS if sys.platform == "darwin" else unix.Unix)("lorelog")
    try:
        return folders.user_config_dir, folders.user_data_dir
    except RuntimeError as error:
        raise FileNotFoundError("There is no home folder. Set HOME or LORELOG_HOME") from error


def cached_usual_folders() -> tuple[str, str]:
    """The `usual_folders`, from a cache file beside the service's socket if there is one.

    Importing `platformdirs` takes longer than the service takes to search.
    """
    variables = [os.environ.get(name) for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")]
    key = os.fsencode(repr([sys.platform, *variables]))
    cache = f"{_runtime_folder()}/{zlib.crc32(key):08x}.folders"
    try:
        status = os.lstat(_runtime_folder())
        if status.st_uid != user_id() or status.st_mode & 0o022:  # Others could write there.
            return usual_folders()
        with open(cache, "a+b") as file:
            file.seek(0)
            fields = file.read().split(b"\0")
            if len(fields) == 4 and fields[0] == key:
                return os.fsdecode(fields[1]), os.fsdecode(fields[2])
            file.truncate(0)
            file.write(b"\0".join([key, *map(os.fsencode, usual_folders()), b""]))
    except OSError:
        pass  # The folder is missing until a service has run.
    return usual_folders()


def locate(
    environment: "Mapping[str, str]",
    config_file: str = "",
    data: str = "",
    usual: "Callable[[], tuple[str, str]]" = cached_usual_folders,
) -> tuple[str, str]:
    """The paths of the settings file and the data directory.

    The arguments outrank the variables, which outrank the `usual` folders.
    """
    home, file, config_dir, data_dir = (environment.get(name) for name in PATH_VARIABLES)
    config_file = config_file or file or ""
    if not config_file:
        config_file = (config_dir or (f"{home}/config" if home else usual()[0])) + "/config.json"
    config_file = os.path.expanduser(config_file)
    data = data or data_dir or (f"{home}/data" if home else usual()[1])
    return (
        config_file if os.path.isabs(config_file) else os.path.join(os.getcwd(), config_file),
        os.path.realpath(os.path.expanduser(data)),
    )


def socket_of(data: str) -> str:
    """The path of the socket on which the service for a data directory listens."""
    name = os.fsencode(data)
    return f"{_runtime_folder()}/{zlib.crc32(name):08x}{zlib.crc32(name[::-1]):08x}.sock"


def _runtime_folder() -> str:
    """The sockets' folder, whose path is short and the same whatever TMPDIR an agent passes on."""
    return f"/tmp/lorelog-{user_id()}"
