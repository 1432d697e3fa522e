"""Finds the slash command behind a prompt, for agents that store only the expanded template."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ledger.errors import LorelogError
from lorelog.agents.harness_text import Words, slash_command
from lorelog.text.textfile import read_text

REST = "!`…`"
"""In a template, any text that the person did not type, as a shell command's output is."""

_HOLE = re.compile(r"(\$(?:ARGUMENTS|@|\d+|\{(?:ARGUMENTS|@|\d+):[^}\n]*\})|!`[^`]+`)")
_ALL = re.compile(r"\$(?:ARGUMENTS|@)|\$\{(?:ARGUMENTS|@):-.*")
_SHORTEST = 20
"""A person may well type the words of a shorter template."""
_MOST_BYTES = 1 << 20


class Template(NamedTuple):
    name: str
    texts: list[str]
    """What stands before, between and after the holes."""
    holes: list[str]


def template(name: str, body: str) -> Template:
    pieces = _HOLE.split(body.replace("\r\n", "\n").strip())
    return Template(name, [text.strip() for text in pieces[::2]], pieces[1::2])


def in_folder(folder: Path) -> Iterator[Template]:
    for file in sorted(folder.rglob("*.md")):
        name = file.relative_to(folder).with_suffix("").as_posix()
        yield from (found._replace(name=name) for found in in_file(file, _markdown))


def in_file(file: Path, read: Callable[[str], list[Template]]) -> list[Template]:
    """A file is read again only once it has changed. One that cannot be read holds none."""
    with suppress(OSError, LorelogError):
        if file.is_file():
            return _read(file, file.stat().st_mtime_ns, read)
    return []


def command_in(message: str, templates: Iterable[Template]) -> Words | None:
    """None if the message is no template's expansion. Of several that fit, the longest wins."""
    text = message.replace("\r\n", "\n").strip()
    for each in sorted(templates, key=_length, reverse=True):
        if _length(each) >= _SHORTEST and (fillings := _fillings(each, text)) is not None:
            return slash_command(each.name, _arguments(each, fillings))
    return None


@lru_cache(maxsize=1024)
def _read(file: Path, modified: int, read: Callable[[str], list[Template]]) -> list[Template]:
    return read(read_text(file, _MOST_BYTES))


def _markdown(text: str) -> list[Template]:
    from lorelog.text.markdown import split_front_matter

    return [template("", split_front_matter(text)[1])]


def _length(each: Template) -> int:
    return sum(map(len, each.texts))


def _fillings(each: Template, text: str) -> list[str] | None:
    """What fills each hole, and last what follows the template."""
    first, *others = each.texts
    if not text.startswith(first):
        return None
    fillings, place = [], len(first)
    for number, following in enumerate(others, 1):
        end = text.rfind(following, place) if number == len(others) else text.find(following, place)
        if end < 0:
            return None
        fillings.append(text[place:end].strip())
        place = end + len(following)
    rest = text[place:]
    return [*fillings, rest.strip()] if not rest or rest.startswith("\n") else None


def _arguments(each: Template, fillings: list[str]) -> str:
    """Where a template has no hole for the arguments, they follow it."""
    typed: dict[str, str] = {}
    for number, hole in enumerate(each.holes):
        # Of two holes with only a space between them, the second took the text of both.
        is_mixed = number and not each.texts[number] and each.holes[number - 1].startswith("!")
        is_default = hole.endswith(f":-{fillings[number]}}}")
        if hole.startswith("$") and not (is_mixed or is_default):
            typed[hole] = typed.get(hole) or fillings[number]
    whole = [text for hole, text in typed.items() if text and _ALL.match(hole)]
    parts = whole[:1] or [typed[hole] for hole in sorted(typed, key=lambda h: h.lstrip("${@:"))]
    return " ".join(filter(None, [*parts, fillings[-1]]))
