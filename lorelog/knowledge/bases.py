"""Adds, finds, renames and removes knowledge bases, and checks which folders may be one."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ledger.errors import LorelogError, blaming
from ledger.event import Draft
from ledger.kinds import KnowledgeDefined, KnowledgeRemoved
from lorelog.config.paths import Paths
from lorelog.git.ignore_patterns import require_patterns
from lorelog.knowledge import file_walk
from lorelog.policy import gate, permits
from lorelog.policy.permits import Permit
from lorelog.policy.project_context import ProjectContext, origin_of_visit
from lorelog.policy.snapshot import policy_of
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import knowledge_bases
from projections.match import GLOBAL
from projections.pools import LONGEST_NAME, is_name

Base = KnowledgeDefined

MOST_PATTERNS = 200
LONGEST_DESCRIPTION = 500

_NOT_FILES = ("/proc", "/sys", "/dev")


def every(store: Store) -> list[Base]:
    found = knowledge_bases.defined(store.index)
    return sorted(found, key=lambda base: (base.name.casefold(), base.id))


def kept_current(store: Store) -> list[Base]:
    """Return the bases to keep indexed, which are all but those of projects that are off."""
    return [base for base in every(store) if permits.allows(store, base.project, gate.RECORD)]


def is_restricted(store: Store, base: Base, folder: str) -> bool:
    """Whether a folder's own rules keep it from where the rest of the base would go."""
    if not policy_of(store.index, store.settings).holders:
        return False
    is_sent = store.settings.recall_search.is_remote and permits.allows(
        store, base.project, gate.EMBEDDER
    )
    origin = origin_of_visit(store.index, store.settings, os.path.normpath(folder))
    return bool(Permit(store, origin, gate.EMBEDDER if is_sent else gate.RECORD).denial())


def among(store: Store, projects: Sequence[str] | None, names: Sequence[str] = ()) -> list[Base]:
    """Return the bases of these projects, or of all for None; with `names`, only those named."""
    known = [base for base in every(store) if projects is None or base.project in projects]
    return list(dict.fromkeys(_named(known, name) for name in names)) if names else known


def add(
    store: Store,
    context: ProjectContext,
    name: str,
    folder: str,
    *,
    description: str = "",
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    max_file_bytes: int | None = None,
    everywhere: bool = False,
    by_agent: bool = False,
) -> Base:
    """Define a knowledge base. Adding the same one again changes nothing."""
    context.require(gate.RECORD)
    with blaming("folder"):
        root = _checked_root(store.paths, folder)
    if by_agent:
        _require_agent_may_add(store, context, root)
    if len(include) + len(exclude) > MOST_PATTERNS or len(description) > LONGEST_DESCRIPTION:
        limits = f"{MOST_PATTERNS} patterns, and {LONGEST_DESCRIPTION} characters of description"
        field = "description" if len(description) > LONGEST_DESCRIPTION else "include"
        message = f"A base has at most {limits}."
        raise LorelogError("too_large", message, "Nothing was added.", field=field)
    for field, patterns in (("include", include), ("exclude", exclude)):
        with blaming(field):
            require_patterns(patterns)
    base = Base(
        id=f"kb_{os.urandom(5).hex()}",
        project=GLOBAL if everywhere else context.project.id,
        name=_checked_name(name),
        root=root,
        description=store.redactor.redact(" ".join(well_formed(description).split())),
        include=tuple(include),
        exclude=tuple(exclude),
        max_file_bytes=max_file_bytes or store.settings.knowledge.max_file_bytes,
    )
    with store.writing():
        visible = among(store, None if everywhere else context.visible)
        if same := next((other for other in visible if replace(base, id=other.id) == other), None):
            return same
        _require_unused(visible, base.name)
        store.append([*(() if everywhere else context.unrecorded), Draft(base)])
    return base


def rename(store: Store, base: Base, name: str, projects: Sequence[str] | None) -> Base:
    with store.writing():
        visible = among(store, projects if base.project else None)
        renamed = replace(_named(visible, base.id), name=_checked_name(name))
        _require_unused([other for other in visible if other.id != base.id], renamed.name)
        store.append([Draft(renamed)])
    return renamed


def remove(store: Store, base: Base) -> None:
    """Remove a base and delete its index. The user's files are never touched."""
    store.append([Draft(KnowledgeRemoved(id=base.id))])
    prune(store)


def prune(store: Store) -> None:
    """Delete the indexes of bases that were removed, erased, or lost in a restore."""
    folders = list(store.paths.knowledge.glob("kb_*"))  # First, or one just added would go too.
    known = {base.id for base in every(store)} if folders else set()
    for folder in (folder for folder in folders if folder.name not in known):
        with suppress(OSError):  # Moved first, so that a build under way can add nothing to it.
            folder = folder.rename(folder.with_name(f"kb_gone_{os.urandom(4).hex()}"))
        shutil.rmtree(folder, ignore_errors=True)


def _named(known: Sequence[Base], name: str) -> Base:
    typed = " ".join(well_formed(name).split()).casefold()
    found = [base for base in known if typed in (base.id, base.name.casefold())]
    if len(found) > 1:
        some = " or ".join(base.id for base in found)
        raise LorelogError("ambiguous", f"`{typed}` could be {some}.", "Give the ID.")
    if not found:
        names = ", ".join(base.name for base in known)
        hint = f"There are: {names}." if names else "`lorelog knowledge add` makes one."
        raise LorelogError("not_found", f"There is no knowledge base `{typed[:80]}` here.", hint)
    return found[0]


def _checked_name(name: str) -> str:
    if not is_name(name := " ".join(name.split())):
        message = f"A name has 1 to {LONGEST_NAME} printable characters."
        raise LorelogError("invalid_name", message, "Try another.", field="name")
    return name


def _require_unused(visible: Sequence[Base], name: str) -> None:
    if any(other.name.casefold() == name.casefold() for other in visible):
        message = f"There is a knowledge base `{name}` already."
        hint = "Choose another name, or remove that one first."
        raise LorelogError("exists", message, hint, field="name")


def _checked_root(paths: Paths, folder: str) -> str:
    if not folder or "\0" in folder:
        raise LorelogError("not_found", "No folder was named.", "Give the path of one.")
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    shown = well_formed(str(root))
    if not os.path.isdir(root):
        cause = "is not a folder" if os.path.exists(root) else "does not exist"
        raise LorelogError("not_found", f"{shown} {cause}.", "Name a folder of text files.")
    if _holds_the_home(root):
        message = (
            f"{shown} is the home folder or holds it, and with it your keys and private files."
        )
        raise LorelogError("invalid_root", message, "Name a folder inside it.")
    is_ours = any(map(root.is_relative_to, (os.path.realpath(paths.data), *_NOT_FILES)))
    if is_ours or file_walk.NEVER_ENTERED.intersection(root.parts) or shown != str(root):
        raise LorelogError("invalid_root", f"{shown} is never indexed.", "Name another folder.")
    return str(root)


def _require_agent_may_add(store: Store, context: ProjectContext, root: str) -> None:
    allowed = [
        Path(os.path.realpath(os.path.expanduser(f))) for f in store.settings.knowledge.agent_roots
    ]
    if context.checkout and not _holds_the_home(project := Path(context.checkout.root)):
        allowed.append(project)
    if not any(map(Path(root).is_relative_to, allowed)):
        raise LorelogError(
            "not_allowed",
            f"{root} is outside the project, so an agent cannot add it.",
            "The user can add it, or list it in the setting `knowledge.agent_roots`.",
        )


def _holds_the_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder)
