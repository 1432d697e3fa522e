"""Saves, corrects and moves memories. A change is a new memory that supersedes the old one."""

import os
from collections.abc import Iterator, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import MemoryRetracted, MemorySaved
from lorelog.git.checkout import head_of
from lorelog.memory import sharing, sightings
from lorelog.memory.file_snapshots import with_file_sketches
from lorelog.memory.sharing import SharingIntent
from lorelog.memory.status import flags_of, require_latest
from lorelog.memory.validation import (
    LONGEST_TITLE,
    first_marks,
    leaves_its_project,
    new_id,
    placed,
    validated,
)
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_with_id
from lorelog.recall.memory_search import as_saved, similar_memories
from lorelog.recall.pools import label_of, pool_named
from lorelog.recall.ranking_context import ProjectRankingContext, last_checkout
from lorelog.store import Store
from lorelog.text import retitling
from lorelog.text.jsonl import well_formed
from lorelog.text.similarity import Relation, keyword_overlap, relation
from projections.index import Index
from projections.match import GLOBAL
from projections.memory_queries import Memory, MemoryFilter


class SaveRequest(msgspec.Struct, frozen=True, kw_only=True):
    kind: str
    title: str
    body: str = ""
    everywhere: bool = False
    private: bool = False
    files: Sequence[str] = ()
    """The files that the memory is about: absolute, or relative to the current directory."""
    supersedes: Sequence[Memory] = ()
    origin: str = "person"
    pool: bytes | None = None


class SimilarMemory(msgspec.Struct, frozen=True):
    id: str
    title: str
    likeness: float


class SaveResult(msgspec.Struct, frozen=True):
    id: str
    supersedes: tuple[str, ...]
    near_duplicates: list[SimilarMemory]
    redacted: bool
    """A secret was taken out of the text."""
    pools: tuple[str, ...] = ()
    """The teams' pools that the memory is shared with."""
    held_for: tuple[str, ...] = ()
    """The pools that get the memory once it is approved."""
    left_out: tuple[str, ...] = ()
    """The sentences of the old body that said what the title has corrected."""

    def omissions(self) -> Iterator[str]:
        for sentence in self.left_out:
            yield f"Left out of the body, as it went with the old title: “{sentence}”"

    def sharing(self, index: Index) -> Iterator[str]:
        for pool in map(bytes.fromhex, self.pools):
            yield f"It is shared with {label_of(index, pool)}."
        for pool in map(bytes.fromhex, self.held_for):
            yield f"It goes to {label_of(index, pool)} once approved in `lorelog pool review`."


def destination(store: Store, name: str | None) -> tuple[bytes | None, bool]:
    """Resolve a pool's name to the team pool's ID, if any, and whether the memory is private."""
    if name is None or name.strip().lower() in ("private", "personal"):
        return None, name is not None
    return pool_named(store.index, name).pool, False


def save(store: Store, context: ProjectContext, request: SaveRequest) -> SaveResult:
    """Save a new memory in the project or globally. A correction of a global one is global."""
    everywhere = request.everywhere or any(not old.project for old in request.supersedes)
    by_person = request.origin == "person"
    if not (everywhere and by_person):
        (context if by_person else context.right_now()).require(gate.RECORD)
    branch, commit = head_of(context.checkout) if context.checkout else ("", "")
    memory = MemorySaved(
        id=new_id(),
        kind=request.kind,
        title=request.title,
        body=request.body,
        origin=request.origin,
        private=request.private,
        subdirectory=context.subdirectory,
        branch=branch,
        commit=commit,
        files=tuple(dict.fromkeys(_within_project(context, file) for file in request.files)),
    )
    target = None if everywhere else context
    memory = _with_sketches(store, memory, target)
    # What an agent learns in a local project stays on the device, even if it holds everywhere.
    scope = PERSONAL if everywhere and by_person else context.scope
    intent = SharingIntent("new", request.pool)
    return _commit(store, memory, target, scope, request.supersedes, intent)


def edit(
    store: Store,
    old: Memory,
    kind: str | None,
    title: str | None,
    body: str | None,
    *,
    private: bool = False,
) -> SaveResult:
    memory = msgspec.structs.replace(
        as_saved(store, old),
        id=new_id(),
        kind=old.kind if kind is None else kind,
        title=old.title if title is None else title,
        body=old.body if body is None else body,
        origin="person",
        inferred=False,
        stated=None,
        tentative=False,
        private=private,
    )
    context = context_with_id(store.index, store.settings, old.project)
    scope = DEVICE if context and context.scope == DEVICE else sharing.private_scope(old)
    if title is not None or body is not None:  # New text describes the files as they are now.
        memory = _with_sketches(store, memory, context)
    return _commit(store, memory, context, scope, [old], SharingIntent("edit"))


