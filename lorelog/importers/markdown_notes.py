"""Reads plain Markdown notes. A bullet is a memory, and so is the rest of a section.

A memory is read apart from its page, so it starts with its headings: "Never: Force-push".
"""

import re
from collections.abc import Iterator
from itertools import groupby, zip_longest
from pathlib import Path

from msgspec.structs import replace

from ledger.kinds import MEMORY_KINDS
from lorelog.importers.entries import LONGEST_TITLE, SENTENCE_END, ImportEntry, ImportPlace
from lorelog.importers.files import MarkdownFile
from lorelog.text.markdown import MarkdownBlock, blocks

SOURCE = "markdown"

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_CHECKBOX = re.compile(r"\[([ xX])\](?:\s+|$)")
_ONLY_A_LINK = re.compile(r"\[\[[^\]]*\]\]|!?\[[^\]]*\]\((?!https?:)[^)]*\)")
_LABEL = re.compile(r"(?=\S.{0,79}\Z)(?:.+[:：][*_]{0,3}|\W{0,4}(\*\*|__)[^*]+[^*.]\1\W{0,4})")
"""A short line that ends in a colon or is all bold, and so serves as a heading."""
_EMPHASISED = re.compile(r"^([*_]{1,3})(.+)\1:?$")
_PROHIBITION = re.compile(r"never|don.?ts?\b|\bnot?\b|avoid|forbid|banned|anti-?pattern", re.I)
_RULE = re.compile(r"\W*(?:never|always|don.?t|do not)\b", re.I)
_BOILERPLATE = re.compile(r"This file provides guidance to .{1,80} in this repository\.")
_GENERAL = {"agents", "claude", "claudelocal", "gemini", "identity", "inbox", "memory", "notes"}
_GENERAL |= {"project", "projectmemory", "readme"}
"""The names of files and headings that say nothing of their subject."""
_SEPARATOR = " › "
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
    above, made = list[MarkdownBlock](), list[ImportEntry]()
    for heading, content in _sections(found):
        if heading:
            above = [*(one for one in above if one.level < heading.level), heading]
        named = (kind_named(one.text) for one in reversed(above))
        template = ImportEntry(
            name=page.state,
            file=page.file,
            place=place,
            kind=next(filter(None, named), usual),
            at=page.at,
            inferred=False,
            known_by_text=True,
            topic=topic,
        )
        title = heading.text if heading and not kind_named(heading.text) else ""
        context = _context(above, has_title, page.file)
        made += _in_section(lines, title, context, content, template)
        if above and content and _leads_on(content[-1]) and _PROHIBITION.search(content[-1].text):
            above[-1] = replace(above[-1], text=f"{above[-1].text}{_SEPARATOR}{content[-1].text}")
    texts = {(entry.title, entry.body) for entry in made}
    for entry in made:  # A note that also stands under no heading is still wanted as it is.
        earlier = (one for one in entry.replaces if (one.title, one.body) not in texts)
        yield replace(entry, replaces=tuple(earlier))


def kind_named(text: str) -> str | None:
    return _PLURALS.get(_squeezed(text))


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


def _context(above: list[MarkdownBlock], has_title: bool, file: str) -> list[str]:
    """Return the headings that say what a note is about, or whether to do it at all."""
    is_projects = has_title and _is_general(Path(file).stem)
    if is_projects and above and not _PROHIBITION.search(above[0].text):
        above = above[1:]  # The title names the project, which a memory already has.
    texts = (_plain(one.text) for one in above)
    return [text for text in texts if text and not (kind_named(text) or _is_general(text))]


