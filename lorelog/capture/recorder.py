"""Turns transcript records into capture events in batches, under the user's rules and redacted."""

from bisect import bisect_right
from collections.abc import Callable, Iterable

import msgspec

from ledger.event import Draft, now, source_key
from ledger.kinds import (
    Capture,
    Followed,
    Prompt,
    SessionImported,
    SessionServed,
    ToolUse,
    Withheld,
)
from ledger.store import Head
from lorelog.agents import transcript
from lorelog.agents.harness_text import OBSERVER
from lorelog.agents.registry import format_of
from lorelog.agents.transcript import TranscriptContext, TranscriptRecord
from lorelog.capture import cursors
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Cursor, Transcript
from lorelog.capture.late_records import LateRecords, RecordPlace
from lorelog.capture.text_cleaning import (
    LONGEST_ABOUT,
    LONGEST_MESSAGE,
    LONGEST_TOOL_TEXT,
    clean,
    clean_name,
    is_lorelog_call,
)
from lorelog.capture.visited_paths import Visits
from lorelog.git.checkout import Checkout, head_of, history_of
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.project_context import ProjectContext, context_of_session
from lorelog.policy.project_lookup import Clues
from lorelog.store import Store
from lorelog.text.times import SECOND
from projections import session_queries
from projections.sessions import session_key

OBSERVED = "it is in a session of another memory tool"

_BATCH_RECORDS = 2_500
_BATCH_CHARACTERS = 3_000_000


class Pending(msgspec.Struct, frozen=True, gc=False):
    source: bytes
    record: TranscriptRecord
    at: int
    project_context: ProjectContext
    transcript: Transcript
    withheld: bool

    @property
    def may_be_late(self) -> bool:
        return bool(self.record.via or self.record.derived_from)

    @property
    def session(self) -> tuple[str, str, str]:
        return self.project_context.project.id, self.transcript.agent, self.record.context.session

    @property
    def place(self) -> RecordPlace:
        agent, keys = self.transcript.agent, self.record.derived_from
        derived_from = tuple(source_key(agent, key) for key in keys) if keys else ()
        return RecordPlace(
            self.transcript.path, self.source, self.at, self.may_be_late, derived_from
        )


