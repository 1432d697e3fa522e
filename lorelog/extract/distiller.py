"""Distils each capture once: memories and the note of what they cover are appended together."""

from collections.abc import Iterable, Sequence

from ledger.errors import StorageError
from ledger.event import Draft
from ledger.kinds import Capture, Distilled, Followed, MemorySaved, Notice, Prompt, Reply, ToolUse
from lorelog import faults
from lorelog.capture.sites import Site, site_of
from lorelog.extract.findings import Finding, Step
from lorelog.extract.novelty import admitted
from lorelog.extract.rules.distil import distil, summarise
from lorelog.extract.rules.paths import project_root
from lorelog.memory import sharing
from lorelog.memory.drafting import MOST_FILES, first_marks, new_id, placed, vetted
from lorelog.memory.sketching import sketched
from lorelog.store import Store
from projections import memory_queries, projects, session_queries
from projections.match import GLOBAL
from projections.session_queries import Session

PROVIDER = "rules"

_HARMLESS = [body.KIND for body in (Prompt, Reply, Notice, ToolUse, Followed)]
_WINDOW = 1_500
_CONTEXT = 200
_OPENING, _ENDING = 50, 300
_STEPS_IN_A_COMMIT = 4_000
_MEMORIES_IN_A_COMMIT = 100


def distil_sessions(store: Store, keys: Iterable[int], *, finished: bool) -> int:
    """Returns how many memories were made. A `finished` session is summarised too.

    If it goes on after all, its next summary supersedes this one.
    """
    if store.settings.provider.kind != PROVIDER:
        return 0
    sessions = filter(None, (session_queries.get(store.index, key) for key in keys))
    waiting = [session.key for session in sorted(sessions, key=lambda session: -session.started)]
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


class _Batch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._steps: dict[int, Step] = {}
        self._sites: dict[str, Site | None] = {}
        self.drafts: list[Draft] = []
        self.memories: list[MemorySaved] = []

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
            self._add(finding, site)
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
        earlier = memory_queries.get(index, earlier_id) if earlier_id else None
        if earlier_id and (earlier is None or earlier.state != "current"):
            return ""  # Someone erased, retracted or corrected it, and has the last word.
        positions = {
            *session_queries.captures_after(index, session.key, 0, _OPENING),
            *session_queries.captures_up_to(index, session.key, session.last_position, _ENDING),
        }
        finding = summarise(self._load(sorted(positions)), findings)
        memory = finding and self._add(finding, site, earlier_id)
        if memory and earlier and earlier.pinned:
            self.drafts += first_marks(memory.id, site.scope, pinned=True, done=False)
        return memory.id if memory else ""

    def _add(self, finding: Finding, site: Site, supersedes: str = "") -> MemorySaved | None:
        last = finding.sources[-1]
        memory = MemorySaved(
            id=new_id(),
            kind=finding.kind,
            title=finding.title,
            body=finding.body,
            supersedes=(supersedes,) if supersedes else (),
            origin=PROVIDER,
            inferred=finding.inferred,
            sources=tuple(dict.fromkeys(step.id for step in finding.sources)),
            agent=last.capture.agent,
            session=last.capture.session,
            subdirectory=last.capture.subdirectory,
            branch=last.capture.branch,
            commit=last.capture.commit,
            files=tuple(file for file in finding.files[:MOST_FILES] if len(file) <= 1_000),
        )
        memory = placed(vetted(memory, self._store.redactor), None if finding.everywhere else site)
        visible = (GLOBAL,) if finding.everywhere else site.visible
        if kept := admitted(self._store.index, memory, finding, visible, self.memories):
            if kept.project:
                kept = sketched(kept, project_root(last.capture), self._store.redactor, last.at)
            self.memories.append(kept)
            draft = Draft(kept, site.scope, last.at)
            self.drafts += sharing.route(self._store, draft, sharing.Wish("new")).drafts
        return kept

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
        return [steps[position] for position in positions if position in steps]
