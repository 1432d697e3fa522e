"""What the service does with a hook's call: ring the worker, answer, and then keep the books."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress

from ledger.errors import LorelogError
from lorelog import tracing
from lorelog.agents.hook_call import HookCall, injecting
from lorelog.agents.registry import AGENTS
from lorelog.app.hook_responses import INJECTING_EVENTS, HookResponder, HookResponse
from lorelog.app.ingest import announced_by
from lorelog.app.planner_policy import PlannerPolicy
from lorelog.app.tool_hooks import TOOL_EVENTS, question_in
from lorelog.capture import cursors, spool
from lorelog.client.connection import ANSWER_SECONDS, BEFORE_TOOL_SECONDS
from lorelog.config.loading import overridden_where_valid
from lorelog.config.paths import Paths
from lorelog.config.providers import seconds_in
from lorelog.config.settings import Settings
from lorelog.extract import model_offer
from lorelog.recall import hook_usage
from lorelog.recall.prompt_digest import tokens_in
from lorelog.service.workers.capture import CaptureWorker
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.store import failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.store.state import State
from projections.index import NotReady

_WAIT_FOR_LAST_TURN = 0.3
_WAIT_FOR_INDEX = 0.5
_WAIT_AT_SESSION_END = 0.8
_TIME_TO_DELIVER = 0.1
_KNOWN_EVENTS = {
    *INJECTING_EVENTS,
    *TOOL_EVENTS,
    "Stop",
    "SubagentStop",
    "PreCompact",
    "SessionEnd",
}


class HookHandler:
    """Any number of threads may call it."""

    def __init__(
        self,
        paths: Paths,
        settings: LiveSettings,
        worker: CaptureWorker,
        embedder: EmbeddingWorker | None = None,
    ) -> None:
        self._paths, self._settings, self._worker = paths, settings, worker
        self._answers, self._answering = HookResponder(paths, embedder), threading.Lock()
        self._giving_way = embedder.giving_way if embedder else nullcontext
        self._planning = PlannerPolicy(paths, settings)
        self._books, self._keeping_books = State(paths), threading.Lock()

    def close(self) -> None:
        with self._answering, self._keeping_books:
            self._answers.close()
            self._books.close()

    def prepare(self) -> bool:
        """See `Answers.prepare`."""
        with self._answering, suppress(NotReady):
            return self._answers.prepare()
        return False

    def handle(
        self,
        call: HookCall,
        variables: dict[str, str],
        reply: Callable[[bytes], None],
        hold: Callable[[int], None] = lambda seconds: None,
    ) -> None:
        """`reply` raises an OSError if the hook has gone. `hold` asks it to wait that many seconds
        longer.
        """
        if call.agent not in AGENTS:
            reply(b"")
            return
        event = call.event if call.event in _KNOWN_EVENTS else "other"
        with tracing.span("hook", agent=call.agent, event=event):
            self._handle(call, variables, reply, hold)

    def _handle(
        self,
        call: HookCall,
        variables: dict[str, str],
        reply: Callable[[bytes], None],
        hold: Callable[[int], None],
    ) -> None:
        if call.event == "SessionEnd":
            # In a container, the agent's exit may end this process too.
            self._worker.settle(_WAIT_AT_SESSION_END)
        transcripts = [] if call.event == "PreToolUse" else announced_by(call)
        self._worker.ring(call, transcripts)
        answer, began = HookResponse(), time.monotonic()
        try:
            if call.event in INJECTING_EVENTS:
                settings = self._settings_with(variables)
                answer = self._answer(call, settings, self._planning.queries(call, settings, hold))
            elif call.event in TOOL_EVENTS:
                answer = self._about_tool(call, self._settings_with(variables), hold)
        finally:
            answer = self._deliver(call, answer, reply)
            seconds = time.monotonic() - began
            self._answers.branches.catch_up()
            try:
                with self._keeping_books:
                    cursors.follow(self._books, transcripts)
                    answer.remember(self._books)
                    if answer.text or call.event in INJECTING_EVENTS:
                        tokens = sum(map(tokens_in, answer.text.splitlines()))
                        hook_usage.record(self._books, call.event, seconds, tokens)
            except LorelogError:
                self._worker.keep_in_mind(transcripts)
                spool.leave(self._paths.spool, call)
                raise

    def _deliver(
        self, call: HookCall, answer: HookResponse, reply: Callable[[bytes], None]
    ) -> HookResponse:
        """What the agent was given. Nothing else may count as served."""
        output = injecting(call, answer.text, self._warning(call))
        try:
            reply(output)
        except OSError:
            with self._answering:
                return answer.take_back()
        return answer

    def _settings_with(self, variables: dict[str, str]) -> Settings:
        settings = self._settings.read()[0]
        return overridden_where_valid(settings, variables) if variables else settings

    def _about_tool(
        self, call: HookCall, settings: Settings, hold: Callable[[int], None]
    ) -> HookResponse:
        """The agent is at work, so this waits for no transcript and for no repair of the index."""
        began = time.monotonic()
        if question := question_in(call, settings):
            allowed = ANSWER_SECONDS
            if call.event == "PreToolUse":
                allowed = seconds_in(settings.search_context.deadline)
                if allowed > BEFORE_TOOL_SECONDS:
                    hold(math.ceil(allowed) - 1)  # The hook adds a second.
            deadline = began + allowed - min(_TIME_TO_DELIVER, allowed / 5)
            with self._answering, suppress(NotReady), tracing.span("recall.tool") as span:
                answer = self._answers.about_tool(call, question, settings, deadline)
                span.note(characters=len(answer.text))
                return answer
        return HookResponse()

    def _answer(self, call: HookCall, settings: Settings, queries: list[str]) -> HookResponse:
        self._worker.settle(_WAIT_FOR_LAST_TURN)
        if (answer := self._from_index(call, settings, queries)) is None:
            self._worker.hurry()
            self._worker.settle(_WAIT_FOR_INDEX)
            answer = self._from_index(call, settings, queries)
        return answer or HookResponse()

    def _from_index(
        self, call: HookCall, settings: Settings, queries: list[str]
    ) -> HookResponse | None:
        with (
            self._answering,
            self._giving_way(),
            suppress(NotReady),
            tracing.span("recall.context") as span,
        ):
            answer = self._answers.to(call, settings, queries)
            span.note(characters=len(answer.text))
            return answer
        return None

    def _warning(self, call: HookCall) -> str:
        if call.event != "SessionStart":
            return ""
        settings, problem = self._settings.read()
        work, code = failure_log.CAPTURE, problem.code if problem else self._worker.failure
        if code is None:
            with self._answering, suppress(LorelogError):
                problems = self._answers.state.problems()
                lasting = [
                    p for p in problems if p.work in (failure_log.EXTRACTION, failure_log.FORMAT)
                ]
                work, code = (lasting[0].work, lasting[0].code) if lasting else (work, None)
                if code is None:
                    return model_offer.take(self._answers.state, settings.provider, call.agent)
        stopped = "making memories" if work == failure_log.EXTRACTION else "recording"
        warning = f"lorelog is not {stopped} ({code}); nothing is lost. Run `lorelog doctor`."
        return warning if code else ""
