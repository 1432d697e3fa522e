"""Applies the edits found in a wiki to the memories, each as the matching command would."""

from typing import cast

from ledger.event import Draft
from ledger.kinds import Flag, Withheld
from lorelog.memory import saving, status
from lorelog.memory.wiki_topics import Topics
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.memory_search import find
from lorelog.store import Store
from lorelog.wiki.edits import Edit
from projections.memory_queries import Memory


def apply(store: Store, edit: Edit, context: ProjectContext, topics: Topics) -> str:
    """Apply one edit, and return the memory's present ID. After a crash, a repeat finishes it."""
    with store.writing():
        memory = edit.memory or _add(store, edit, context)
        if edit.retracted is False:
            status.restore(store, memory)
        if "corrected" in edit.actions:
            receipt = saving.edit(store, memory, edit.kind, edit.title, edit.body)
            memory = find(store.index, receipt.id)
        if edit.topic is not None:
            topics.file(memory, edit.topic)
        for mark, value in edit.marks.items():
            status.mark(store, memory, cast(Flag, mark), value)
        if edit.retracted:
            status.retract(store, memory, "deleted from the wiki")
        store.append([Draft(Withheld(), source=edit.key)])
    return memory.id


def _add(store: Store, edit: Edit, context: ProjectContext) -> Memory:
    request = saving.SaveRequest(
        kind=edit.kind or "",
        title=edit.title or "",
        body=edit.body or "",
        everywhere=edit.everywhere,
        private=edit.private,
    )
    return find(store.index, saving.save(store, context, request).id)
