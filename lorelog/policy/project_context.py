"""Resolves a directory, a session or a name to its project and its origin. It writes nothing."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import Mode, ProjectCard, ProjectSeen
from lorelog.config.settings import Settings
from lorelog.git import removed_worktrees
from lorelog.git.checkout import Checkout, possible_roots
from lorelog.policy import gate, hashed_names, patterns, places
from lorelog.policy.gate import Denial, Origin, Sink
from lorelog.policy.places import Place
from lorelog.policy.project_lookup import Clues, find_project
from lorelog.policy.restrictions import Restrictions
from lorelog.policy.snapshot import Policy, policy_of
from lorelog.text.jsonl import well_formed
from projections import projects, session_queries
from projections.index import Index
from projections.match import GLOBAL
from projections.projects import Project

_NO_CLUES = Clues()


class ProjectContext(msgspec.Struct, frozen=True):
    """A project, the place in it where something happens, and the rules at that moment."""

    project: Project
    policy: Policy
    origin: Origin
    checkout: Checkout | None = None
    """None if the project was chosen by name."""
    subdirectory: str = ""
    unrecorded: tuple[Draft, ...] = ()
    """Events about the folder that the ledger lacks, to be appended with the first write.

    Where the project is off, they hold only hashes.
    """
    former: tuple[str, ...] = ()
    """The IDs of the other projects that this folder has belonged to, latest first."""

    @property
    def card(self) -> ProjectCard:
        return ProjectCard(self.project.id, self.project.name, next(iter(self.project.remotes), ""))

    @property
    def restrictions(self) -> Restrictions:
        return gate.restrictions_on(self.policy, self.origin)

    @property
    def mode(self) -> Mode:
        """The mode, to show. `denial` says what it allows."""
        return gate.mode_of(self.policy, self.origin)

    @property
    def forbidden(self) -> set[str]:
        return gate.forbidden_by(self.policy, self.restrictions)

    @property
    def is_paused(self) -> bool:
        return gate.is_paused(self.policy, self.origin)

    @property
    def scope(self) -> bytes:
        return DEVICE if self.denial(gate.DEVICES) else PERSONAL

    @property
    def visible(self) -> tuple[str, ...]:
        """The projects whose memories apply here."""
        return (*self.project.members, GLOBAL)

    @property
    def new_names(self) -> list[Draft]:
        """The hashed names that its restrictions lack. They may be stored in any mode."""
        each = (hashed_names.new_names(self.policy, place) for place in self.origin.places)
        return [draft for drafts in each for draft in drafts]

    def denial(self, sink: Sink) -> Denial | None:
        return gate.decide(self.policy, self.origin, sink)

    def require(self, sink: Sink, consequence: str = "Nothing was saved") -> None:
        if why := self.denial(sink):
            raise why.error(consequence, self.project.name)

    def right_now(self, agent: str = "", session: str = "") -> "ProjectContext":
        """The context of something that is happening now, and so falls under any pause."""
        return replace(self, origin=gate.happening_now(self.origin, agent, session))


def context_at(
    index: Index, settings: Settings, directory: str | Path, clues: Clues = _NO_CLUES
) -> ProjectContext:
    """The context of a directory, which need not exist any more."""
    policy, given = policy_of(index, settings), os.path.abspath(str(directory).replace("\0", ""))
    real = os.path.realpath(given)
    project, checkout, located, is_unplaced, is_guess = find_project(index, settings, real, clues)
    task_folder = removed_worktrees.task_folder_of(real) or ()
    paths = [checkout.main, checkout.root, *task_folder]
    history = projects.history_at(index, [*map(well_formed, paths)], checkout.fingerprint)
    seen = projects.other_names(index, project.members)
    remotes = [clues.remote, *(() if os.path.isdir(real) else seen[1])]
    place = places.place_at(
        real, checkout, project, policy.rules, history, [given], remotes, is_unplaced=is_unplaced
    )
    if is_guess and task_folder:
        place = replace(place, hashed=place.hashed | {places.called_hash(task_folder[1])})
    context = ProjectContext(
        project,
        policy,
        Origin(places=(place,)),
        checkout,
        well_formed(real[len(checkout.root) :].strip("/")),
        tuple(hashed_names.new_names(policy, place)),
        tuple({e.project: None for e in reversed(history) if e.project not in project.members}),
    )
    if context.denial(gate.RECORD):
        return context
    names = _other_names(context, place, *seen)
    return replace(context, unrecorded=(*located, *names, *context.unrecorded))


def context_of_session(
    index: Index, settings: Settings, start: str, cwd: str, clues: Clues = _NO_CLUES
) -> ProjectContext:
    """The context of a session that began in `start` and is now in `cwd`. Both places' rules hold.

    Its work belongs to the project that it is in, with two exceptions. A plain folder such as /tmp
    is no project. And work stays with the project that keeps it from more sinks.
    """
    is_inside = patterns.is_within(cwd, start)
    if start in ("", cwd) or not os.path.isdir(start):
        first = context_at(index, settings, start or cwd, clues)
    else:  # The branch may be that of the folder which it has moved to.
        first = context_at(index, settings, start, clues._replace(branch=""))
    if start in ("", cwd) or (is_inside and not os.path.isdir(start)):
        here = first
    else:
        here = context_at(index, settings, cwd, Clues(branch=clues.branch if is_inside else ""))
    is_plain = here.checkout is not None and here.checkout.loose
    if is_plain and here is not first:
        visited = replace(here.origin.places[0], needs_opt_in=False)
        here = replace(here, origin=Origin(places=(visited,)))
    chosen = here
    if _restricts_more(first, here) or (is_plain and not _restricts_more(here, first)):
        below = cwd.removeprefix(f"{start}/")
        inside = "" if below == cwd else f"{first.subdirectory}/{below}".strip("/")
        chosen = replace(first, subdirectory=first.subdirectory if start in ("", cwd) else inside)
    origin = Origin(places=tuple(dict.fromkeys((*first.origin.places, *here.origin.places))))
    return replace(chosen, origin=origin)


def origin_of_visit(index: Index, settings: Settings, path: str) -> Origin:
    """The origin of a file or folder that is read from elsewhere. Only a sure rule covers it."""
    folder = next((each for each in possible_roots(path) if os.path.isdir(each)), "/")
    (place,) = context_at(index, settings, folder).origin.places
    other_paths = (*place.other_paths, well_formed(path))
    return Origin(places=(replace(place, other_paths=other_paths, doubt="", needs_opt_in=False),))


def context_of(index: Index, settings: Settings, project: Project) -> ProjectContext:
    """The context of a whole project, apart from any directory."""
    return ProjectContext(project, policy_of(index, settings), Origin(projects=(project.id,)))


def context_of_card(
    index: Index, settings: Settings, project: Project, key: str = ""
) -> ProjectContext:
    """The context of a project that an import names. With a `key`, it was made up for that."""
    context = context_of(index, settings, project)
    if not key and projects.get(index, project.id):
        return context
    place = places.without_folder(project, key)
    return replace(context, origin=Origin(places=(place,)))


def context_with_id(index: Index, settings: Settings, id: str) -> ProjectContext | None:
    """The context of the project with this ID, or None if the ID is global or unknown."""
    project = projects.get(index, id)
    return context_of(index, settings, project) if project else None


def context_of_stored(
    index: Index, context: ProjectContext, agent: str, session: str
) -> ProjectContext:
    """Add to a project's context the rules of the project that a stored session began in."""
    parts = session_queries.starting_with(index, session) if context.policy.holders else ()
    first = [part.project for part in parts if (part.agent, part.id) == (agent, session)][:1]
    return replace(context, origin=replace(context.origin, projects=(context.project.id, *first)))


