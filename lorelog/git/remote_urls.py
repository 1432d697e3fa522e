"""One spelling for a Git remote, however it was cloned, and without its credentials."""

import os
import re
from hashlib import sha256
from pathlib import Path

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^]@]+\]|[^/:@]+)(?::\d*)?/(.*)")
_SCP = re.compile(r"(?:[^/]*@)?([^/:@]+):(?!//)(.*)")
_BARE = re.compile(r"([\w-]+(?:\.[\w-]+)+)/(.+)")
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
    lowered = url.lower()
    parts = _URL.fullmatch(lowered) or _SCP.fullmatch(lowered) or _BARE.fullmatch(lowered)
    if parts is None or lowered.startswith("file:"):
        path = os.path.realpath(base / url.removeprefix("file://").replace("\0", ""))
        return "local/" + sha256(os.fsencode(path.removesuffix("/.git"))).hexdigest()[:16]
    path = _ROUTING.sub("", parts[2].partition("?")[0].strip("/")).removesuffix(".git")
    return f"{_SSH_HOSTS.get(parts[1], parts[1])}/{path}"


def as_pattern(text: str, base: Path) -> str:
    """A rule's pattern in the spelling of `normalise`. Unlike a remote, it may be only a host."""
    if ":" not in text and "@" not in text:
        return text.lower().rstrip("/").removesuffix(".git")
    if "://" not in text and (":" not in text or _PORT.match(text)):
        text = f"ssh://{text}"
    return normalise(text if "://" not in text else f"{text}/", base).rstrip("/")
