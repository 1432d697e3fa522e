"""A page of memories. Each is a heading, its text, and a last line in italics that signs it:

    *lesson · 2026-10-01 · pinned · mem_3kq7…*

The signature comes last so that text added below a memory never becomes part of it.
"""

import re
from collections.abc import Callable

import msgspec

from ledger.kinds import MEMORY_KINDS
from lorelog.recall.formatting import shared_by
from lorelog.text import times
from lorelog.text.markdown import MarkdownBlock, blocks
from lorelog.text.similarity import Claim
from lorelog.wiki import escaping
from lorelog.wiki.page_parts import parts_of
from projections.memories import ID
from projections.memory_queries import Memory

INDEX, INBOX, ARCHIVE, LOG, TOPICS = "index.md", "inbox.md", "archive.md", "log.md", "topics"
MARKS = ("pinned", "done")
WORDS = (*MEMORY_KINDS, *MARKS, "global", "private", "retracted", "superseded")
GENERATED = "lorelog writes this page. Edits belong on the others."
ABOUT = {
    INBOX: "Not filed yet. Move a memory to a page in `topics/`, or to a new one.",
    ARCHIVE: "Out of use. Move a memory to another page to bring it back.",
}

_ITALIC = re.compile(r"\s*[*_](?![*_\s])(.{1,400})[*_]\s*")
_WORD = re.compile(r"[\w-]+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NAVIGATION = re.compile(r"\[Index\]\((\.\./)?index\.md\)(?: · (?P<about>.*))?")
_PLAIN_ID = re.compile(rf"`({ID.pattern})` .*")


class PageSection(msgspec.Struct, frozen=True, kw_only=True):
    """One memory as it appears on a page."""

    line: int = 0
    title: str = ""
    body: str = ""
    id: str = ""
    words: tuple[str, ...] = ()
    """The words of its signature, less the date and ID."""
    date: str = ""
    is_item: bool = False
    """Whether it is a list item, without a title of its own."""
    is_unedited: bool = False
    """Whether it stands as it was exported. Only its line and ID are kept then."""

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self)


class Content(msgspec.Struct):
    title: str = ""
    sections: list[PageSection] = []
    strays: list[tuple[int, str]] = []
    """The lines at which text stands that is no memory, each with what is wrong."""


def fingerprint_of(memory: Claim) -> str:
    return escaping.fingerprint(memory.title) + escaping.fingerprint(memory.body)


def words_of(memory: Memory, *, private: bool) -> tuple[str, ...]:
    facts = {"pinned": memory.pinned, "done": memory.done}
    facts |= {"global": not memory.project, "private": private}
    hidden = [] if memory.state == "current" else [memory.state]
    return (memory.kind, *(word for word in facts if facts[word]), *hidden)


def is_hidden(words: tuple[str, ...]) -> bool:
    return "retracted" in words or "superseded" in words


def written(memory: Memory, *, private: bool = False) -> str:
    kind, *marks = words_of(memory, private=private)
    teammate = [] if memory.own else [f"({escaping.escape_title(shared_by(memory.teammate))})"]
    signature = " · ".join([kind, times.iso(memory.at)[:10], *marks, *teammate, memory.id])
    parts = (
        f"## {escaping.escape_title(memory.title)}",
        escaping.escape_body(memory.body, is_reserved=signed),
        f"*{signature}*",
    )
    return "\n\n".join(filter(None, parts))


def signed(line: str) -> PageSection | None:
    """Parse a signature line, or return None for any other. A new memory's has no ID."""
    if not (italic := _ITALIC.fullmatch(line)):
        return None
    words = _WORD.findall(re.sub(r"\(.*\)|\\", "", italic[1]).lower())
    id = words.pop() if words and ID.fullmatch(words[-1]) else ""
    date = next(filter(_DATE.fullmatch, words), "")
    words = [word for word in words if word != date and word != "-"]
    if not (id or (words and words[0] in MEMORY_KINDS and set(words) <= set(WORDS))):
        return None
    return PageSection(id=id, words=tuple(words), date=date)


def signed_ids(text: str) -> set[str]:
    found = (signed(line[0]) for line in re.finditer(".+", text) if "mem_" in line[0])
    return {one.id for one in found if one and one.id}


def is_wiki_page(text: str) -> bool:
    return bool(signed_ids(text)) or any(about in text for about in ABOUT.values())


