"""Finds the user's subagents that cannot call lorelog's tools."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ledger.errors import LorelogError
from lorelog.agents.setup.mcp_servers import SERVER
from lorelog.text.textfile import decode_leniently, read_text

_MOST_BYTES = 1 << 20
_ALLOWS_OUR_TOOLS = re.compile(
    rf"\bmcp__{SERVER}(?:__|(?![\w-]))|(?:^|[\s,\[])['\"]?\*['\"]?(?:$|[,\]])"
)


def without_our_tools(folders: Iterable[Path]) -> Iterator[Path]:
    """Yield the files of subagents whose `tools` list leaves out lorelog's tools."""
    from lorelog.text.markdown import split_front_matter

    for file in sorted({file for folder in folders for file in folder.rglob("*.md")}):
        with suppress(LorelogError, OSError):
            tools = split_front_matter(read_text(file, _MOST_BYTES, decode_leniently))[0].get(
                "tools", ""
            )
            if tools and not _ALLOWS_OUR_TOOLS.search(tools):
                yield file