def _in_section(
    lines: list[str],
    title: str,
    context: list[str],
    content: list[MarkdownBlock],
    template: ImportEntry,
) -> Iterator[ImportEntry]:
    """Yield an entry for each bullet that can stand alone, and one for the rest of a section."""
    bullets = _bullets_in(lines, content)
    together, absorbed = list[MarkdownBlock](), list[ImportEntry]()
    is_introduced = False
    runs = [list(run) for _, run in groupby(content, bullets.__contains__)]
    for run, following in zip_longest(runs, runs[1:]):
        if run[0] not in bullets:
            together += run
            text = run[:-1] if _is_label(run[-1]) else run
            is_introduced |= any(one.kind != "code" for one in text)
            continue
        label = together[-1].text if together and _is_label(together[-1]) else ""
        path = _SEPARATOR.join(filter(None, [*context, _plain(label)]))
        items = [_item(one, template) for one in run if not _ONLY_A_LINK.fullmatch(one.text)]
        are_todos = any(item.kind == "todo" for item in items)
        is_introduced |= bool(label and following and not _is_label(following[0]))
        are_rules = sum(bool(_RULE.match(item.body)) for item in items) > len(items) / 2
        is_dependent = (is_introduced and not are_rules) or _belong_together(lines, run, path)
        if len(path) > LONGEST_TITLE or (is_dependent and not are_todos):
            together += run if items else []
            absorbed += items
            continue
        del together[len(together) - bool(label) :]
        for item in (item for item in items if item.body.strip()):
            yield _replacing([item], replace(item, body=f"{path}: {item.body}") if path else item)
    together = [block for block in together if not _BOILERPLATE.fullmatch(block.text)]
    if not all(map(_leads_on, together)):
        prose = [block for block in content if block not in bullets]
        earlier = [_joined(lines, title, prose, template)] if prose else []
        title = _SEPARATOR.join(context) or ("" if _is_general(title) else title)
        yield _replacing(earlier + absorbed, _joined(lines, title, together, template))


def _bullets_in(lines: list[str], content: list[MarkdownBlock]) -> set[MarkdownBlock]:
    """Return the list items that are neither numbered steps nor led into by a colon."""
    found, is_led_into = set[MarkdownBlock](), False
    for block in content:
        if block.kind != "item":
            is_led_into = block.text.endswith(":")
        elif not (is_led_into or lines[block.start].lstrip()[:1].isdigit()):
            found.add(block)
    return found


def _belong_together(lines: list[str], items: list[MarkdownBlock], path: str) -> bool:
    """Whether a list is of mere names, or has a label in it that Markdown takes for an item's."""
    names = sum(len(one.text) <= 30 and len(one.text.split()) <= 3 for one in items)
    if path and names >= 3 and names > len(items) / 2:
        return True
    later = (line for one in items for line in lines[one.start + 1 : one.end])
    return any(_LABEL.fullmatch(line.rstrip()) for line in later) or any(
        _LABEL.fullmatch(one.text) for one in items[:-1]
    )


def _is_label(block: MarkdownBlock) -> bool:
    return block.kind == "other" and bool(_LABEL.fullmatch(block.text))


def _leads_on(block: MarkdownBlock) -> bool:
    return _is_label(block) and block.text.rstrip("*_").endswith((":", "："))


def _is_general(name: str) -> bool:
    return _squeezed(name).removesuffix("md") in _GENERAL


def _item(block: MarkdownBlock, template: ImportEntry) -> ImportEntry:
    item = from_item(block.text, _at_line(template, block))
    return replace(item, body=_COMMENT.sub("", item.body)) if item.body.endswith("-->") else item


def _joined(
    lines: list[str], title: str, parts: list[MarkdownBlock], template: ImportEntry
) -> ImportEntry:
    text = "\n".join(
        "\n".join(lines[one.start : one.end]) + ("" if one.kind == "item" else "\n")
        for one in parts
    )
    return replace(_at_line(template, parts[0]), title=title, body=text)


def _at_line(template: ImportEntry, block: MarkdownBlock) -> ImportEntry:
    return replace(template, name=f"{template.name}:{block.start + 1}", line=block.start + 1)


def _replacing(earlier: list[ImportEntry], entry: ImportEntry) -> ImportEntry:
    if earlier == [entry]:
        return entry
    return replace(entry, name=f"{entry.name}:with headings", replaces=tuple(earlier))


def _plain(label: str) -> str:
    """Return a heading or label without emphasis, and as one sentence, so that a title holds it."""
    text = _EMPHASISED.sub(r"\2", _COMMENT.sub("", label).replace("**", "").strip())
    return " ".join(part.rstrip(".!?。！？:： ") for part in SENTENCE_END.split(text)).strip()


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
