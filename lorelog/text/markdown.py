"""Markdown files as people and other tools write them: front matter, blocks and links."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import msgspec
from markdown_it import MarkdownIt
from markdown_it.token import Token

from lorelog.text.jsonl import well_formed

SUFFIXES = (".md", ".markdown")

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"([ \t]*)([\w-]+)[ \t]*:(?:[ \t]+(.*))?")
_WIKILINK = re.compile(r"\[\[([^\[\]|\n]{1,300})(?:\|[^\[\]\n]*)?\]\]")
# Option-Space on a Mac, and text from a word processor, put one after a heading's mark or a bullet.
_HARD_SPACE = re.compile(r"^( *(?:#{1,6}|[-*+]|\d{1,9}\.))\xa0", re.MULTILINE)
_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])[ \t]*")
_LINE_END = re.compile(r"\r\n?|\n")
_LINES_AT_ONCE = 2_000

Kind = Literal["heading", "item", "code", "definition", "other"]
_KINDS: dict[str, Kind] = {"fence": "code", "definition": "definition"}


class MarkdownBlock(msgspec.Struct, frozen=True):
    """One of a page's outermost blocks, or an item of an outermost list."""

    kind: Kind
    start: int
    end: int
    """The line after the block's last one. Lines are counted from 0."""
    text: str
    """The text as written, less the marks of a heading or the bullet of an item."""
    level: int = 0


class MarkdownLink(msgspec.Struct, frozen=True):
    line: int
    target: str
    by_name: bool
    """A `[[wikilink]]`, which names a page and not its path."""


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """A page's front matter as fields from any depth, and the page with that part left blank.

    Models and people often write what is not YAML, such as a colon in a bare value, so this reads
    lines and refuses nothing.
    """
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text
    fields: dict[str, str] = {}
    name, depth = "", 0
    for line in found[1].splitlines():
        if fields.get(name) and len(line) - len(line.lstrip()) > depth:
            fields[name] += f" {line.strip()}"
        elif field := _FIELD.fullmatch(line.rstrip()):
            name, depth = field[2].lower(), len(field[1])
            fields[name] = field[3] or ""
        elif name and line.startswith((" ", "\t")):
            fields[name] = line.strip()
    if not fields:
        return {}, text  # Two rules, with text between them.
    rest = "\n" * found[0].count("\n") + text[found.end() :]
    return {name: _scalar(value) for name, value in fields.items()}, rest


def blocks(text: str) -> list[MarkdownBlock]:
    text = _HARD_SPACE.sub(r"\1 ", text).replace("\r", " ")  # Lines are counted by `\n` alone.
    lines, found = text.split("\n"), []
    for offset, tokens in _parsed_in_parts(lines, {}):
        for number, token in enumerate(tokens):
            if not (token.map and _is_outermost(token)):
                continue
            start, end = (offset + line for line in token.map)
            if token.type == "heading_open":
                title, level = tokens[number + 1].content, int(token.tag[1])
                found.append(MarkdownBlock("heading", start, end, title, level))
            elif token.level:
                found.append(MarkdownBlock("item", start, end, _unbulleted(lines[start:end])))
            elif token.type != "hr":
                written = "\n".join(lines[start:end]).rstrip()
                found.append(MarkdownBlock(_KINDS.get(token.type, "other"), start, end, written))
    return found


def links(text: str) -> Iterator[MarkdownLink]:
    """The links, images and wikilinks of a Markdown text, except those in code."""
    definitions: dict[str, object] = {}
    with_brackets = [
        (offset + token.map[0] + 1, token.content)
        for offset, tokens in _parsed_in_parts(_LINE_END.split(text), definitions)
        for token in tokens
        if token.type == "inline" and token.map and "[" in token.content
    ]
    for line, content in with_brackets:
        for part in _parser().inline.parse(content, _parser(), definitions, []):
            line += part.type in ("softbreak", "hardbreak")
            if part.type in ("link_open", "image"):
                target = part.attrGet("href") or part.attrGet("src") or ""
                yield MarkdownLink(line, unquote(str(target)), False)
            elif part.type == "text":
                for name in _WIKILINK.findall(part.content):
                    yield MarkdownLink(line, name.strip(), True)


def _parsed_in_parts(
    lines: list[str], definitions: dict[str, object]
) -> Iterator[tuple[int, list[Token]]]:
    """Yield the block tokens of some lines at a time, with the number of the first line.

    Tokens take thirty times the memory of their text. A part's last block may go on, so the next
    part begins with it.
    """
    start, size = 0, _LINES_AT_ONCE
    while start + size < len(lines):
        tokens = _parser().parse("\n".join(lines[start : start + size]), definitions)
        starts = [(n, t.map[0]) for n, t in enumerate(tokens) if t.map and _is_outermost(t)]
        if len(starts) > 1:
            yield start, tokens[: starts[-1][0]]
            start, size = start + starts[-1][1], _LINES_AT_ONCE
        else:
            size *= 4
    yield start, _parser().parse("\n".join(lines[start:]), definitions)


def _is_outermost(token: Token) -> bool:
    """Whether a token opens one of a page's outermost blocks, or an item of an outermost list."""
    if token.type == "list_item_open":
        return token.level == 1
    return token.level == 0 and not token.type.endswith("list_open")


def files_below(
    root: Path, suffixes: tuple[str, ...] = SUFFIXES, *, strict: bool = True
) -> Iterator[Path]:
    """The files with these suffixes in a folder and its subfolders, in order of name.

    Hidden files and folders, and links to folders, are passed over.
    With `strict`, a folder that cannot be listed is an error.
    """

    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(root, onerror=refuse if strict else None):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        wanted = (name for name in sorted(names) if name.lower().endswith(suffixes))
        yield from (Path(folder, name) for name in wanted if name[0] != ".")


def path_in(root: Path, name: str) -> Path:
    """The path of a page below `root`. Pages name each other in UTF-8, whatever the locale."""
    return root / os.fsdecode(name.encode())


def name_in(root: Path, file: Path) -> str:
    return well_formed(file.relative_to(root).as_posix())


def title_from_name(path: Path) -> str:
    words = well_formed(path.stem).replace("-", " ").replace("_", " ").strip()
    return words[:1].upper() + words[1:]


@cache
def _parser() -> MarkdownIt:
    """A parser of blocks alone. `links` parses the text within those that may hold one."""
    # Left unjoined, an escaped bracket is a token of its own, and so no part of a wikilink.
    return MarkdownIt("commonmark", {"inline_definitions": True}).disable(["text_join", "inline"])


def _scalar(value: str) -> str:
    value = re.sub(r"^[>|][+-]?(?: |$)", "", value.strip())
    quote = value[0] if len(value) > 1 and value[0] == value[-1] else ""
    if quote == '"':
        return re.sub(r'\\(["\\])', r"\1", value[1:-1])
    return value[1:-1].replace("''", "'") if quote == "'" else value


def _unbulleted(lines: list[str]) -> str:
    width = bullet.end() if (bullet := _BULLET.match(lines[0])) else 0
    rest = (re.sub(rf"^(?: {{1,{width or 1}}}|\t)", "", line) for line in lines[1:])
    return "\n".join([lines[0][width:], *rest]).strip()
