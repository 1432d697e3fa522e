"""Reads all the privacy rules into one snapshot, which is kept until the index has new ones."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from weakref import WeakKeyDictionary, proxy

import msgspec

from ledger.kinds import BODIES, ProjectKnownAs, ProjectRuled
from lorelog.config.providers import kinds_barred_by
from lorelog.config.settings import Settings
from lorelog.policy import places
from lorelog.policy.places import Place
from projections import agent_pauses, extraction, projects
from projections.index import Index
from projections.projects import Project, ProjectRule

HAS_CHECKOUTS, HAS_NO_CHECKOUTS = "checkouts", "plain"
"""These stand among a holder's hashed names. The first outranks the second."""

_RULE_KINDS = [kind for kind, body in BODIES.items() if body.HANDLING.subject == "rule"]


class Holder(msgspec.Struct):
    """A project or a pattern that has had a restriction, with all its hashed names."""

    id: str
    label: str
    forbidden: frozenset[str]
    """The kinds of provider that it bars."""
    folders: set[str]
    remotes: set[str]
    names: set[str]
    """All of them, including `folders` and `remotes`."""
    stored: set[str] = set()
    """The names that would outlive the erasure of the project."""

    @property
    def may_have_checkouts(self) -> bool:
        return HAS_CHECKOUTS in self.names or HAS_NO_CHECKOUTS not in self.names

    def add(self, known: ProjectKnownAs) -> None:
        self.folders.update(known.folders)
        self.remotes.update(known.remotes)
        self.names.update(known.folders, known.remotes, known.names)
        self.stored.update(known.folders, known.remotes, known.names)


class Policy:
    """The modes with their history, the pauses, the barred providers, and the names they follow."""

    def __init__(self, index: Index, *, opt_in: bool) -> None:
        self._index: Index = proxy(index)
        self.opt_in = opt_in
        self.rules = projects.rules(index)
        self.pauses = projects.pauses(index)
        self.agent_pauses = agent_pauses.periods(index)
        self._changes = projects.rule_history(index)
        ids = {
            *(holder_id(rule) for _, rule in self._changes if rule.mode in ("off", "local")),
            *(pause.project for pause in self.pauses if pause.project),
            *extraction.forbidding_projects(index),
        }
        self.holders = {id: _holder(index, id) for id in sorted(ids)}
        for known in projects.hashed_names(index) if ids else ():
            if holder := self.holders.get(known.project):
                holder.add(known)
        self._parts: dict[str, list[Place]] = {}
        self.verdicts: dict[object, object] = {}
        """What `restrictions` has worked out from this snapshot."""

    def later_changes(self, at: int) -> int:
        """The number of changes to the rules that were made after this time."""
        return len(self._changes) - bisect_right(self._changes, at, key=itemgetter(0))

    def rules_before(self, changes: int) -> Sequence[ProjectRule]:
        """The rules that were in force before the latest `changes`."""
        if not changes:
            return self.rules
        latest = {(c.subject, c.pattern): c.mode for _, c in self._changes[:-changes]}
        return [ProjectRule(*key, mode) for key, mode in latest.items() if mode]

    def parts_of(self, id: str) -> list[Place]:
        """The places of the whole project with this ID. They are looked up once."""
        if id not in self._parts:
            project = projects.get(self._index, id) or Project(id, id, (), (id,))
            if self.holders or self.rules:
                self._parts[id] = places.parts_of(self._index, project, self.rules)
            else:
                folders = projects.locations(self._index, project.members)
                self._parts[id] = [Place(paths=tuple(folder.path for folder in folders))]
        return self._parts[id]


_latest: WeakKeyDictionary[Index, tuple[object, Policy]] = WeakKeyDictionary()


def policy_of(index: Index, settings: Settings) -> Policy:
    """The current policy. A rule holds here as soon as any process has committed it."""
    index.open()
    index.refresh_for(_RULE_KINDS)
    version = (index.revision, settings.capture.opt_in)
    if (latest := _latest.get(index)) is None or latest[0] != version:
        latest = _latest[index] = version, Policy(index, opt_in=settings.capture.opt_in)
    return latest[1]


def holder_id(rule: ProjectRule | ProjectRuled) -> str:
    if rule.subject == "project":
        return rule.pattern
    return projects.derived_id(f"{rule.subject} rule\0{rule.pattern}")


def _holder(index: Index, id: str) -> Holder:
    project = projects.get(index, id) or Project(id, id, (), (id,))
    forbidden = frozenset(kinds_barred_by(extraction.forbidden_in(index, project.members)))
    history = projects.history_of(index, project.members)
    paths = [*projects.other_names(index, project.members)[0], *(each.path for each in history)]
    folders = {places.folder_hash(each.fingerprint) for each in history if each.fingerprint}
    remotes = places.remote_hashes(project.remotes)
    names = {*project.members, *map(places.path_hash, paths), places.called_hash(project.name)}
    return Holder(id, project.name, forbidden, folders, remotes, names | folders | remotes)
