"""Carries path rules, project folders and knowledge bases over to a new home directory."""

import os

import msgspec

from ledger.event import Draft
from ledger.kinds import ProjectCard, ProjectLocated
from lorelog.git.checkout import checkout_of
from lorelog.knowledge import bases
from lorelog.policy import rule_changes
from lorelog.policy.patterns import is_within
from lorelog.store import Store
from projections import projects


class Move(msgspec.Struct, frozen=True):
    old: str
    new: str

    def of(self, path: str) -> str | None:
        """The path in the new home. None if it is outside the old home, or already moved."""
        is_there = is_within(self.new, self.old) and is_within(path, self.new)
        if is_there or not is_within(path, self.old):
            return None
        return os.path.realpath(self.new + path.removeprefix(self.old))


class HomeMoveResult(msgspec.Struct, frozen=True):
    old_home: str
    rules: int
    folders: int
    bases: int


def move_home(store: Store, move: Move) -> HomeMoveResult:
    """Record the rules, folders and knowledge bases again under the new home directory.

    The old rules and folders stay, and what the ledger already says of a new path is kept.
    """
    with store.writing():
        rules = _repeat_rules(store, move)
        folders, roots = _folders(store, move), _roots(store, move)
        store.append([*folders, *roots])
    return HomeMoveResult(move.old, rules, len(folders), len(roots))


def rules_elsewhere(store: Store, home: str) -> list[str]:
    """The patterns of `off` and `local` path rules for missing folders outside this home."""
    return [
        rule.pattern
        for rule in projects.rules(store.index)
        if rule.subject == "path"
        and rule.mode != "normal"
        and not is_within(rule.pattern, home)
        and not os.path.isdir(os.path.dirname(rule.pattern.partition("*")[0]))
    ]


def _repeat_rules(store: Store, move: Move) -> int:
    count = 0
    for rule in projects.rules(store.index):
        pattern = move.of(rule.pattern) if rule.subject == "path" else None
        if pattern and not projects.rule_revision(store.index, "path", pattern):
            rule_changes.set_pattern_mode(store, "path", pattern, rule.mode)
            count += 1
    return count


def _folders(store: Store, move: Move) -> list[Draft]:
    members = [member for project in projects.every(store.index) for member in project.members]
    drafts = []
    for place in reversed(projects.locations(store.index, members)):
        if (path := move.of(place.path)) and not projects.last_seen(store.index, path, ""):
            here = checkout_of(path)
            located = ProjectLocated(
                project=ProjectCard(place.project, place.name, place.remote),
                path=path,
                fingerprint=here.fingerprint if here.main == path else "",
                linked=bool(place.linked),
            )
            drafts.append(Draft(located))
    return drafts


def _roots(store: Store, move: Move) -> list[Draft]:
    """Draft the knowledge bases' new roots. A base stays put while only its old root exists."""
    return [
        Draft(msgspec.structs.replace(base, root=root))
        for base in bases.every(store)
        if (root := move.of(base.root)) and (os.path.isdir(root) or not os.path.isdir(base.root))
    ]