def confirm(store: Store, old: Memory, here: ProjectContext | None = None) -> str | None:
    """Say that a tentative or stale memory holds. Returns its ID, or None if it was neither.

    A stale one is saved again with new sketches, of the checkout `here` if that is its project's.
    """
    if here is None or old.project not in here.project.members:
        here = context_with_id(store.index, store.settings, old.project)
    is_stale = ProjectRankingContext(store.index, store.settings, here).caveats(old).stale_files
    if is_stale and old.state == "current" and not old.own:
        message = f"{old.id} is {old.teammate}'s, so it cannot be confirmed here."
        raise LorelogError("not_allowed", message, "A correction of yours can stand beside it.")
    was_tentative = sightings.confirm(store, old)
    if not (is_stale and here and old.state == "current"):
        return old.id if was_tentative else None
    same = msgspec.structs.replace(as_saved(store, old), id=new_id(), tentative=False)
    scope = DEVICE if here.scope == DEVICE else sharing.private_scope(old)
    renewed = _with_sketches(store, same, here)
    return _commit(store, renewed, here, scope, [old], SharingIntent("edit")).id


def move(store: Store, old: Memory, context: ProjectContext | None) -> SaveResult:
    """Move a memory to another project, or make it global if `context` is None."""
    if old.project in (context.project.members if context else (GLOBAL,)):
        raise LorelogError("unchanged", f"{old.id} is there already.", "Nothing was changed.")
    if not old.own:
        message = f"{old.id} is {old.teammate}'s, so it cannot be moved."
        raise LorelogError("not_allowed", message, "Save one of your own there.")
    if context:
        context.require(gate.RECORD)
    saved = as_saved(store, old)
    memory = placed(msgspec.structs.replace(saved, id=new_id(), tentative=False), None)
    scope = context.scope if context else PERSONAL
    return _commit(store, memory, context, scope, [old], SharingIntent("move"))


def _commit(
    store: Store,
    memory: MemorySaved,
    context: ProjectContext | None,
    scope: bytes,
    replaced: Sequence[Memory],
    intent: SharingIntent,
) -> SaveResult:
    left_out: tuple[str, ...] = ()
    for old in replaced:
        body, outdated = retitling.body_after(old, memory.title[:LONGEST_TITLE], memory.body)
        memory, left_out = msgspec.structs.replace(memory, body=body), left_out + outdated
    clean = msgspec.structs.replace(
        placed(validated(memory, store.redactor), context),
        supersedes=tuple(dict.fromkeys(old.id for old in replaced)),
        private=memory.private or any(old.own and as_saved(store, old).private for old in replaced),
    )
    with store.writing():
        for old in replaced:
            require_latest(store, old)
        visible = MemoryFilter(projects=context.visible if context else (GLOBAL,))
        alike = _near_duplicates(store, clean, visible)
        flags = {flag for old in replaced for flag in flags_of(store, old)}
        done = clean.kind == "todo" and "done" in flags
        route = sharing.route(store, Draft(clean, scope), intent)
        store.append(
            [
                *(context.unrecorded if context else ()),
                *route.drafts,
                *first_marks(clean.id, scope, sorted(flags if done else flags - {"done"})),
                *(sharing.marking_done(clean.id, route.pools, revision=1) if done else ()),
                # Devices that hold the old one but will never see this must hide it too.
                *(
                    Draft(MemoryRetracted(memory=old.id), PERSONAL)
                    for old in replaced
                    if scope == DEVICE and old.scope != DEVICE
                ),
            ]
        )
    marker = "[REDACTED"
    redacted = (clean.title + clean.body).count(marker) > (memory.title + memory.body).count(marker)
    sent, held = (tuple(pool.hex() for pool in pools) for pools in (route.pools, route.held_for))
    return SaveResult(clean.id, clean.supersedes, alike, redacted, sent, held, left_out)


def _with_sketches(
    store: Store, memory: MemorySaved, context: ProjectContext | None
) -> MemorySaved:
    checkout = context and (context.checkout or last_checkout(store.index, context.project))
    return with_file_sketches(memory, checkout.root, store.redactor) if checkout else memory


def _near_duplicates(store: Store, memory: MemorySaved, only: MemoryFilter) -> list[SimilarMemory]:
    found = [
        SimilarMemory(other.id, other.title, round(keyword_overlap(memory, other), 2))
        for other in similar_memories(store.index, memory, only)
        if other.id not in memory.supersedes and relation(memory, other) >= Relation.SIMILAR
    ]
    return sorted(found, key=lambda similar: -similar.likeness)[:5]


def _within_project(context: ProjectContext, file: str) -> str:
    file = well_formed(file).replace("\0", "")
    root = context.checkout.root if context.checkout else None
    relative = (
        os.path.relpath(os.path.realpath(file or "."), root) if root else os.path.normpath(file)
    )
    if leaves_its_project(relative):
        raise LorelogError(
            "invalid_memory",
            f"{file} is outside the project {context.project.name}.",
            "Name a file within it. Nothing was saved.",
        )
    return relative
