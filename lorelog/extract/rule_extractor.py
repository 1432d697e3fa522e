"""Distils captures by the built-in rules, and commits memories with the record of their turns."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

from ledger.errors import StorageError
from ledger.event import Draft
from ledger.kinds import (
    Distilled,
    Followed,
    Notice,
    Prompt,
    Reply,
    SessionImported,
    SessionServed,
    ToolUse,
)
from lorelog import tracing
from lorelog.extract.filter.filtering import filter_steps
from lorelog.extract.findings import Finding, Step, steps_at
from lorelog.extract.habits import ReadPrompts, add_habits
from lorelog.extract.persist import MemoryBatch
from lorelog.extract.recurrence import Recurrence
from lorelog.extract.recurring_failures import add_failures
from lorelog.extract.rules.agent_statements import last_diagnosis
from lorelog.extract.rules.session_findings import distil
from lorelog.extract.rules.summary import summary
from lorelog.extract.superseding import Superseding
from lorelog.llm.routing import Router
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_of_stored, context_with_id
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store, failure_log
from projections import memory_queries, session_queries
from projections.memory_queries import MemoryFilter
from projections.session_queries import Session

PROVIDER = "rules"

_HARMLESS = [
    body.KIND for body in (Prompt, Reply, Notice, ToolUse, Followed, SessionImported, SessionServed)
]
_WINDOW = 1_500
_CONTEXT = 200
_OPENING, _ENDING = 50, 300
_STEPS_IN_A_COMMIT = 4_000
_MOST_SUMMARIES = 100


def distil_sessions(store: Store, keys: Iterable[int], *, finished: bool) -> int:
    """Distil sessions by the rules, and return how many memories were made.

    A `finished` session is summarised too. If it goes on after all, its next summary supersedes
    this one.
    """
    if store.settings.provider.kind == "none":
        return 0
    sessions = filter(None, (session_queries.get(store.index, key) for key in keys))
    waiting = [session.key for session in sorted(sessions, key=lambda session: -session.started)]
    if not waiting:
        store.index.refresh_beside_writers()
        return 0
    with tracing.span("job.distil", sessions=len(waiting), finished=finished) as span:
        made = _distil_in_turn(store, waiting, finished)
        span.note(memories=made)
    return made


def _distil_in_turn(store: Store, waiting: list[int], finished: bool) -> int:
    made, read = 0, ReadPrompts()
    while waiting:
        # Other writers need not wait for the rules to run. If one of them changed anything that
        # the findings depend on, which is rare, the work is done again with them kept out.
        basis = store.index.refresh_beside_writers()
        batch, rest = _next_batch(store, waiting, finished, read)
        with store.ledger.lock:
            if not store.ledger.gained_only(_HARMLESS, since=basis):
                store.index.refresh()
                batch, rest = _next_batch(store, waiting, finished, ReadPrompts())
            if batch.drafts:
                store.ledger.append(batch.drafts)
        waiting, made = rest, made + len(batch.memories)
    store.index.refresh_beside_writers()
    return made


def _next_batch(
    store: Store, waiting: list[int], finished: bool, read: ReadPrompts
) -> tuple["_Batch", list[int]]:
    """Distil one commit's worth from the end of `waiting`. Returns it, and the sessions left."""
    batch, rest = _Batch(store, read), list(waiting)
    # A session's next window needs this one's note to be committed.
    while rest and not batch.is_full and batch.try_window(rest[-1], finished):
        rest.pop()
    return batch, rest


