"""Adjusts a memory's rank, and finds its caveats, for the project and checkout that is asking."""

import math
import os
import time
from collections.abc import Iterable
from functools import cached_property

import msgspec

from lorelog.config.settings import Settings
from lorelog.git.checkout import Checkout, checkout_of, package_of
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_of
from lorelog.recall import branches, feedback
from lorelog.recall.branches import BranchRef, MergeCheck
from lorelog.recall.caveats import Caveats
from lorelog.recall.file_fingerprints import MOST_SKETCHES, Change, change_since
from projections import memory_queries, projects, relations
from projections.index import Index
from projections.memory_queries import Memory
from projections.projects import Project

STALE = 0.6
THIS_PART = 1.3
SIBLING = 0.85
ARCHIVED = 0.7


class RankingContext:
    """Adjusts ranks for one request by what the index holds, without looking at any checkout."""

    projects: tuple[str, ...] | None = None
    """The projects whose memories are recalled, or None for all."""

    def factors(self, memory: Memory) -> dict[str, float]:
        """Return the named multipliers of a memory's score, leaving out those that are 1."""
        factors = {
            "feedback": feedback.factor(memory),
            "archived": ARCHIVED if memory.archived else 1,
        }
        return {name: factor for name, factor in factors.items() if factor != 1}

    def caveats(self, memory: Memory) -> Caveats:
        return Caveats(disputed=feedback.is_disputed(memory), tentative=bool(memory.tentative))

    def ranked(self, scored: Iterable[tuple[Memory, float]]) -> list[tuple[Memory, float]]:
        """Multiply positive scores by their factors, and sort them best first, stably."""
        weighed = [(m, score * math.prod(self.factors(m).values())) for m, score in scored]
        return sorted(weighed, key=lambda pair: -pair[1])


NO_CONTEXT = RankingContext()


class ProjectRankingContext(RankingContext):
    """Also ranks by a checkout's files and branch. It starts no process unless `judge` does."""

    def __init__(
        self,
        index: Index,
        settings: Settings,
        context: ProjectContext | None,
        *,
        judge: MergeCheck = branches.is_merged,
        patience: float = math.inf,
        past: bool = False,
    ) -> None:
        """Check files for at most `patience` seconds, and take the rest to be unchanged.

        Without a `context`, each memory is seen from the last checkout of its own project. For a
        question about the `past`, what has happened since does not weigh on ranks.
        """
        self._index, self._context, self._judge = index, context, judge
        self._patience, self._past = patience, past
        self._checkouts: dict[str, Checkout | None] = {}
        self._changes: dict[int, dict[str, Change]] = {}
        related = siblings_of(index, settings, context.project) if context else []
        self._siblings = {member: sibling for sibling in related for member in sibling.members}
        self.projects = (*context.visible, *self._siblings) if context else None

    def factors(self, memory: Memory) -> dict[str, float]:
        factors = {} if self._past else super().factors(memory)
        if not self._past and self._changed_files(memory) and not self._branch_of(memory)[0]:
            factors["stale"] = STALE
        if memory.project in self._siblings:
            factors["related project"] = SIBLING
        elif self._is_of_this_part(memory):
            factors["this part"] = THIS_PART
        return factors

    def caveats(self, memory: Memory) -> Caveats:
        branch, unmerged = self._branch_of(memory)
        sibling = self._siblings.get(memory.project)
        later = memory_queries.corrections(self._index, memory)
        return msgspec.structs.replace(
            super().caveats(memory),
            # A memory from another branch describes that branch's files, and not these.
            stale_files={} if branch else self._changed_files(memory),
            branch=branch,
            unmerged=unmerged,
            sibling=sibling.name if sibling else "",
            correction=memory_queries.short_id(self._index, later[0].id) if later else "",
        )

    @cached_property
    def _part(self) -> str:
        here = self._context
        return package_of(here.checkout, here.subdirectory) if here and here.checkout else ""

    def _is_of_this_part(self, memory: Memory) -> bool:
        context = self._context
        if not (context and context.subdirectory and memory.project in context.project.members):
            return False
        then = memory.circumstances
        places = then.files or [sketch.path for sketch in then.sketches] or [then.subdirectory]
        part = f"{self._part}/"
        return any(f"{place}/".startswith(part) or part.startswith(f"{place}/") for place in places)

    def _changed_files(self, memory: Memory) -> dict[str, Change]:
        if memory.position not in self._changes:
            changes = self._changes[memory.position] = {}
            for sketch in memory.circumstances.sketches[:MOST_SKETCHES]:
                if self._patience > 0 and (checkout := self._checkout_of(memory.project)):
                    started = time.monotonic()
                    if change := change_since(checkout.root, sketch):
                        changes[sketch.path] = change
                    self._patience -= time.monotonic() - started
        return self._changes[memory.position]

    def _branch_of(self, memory: Memory) -> tuple[str, bool]:
        """Return a memory's other branch unless merged, and whether it is known to be unmerged."""
        then = memory.circumstances
        is_about_code = not (memory.general or memory.kind == "preference")
        checkout = self._checkout_of(memory.project) if then.branch and is_about_code else None
        if checkout is None or not branches.is_other_branch(checkout, then.branch):
            return "", False
        merged = self._judge(BranchRef(checkout, then.branch, then.commit))
        return "" if merged else then.branch, merged is False

    def _checkout_of(self, project_id: str) -> Checkout | None:
        if self._context and self._context.checkout and project_id in self._context.project.members:
            return self._context.checkout
        if project_id not in self._checkouts:
            project = projects.get(self._index, project_id)
            self._checkouts[project_id] = last_checkout(self._index, project) if project else None
        return self._checkouts[project_id]


def siblings_of(index: Index, settings: Settings, project: Project) -> list[Project]:
    """The related projects, less those that are switched off."""
    related = relations.related_to(index, project)
    return [each for each in related if not context_of(index, settings, each).denial(gate.RECALL)]


def last_checkout(index: Index, project: Project) -> Checkout | None:
    """Return the checkout in which the project was last seen, if it is still there."""
    for location in projects.locations(index, project.members):
        if os.path.isdir(location.path):
            checkout = checkout_of(location.path)
            if (checkout.root, checkout.fingerprint) == (location.path, location.fingerprint):
                return checkout
    return None
