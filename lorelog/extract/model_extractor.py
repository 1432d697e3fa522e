"""Runs one job: has a model read a digest of what is left of a session, and saves what it found.

Each request's memories are committed with the note of what they cover, so a crash or a failure
costs at most the request that was under way.
"""

import threading
import time
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ledger.event import Draft
from ledger.kinds import Distilled
from lorelog.config.providers import seconds_in
from lorelog.extract import explicit_requests, jobs, model_reply, model_request
from lorelog.extract.apply_reply import ReplyChanges
from lorelog.extract.current_notes import current_notes, shareable, unwanted_notes
from lorelog.extract.digest import DigestLine, digest
from lorelog.extract.filter.filtering import filter_steps
from lorelog.extract.findings import Step, steps_at
from lorelog.extract.jobs import Attempts, ExtractionJob
from lorelog.extract.model_reply import ModelReply
from lorelog.extract.model_request import RequestContext, RequestPart
from lorelog.llm.provider import ModelFailure
from lorelog.llm.routing import Router
from lorelog.llm.scheduler import Lease
from lorelog.policy import gate
from lorelog.policy.permits import Permit
from lorelog.store import Store
from projections import extraction, memory_queries, session_queries

MOST_REQUESTS = 50
"""The most requests in one turn of a job, after which other sessions get a turn."""

_MOST_EVENTS = 5_000
_LONGEST_SUMMARY = 1_200


