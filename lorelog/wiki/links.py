"""Finds links that lead nowhere. Links to the web are not followed."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import msgspec

from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import (
    SUFFIXES,
    MarkdownLink,
    blocks,
    files_below,
    links,
    name_in,
    path_in,
)
from lorelog.wiki.page_parts import parts_of

_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|/")


class BrokenLink(msgspec.Struct, frozen=True):
    path: str
    line: int
    target: str


def broken_links(root: Path, texts: Mapping[Path, str]) -> Iterator[BrokenLink]:
    targets = _Targets(root, texts)
    for file, text in texts.items():
        for link in _links_in(text):
            if not targets.has(link, file):
                yield BrokenLink(well_formed(str(file)), link.line, link.target[:200])


def _links_in(page: str) -> Iterator[MarkdownLink]:
    """The links of a page. Only its parts with a bracket are parsed, as no other can hold one."""
    parts = [part for part in parts_of(page) if "[" in part.text] if "[" in page else []
    numbers = list[int]()
    for start, text, _ in parts:
        numbers += range(start + 1, start + 2 + text.removesuffix("\n").count("\n"))
    for link in links("".join(part.text for part in parts)):
        yield msgspec.structs.replace(link, line=numbers[link.line - 1])


def _headings_in(page: str) -> Iterator[str]:
    for part in parts_of(page):
        if part.plain:
            yield part.plain["title"]
        else:
            yield from (block.text for block in blocks(part.text) if block.kind == "heading")


class _Targets:
    def __init__(self, root: Path, texts: Mapping[Path, str]) -> None:
        self._root, self._texts = root, texts
        self._anchors: dict[Path, set[str]] = {}

    def has(self, link: MarkdownLink, origin: Path) -> bool:
        name, _, heading = link.target.partition("#")
        file: Path | None = origin
        if name and link.by_name:
            stems = (_folded(stem) for stem in (name, name.replace(" ", "-")))
            found = (self._by_name.get(stem + end) for stem in stems for end in (*SUFFIXES, ""))
            file = next(filter(None, found), None)
        elif name:
            if _ELSEWHERE.match(name):
                return True
            file = Path(os.path.normpath(path_in(origin.parent, name.partition("?")[0])))
        if file is None or not os.path.exists(file):
            return False
        if not heading or heading.startswith("^") or file not in self._texts:
            return True
        spellings = (heading, re.sub(r"-\d+$", "", heading))
        return not self._anchors_of(file).isdisjoint(map(_letters, spellings))

    def _anchors_of(self, file: Path) -> set[str]:
        if file not in self._anchors:
            self._anchors[file] = set(map(_letters, _headings_in(self._texts[file])))
        return self._anchors[file]

    @cached_property
    def _by_name(self) -> dict[str, Path]:
        """The files below the root, by name and by each end of their path, for `[[wikilinks]]`."""
        named: dict[str, Path] = {}
        for file in files_below(self._root, ("",), strict=False):
            parts = _folded(name_in(self._root, file)).split("/")
            for start in range(len(parts)):
                named.setdefault("/".join(parts[start:]), file)
        return named


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().strip()


def _letters(heading: str) -> str:
    """Reduce a heading to its letters, which GitHub's and Obsidian's anchors have in common."""
    return re.sub(r"[\W_]", "", _folded(heading))
