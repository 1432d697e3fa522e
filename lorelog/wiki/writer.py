"""Writes a wiki into a folder, without losing an edit or touching a file that is not its own."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from ledger.database import pages as batches
from ledger.errors import LorelogError
from ledger.files import write_atomically
from lorelog.memory.export_file import allowed_at, require_outside
from lorelog.memory.wiki_topics import Topics
from lorelog.policy.project_context import ProjectContext, context_with_id
from lorelog.store import Store
from lorelog.text.markdown import name_in, path_in
from lorelog.wiki import layout, manifest, pages, reader
from lorelog.wiki.edits import UNKNOWN, EditPlanner
from lorelog.wiki.escaping import fingerprint
from lorelog.wiki.layout import Entry, Layout
from lorelog.wiki.manifest import Manifest
from lorelog.wiki.pages import INDEX, TOPICS
from lorelog.wiki.reader import text_of
from projections import memory_queries, projects
from projections.match import GLOBAL
from projections.memory_queries import MemoryFilter, lacking

EVERY_PROJECT = "Every project"
SINGLE_PAGE = "memories.md"

_CHECKED_AT_ONCE = 2_000


class Written(msgspec.Struct):
    exported: int
    path: Path
    written: list[str] = []
    """The files that changed."""
    removed: list[str] = []
    dropped: int = 0
    """Memories that were on its pages and are not in this store: erased, or someone else's."""
    left_out: int = 0
    """Memories that do not belong in the repository that the wiki is in."""


class _Part(msgspec.Struct, frozen=True):
    root: Path
    context: ProjectContext | None
    layout: Layout | None
    """None for a wiki that is to be removed."""


def is_for_a_wiki(out: Path) -> bool:
    """Whether `--out` means a wiki. A folder that holds a single-page export keeps that form."""
    if out.is_dir():
        return manifest.is_wiki(out) or not (out / SINGLE_PAGE).exists()
    return not (out.suffix or out.exists())


def export(
    store: Store,
    context: ProjectContext | None,
    only: MemoryFilter,
    root: Path,
    *,
    force: bool,
    everything: bool = False,
) -> Written:
    """Write memories as a wiki. Without a `context`, each project gets a folder below `root`."""
    require_outside(store.paths, root)
    with store.writing():
        topics, head = Topics(store), store.ledger.head().position
    entries, left_out = list[Entry](), 0
    for batch in batches(memory_queries.each(store.index, only), _CHECKED_AT_ONCE):
        # Others may write meanwhile, and `topics` knows nothing of what they add.
        chosen = [m for m in batch if m.position <= head and m.state in only.states]
        allowed = chosen if everything else allowed_at(store, chosen, root)
        entries += (layout.entry_of(memory, topics) for memory in allowed)
        left_out += len(chosen) - len(allowed)
    pool = only.pool.hex() if only.pool else ""
    if context:
        name, record = context.project.name, Manifest(context.project.id, pool=pool)
        laid_out = layout.project_wiki(store.index, name, record, entries, topics)
        parts = [_Part(root, context, laid_out)]
    else:
        parts = list(_by_project(store, entries, topics, root, pool))
    reader.require_no_links(part.root for part in parts if part.root != root)
    earlier = [(part, manifest.load(part.root)) for part in parts]
    if not force:
        for part, before in earlier:
            _require_same_readers(part.root, before.pool, pool)
            _require_nothing_to_lose(store, part, before, topics)
    result = Written(len(entries), root, left_out=left_out)
    for part, before in earlier:
        result.dropped += len(unknown := lacking(store.index, before.memories))
        _drop_moving_memories(part, before, unknown)
        before.memories.clear()  # The new manifest can use the room.
        _write(part, before, result, force=force)
    return result


def context_for(store: Store, project_id: str | None) -> ProjectContext | None:
    return context_with_id(store.index, store.settings, project_id) if project_id else None


