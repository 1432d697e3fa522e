"""How a memory looks from where recall is asked: what weighs on its rank, and what to warn of."""

import math
import os
import time
from collections.abc import Iterable
from functools import cached_property

import msgspec

from lorelog.config.settings import Settings
from lorelog.git.checkout import Checkout, checkout_of, part_of
from lorelog.policy.project_context import ProjectContext, context_of
from lorelog.recall import branches, feedback
from lorelog.recall.branches import BranchRef, Judge
from lorelog.recall.caveats import Caveats
from lorelog.recall.file_fingerprints import MOST_SKETCHES, Change, change_since
from projections import projects, relations
from projections.index import Index
from projections.memory_queries import Memory
from projections.projects import Project

STALE = 0.6
THIS_PART = 1.3
SIBLING = 0.85
ARCHIVED = 0.7


class RankingContext:
    """Serves one request. This one stands nowhere, so it sees only what the index says."""

    projects: tuple[str, ...] | None = None
    """Those whose memories are recalled here; None for all."""

    def factors(self, memory: Memory) -> dict[str, float]:
        """What its score is multiplied by, by name. Factors of 1 are left out."""
        factors = {
            "feedback": feedback.factor(memory),
            "archived": ARCHIVED if memory.archived else 1,
        }
        return {name: factor for name, factor in factors.items() if factor != 1}

    def caveats(self, memory: Memory) -> Caveats:
        return Caveats(disputed=feedback.is_disputed(memory), tentative=bool(memory.tentative))

    def multiplier(self, memory: Memory) -> float:
        return math.prod(self.factors(memory).values())

    def ranked(self, scored: Iterable[tuple[Memory, float]]) -> list[tuple[Memory, float]]:
        """Positive scores, multiplied and best first. Ties keep their order."""
        weighed = [(memory, score * self.multiplier(memory)) for memory, score in scored]
        return sorted(weighed, key=lambda pair: -pair[1])


NO_CONTEXT = RankingContext()


class ProjectRankingContext(RankingContext):
    """From a place in a project. It reads files, and starts no process unless `judge` does."""

    def __init__(
        self,
        index: Index,
        settings: Settings,
        context: ProjectContext | None,
        *,
        judge: Judge = branches.is_merged,
        patience: float = math.inf,
        past: bool = False,
    ) -> None:
        """After `patience` seconds spent on files, the rest are taken to be unchanged.

        Without a `context`, each memory is seen from the last checkout of its own project.
        For a question about the `past`, what has happened since does not weigh on ranks.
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
        return msgspec.structs.replace(
            super().caveats(memory),
            # The files that it knew are on its branch. Those here differ, and say nothing of it.
            stale_files={} if branch else self._changed_files(memory),
            branch=branch,
            unmerged=unmerged,
            sibling=sibling.name if sibling else "",
        )

    @cached_property
    def _part(self) -> str:
        context = self._context
        return (
            part_of(context.checkout, context.subdirectory) if context and context.checkout else ""
        )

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
        """Its branch unless that is known to be merged, and whether it is known not to be."""
        then = memory.circumstances
        is_about_code = not (memory.general or memory.kind == "preference")
        checkout = self._checkout_of(memory.project) if then.branch and is_about_code else None
        if checkout is None or not branches.elsewhere(checkout, then.branch):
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
    return [sibling for sibling in related if context_of(index, settings, sibling).mode != "off"]


def last_checkout(index: Index, project: Project) -> Checkout | None:
    """The folder in which the project was last seen, if it is still there."""
    for location in projects.locations(index, project.members):
        if os.path.isdir(location.path):
            checkout = checkout_of(location.path)
            if (checkout.root, checkout.fingerprint) == (location.path, location.fingerprint):
                return checkout
    return None
