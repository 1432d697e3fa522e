"""Removes this machine's folders from the text and the file paths of a memory."""

import posixpath
import re
from collections.abc import Iterable

from ledger.kinds import Capture

# Not the middle of a longer path or of a URL, though it may follow a flag, as in `-I/opt`.
_START = r"(?: (?<![\w.~}\]-]) | (?<=\s-[A-Za-z]) )"
_NAME = r"""[^\s/\\:;,'"`()<>\[\]|&]"""
_HOME = rf"""
    (?: (?:/var|/usr|/mnt/[a-z]|/[a-z])? /(?:home|Users)/{_NAME}+
      | [A-Za-z]: [\\/]+ Users [\\/]+ {_NAME}+
      | /root )
"""
_TEMPORARY = r"(?: (?:/private)? (?:/tmp|/var/tmp|/var/folders) | /run/user | /dev/shm ) (?=/)"
_LOCAL = re.compile(
    rf"""
    {_START} (?<!GET\ ) (?<!POST\ )
    (?: (?P<temporary>{_TEMPORARY}) | {_HOME} ) (?![\w-])
    (?P<rest> (?: [\\/]+ {_NAME}* )* )
    """,
    re.VERBOSE,
)
_OWN_HOME = re.compile(r"/(?:home|Users)/[^/]+")
_NAMED_FOR_USER = re.compile(r"-(?:home|Users)-|pytest-of-")
_SEPARATOR = re.compile(r"[\\/]+")


def project_root(capture: Capture) -> str:
    cwd = capture.cwd.rstrip("/")
    below = capture.subdirectory.strip("/")
    return cwd.removesuffix("/" + below) if below else cwd


def without_local_paths(text: str, capture: Capture, *, typed: bool = False) -> str:
    """Make the project's paths relative to its root, and hide home and temporary folders.

    A path under a home folder keeps only its last name, unless it is a tool's dot-folder or a
    person `typed` it. Then it starts with `~`.
    """
    if "/" not in text and "\\" not in text:
        return text
    root = project_root(capture)
    if root and root in text:
        inside = rf"(?:file://)? {_START} {re.escape(root)} (?: (/)(?={_NAME}) | /?(?!\.?[\w-]) )"
        text = re.sub(inside, lambda found: "" if found[1] else ".", text, flags=re.VERBOSE)
    if home := _OWN_HOME.match(root):
        # The pattern would take a space in the user's name for the end of the path.
        text = text.replace(home[0], home[0].replace(" ", "_"))
    return _LOCAL.sub(lambda found: _hidden(found, typed), text)


def _hidden(found: re.Match[str], typed: bool) -> str:
    names = [name for name in _SEPARATOR.split(found["rest"]) if name]
    # Some tools name a folder after the user, or after a whole path with its slashes replaced.
    names = ["…" if _NAMED_FOR_USER.match(name) else name for name in names]
    if found["temporary"]:
        return "/".join(["$TMPDIR", *names[-1:]])
    if typed or not names or names[0].startswith("."):
        return "/".join(["~", *names])
    return "…/" + names[-1]


def project_files(paths: Iterable[str], capture: Capture) -> list[str]:
    """Return the paths that are inside the project, relative to its root."""
    root = project_root(capture) + "/"
    absolute = (
        posixpath.normpath(posixpath.join(capture.cwd, path))
        for path in paths
        if not path.startswith(("~", "$"))
    )
    return [path.removeprefix(root) for path in absolute if path.startswith(root)]
