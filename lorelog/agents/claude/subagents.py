"""Finds the user's subagents that cannot call lorelog's tools."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ledger.errors import LorelogError
from lorelog.agents.setup.mcp_servers import SERVER
from lorelog.text.textfile import read_text

_MOST_BYTES = 1 << 20
_OPENS_TO_US = re.compile(
    rf"\bmcp__{SERVER}(?:__|(?![\w-]))|(?:^|[\s,\[])['\"]?\*['\"]?(?:$|[,\]])"
)


def shut_out(folders: Iterable[Path]) -> Iterator[Path]:
    """A subagent that lists its `tools` gets those alone, whatever servers there are."""
    from lorelog.text.markdown import split_front_matter

    for file in sorted({file for folder in folders for file in folder.rglob("*.md")}):
        with suppress(LorelogError, OSError):
            tools = split_front_matter(read_text(file, _MOST_BYTES))[0].get("tools", "")
            if tools and not _OPENS_TO_US.search(tools):
                yield file