class _Batch(MemoryBatch):
    def __init__(self, store: Store, read: ReadPrompts) -> None:
        super().__init__(store)
        self._read = read
        self._steps: dict[int, Step] = {}
        self._context_of = cache(partial(context_with_id, store.index, store.settings))
        self._recurrences: dict[str, Recurrence] = {}
        self._router = Router(store)
        self._superseding = Superseding(store, self, PROVIDER)

    @property
    def is_full(self) -> bool:
        """Whether to commit now. That is so after any note, which the next session must find."""
        has_notes = any(memory.kind != "summary" for memory in self.memories)
        is_large = len(self._steps) >= _STEPS_IN_A_COMMIT or len(self.memories) >= _MOST_SUMMARIES
        return has_notes or is_large

    def try_window(self, key: int, finished: bool) -> bool:
        """Distil a session's next window, and return whether to move on. A crash skips it."""
        drafts, memories = len(self.drafts), len(self.memories)
        try:
            return self._take_window(key, finished)
        except StorageError:
            raise
        except Exception as error:  # noqa: BLE001 - other sessions go on
            del self.drafts[drafts:], self.memories[memories:]
            failure_log.set_aside(self._store.state, "distilling a session", error)
            return True

    def _take_window(self, key: int, finished: bool) -> bool:
        """Distil the next stretch of a session. Returns whether that reached its end."""
        index = self._store.index
        session = session_queries.get(index, key)
        context = self._context_of(session.project) if session else None
        if session is None or context is None:
            return True
        context = context_of_stored(index, context, session.agent, session.id)
        if context.denial(gate.RECORD):
            return True
        if self._router.is_undecided(session) and not finished:
            return True  # A model would never get the opening that the rules had read.
        provider = self._router.provider_of(session)
        if provider.kind != PROVIDER and not context.denial(gate.to_model(provider)):
            return True
        progress = session_queries.progress(index, key)
        fresh = session_queries.captures_after(index, key, progress.distilled, _WINDOW)
        at_end = len(fresh) < _WINDOW
        due_a_summary = finished and at_end and session.last_position > progress.summarised
        earlier = session_queries.captures_up_to(index, key, progress.distilled, _CONTEXT)
        findings = []
        if fresh:
            before = self._load(earlier)
            steps = before + self._load(fresh)
            findings = distil(steps, len(before))
            if stop := self._learn(findings, steps, len(before), context):
                end = next(at for at, step in self._steps.items() if step.id == stop.id)
                fresh, at_end, due_a_summary = fresh[: fresh.index(end)], False, False
        summary_id = ""
        if due_a_summary:
            whole = None if earlier else findings
            summary_id = self._conclude(session, context, progress.summary, whole)
        if fresh or due_a_summary:
            note = Distilled(
                agent=session.agent,
                session=session.id,
                project=session.project,
                provider=PROVIDER,
                through=fresh[-1] if fresh else progress.distilled,
                summarised=due_a_summary,
                summary=summary_id,
            )
            self.drafts.append(Draft(note))
        return at_end

    def _learn(
        self, findings: list[Finding], steps: list[Step], fresh_from: int, context: ProjectContext
    ) -> Step | None:
        """Add findings, fixes and habits. Returns the step that needs a commit first, if any."""
        stop = self._superseding.add_all(findings, steps, fresh_from, context)
        steps = steps[: steps.index(stop)] if stop else steps
        recurrence = self._recurrences.setdefault(
            context.project.id, Recurrence(self._store, self, context)
        )
        add_failures(recurrence, steps, fresh_from)
        add_habits(recurrence, steps, fresh_from, findings, self._read)
        return stop

    def _conclude(
        self,
        session: Session,
        context: ProjectContext,
        earlier_id: str,
        findings: Sequence[Finding] | None,
    ) -> str:
        """Add the session's last diagnosis and its summary, and return the summary's ID.

        `findings` are those of the whole session, if they are at hand.
        """
        index = self._store.index
        positions = {
            *session_queries.captures_after(index, session.key, 0, _OPENING),
            *session_queries.captures_up_to(index, session.key, session.last_position, _ENDING),
        }
        steps = self._load(sorted(positions))
        findings = [*(distil(steps, 0) if findings is None else findings)]
        if diagnosis := last_diagnosis(steps):
            self._add_diagnosis(diagnosis, context)
            findings.append(diagnosis)
        finding = summary(steps, findings) if self.may_summarise(earlier_id) else None
        return self.add_summary(finding, context, PROVIDER, earlier_id) if finding else ""

    def _add_diagnosis(self, diagnosis: Finding, context: ProjectContext) -> None:
        """Add a session's diagnosis in place of the one saved when the session last paused."""
        session = diagnosis.sources[-1].capture.session
        only = MemoryFilter(
            projects=context.project.members, kinds=("lesson",), session=session, trusted=()
        )
        ours = memory_queries.newest(self._store.index, only, -1)
        guesses = (m for m in ours if m.origin == PROVIDER and m.inferred and not m.pinned)
        earlier = [m.id for m in guesses if len(as_saved(self._store, m).sources) == 1]
        self.add(diagnosis, context, PROVIDER, earlier)

    def _load(self, positions: Sequence[int]) -> list[Step]:
        steps = self._steps
        steps.update(steps_at(self._store.ledger, [at for at in positions if at not in steps]))
        return filter_steps(self._store, [steps[at] for at in positions if at in steps]).steps