def _by_project(
    store: Store, entries: Iterable[Entry], topics: Topics, root: Path, pool: str
) -> Iterator[_Part]:
    """Lay out a wiki per project. One with no memories left, perhaps erased, loses its pages."""
    known = {id: project for project in projects.every(store.index) for id in project.members}
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        home = known[entry.project].id if entry.project else GLOBAL
        grouped.setdefault(home, []).append(entry)
    names = {id: known[id].name if id else EVERY_PROJECT for id in grouped}
    folders = layout.slugs(names)
    yield _Part(root, None, layout.list_of_projects({folders[id]: names[id] for id in names}))
    for id, own in grouped.items():
        laid_out = layout.project_wiki(store.index, names[id], Manifest(id, pool=pool), own, topics)
        yield _Part(path_in(root, folders[id]), context_for(store, id), laid_out)
    for folder in sorted(root.iterdir()) if manifest.is_wiki(root) else ():
        is_listed = f"]({quote(name_in(root, folder))}/{INDEX})" in text_of(root / INDEX)
        if name_in(root, folder) not in folders.values() and is_listed and manifest.is_wiki(folder):
            yield _Part(folder, context_for(store, manifest.load(folder).project), None)


def _require_same_readers(root: Path, before: str, pool: str) -> None:
    """Refuse to put other memories in a team's wiki, which is likely to be committed unread."""
    if before not in ("", pool):
        message = f"{root} holds a team's wiki, and would get memories that the team does not have."
        hint = f"Add --pool {before[:12]}, choose another folder, or add --force."
        raise LorelogError("exists", message, hint)


def _require_nothing_to_lose(store: Store, part: _Part, before: Manifest, topics: Topics) -> None:
    root, files = part.root, reader.files_of(part.root)
    if not files:
        return
    if not manifest.is_wiki(root):
        message = f"{files[0]} was not written by this wiki's export, and would be replaced."
        raise LorelogError("exists", message, "Choose an empty folder, or add --force.")
    here = part.context.project.members if part.context else (GLOBAL, None)
    # A project without a remote has another ID on each device, so its memories speak for it.
    is_adopted = before.project and not (
        context_for(store, before.project) or lacking(store.index, before.memories)
    )
    if part.layout and before.project not in here and not is_adopted:
        message = f"{root} holds the wiki of another project."
        raise LorelogError("exists", message, "Choose another folder, or add --force.")
    if all(before.pages.get(name_in(root, file)) == fingerprint(text_of(file)) for file in files):
        return
    wiki = reader.read_wiki(root, before, store.index)
    plan = EditPlanner(store, wiki, part.context, topics).plan()
    names = {str(file) for file in files}
    strays = [one for one in plan.unplaced if one.reason != UNKNOWN and one.path in names]
    if places := [(e.path, e.line) for e in plan.edits] or [(s.path, s.line) for s in strays]:
        path, line = places[0]
        raise LorelogError(
            "unsaved_edits",
            f"{path}{f', line {line},' if line else ''} has an edit that is not stored.",
            "Run `lorelog import markdown` on the wiki first, or add --force to discard edits.",
        )


def _write(part: _Part, before: Manifest, result: Written, *, force: bool) -> None:
    """Write a wiki's files, and delete its stale pages.

    The manifest goes last, so after a crash the new pages are not taken for a person's edits.
    """
    for file in reader.files_of(part.root):
        name = name_in(part.root, file)
        if part.layout and name in part.layout.pages:
            continue
        # A page that a person began is replaced by ours only once its memories are stored.
        if name in before.pages or (not force and pages.read(text_of(file)).sections):
            file.unlink()
            result.removed.append(name_in(result.path, file))
    for name, data in part.layout.files() if part.layout else ():
        file = path_in(part.root, name)
        if not (file.is_file() and file.read_bytes() == data):
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, data)
            result.written.append(name_in(result.path, file))
    if not part.layout:
        (part.root / manifest.NAME).unlink()
    for folder in (part.root / TOPICS, part.root):
        with suppress(OSError):
            folder.rmdir()


def _drop_moving_memories(part: _Part, before: Manifest, unknown: set[str]) -> None:
    """Remove from the manifest the memories that are about to change page.

    One that a crash leaves between two pages must not be taken for deleted.
    """
    page_of = part.layout.page_of if part.layout else {}
    kept = {
        id: note
        for id, note in before.memories.items()
        if id in unknown or (note.page in before.pages and page_of.get(id) == note.page)
    }
    if len(kept) < len(before.memories):
        remaining = msgspec.structs.replace(before, memories=kept)
        write_atomically(part.root / manifest.NAME, remaining.encoded())