class Recorder:
    """Commits records as captures, and then saves cursors, so a crash only causes a re-read."""

    def __init__(
        self, store: Store, tally: Tally, *, live: bool, history: bool | None = None
    ) -> None:
        """Start recording. Transcripts that are not `live` (growing) default to `history`."""
        self._history = not live if history is None else history
        store.index.refresh()
        self.store = store
        self.live = live
        self.tally = tally
        self.sessions: set[int] = set()
        """The keys of the sessions that have gained captures."""
        self.on_commit: Callable[[set[int]], None] = lambda grown: None
        """It is given the keys of the sessions that each commit adds to."""
        self.nearby: Callable[[], Iterable[str]] = tuple
        """Lists the folders of the other transcripts, which help to place a removed worktree."""
        self._project_contexts: dict[tuple[str, ...], ProjectContext] = {}
        self._visits = Visits(store)
        self._hashed_names: dict[Draft, None] = {}
        self._commits: dict[Checkout, tuple[list[tuple[int, str]], tuple[str, str]]] = {}
        self._pending: list[Pending] = []
        self._last: list[Pending] = []
        """The end of the batch before, if there was one."""
        self._cursors: list[tuple[Transcript, Cursor]] = []
        self._characters = 0
        self._relied_on: set[Head] = set()

    @property
    def is_full(self) -> bool:
        """Whether the batch is due. It waits a while after a possibly late record, for the next."""
        share = max(len(self._pending) // _BATCH_RECORDS, self._characters // _BATCH_CHARACTERS)
        return share > 1 or (share == 1 and not self._pending[-1].may_be_late)

    def add(self, record: TranscriptRecord, transcript: Transcript, undated_at: int) -> str | None:
        """Take a record, or return the reason why it is left out."""
        call = record.call
        if call and is_lorelog_call(call):
            return ""
        if record.context.opened_by == OBSERVER:
            self.tally.skip(OBSERVED)
            return OBSERVED
        context = self._context(record.context)
        at = undated_at if record.at is None else record.at
        origin = Origin(
            places=context.origin.places,
            agent=transcript.agent,
            session=record.context.session,
            at=at,
            source="live" if self.live else "transcript",
        )
        denial = gate.decide(context.policy, origin, gate.RECORD)
        if (
            call
            and not denial
            and (why := self._visits.denial(call, record.context.cwd, context, at))
        ):
            self.tally.skip(why.reason)
            return ""
        if denial:
            self.tally.skip(denial.reason)
        # What appears in a live transcript during a pause is barred by its key, whatever its date.
        withheld = denial is gate.PAUSED_NOW and self.live
        if denial is None or withheld:
            key = record.key
            if transcript.path and not format_of(transcript.agent).keys_are_global:
                key = f"{context.project.id}\0{key}"
            source = source_key(transcript.agent, key)
            self._pending.append(Pending(source, record, at, context, transcript, withheld))
            self._characters += len(record.text) + (len(call.arguments) if call else 0)
        return denial.reason if denial else None

    def reached(self, transcript: Transcript, cursor: Cursor) -> None:
        self._cursors.append((transcript, cursor))

    def resuming(self, cursor: Cursor) -> None:
        """Note that reading resumes at this cursor, so the ledger must hold what came before."""
        self._relied_on.add(cursor.ledger)

    def commit(self) -> None:
        if not (self._pending or self._cursors):
            return
        pending, self._pending, self._characters = self._pending, [], 0
        self._relied_on.add(self.store.ledger.head())
        taken = self.store.ledger.taken([item.source for item in pending])
        new = [item for item in pending if item.source not in taken]
        old: set[bytes] = set()
        if any(item.may_be_late for item in new):
            places = [item.place for item in self._last + pending]
            late = LateRecords(self.store.ledger, places, taken)
            new, old = [item for item in new if item.source not in late.barred], late.old
        self._last = pending[-1:]
        drafts = self._location_drafts(new) + self._party_drafts(pending, new)
        drafts += [self._draft(item) for item in new]
        drafts += _imported_marks([d for d in drafts if self._history or d.source in old])
        signed = self.store.ledger.sign(drafts) if drafts else []
        with self.store.ledger.lock:
            events = self.store.ledger.append_signed(signed) if signed else []
            self._save_cursors()
            if events:
                self.store.project(events)
        captures = [event.body for event in events if isinstance(event.body, Capture)]
        self.tally.inserted += len(captures)
        self.tally.existing += sum(not item.withheld for item in pending) - len(captures)
        self._project_contexts.clear()  # A long import must notice a project being switched off.
        grown = {session_key(c.project, c.agent, c.session) for c in captures}
        self.sessions |= grown
        self.on_commit(grown)

    def _save_cursors(self) -> None:
        """Save the cursors reached, unless a restore has left the ledger without what was read."""
        ledger, reached, self._cursors = self.store.ledger, self._cursors, []
        if all(map(ledger.has, self._relied_on)):
            head = ledger.head()
            self._relied_on = {head}
            if reached:
                cursors.save(self.store.state, reached, head)
        else:
            cursors.follow(self.store.state, (transcript for transcript, _ in reached))

    def _context(self, context: TranscriptContext) -> ProjectContext:
        place = (context.start, context.cwd, context.remote, context.branch)
        if (found := self._project_contexts.get(place)) is None:
            clues = Clues(context.remote, context.branch, self.nearby)
            index, settings = self.store.index, self.store.settings
            found = context_of_session(index, settings, context.start, context.cwd, clues)
            self._project_contexts[place] = found
            self._hashed_names.update(dict.fromkeys(found.new_names))
        return found

    def _location_drafts(self, new: list[Pending]) -> list[Draft]:
        """The events that say where the new captures' projects and transcripts are."""
        firsts = {
            (item.transcript.path, item.project_context.project.id, id(item.project_context)): item
            for item in reversed(new)
            if not item.withheld
        }
        drafts, self._hashed_names = self._hashed_names, {}
        for item in reversed(firsts.values()):
            path, agent, _, cwd = msgspec.structs.astuple(item.transcript)
            session, project = item.record.context.session, item.project_context.project.id
            followed = Followed(agent=agent, session=session, project=project, cwd=cwd, path=path)
            key = transcript.followed_key(project, agent, session, item.record.context.subagent)
            drafts |= dict.fromkeys(item.project_context.unrecorded)
            if path:
                drafts[Draft(followed, source=key)] = None
        return list(drafts)

    def _party_drafts(self, pending: list[Pending], new: list[Pending]) -> list[Draft]:
        """The events that say who answered, for sessions stored earlier too, unless erased."""
        growing = {item.session for item in new if not item.withheld}
        seen = {(i.session, i.record.context.party): None for i in pending if not i.withheld}
        drafts = []
        for names, party in seen:
            key = session_key(*names)
            is_stored = key in self.sessions or session_queries.get(self.store.index, key)
            if party and (names in growing or is_stored):
                project, agent, session = names
                served = SessionServed(agent=agent, session=session, project=project, party=party)
                source = source_key(agent, f"served\0{project}\0{session}\0{party}")
                drafts.append(Draft(served, source=source))
        taken = self.store.ledger.taken([draft.source for draft in drafts if draft.source])
        return [draft for draft in drafts if draft.source not in taken]

    def _draft(self, item: Pending) -> Draft:
        if item.withheld:
            return Draft(Withheld(), source=item.source)
        record, context = item.record, item.record.context
        redactor = self.store.redactor_at(item.at)
        branch, commit = self._head(item)
        fields = {
            "agent": item.transcript.agent,
            "session": context.session,
            "record": record.id,
            "project": item.project_context.project.id,
            "cwd": clean_name(context.cwd, redactor),
            "subdirectory": clean_name(item.project_context.subdirectory, redactor),
            "branch": clean_name(branch, redactor),
            "commit": commit,
            "turn": context.turn,
            "subagent": context.subagent,
        }
        capture: Capture
        if call := record.call:
            capture = ToolUse(
                **fields,
                tool=call.tool,
                command=clean(call.command, redactor, LONGEST_TOOL_TEXT),
                arguments=clean(call.arguments, redactor, LONGEST_TOOL_TEXT),
                changed=tuple(clean_name(file, redactor) for file in call.changed),
                failed=record.failed,
                text=clean(record.text, redactor, LONGEST_TOOL_TEXT),
            )
        elif record.via:
            text = clean(record.text, redactor, LONGEST_MESSAGE)
            about = clean(record.about, redactor, LONGEST_ABOUT)
            capture = Prompt(**fields, text=text, via=record.via, about=about)
        else:
            text = clean(record.text, redactor, LONGEST_MESSAGE)
            capture = record.kind(**fields, speaker=record.speaker, text=text)
        return Draft(capture, at=item.at, source=item.source)

    def _head(self, item: Pending) -> tuple[str, str]:
        """The branch and commit at the record's time, as far as the transcript or reflog tells."""
        context, checkout = item.record.context, item.project_context.checkout
        if checkout is None or not checkout.git_dir:
            return context.branch, context.commit
        if checkout not in self._commits:
            self._commits[checkout] = history_of(checkout), head_of(checkout)
        moves, current = self._commits[checkout]
        recent = self.live or now() - item.at < 600 * SECOND
        branch, commit = current if recent else ("", "")
        earlier = bisect_right(moves, (item.at // SECOND, "~"))
        commit = moves[earlier - 1][1] if earlier else context.commit or commit
        return context.branch or branch, commit


def _imported_marks(drafts: list[Draft]) -> list[Draft]:
    bodies = (draft.body for draft in drafts)
    sessions = {(b.project, b.agent, b.session): None for b in bodies if isinstance(b, Capture)}
    return [Draft(SessionImported(project=p, agent=agent, session=id)) for p, agent, id in sessions]
