"""Reads plain Markdown notes. A list gives a memory for each item, and other text one a section."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ledger.kinds import MEMORY_KINDS
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import MarkdownFile
from lorelog.text.markdown import MarkdownBlock, blocks

SOURCE = "markdown"

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_CHECKBOX = re.compile(r"\[([ xX])\](?:\s+|$)")
_ONLY_A_LINK = re.compile(r"\[\[[^\]]*\]\]|!?\[[^\]]*\]\((?!https?:)[^)]*\)")
_PLURALS = {f"{kind}s": kind for kind in MEMORY_KINDS} | {kind: kind for kind in MEMORY_KINDS}


def entries(
    page: MarkdownFile, place: ImportPlace, *, fallback_topic: str
) -> Iterator[ImportEntry]:
    """Yield a page's memories. Its title is their topic, and "Decisions" or the like their kind."""
    found, lines = blocks(page.text), page.text.split("\n")
    headings = [block for block in found if block.kind == "heading"]
    has_title = sum(one.level == 1 for one in headings) == 1 and headings[0].level == 1
    topic = page.fields.get("title") or (headings[0].text if has_title else fallback_topic)
    usual = kind_named(page.fields.get("kind") or page.fields.get("type") or topic) or "lesson"
    above: list[MarkdownBlock] = []
    for heading, content in _sections(found):
        if heading:
            above = [*(one for one in above if one.level < heading.level), heading]
        named = (kind_named(one.text) for one in reversed(above))
        template = ImportEntry(
            name="",
            file=page.file,
            place=place,
            kind=next(filter(None, named), usual),
            at=page.at,
            inferred=False,
            known_by_text=True,
            topic=topic,
        )
        title = heading.text if heading and not kind_named(heading.text) else ""
        for entry in _in_section(lines, title, content, template):
            yield replace(entry, name=f"{page.state}:{entry.line}")


def kind_named(text: str) -> str | None:
    return _PLURALS.get(re.sub(r"[\W_]", "", text.lower()))


def from_item(text: str, template: ImportEntry) -> ImportEntry:
    """Make an entry from a list item's text. An item with a checkbox is a todo."""
    if box := _CHECKBOX.match(text):
        flags = () if box[1] == " " else ("done",)
        return replace(template, kind="todo", body=text[box.end() :], flags=template.flags + flags)
    return replace(template, body=text)


def _sections(
    found: list[MarkdownBlock],
) -> Iterator[tuple[MarkdownBlock | None, list[MarkdownBlock]]]:
    heading, content = None, list[MarkdownBlock]()
    for block in found:
        if block.kind == "heading":
            yield heading, content
            heading, content = block, []
        elif block.kind != "definition" and _COMMENT.sub("", block.text).strip():
            content.append(block)
    yield heading, content


def _in_section(
    lines: list[str], title: str, content: list[MarkdownBlock], template: ImportEntry
) -> Iterator[ImportEntry]:
    """Yield an entry for each bullet, and one for the prose with its steps and lead-in lists."""
    together: list[MarkdownBlock] = []
    is_led_into = False
    for block in content:
        if block.kind != "item":
            is_led_into = block.text.endswith(":")
        if block.kind != "item" or is_led_into or lines[block.start].lstrip()[:1].isdigit():
            together.append(block)
        elif not _ONLY_A_LINK.fullmatch(block.text):
            item = from_item(block.text, replace(template, line=block.start + 1))
            body = _COMMENT.sub("", item.body) if item.body.endswith("-->") else item.body
            yield replace(item, body=body)
    if together:
        text = "\n".join(
            "\n".join(lines[one.start : one.end]) + ("" if one.kind == "item" else "\n")
            for one in together
        )
        yield replace(template, line=together[0].start + 1, title=title, body=text)
