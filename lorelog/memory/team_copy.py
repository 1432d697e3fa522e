"""Makes the copy of a memory that a team gets, from a list of allowed fields."""

import os
import re
from collections.abc import Iterable

from msgspec.structs import replace

from ledger.kinds import FileSketch, MemorySaved
from lorelog.git.checkout import is_tracked
from lorelog.recall.memory_search import as_saved
from lorelog.recall.ranking_context import last_checkout
from lorelog.redaction.redactor import Redactor
from lorelog.store import Store
from lorelog.text.similarity import TASK
from projections import memory_queries, projects
from projections.projects import Project


def copy_for(store: Store, memory: MemorySaved, pool: bytes, at: int) -> MemorySaved:
    """Copy a memory of this time for a team. A new field stays private until it is listed here."""
    project = projects.get(store.index, memory.project.id) if memory.project else None
    paths = _local_paths(store, project)
    copy = MemorySaved(
        id=memory.id,
        kind=memory.kind,
        title=_portable(memory.title, paths),
        body=_portable(without_prompt(memory), paths),
        project=memory.project,
        supersedes=tuple(versions_in_pool(store, memory.supersedes, pool)),
        origin=memory.origin,
        inferred=memory.inferred,
        general=memory.general,
        subdirectory=memory.subdirectory,
        branch=memory.branch,
        commit=memory.commit,
        files=memory.files,
        sketches=_of_tracked_files(store, memory, project),
    )
    return redacted(copy, store.redactor_at(at))


def redacted(copy: MemorySaved, redactor: Redactor) -> MemorySaved:
    texts = {
        field: redactor.redact(getattr(copy, field))
        for field in ("title", "body", "subdirectory", "branch")
    }
    sketches = tuple(one for one in copy.sketches if redactor.redact(one.path) == one.path)
    return replace(copy, files=tuple(map(redactor.redact, copy.files)), sketches=sketches, **texts)


def versions_in_pool(
    store: Store, ids: Iterable[str], pool: bytes, *, past_moves: bool = False
) -> list[str]:
    """The IDs of these memories, or of their nearest earlier versions, that the pool holds.

    What was shared from one project says nothing of the next, so a move ends the search.
    """
    found, waiting, seen = [], list(ids), set[str]()
    while waiting:
        if (id := waiting.pop(0)) in seen or not (memory := memory_queries.get(store.index, id)):
            continue
        seen.add(id)
        if pool in memory.pools:
            found.append(id)
        elif memory.own:
            here = projects.members_of(store.index, memory.project)
            earlier = (
                memory_queries.get(store.index, id) for id in as_saved(store, memory).supersedes
            )
            waiting += [old.id for old in earlier if old and (past_moves or old.project in here)]
    return found


def _of_tracked_files(
    store: Store, memory: MemorySaved, project: Project | None
) -> tuple[FileSketch, ...]:
    """The sketches of files that Git tracks. A sketch could give away a private file's text."""
    checkout = last_checkout(store.index, project) if project and memory.sketches else None
    return tuple(one for one in memory.sketches if checkout and is_tracked(checkout, one.path))


def without_prompt(memory: MemorySaved) -> str:
    """The memory's body without the words from the prompt that the rules of 0.1.0 appended.

    An edit, a merge or an export carries those along, and an export keeps only the session's ID.
    """
    was_distilled = memory.sources or (memory.session and not memory.source_id)
    is_a_request = memory.origin == "rules" and not memory.inferred
    return memory.body.partition(TASK)[0] if was_distilled and not is_a_request else memory.body


def _local_paths(store: Store, project: Project | None) -> dict[str, str]:
    """Map the project's folders to `.` and the home folder to `~`, longest path first."""
    folders = projects.locations(store.index, project.members) if project else []
    paths = {folder.path: "." for folder in folders} | {os.path.expanduser("~"): "~"}
    return {path: paths[path] for path in sorted(paths, key=len, reverse=True) if len(path) > 1}


def _portable(text: str, paths: dict[str, str]) -> str:
    for path, stand_in in paths.items():
        if path in text:
            text = re.sub(rf"(?<![\w.~-]){re.escape(path)}(?![\w-]|\.\w)", stand_in, text)
    return text


def facts_of(copy: MemorySaved) -> dict[str, str]:
    """The labelled fields that a team gets beside the title and body, for a person to approve."""
    project = copy.project and " ".join(filter(None, (copy.project.name, copy.project.remote)))
    facts = {
        "project": project or "every project",
        "folder": copy.subdirectory,
        "branch": copy.branch,
        "commit": copy.commit[:12],
        "files": ", ".join(copy.files),
        "corrects": ", ".join(copy.supersedes),
        "written by": copy.origin,
    }
    return {name: value for name, value in facts.items() if value}