def read(
    text: str, is_unedited: Callable[[PageSection, str], bool] = lambda section, title: False
) -> Content:
    """Parse a page. `is_unedited` judges a section, given the page's title if that stood above."""
    content = Content()
    for part in parts_of(text):
        if not (part.plain and (signature := signed(part.plain["last_line"]))):
            parse_into(content, part.text, part.start)
            continue
        section = _filled(signature, part.start + 1, part.plain["title"], part.plain["body"])
        if is_unedited(section, content.title):
            section = PageSection(line=section.line, id=section.id, is_unedited=True)
        content.sections.append(section)
    return content


def parse_into(content: Content, text: str, lines_before: int = 0) -> None:
    """Add to the content what a Markdown parser finds in a page, or in a part of one."""
    lines, first = text.split("\n"), lines_before + 1
    # Blanked, a signature ends the paragraph or list that someone has run it into.
    fenced = blocks(text) if "```" in text or "~~~" in text else []
    code = {n for one in fenced if one.kind == "code" for n in range(one.start, one.end)}
    marks = {n: mark for n, line in enumerate(lines) if n not in code and (mark := signed(line))}
    found = blocks("\n".join("***" if n in marks else line for n, line in enumerate(lines)))
    heading: MarkdownBlock | None = None

    def end_section(end: int, signature: PageSection) -> None:
        nonlocal heading
        if heading:
            body = "\n".join(lines[heading.end : end])
            content.sections.append(_filled(signature, first + heading.start, heading.text, body))
        heading = None

    parts: dict[int, MarkdownBlock | PageSection] = {block.start: block for block in found} | marks
    for number, part in sorted(parts.items()):
        if isinstance(part, PageSection):
            if not heading:
                content.strays.append(
                    (first + number, "a signature without a `##` heading above it")
                )
            end_section(number, part)
        elif _is_heading(part, lines) and (part.level <= 2 or not heading):
            end_section(number, PageSection())
            if part.level > 1:
                heading = part
            elif content.title:
                reason = "a second `#` title; a memory begins with `##`"
                content.strays.append((first + number, reason))
            else:
                content.title = escaping.unescape(part.text)
        elif not heading:
            _take_loose(part, first + number, content)
    end_section(len(lines), PageSection())


def is_single_page(text: str) -> bool:
    return "`mem_" in text and any(section.id for section in read_single_page(text).sections)


def read_single_page(text: str) -> Content:
    """Parse the file of `export --out FILE.md`: headings, each with an ID and then a quote."""
    content, kind = Content(), ""
    for number, line in enumerate(text.split("\n"), 1):
        last = content.sections[-1] if content.sections else None
        if line.startswith("### "):
            title = re.sub(r"\\([\\`*_\[\]<>#])", r"\1", line[4:].strip())
            content.sections.append(PageSection(line=number, title=title, words=(kind,)))
        elif line.startswith(("# ", "## ")):
            kind = line.lstrip("# ").strip().lower()
        elif last and not (last.id or last.body.strip()) and (facts := _PLAIN_ID.fullmatch(line)):
            date, *words = _WORD.findall(line)[1:] or [""]
            changes = {"id": facts[1], "date": date, "words": (*last.words, *words)}
            content.sections[-1] = msgspec.structs.replace(last, **changes)
        elif last and (line.startswith(">") or not last.id):
            said = re.sub(r"\\(<(?=[A-Za-z/!?])|!(?=\[))", r"\1", re.sub(r"^> ?", "", line))
            content.sections[-1] = msgspec.structs.replace(last, body=f"{last.body}{said}\n")
        elif line.strip():
            content.strays.append((number, "text outside a memory's `>` quote"))
    return content


def _filled(signature: PageSection, line: int, title: str, body: str) -> PageSection:
    title, body = escaping.unescape(title), escaping.unescape(body)
    return msgspec.structs.replace(signature, line=line, title=title, body=body)


def _is_heading(block: MarkdownBlock, lines: list[str]) -> bool:
    """Whether a block is a `#` heading. Text above a rule is seldom meant as a heading."""
    return block.kind == "heading" and lines[block.start].lstrip().startswith("#")


def _is_navigation(text: str) -> bool:
    found = _NAVIGATION.fullmatch(" ".join(text.split()))
    return found is not None and found["about"] in (None, *ABOUT.values())


def _take_loose(block: MarkdownBlock, line: int, content: Content) -> None:
    if block.kind == "item" and block.text:
        body = escaping.unescape(block.text)
        content.sections.append(PageSection(line=line, body=body, is_item=True))
    elif block.text and not (_is_navigation(block.text) and not content.sections):
        reason = "text outside any memory; put a `##` heading above it, or make it a list item"
        content.strays.append((line, reason))
