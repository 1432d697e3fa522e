"""Has the rules distil each capture once: memories and a note of what they cover are one commit."""

from collections.abc import Iterable, Sequence

from ledger.errors import StorageError
from ledger.event import Draft
from ledger.kinds import (
    Capture,
    Distilled,
    Followed,
    Notice,
    Prompt,
    Reply,
    SessionImported,
    ToolUse,
)
from lorelog import faults, tracing
from lorelog.capture.sites import Site, site_of
from lorelog.extract.filter.sifting import sift
from lorelog.extract.findings import Finding, Step
from lorelog.extract.harvest import Harvest
from lorelog.extract.providers.choice import distiller_of
from lorelog.extract.rules.distil import distil, summarise
from lorelog.store import Store
from projections import projects, session_queries
from projections.session_queries import Session

PROVIDER = "rules"
QUIET_SECONDS = 600
"""A session that has been silent this long counts as ended, since not every agent says goodbye."""

_HARMLESS = [body.KIND for body in (Prompt, Reply, Notice, ToolUse, Followed, SessionImported)]
_WINDOW = 1_500
_CONTEXT = 200
_OPENING, _ENDING = 50, 300
_STEPS_IN_A_COMMIT = 4_000
_MEMORIES_IN_A_COMMIT = 100


def distil_sessions(store: Store, keys: Iterable[int], *, finished: bool) -> int:
    """Returns how many memories were made. A `finished` session is summarised too.

    If it goes on after all, its next summary supersedes this one.
    """
    if store.settings.provider.kind == "none":
        return 0
    sessions = filter(None, (session_queries.get(store.index, key) for key in keys))
    waiting = [session.key for session in sorted(sessions, key=lambda session: -session.started)]
    if not waiting:
        store.index.trail()
        return 0
    with tracing.span("job.distil", sessions=len(waiting), finished=finished) as span:
        made = _distil_in_turn(store, waiting, finished)
        span.note(memories=made)
    return made


def _distil_in_turn(store: Store, waiting: list[int], finished: bool) -> int:
    made = 0
    while waiting:
        # Other writers need not wait for the rules to run. If one of them changed anything that
        # the findings depend on, which is rare, the work is done again with them kept out.
        basis = store.index.trail()
        batch, rest = _next_batch(store, waiting, finished)
        with store.ledger.lock:
            if not store.ledger.gained_only(_HARMLESS, since=basis):
                store.index.refresh()
                batch, rest = _next_batch(store, waiting, finished)
            if batch.drafts:
                store.ledger.append(batch.drafts)
        waiting, made = rest, made + len(batch.memories)
    store.index.trail()
    return made


def _next_batch(store: Store, waiting: list[int], finished: bool) -> tuple["_Batch", list[int]]:
    """One commit's worth from the end of `waiting`, and the sessions that then still wait."""
    batch, rest = _Batch(store), list(waiting)
    # A session's next window needs this one's note to be committed.
    while rest and not batch.is_full and batch.try_window(rest[-1], finished):
        rest.pop()
    return batch, rest


class _Batch(Harvest):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._steps: dict[int, Step] = {}
        self._sites: dict[str, Site | None] = {}

    @property
    def is_full(self) -> bool:
        return len(self._steps) >= _STEPS_IN_A_COMMIT or len(self.memories) >= _MEMORIES_IN_A_COMMIT

    def try_window(self, key: int, finished: bool) -> bool:
        """Returns whether the session is dealt with. One that breaks a rule is left waiting."""
        drafts, memories = len(self.drafts), len(self.memories)
        try:
            return self._take_window(key, finished)
        except StorageError:
            raise
        except Exception as error:  # noqa: BLE001 - other sessions go on
            del self.drafts[drafts:], self.memories[memories:]
            faults.set_aside(self._store.state, "distilling a session", error)
            return True

    def _take_window(self, key: int, finished: bool) -> bool:
        """Distil the next stretch of a session. Returns whether that reached its end."""
        index = self._store.index
        session = session_queries.get(index, key)
        site = self._site(session.project) if session else None
        if session is None or site is None or site.mode == "off":
            return True
        if distiller_of(self._store, site) != PROVIDER:
            return True
        progress = session_queries.progress(index, key)
        fresh = session_queries.captures_after(index, key, progress.distilled, _WINDOW)
        at_end = len(fresh) < _WINDOW
        due_a_summary = finished and at_end and session.last_position > progress.summarised
        context = session_queries.captures_up_to(index, key, progress.distilled, _CONTEXT)
        findings = []
        if fresh:
            before = self._load(context)
            findings = distil(before + self._load(fresh), len(before))
        for finding in findings:
            self.add(finding, site, PROVIDER)
        summary = ""
        if due_a_summary:
            summary = self._summarise(
                session, site, progress.summary, None if context else findings
            )
        if fresh or due_a_summary:
            note = Distilled(
                agent=session.agent,
                session=session.id,
                project=session.project,
                provider=PROVIDER,
                through=fresh[-1] if fresh else progress.distilled,
                summarised=due_a_summary,
                summary=summary,
            )
            self.drafts.append(Draft(note))
        return at_end

    def _summarise(
        self, session: Session, site: Site, earlier_id: str, findings: Sequence[Finding] | None
    ) -> str:
        """`findings` are those of the whole session, if they are at hand."""
        index = self._store.index
        if not self.may_summarise(earlier_id):
            return ""
        positions = {
            *session_queries.captures_after(index, session.key, 0, _OPENING),
            *session_queries.captures_up_to(index, session.key, session.last_position, _ENDING),
        }
        finding = summarise(self._load(sorted(positions)), findings)
        return self.add_summary(finding, site, PROVIDER, earlier_id) if finding else ""

    def _site(self, project_id: str) -> Site | None:
        if project_id not in self._sites:
            index, settings = self._store.index, self._store.settings
            project = projects.get(index, project_id)
            self._sites[project_id] = site_of(index, settings, project) if project else None
        return self._sites[project_id]

    def _load(self, positions: Sequence[int]) -> list[Step]:
        steps = self._steps
        for event in self._store.ledger.at([p for p in positions if p not in steps]):
            if isinstance(event.body, Capture):
                steps[event.position] = Step(event.id, event.header.at, event.body)
        return sift(self._store, [steps[at] for at in positions if at in steps]).steps