class Extractor:
    """Runs one turn of an extraction job against a model."""

    def __init__(
        self,
        store: Store,
        job: ExtractionJob,
        lease: Lease,
        stopping: threading.Event,
        stamp: int | None,
    ) -> None:
        """`stamp` identifies the settings. The job stops if they change, as the provider may."""
        self._store, self._job, self._lease, self._stopping = store, job, lease, stopping
        self._model, self._key = lease.scheduler.model, job.session.key
        self._after, self._attempts = job.stretch.after, job.attempts
        self._steps: dict[int, Step] = {}
        """The steps that are not committed yet, by position."""
        self._asked_through = 0
        self._stamp = stamp
        self._turn_ends = time.monotonic() + seconds_in(store.settings.extract.lease)
        self.memories = 0

    def run(self) -> None:
        """Send the job's requests and save the replies. Records and raises a `ModelFailure`."""
        count = self._attempts.count + 1
        self._note(replace(self._attempts, count=count, tried_at=time.time(), failed_through=0))
        try:
            self._send_requests()
        except ModelFailure as failure:
            failed = replace(self._attempts, failed_through=self._asked_through)
            self._note(jobs.after_failure(failed, failure))
            raise
        self._note(Attempts(tried_at=time.time(), room=self._attempts.room))

    def _send_requests(self) -> None:
        store = self._store
        positions = extraction.captures_in(store.index, self._key, self._job.stretch, _MOST_EVENTS)
        self._steps = steps_at(store.ledger, positions)
        steps, end = [*self._steps.values()], max(positions, default=self._after)
        places = {step.id: position for position, step in self._steps.items()}
        self.memories += explicit_requests.save_requests(store, self._job.context, steps)
        if not (entries := digest(filter_steps(store, steps).steps, store.redactor)):
            self._commit(end, None)
        requests = 0
        while entries and self._is_still_wanted() and store.paths.settings_stamp() == self._stamp:
            if requests and not self._may_go_on(requests):
                return
            if self._stopping.is_set():
                raise ModelFailure("interrupted", "The job was stopped.")
            requests += 1
            part = self._part_of(entries)
            rest = entries[len(part.entries) :]
            following = places[rest[0].steps[0].id] if rest else end + 1
            self._asked_through = max(place for place in positions if place < following)
            if reply := self._ask(part):
                if not self._commit(self._asked_through, (part, reply)):
                    return
                entries = rest

    def _may_go_on(self, requests: int) -> bool:
        has_its_turn = requests < MOST_REQUESTS and time.monotonic() < self._turn_ends
        return has_its_turn and not self._lease.scheduler.account_wait()

    def _is_still_wanted(self, part: RequestPart | None = None) -> bool:
        """Whether the provider is still allowed, and the input still unread and not erased."""
        store = self._store
        store.index.refresh()
        provider = Router(store).provider_of(self._job.session)
        if provider.kind != self._job.provider.kind:
            return False
        context = jobs.context_for_model(store, self._job.session, provider)
        self._job = replace(self._job, context=context or self._job.context)
        unread = extraction.unread(store.index, self._key)
        is_unread = any(stretch.after <= self._after < stretch.through for stretch in unread)
        notes = [note.memory.event for note in part.notes.values()] if part else []
        erased = store.ledger.erased_among([*(step.id for step in self._steps.values()), *notes])
        return context is not None and is_unread and not erased

    def _part_of(self, entries: Sequence[DigestLine]) -> RequestPart:
        store, model, context = self._store, self._model, self._job.context
        so_far = session_queries.progress(store.index, self._key)
        stored = memory_queries.get(store.index, so_far.summary) if so_far.distilled else None
        current = [stored] if stored and stored.state == "current" else []
        allowed = shareable(store, context, current)
        summary = "".join(f"{memory.title}\n{memory.body}" for memory in allowed)[:_LONGEST_SUMMARY]
        notes = current_notes(store, context, entries)
        known = RequestContext(context.project.name, summary, notes, unwanted_notes(store, context))
        limit = min(store.settings.extract.request_target_bytes, model.most_bytes)
        room = self._attempts.room
        return model_request.next_part(entries, known, model.size_of, limit, room, store.redactor)

    def _ask(self, part: RequestPart) -> ModelReply | None:
        """Send one request, and return the checked reply, or None if the request was too large."""
        seconds = seconds_in(self._store.settings.extract.attempt_timeout)
        check = partial(model_reply.checked, turns=len(part.entries), notes=part.notes)
        permit = Permit(self._store, self._job.context.origin, gate.to_model(self._job.provider))
        try:
            return self._lease.ask(permit, part.request, check, self._stopping, seconds)
        except ModelFailure as failure:
            if failure.code not in ("output_truncated", "input_too_large"):
                raise
            size = sum(entry.size for entry in part.entries)
            is_least = size <= model_request.LEAST_ROOM or len(part.entries) == 1
            if is_least and (self._attempts.room or not part.notes):
                self._lease.scheduler.note_outcome(failure)
                raise
            self._note(replace(self._attempts, room=max(model_request.LEAST_ROOM, size // 2 + 1)))
            return None

    def _commit(self, through: int, answer: tuple[RequestPart, ModelReply] | None) -> bool:
        store, session = self._store, self._job.session
        covered = [step for position, step in self._steps.items() if position <= through]
        with store.writing():
            if not self._is_still_wanted(answer[0] if answer else None):
                return False
            so_far = session_queries.progress(store.index, self._key)
            note = Distilled(
                left_out=tuple(filter_steps(store, covered).left_out.items()),
                agent=session.agent,
                session=session.id,
                project=session.project,
                provider=self._model.label,
                after=None if self._after == so_far.distilled else self._after,
                through=through,
                summarised=True,
            )
            drafts = []
            if answer:
                part, reply = answer
                changes = ReplyChanges(store, self._job.context, self._model.label, part)
                changes.apply(reply, covered)
                summary = changes.summarise(reply.summary, so_far.summary)
                drafts, made = changes.batch.drafts, len(changes.batch.memories)
                sent = self._model.size_of(part.request)
                note = replace(note, summary=summary, requests=1, sent_bytes=sent, memories=made)
            store.append([*drafts, Draft(note)])
        self._steps = {at: step for at, step in self._steps.items() if at > through}
        self._after, self._asked_through = through, 0
        self.memories += note.memories
        self._note(Attempts(count=1, tried_at=time.time(), room=self._attempts.room))
        return True

    def _note(self, attempts: Attempts) -> None:
        self._attempts = attempts
        jobs.note(self._store.state, self._key, self._after, attempts)
