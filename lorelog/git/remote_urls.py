"""One spelling for a Git remote, however it was cloned, and without its credentials."""

import os
import posixpath
import re
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from lorelog.git import ssh_aliases

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^]@]+\]|[^/:@]+)(?::\d*)?/(.*)")
_SCP = re.compile(r"(?:[^/]*@)?([^/:@]+):(?!//)(.*)")
_BARE = re.compile(r"([\w-]+(?:\.[\w-]+)+)/(.+)")
_SSH_HOST = re.compile(r"[\w+]*ssh[\w+]*://(?:[^/]*@)?([^/:@]+)|(?:[^/]*@)?([^/:@]+):(?!//)")
_PORT = re.compile(r"[^/:@]+:\d+(?:/|$)")
_SSH_HOSTS = {"ssh.github.com": "github.com", "ssh.dev.azure.com": "dev.azure.com"}
_ROUTING = re.compile(r"^(?:scm|v3)/|(?<=/)_git/")  # Bitbucket Server's and Azure's.


def normalise(url: str, base: Path) -> str:
    """A remote's URL as `host/owner/name` in lower case, or an empty string for no remote.

    A remote on this disk, which may be relative to `base`, becomes a hash: its path is private.
    """
    url = url.strip()
    if not url:
        return ""
    folder, parts = folder_behind(url, base), _parts_of(url.lower())
    if folder or parts is None:
        return "local/" + sha256(os.fsencode(folder)).hexdigest()[:16]
    path = _ROUTING.sub("", parts[2].partition("?")[0].strip("/")).removesuffix(".git")
    return f"{_SSH_HOSTS.get(parts[1], parts[1])}/{path}"


def spellings(url: str, base: Path) -> list[str] | None:
    """The normalised forms of a URL: as given, without escapes, and with an SSH alias resolved.

    None if the host may be an alias that cannot be looked up.
    """
    if not (remote := normalise(url, base)):
        return []
    host, _, path = remote.partition("/")
    path = posixpath.normpath(f"/{unquote(path)}").lstrip("/").removeprefix("~/")
    hosts = [host.rstrip(".").removeprefix("www.")]
    if over_ssh := _SSH_HOST.match(url.strip()):
        if (real := ssh_aliases.host_behind(over_ssh[1] or over_ssh[2])) is None:
            return None
        hosts.append(_SSH_HOSTS.get(real, real).removeprefix("altssh."))
    return [remote, *(f"{each}/{path}" for each in hosts)]


def folder_behind(url: str, base: Path) -> str:
    """The folder that a remote on this disk names, or an empty string for any other remote."""
    lowered = url.lower()
    if not url or (_parts_of(lowered) and not lowered.startswith("file:")):
        return ""
    path = os.path.realpath(base / url.removeprefix("file://").replace("\0", ""))
    return path.removesuffix("/.git")


def as_pattern(text: str, base: Path) -> str:
    """A rule's pattern in the spelling of `normalise`. Unlike a remote, it may be only a host."""
    if ":" not in text and "@" not in text:
        return text.lower().rstrip("/").removesuffix(".git")
    if "://" not in text and (":" not in text or _PORT.match(text)):
        text = f"ssh://{text}"
    return normalise(text if "://" not in text else f"{text}/", base).rstrip("/")


def _parts_of(url: str) -> re.Match[str] | None:
    return _URL.fullmatch(url) or _SCP.fullmatch(url) or _BARE.fullmatch(url)
