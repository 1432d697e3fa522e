"""Finds the slash command behind a prompt, for agents that store only the expanded template."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ledger.errors import LorelogError
from lorelog.agents.harness_text import Words, slash_command
from lorelog.text.textfile import decode_leniently, read_text

REST = "!`…`"
"""Stands in a template for any text that the user did not type, as command output does."""

_PLACEHOLDER = re.compile(r"(\$(?:ARGUMENTS|@|\d+|\{(?:ARGUMENTS|@|\d+):[^}\n]*\})|!`[^`]+`)")
_ALL = re.compile(r"\$(?:ARGUMENTS|@)|\$\{(?:ARGUMENTS|@):-.*")
_SHORTEST = 20
"""The fewest characters in a template that is matched. A user may well type a shorter one."""
_MOST_BYTES = 1 << 20


class Template(NamedTuple):
    name: str
    texts: list[str]
    """The fixed text before, between and after the placeholders."""
    placeholders: list[str]


def template(name: str, body: str) -> Template:
    pieces = _PLACEHOLDER.split(body.replace("\r\n", "\n").strip())
    return Template(name, [text.strip() for text in pieces[::2]], pieces[1::2])


def in_folder(folder: Path) -> Iterator[Template]:
    """Yield a folder's templates. One that cannot be listed has none."""
    files: list[Path] = []
    with suppress(OSError):
        files = sorted(folder.rglob("*.md"))
    for file in files:
        name = file.relative_to(folder).with_suffix("").as_posix()
        yield from (found._replace(name=name) for found in in_file(file, _markdown))


def in_file(file: Path, read: Callable[[str], list[Template]]) -> list[Template]:
    """Return a file's templates, cached until it changes. An unreadable file has none."""
    with suppress(OSError, LorelogError):
        if file.is_file():
            return _read(file, file.stat().st_mtime_ns, read)
    return []


def command_in(message: str, templates: Iterable[Template]) -> Words | None:
    """Return the slash command of the longest template that expands to `message`, or None."""
    text = message.replace("\r\n", "\n").strip()
    for each in sorted(templates, key=_length, reverse=True):
        if _length(each) >= _SHORTEST and (fillings := _fillings(each, text)) is not None:
            return slash_command(each.name, _arguments(each, fillings))
    return None


@lru_cache(maxsize=1024)
def _read(file: Path, modified: int, read: Callable[[str], list[Template]]) -> list[Template]:
    return read(read_text(file, _MOST_BYTES, decode_leniently))


def _markdown(text: str) -> list[Template]:
    from lorelog.text.markdown import split_front_matter

    return [template("", split_front_matter(text)[1])]


def _length(each: Template) -> int:
    return sum(map(len, each.texts))


def _fillings(each: Template, text: str) -> list[str] | None:
    """Return the text in each placeholder and then the trailing text, or None for no match."""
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
    """Rebuild a command's arguments from its placeholders' text and the trailing text."""
    typed: dict[str, str] = {}
    for number, mark in enumerate(each.placeholders):
        # Of two placeholders with only a space between them, the second took the text of both.
        follows_output = number and each.placeholders[number - 1].startswith("!")
        is_mixed = follows_output and not each.texts[number]
        is_default = mark.endswith(f":-{fillings[number]}}}")
        if mark.startswith("$") and not (is_mixed or is_default):
            typed[mark] = typed.get(mark) or fillings[number]
    whole = [text for mark, text in typed.items() if text and _ALL.match(mark)]
    parts = whole[:1] or [typed[mark] for mark in sorted(typed, key=lambda h: h.lstrip("${@:"))]
    return " ".join(filter(None, [*parts, fillings[-1]]))
