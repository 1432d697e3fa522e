"""The worker that reads the transcripts which hooks announce, and distils them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.event import now
from lorelog.agents.hook_call import HookCall
from lorelog.app import ingest
from lorelog.capture import cursors, spool
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.capture.recorder import Recorder
from lorelog.config.paths import Paths
from lorelog.recall import hook_usage, served
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import Store, failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.text.times import SECOND
from projections import session_queries

ROUND_SECONDS = 30.0
RETRY_SECONDS = 3.0

# When to read a transcript after each hook, in seconds. Agents write a prompt only after its
# hook has returned, and Claude Code may write a reply after Stop.
_READ_DELAYS = {
    "UserPromptSubmit": (0.15, 1.0),
    "Stop": (0, 0.15, 0.6, 2.0),
    "SubagentStop": (0, 0.6),
    "PreCompact": (0,),
    "SessionEnd": (0, 1.0),
    "SessionStart": (0.5,),
}
_READ_DELAYS_AFTER_A_TOOL = (2.0,)
_URGENT_SECONDS = 1.0
_CARDS_IN_A_ROUND = 100


class CaptureJob(msgspec.Struct):
    transcript: Transcript
    read_times: list[float]
    """On the monotonic clock, earliest first."""
    ended: bool = False


class CaptureWorker(BackgroundWorker):
    """Reads transcripts as they grow. Files can restore all its queue but `follow_later`'s."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("capture", paths, settings)
        self.on_captures: Callable[[], None] = lambda: None
        self._changed = threading.Condition()
        self._jobs: dict[str, CaptureJob] = {}
        self._unfollowed: set[Transcript] = set()
        self._last_read: dict[str, tuple[int, int]] = {}
        self._next_round = 0.0
        self._working = True
        self._urgent_until = time.monotonic() + _URGENT_SECONDS
        self._reporter = failure_log.Reporter(paths, failure_log.CAPTURE)

    @property
    def failure(self) -> str | None:
        """The error code of the last piece of work, if it failed."""
        return self._reporter.failure

    @property
    def is_idle(self) -> bool:
        return not (self._jobs or self._working or self._unfollowed)

    def schedule(self, call: HookCall, transcripts: list[Transcript]) -> None:
        """Queue a hook's transcripts, to be read after the delays that suit its event."""
        called = time.monotonic()
        delays = _READ_DELAYS.get(call.event, _READ_DELAYS_AFTER_A_TOOL)
        with self._changed:
            for transcript in transcripts:
                job = self._jobs.setdefault(transcript.path, CaptureJob(transcript, []))
                job.read_times = sorted(
                    [*job.read_times[:1], *(called + delay for delay in delays)]
                )
                job.ended = call.event == "SessionEnd" or (job.ended and delays[0] > 0)
            if delays[0] == 0 and transcripts:
                self._urgent_until = called + _URGENT_SECONDS
            self._changed.notify_all()

    def follow_later(self, transcripts: list[Transcript]) -> None:
        """Hold transcripts that could not be recorded, as on a full disk, for the next round."""
        with self._changed:
            self._unfollowed.update(transcripts)
            self._next_round = min(self._next_round, time.monotonic() + RETRY_SECONDS)
            self._changed.notify_all()

    def request_round(self) -> None:
        """Have the periodic round run now, which also repairs the index."""
        with self._changed:
            self._next_round = 0.0
            self._urgent_until = time.monotonic() + _URGENT_SECONDS
            self._changed.notify_all()

    def await_last_turn(self, patience: float) -> None:
        """Wait for the capture of a turn that has just ended, but not for older or slower work."""
        with self._changed:
            patience = min(patience, self._urgent_until - time.monotonic())
            self._changed.wait_for(
                lambda: not self._working and self._seconds_until_due() > 0, max(0, patience)
            )

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def step(self) -> float:
        jobs = self._await_jobs()
        if self._next_round <= time.monotonic():
            self._next_round = time.monotonic() + ROUND_SECONDS
            self._round(jobs)
        elif not self._capture(jobs):
            return 0
        self._reporter.report(None)
        return 0

    def recover(self, error: Exception) -> float:
        self._last_read.clear()
        self._next_round = time.monotonic() + RETRY_SECONDS
        self._reporter.report(error)
        return 0

    def finish(self) -> None:
        """Read what hooks have announced. If that fails, the next service finds it."""
        with suppress(LorelogError, OSError):
            if self._jobs:
                self.step()

    def _seconds_until_due(self) -> float:
        soonest = min((job.read_times[0] for job in self._jobs.values()), default=self._next_round)
        return min(soonest, self._next_round) - time.monotonic()

    def _await_jobs(self) -> list[CaptureJob]:
        """Wait until jobs or the round are due, and take the due jobs. A stop makes all due."""
        with self._changed:
            self._working = False
            while not self.stopping.is_set() and (wait := self._seconds_until_due()) > 0:
                self._urgent_until = 0.0
                self._changed.notify_all()
                self._changed.wait(wait)
            self._working = True
            present = float("inf") if self.stopping.is_set() else time.monotonic()
            due = [job for job in self._jobs.values() if job.read_times[0] <= present]
            for job in due:
                job.read_times = [at for at in job.read_times if at > present]
                if not job.read_times:
                    del self._jobs[job.transcript.path]
            return due

    def _capture(self, jobs: list[CaptureJob]) -> bool:
        """Capture and distil the jobs' transcripts. Returns whether there was anything to do."""
        transcripts = ingest.with_subagents(job.transcript for job in jobs)
        changed = [transcript for transcript in transcripts if self._has_changed(transcript)]
        ended = {job.transcript.session for job in jobs if job.ended}
        if not (changed or ended):
            return False
        with Store(self.paths, self.settings.valid()) as store:
            recorder = Recorder(store, Tally(), live=True)
            ingest.read_transcripts(recorder, changed)
            made = ingest.distil(store, recorder.sessions, finished=False)
            parts = (s for id in ended for s in session_queries.starting_with(store.index, id))
            over = [session.key for session in parts if session.id in ended]
            made += ingest.distil(store, over, finished=True)
            if store.settings.provider.is_model:
                from lorelog.extract.jobs import make_due, note_growth

                make_due(store, over)
                made += note_growth(store, recorder.sessions)
                self.on_captures()
            if recorder.tally.skipped:
                ingest.note_unrecognised_transcripts(store)
        _log(recorder.tally, made)
        return True

    def _round(self, jobs: list[CaptureJob]) -> None:
        """Do the periodic catch-up, which finds what no hook announced or a crash interrupted."""
        with Store(self.paths, self.settings.read()[0]) as store:
            with self._changed:
                unfollowed = set(self._unfollowed)
            cursors.follow(store.state, unfollowed)
            with self._changed:
                self._unfollowed -= unfollowed
            store.index.refresh()
            calls = ingest.follow_spooled(store)
        ended = [call for call in calls if call.event == "SessionEnd"]
        self._capture(
            jobs
            + [CaptureJob(t, [], ended=True) for c in ended for t in ingest.transcripts_named_by(c)]
        )
        with Store(self.paths, self.settings.valid()) as store:
            result = ingest.catch_up(store, summarise=False)
            quiet_since = now() - session_queries.QUIET_SECONDS * SECOND
            waiting = session_queries.unfinished(store.index, summarised=True)
            quiet = [session.key for session in waiting if session.ended < quiet_since]
            _log(result, result.memories + ingest.distil(store, quiet, finished=True))
            if store.settings.sessions.cards:
                from lorelog.sessions import cards

                cards.write_due(store, ended_before=quiet_since, most=_CARDS_IN_A_ROUND)
            served.forget_old(store.state)
            hook_usage.forget_old(store.state)
        spool.tidy(self.paths.spool)

    def _has_changed(self, transcript: Transcript) -> bool:
        try:
            extent = transcript.storage.extent(Path(transcript.path))
        except (LorelogError, OSError):
            return False
        before = self._last_read.get(transcript.path)
        self._last_read[transcript.path] = extent
        return before != extent


def _log(tally: Tally, memories: int) -> None:
    if tally.inserted or tally.skipped or memories:
        failure_log.log.info(
            "captured %d, skipped %d, distilled %d", tally.inserted, tally.skipped, memories
        )
