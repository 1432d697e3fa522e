"""Turns an imported entry into a memory."""

from typing import get_args

from msgspec.structs import replace

from ledger.event import DEVICE, Draft
from ledger.kinds import Flag, MemoryFiled, MemorySaved
from lorelog.capture.text_cleaning import clean
from lorelog.importers.entries import ImportEntry, headline
from lorelog.memory.validation import (
    LONGEST_TITLE,
    files_within,
    first_marks,
    imported_id,
    placed,
    validated,
)
from lorelog.memory.wiki_topics import topic_name
from lorelog.policy.project_context import ProjectContext
from lorelog.redaction.redactor import Redactor
from lorelog.text.jsonl import well_formed

LONGEST_BODY = 65_536


def memory_of(
    entry: ImportEntry, context: ProjectContext | None, source: str, redactor: Redactor
) -> MemorySaved:
    """Build an entry's memory. Redaction comes first, as cutting a title could hide a secret."""
    body = clean(well_formed(entry.body).strip(), redactor, LONGEST_BODY)
    if len(encoded := body.encode()) > LONGEST_BODY:
        body = encoded[: LONGEST_BODY - 3].decode(errors="ignore") + "…"
    title = clean(well_formed(entry.title).strip(), redactor, LONGEST_BODY)
    if len(title) > LONGEST_TITLE and not body:
        body = title[: LONGEST_BODY // 4]
    if not title or len(title) > LONGEST_TITLE:
        title = headline(title or body)
    name = well_formed(entry.name)  # Its folders stay out of a memory, which may be published.
    memory = MemorySaved(
        id="",
        kind=entry.kind,
        title=title,
        body="" if body == title else body,
        origin="import",
        inferred=entry.inferred,
        private=entry.private,
        source_id="" if entry.known_by_text else f"{source}:{name.rpartition('/')[2]}",
        agent=entry.agent,
        session=entry.session,
        files=files_within(context, entry.files, redactor),
    )
    memory = placed(validated(memory, redactor), context)
    project = context.project.id if context else ""
    if entry.known_by_text:
        id = imported_id(f"{project}\0{memory.title}\0{memory.body}")
    else:
        id = imported_id(f"{source}\0{name}")
    return replace(memory, id=entry.id or id)


def initial_changes(entry: ImportEntry, id: str, redactor: Redactor) -> list[Draft]:
    flags = (flag for flag in get_args(Flag) if flag != "done" or entry.kind == "todo")
    drafts = first_marks(id, DEVICE, [flag for flag in flags if flag in entry.flags])
    if topic := topic_name(entry.topic, redactor):
        drafts.append(Draft(MemoryFiled(memory=id, topic=topic, revision=1)))
    return drafts
