"""Runs one job: has a model read what is left of a session, and saves what it found.

Each request's memories are committed with the note of what they cover, so a crash or a failure
costs at most the request that was under way.
"""

import threading
import time
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ledger.event import Draft
from ledger.kinds import Capture, Distilled
from lorelog.config.providers import seconds_in
from lorelog.extract import chunks, jobs, proposals, replies
from lorelog.extract.chunks import Chunk, Context, Piece
from lorelog.extract.earlier import earlier_memories, shareable
from lorelog.extract.filter.sifting import sift
from lorelog.extract.findings import Step
from lorelog.extract.harvest import Harvest
from lorelog.extract.jobs import Attempts, Job
from lorelog.extract.providers.contract import Failure
from lorelog.extract.replies import Reply
from lorelog.extract.scheduler import Lease
from lorelog.store import Store
from projections import extraction, memory_queries, session_queries

MOST_REQUESTS = 50
"""In one turn of a job. Then other sessions have theirs."""

_MOST_EVENTS = 2_000
_LONGEST_SUMMARY = 1_200


class Extractor:
    def __init__(
        self, store: Store, job: Job, lease: Lease, stopping: threading.Event, stamp: int | None
    ) -> None:
        """New settings, with another `stamp`, may name another provider or more to redact."""
        self._store, self._job, self._lease, self._stopping = store, job, lease, stopping
        self._model, self._key = lease.scheduler.model, job.session.key
        self._after, self._attempts = job.stretch.after, job.attempts
        self._steps: dict[int, Step] = {}
        """Those that are not committed yet, by position."""
        self._answers: list[tuple[Chunk, Reply]] = []
        self._asked_through = 0
        self._summary = ""
        self._stamp = stamp
        self._turn_ends = time.monotonic() + seconds_in(store.settings.extract.lease)
        self.memories = 0

    def run(self) -> None:
        """Raises `Failure`, after noting it for the job."""
        count = self._attempts.count + 1
        self._note(replace(self._attempts, count=count, tried_at=time.time(), failed_through=0))
        try:
            self._read_on()
        except Failure as failure:
            failed = replace(self._attempts, failed_through=self._asked_through)
            self._note(jobs.after_failure(failed, failure))
            raise
        self._note(Attempts(tried_at=time.time(), room=self._attempts.room))

    def _read_on(self) -> None:
        store = self._store
        positions = extraction.captures_in(store.index, self._key, self._job.stretch, _MOST_EVENTS)
        for event in store.ledger.at(positions):
            if isinstance(event.body, Capture):
                self._steps[event.position] = Step(event.id, event.header.at, event.body)
        pieces = [
            chunks.piece_of(step, store.redactor)
            for step in sift(store, [*self._steps.values()]).steps
        ]
        if not pieces:
            self._commit(max(positions, default=self._after))
        places = {step.id: position for position, step in self._steps.items()}
        requests = 0
        while pieces and self._is_still_wanted() and store.paths.settings_stamp() == self._stamp:
            # The parts of one event go together, or it could be begun again at every turn.
            if not pieces[0].continued and requests and not self._may_go_on(requests):
                return
            if self._stopping.is_set():
                raise Failure("interrupted", "The job was stopped.")
            requests += 1
            pieces = self._ask_about(pieces)
            if self._answers and not (pieces and pieces[0].continued):
                through = places[pieces[0].step.id] - 1 if pieces else positions[-1]
                if not self._commit(max(p for p in positions if p <= through)):
                    return

    def _may_go_on(self, requests: int) -> bool:
        has_its_turn = requests < MOST_REQUESTS and time.monotonic() < self._turn_ends
        return has_its_turn and not self._lease.scheduler.account_wait()

    def _is_still_wanted(self) -> bool:
        """The project may have been barred since, or some of what the model read erased."""
        store = self._store
        store.index.refresh()
        site = jobs.site_for_a_model(store, self._job.session)
        self._job = replace(self._job, site=site or self._job.site)
        unread = extraction.unread(store.index, self._key)
        is_unread = any(stretch.after <= self._after < stretch.through for stretch in unread)
        earlier = (memory.event for chunk, _ in self._answers for memory in chunk.earlier)
        erased = store.ledger.erased_among([*(step.id for step in self._steps.values()), *earlier])
        return site is not None and is_unread and not erased

    def _ask_about(self, pieces: list[Piece]) -> list[Piece]:
        """Returns what is left, which is everything if the request has to be made smaller."""
        store, model = self._store, self._model
        limit = min(store.settings.extract.request_target_bytes, model.most_bytes)
        context, room = self._context(pieces[: chunks.MOST_EVENTS]), self._attempts.room
        chunk, rest = chunks.next_chunk(pieces, context, model.size_of, limit, room, store.redactor)
        last = chunk.pieces[-1].step
        self._asked_through = max(
            place for place, step in self._steps.items() if step.id == last.id
        )
        events, earlier = replies.names("e", chunk.pieces), replies.names("m", chunk.earlier)
        seconds = seconds_in(store.settings.extract.attempt_timeout)
        try:
            check = partial(replies.checked, events=events, earlier=earlier)
            reply = self._lease.ask(chunk.request, check, self._stopping, seconds)
        except Failure as failure:
            if failure.code not in ("output_truncated", "input_too_large"):
                raise
            if chunk.event_bytes <= chunks.LEAST_ROOM and (room or not chunk.earlier):
                self._lease.scheduler.note_outcome(failure)
                raise
            halved = max(chunks.LEAST_ROOM, chunk.event_bytes // 2 + 1)
            self._note(replace(self._attempts, room=halved))
            return pieces
        self._answers.append((chunk, reply))
        if reply.summary and reply.summary.title.strip():
            self._summary = f"{reply.summary.title}\n{reply.summary.body}"
        return rest

    def _context(self, pieces: Sequence[Piece]) -> Context:
        store, site = self._store, self._job.site
        if not self._answers:
            so_far = session_queries.progress(store.index, self._key)
            id = so_far.summary if so_far.distilled else ""
            stored = [memory_queries.get(store.index, id)] if id else []
            known = shareable(store, site, (m for m in stored if m and m.state == "current"))
            self._summary = "".join(f"{memory.title}\n{memory.body}" for memory in known)
        earlier = earlier_memories(store, site, [piece.step for piece in pieces])
        return Context(site.project.name, self._summary[:_LONGEST_SUMMARY], earlier)

    def _commit(self, through: int) -> bool:
        store, session, harvest = self._store, self._job.session, Harvest(self._store)
        with store.writing():
            if not self._is_still_wanted():
                return False
            so_far = session_queries.progress(store.index, self._key)
            summary = proposals.reap(
                store, harvest, self._job.site, self._model.label, self._answers, so_far.summary
            )
            covered = [step for position, step in self._steps.items() if position <= through]
            note = Distilled(
                left_out=tuple(sift(store, covered).left_out.items()),
                agent=session.agent,
                session=session.id,
                project=session.project,
                provider=self._model.label,
                after=None if self._after == so_far.distilled else self._after,
                through=through,
                summarised=True,
                summary=summary,
                requests=len(self._answers),
                sent_bytes=sum(self._model.size_of(chunk.request) for chunk, _ in self._answers),
                memories=len(harvest.memories),
            )
            store.append([*harvest.drafts, Draft(note)])
        self._steps = {
            position: step for position, step in self._steps.items() if position > through
        }
        self._after, self._answers, self._asked_through = through, [], 0
        self.memories += len(harvest.memories)
        self._note(Attempts(count=1, tried_at=time.time(), room=self._attempts.room))
        return True

    def _note(self, attempts: Attempts) -> None:
        self._attempts = attempts
        jobs.note(self._store.state, self._key, self._after, attempts)
