"""Keeps out the tool calls with which a session reaches into a project that is more restricted."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from lorelog.agents.transcript import ToolCall
from lorelog.policy import gate
from lorelog.policy.gate import Denial, Origin
from lorelog.policy.project_context import ProjectContext, origin_of_visit
from lorelog.store import Store

_PATH = re.compile(
    r"""(["'])((?:~|\.\.)?/[^"'\n\\]+)\1|(?<![^\s=:"'(])((?:~|\.\.)?/[^\s"'\\;|&)]+)"""
)
_MOST_PATHS = 16
_MOST_SCANNED = 2_000


class Visits:
    """Judges calls by the paths that they name. It remembers each folder's origin."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._origins: dict[str, Origin] = {}

    def denial(self, call: ToolCall, cwd: str, context: ProjectContext, at: int) -> Denial | None:
        """Why the call may not be stored with the session, whose own rules would then decide."""
        policy = context.policy
        for path in islice(_paths_in(call, cwd), _MOST_PATHS) if policy.holders else ():
            if (origin := self._origins.get(path)) is None:
                origin = origin_of_visit(self._store.index, self._store.settings, path)
                self._origins[path] = origin
            if why := gate.decide_visit(policy, replace(origin, at=at), context.origin):
                return why
        return None


def _paths_in(call: ToolCall, cwd: str) -> Iterator[str]:
    """Yield the folders of the paths that a call names, other than the one that it runs in."""
    text = f"{call.command[:_MOST_SCANNED]}\n{call.arguments[:_MOST_SCANNED]}"
    named = (quoted or bare for _, quoted, bare in _PATH.findall(text))
    for name in dict.fromkeys([*call.folders, *call.changed, *named]):
        path = os.path.normpath(os.path.join(cwd, os.path.expanduser(name.replace("\0", ""))))
        if (folder := path if os.path.isdir(path) else os.path.dirname(path)) != cwd:
            yield folder