def origin_of_query(
    index: Index, settings: Settings, ids: Sequence[str] | None, directory: str | None
) -> Origin:
    """The origin of a query about some projects. It may tell of the place where it is typed too."""
    here: tuple[Place, ...] = ()
    with suppress(FileNotFoundError):
        here = context_at(index, settings, directory).origin.places if directory else ()
    own = {GLOBAL, *(id for place in here for id in place.members)}
    known = [id for id in ids or () if projects.get(index, id)]
    is_of_an_unknown_one = not own.union(known).issuperset(ids or ())
    return Origin(places=(*here, *[places.ANYWHERE] * is_of_an_unknown_one), projects=(*known,))


def context_chosen(
    index: Index, settings: Settings, project: str | None, directory: str | None = None
) -> ProjectContext:
    """The project that an option names, or else that of a directory, by default the current one."""
    if project is not None:
        return context_named(index, settings, project)
    try:
        return context_at(index, settings, directory or os.getcwd())
    except FileNotFoundError:
        message = "The current directory no longer exists."
        raise LorelogError("not_found", message, "Change to one that does.") from None


def context_named(index: Index, settings: Settings, name: str) -> ProjectContext:
    """The context of the project that an ID, an ID's prefix, a name, a remote or a folder gives."""
    known = projects.every(index)
    for matches in (
        [p for p in known if any(id.startswith(name) for id in p.members) and name[:4] == "prj_"],
        [p for p in known if name.lower() in (p.name.lower(), *p.remotes)],
        # Of a project that was off from the start, or was erased, only the ID is left.
        [Project(id, id, (), (id,)) for id in policy_of(index, settings).holders if id == name],
    ):
        if len(matches) == 1:
            return context_of(index, settings, matches[0])
        if matches:
            raise LorelogError(
                "ambiguous",
                f"`{name}` could be {' or '.join(project.id for project in matches[:5])}.",
                "Use an ID from `lorelog project list`.",
            )
    if os.path.isdir(directory := os.path.expanduser(name)):
        return context_at(index, settings, directory)
    raise LorelogError("not_found", f"There is no project `{name}`.", "See `lorelog project list`.")


def _restricts_more(one: ProjectContext, other: ProjectContext) -> bool:
    """Whether one context is kept on the device and the other not, or else bars more providers."""
    if one.scope != other.scope:
        return one.scope == DEVICE
    return one.forbidden > other.forbidden


def _other_names(
    context: ProjectContext, place: Place, paths: set[str], remotes: set[str]
) -> list[Draft]:
    """Draft the names that the project's location does not give, and that are not recorded yet."""
    assert context.checkout
    root, main = map(well_formed, (context.checkout.root, context.checkout.main))
    rule = context.restrictions.rule
    is_by_its_path = rule and rule.subject == "path" and not patterns.covers(rule, main)
    folders = {root, *(place.paths if is_by_its_path and context.scope == DEVICE else ())}
    seen = ProjectSeen(
        project=context.project.id,
        paths=tuple(sorted(folders - {main} - paths)),
        remotes=tuple(
            sorted({*place.remotes, *place.other_remotes} - {*context.project.remotes} - remotes)
        ),
    )
    return [Draft(seen)] if seen.paths or seen.remotes else []
