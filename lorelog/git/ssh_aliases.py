"""Asks OpenSSH which host an alias in the user's SSH config stands for. It connects to nothing."""

import os
import re
import time
from contextlib import suppress
from functools import lru_cache

from lorelog.git.program import file_stamp

_TIMEOUT_SECONDS = 2
_CACHE_SECONDS = 600  # The files that the config includes are not watched.
_HOST = re.compile(r"\w[\w.-]*", re.ASCII)  # The config may hand the name to a shell.


def host_behind(alias: str) -> str | None:
    """The host that `ssh` would connect to, in lower case. None if `ssh` cannot tell."""
    config = os.path.expanduser("~/.ssh/config")
    if not (_HOST.fullmatch(alias) and (stamp := file_stamp(config))):
        return alias.lower()
    return _ask_ssh(alias, config, (stamp, time.monotonic() // _CACHE_SECONDS))


@lru_cache(maxsize=256)
def _ask_ssh(alias: str, config: str, cache_key: object) -> str | None:
    import subprocess

    with suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.run(
            ["ssh", "-G", "-F", config, "-o", "CanonicalizeHostname=no", "--", alias],
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
        if host := re.search(rb"(?m)^hostname (\S+)", printed.stdout):
            return host[1].decode(errors="replace").lower()
    return None
