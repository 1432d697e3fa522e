"""Adds the rules' findings to a batch, and hides the memories that a person has gone back on."""

from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace

from ledger.event import DEVICE, PERSONAL, Draft, is_team
from ledger.kinds import MemoryRetracted, MemorySaved
from lorelog.extract.contradicted_memories import contradicted, is_affirmed_after, reversed_by
from lorelog.extract.findings import Finding, Step
from lorelog.extract.persist import MemoryBatch
from lorelog.extract.rules.reversals import Reversal, reversals
from lorelog.memory import status
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from lorelog.text.similarity import Relation, relation
from projections.memory_queries import Memory

TAKEN_BACK = "taken back in a later prompt"
"""The reason given for a retraction. It syncs and outlives an erasure, so it quotes nobody."""


class Superseding:
    """Adds findings to one batch, and supersedes or retracts the memories that they contradict.

    Only committed memories are hidden, so that teams are told correctly.
    """

    def __init__(self, store: Store, batch: MemoryBatch, origin: str) -> None:
        self._store, self._batch, self._origin = store, batch, origin
        self._hidden: set[str] = set()

    def add_all(
        self,
        findings: Sequence[Finding],
        steps: Sequence[Step],
        fresh_from: int,
        context: ProjectContext,
    ) -> Step | None:
        """Add the findings and apply reversals. Returns the step that needs a commit, if any."""
        by_step: dict[bytes, list[Finding]] = {}
        for finding in findings:
            by_step.setdefault(finding.sources[-1].id, []).append(finding)
        for index, step in enumerate(steps[fresh_from:], fresh_from):
            found, remarks = by_step.get(step.id, []), reversals(step)
            if self._must_wait([one for one in found if _is_typed(one)], remarks):
                return step
            for finding in found:
                if _is_typed(finding):
                    self._add_claim(finding, context, contradicted(self._store, context, finding))
                else:
                    self._batch.add(finding, context, self._origin)
            for remark in remarks:
                olds = reversed_by(self._store, context, remark, steps[: index + 1])
                self._reverse(remark, step, context, olds, is_stated=bool(found))
        return None

    def _must_wait(self, claims: Sequence[Finding], remarks: Sequence[Reversal]) -> bool:
        if not (claims or remarks):
            return False
        pending = [memory for memory in self._batch.memories if memory.kind != "summary"]
        if self._hidden or (pending and any(r.undoes or not r.replacement for r in remarks)):
            return True
        claims = [*claims, *(remark.replacement for remark in remarks if remark.replacement)]
        pairs = product(claims, pending)
        return any(Relation.CONTRADICTS in (relation(a, b), relation(b, a)) for a, b in pairs)

    def _reverse(
        self,
        remark: Reversal,
        step: Step,
        context: ProjectContext,
        olds: Sequence[Memory],
        is_stated: bool,
    ) -> None:
        """Replace or retract the `olds`. A prompt that `is_stated` already gave the new memory."""
        olds = [old for old in olds if old.id not in self._hidden]
        if remark.replacement and olds and not is_stated:
            # The replacement counts as requested if a memory that it replaces was.
            inferred = all(old.inferred for old in olds)
            undoes_global = bool(remark.undoes and not olds[0].project)
            everywhere = remark.replacement.everywhere or undoes_global
            finding = replace(remark.replacement, inferred=inferred, everywhere=everywhere)
            if olds[0].scope == context.scope and olds[0].project and not everywhere:
                finding = _with_subject_of(olds[0], finding)
            self._add_claim(finding, context, olds)
            return
        for old in olds:
            is_reached = bool(old.project or remark.undoes)
            if is_reached and self._may_hide(old) and not is_affirmed_after(self._store, old, step):
                self._retract(old)

    def _add_claim(
        self, finding: Finding, context: ProjectContext, conflicts: Sequence[Memory]
    ) -> None:
        """Add a person's claim in place of older conflicting memories. A newer one hides it."""
        batch, step = self._batch, finding.sources[-1]
        reached = [old for old in conflicts if old.project or finding.everywhere]
        newer = [old for old in reached if is_affirmed_after(self._store, old, step)]
        olds = [old for old in reached if old not in newer and self._may_hide(old)]
        private = any(as_saved(self._store, old).private for old in conflicts)
        start = len(batch.drafts)
        ids = [old.id for old in olds]
        kept = batch.add(replace(finding, private=private), context, self._origin, ids)
        if kept and newer:
            self._hidden.add(kept.id)
            for draft in batch.drafts[start:]:
                if isinstance(draft.body, MemorySaved):
                    reason = "" if is_team(draft.scope) else TAKEN_BACK
                    retraction = MemoryRetracted(memory=kept.id, reason=reason)
                    batch.drafts.append(Draft(retraction, draft.scope))
        for old in olds:
            if not kept:
                self._retract(old)
            elif context.scope == DEVICE and old.scope != DEVICE:
                # Devices that hold the old one will never see its successor.
                batch.drafts.append(Draft(MemoryRetracted(memory=old.id), PERSONAL))
        self._hidden.update(ids)

    def _retract(self, old: Memory) -> None:
        retraction = MemoryRetracted(memory=old.id, reason=TAKEN_BACK)
        self._batch.drafts += status.hiding(self._store, old, retraction)
        self._hidden.add(old.id)

    def _may_hide(self, old: Memory) -> bool:
        """Whether the rules may hide the memory. They leave pinned, saved and imported ones."""
        if old.pinned or old.id in self._hidden:
            return False
        return bool(as_saved(self._store, old).sources)


def _with_subject_of(old: Memory, new: Finding) -> Finding:
    """Give a correction the old memory's fuller subject: "the staging box" for "staging"."""
    known, said = old.title.partition(" is "), new.title.partition(" is ")
    if not (known[1] and said[1] and said[0].lower() in known[0].lower()):
        return new
    title, body = (text.replace(said[0], known[0], 1) for text in (new.title, new.body))
    return replace(new, title=title, body=body)


def _is_typed(finding: Finding) -> bool:
    return finding.from_person and all(step.is_own_words for step in finding.sources)
