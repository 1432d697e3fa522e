"""Finds links that lead nowhere. Links to the web are not followed."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from lorelog.jsonl import well_formed
from lorelog.markdown import SUFFIXES, Link, blocks, files_below, links, name_in, path_in

_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|/")


class BrokenLink(msgspec.Struct, frozen=True):
    path: str
    line: int
    target: str


def broken_links(root: Path, texts: Mapping[Path, str]) -> Iterator[BrokenLink]:
    """A `[[wikilink]]` may name any file below `root`, by its name or the end of its path."""
    named: dict[str, Path] = {}
    for file in files_below(root, ("",)) if any("[[" in text for text in texts.values()) else ():
        parts = _folded(name_in(root, file)).split("/")
        for start in range(len(parts)):
            named.setdefault("/".join(parts[start:]), file)
    for file, text in texts.items():
        for link in links(text) if "[" in text else ():
            if not _leads_somewhere(link, file, named, texts):
                yield BrokenLink(well_formed(str(file)), link.line, link.target[:200])


def _leads_somewhere(
    link: Link, origin: Path, named: Mapping[str, Path], texts: Mapping[Path, str]
) -> bool:
    name, _, heading = link.target.partition("#")
    file: Path | None = origin
    if name and link.by_name:
        spellings = (_folded(spelling) for spelling in (name, name.replace(" ", "-")))
        file = next(
            filter(None, (named.get(s + end) for s in spellings for end in (*SUFFIXES, ""))), None
        )
    elif name:
        if _ELSEWHERE.match(name):
            return True
        file = Path(os.path.normpath(path_in(origin.parent, name.partition("?")[0])))
    if file is None or not os.path.exists(file):
        return False
    if not heading or heading.startswith("^") or file not in texts:
        return True
    headings = (block.text for block in blocks(texts[file]) if block.kind == "heading")
    return (
        _letters(re.sub(r"-\d+$", "", heading)) in (found := set(map(_letters, headings)))
        or _letters(heading) in found
    )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().strip()


def _letters(heading: str) -> str:
    """GitHub and Obsidian spell an anchor differently, but with the same letters."""
    return re.sub(r"[\W_]", "", _folded(heading))
