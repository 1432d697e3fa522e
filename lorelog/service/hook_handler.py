"""Handles a hook's call: schedules the capture, answers, and records what the agent was given."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ledger.errors import LorelogError
from lorelog import tracing
from lorelog.agents.dialect import NOTICE_EVENTS, TOOL_EVENTS
from lorelog.agents.hook_call import HookCall
from lorelog.agents.hook_payloads import dialect_for, hook_output
from lorelog.agents.registry import AGENTS
from lorelog.app.hook_responses import INJECTING_EVENTS, HookResponder, HookResponse
from lorelog.app.ingest import record_told, transcripts_named_by
from lorelog.app.notices import Notice
from lorelog.app.planner_policy import PlannerPolicy
from lorelog.capture import cursors, spool
from lorelog.client.connection import ANSWER_SECONDS, BEFORE_TOOL_SECONDS
from lorelog.config.loading import overridden_where_valid
from lorelog.config.paths import Paths
from lorelog.config.providers import seconds_in
from lorelog.config.settings import Settings
from lorelog.extract import model_offer
from lorelog.recall import hook_usage
from lorelog.recall.prompt_digest import tokens_in
from lorelog.service.repeated_calls import RepeatedCalls
from lorelog.service.workers.capture import CaptureWorker
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.store import failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.store.state import State
from projections.index import NotReady

Reply = Callable[[bytes], None]
Hold = Callable[[int], None]
"""Asks the hook to wait that many seconds longer."""

_WAIT_FOR_LAST_TURN = 0.3
_WAIT_FOR_INDEX = 0.5
_WAIT_AT_SESSION_END = 0.8
_TIME_TO_DELIVER = 0.1
_EVENTS = {*INJECTING_EVENTS, *TOOL_EVENTS, "Stop", "SubagentStop", "PreCompact", "SessionEnd"}


class HookHandler:
    """Answers the calls of hooks. It is thread-safe."""

    def __init__(
        self,
        paths: Paths,
        settings: LiveSettings,
        capture: CaptureWorker,
        embedder: EmbeddingWorker,
    ) -> None:
        self._paths, self._settings, self._capture = paths, settings, capture
        self._responder, self._responder_lock = HookResponder(paths, embedder), threading.Lock()
        self._embedder, self._repeats = embedder, RepeatedCalls()
        self._planning = PlannerPolicy(paths, settings, self._responder.first_folders)
        self._state, self._state_lock = State(paths), threading.Lock()
        self._overridden: tuple[object, Settings] | None = None

    def close(self) -> None:
        with self._responder_lock, self._state_lock:
            self._responder.close()
            self._state.close()

    def prepare(self) -> bool:
        """Do one step of warming the caches for the next prompt. Returns whether more remain."""
        with self._responder_lock, suppress(NotReady):
            return self._responder.prepare()
        return False

    def handle(self, call: HookCall, variables: dict[str, str], reply: Reply, hold: Hold) -> None:
        """Answer one call through `reply`, which raises an OSError if the hook has gone."""
        if call.agent not in AGENTS or self._repeats.is_repeat(call):
            reply(b"")
            return
        event = call.event if call.event in _EVENTS else "other"
        with tracing.span("hook", agent=call.agent, event=event):
            self._handle(call, variables, reply, hold)
            with suppress(LorelogError):  # The transcript gives it later, if without a result.
                record_told(self._paths, self._settings.valid, call)

    def _handle(self, call: HookCall, variables: dict[str, str], reply: Reply, hold: Hold) -> None:
        if call.event == "SessionEnd":
            # In a container, the agent's exit may end this process too.
            self._capture.await_last_turn(_WAIT_AT_SESSION_END)
        transcripts = [] if call.event == "PreToolUse" else transcripts_named_by(call)
        self._capture.schedule(call, transcripts)
        self._responder.first_folders.note(call)
        answer, notice, began = HookResponse(), Notice(), time.monotonic()
        try:
            settings = self._settings_with(variables)
            if call.event in INJECTING_EVENTS:
                answer = self._answer(call, settings, self._planning.queries(call, settings, hold))
            elif call.event in TOOL_EVENTS:
                answer = self._about_tool(call, settings, hold)
            if call.event in NOTICE_EVENTS:
                with self._responder_lock, suppress(NotReady):
                    notice = self._responder.notice(call, answer, settings)
        finally:
            answer = self._deliver(call, answer, notice, reply)
            seconds = time.monotonic() - began
            self._responder.branches.catch_up()
            try:
                with self._state_lock:
                    cursors.follow(self._state, transcripts)
                    answer.remember(self._state)
                    if answer.text or call.event in INJECTING_EVENTS:
                        tokens = sum(map(tokens_in, answer.text.splitlines()))
                        hook_usage.record(self._state, call.event, seconds, tokens)
            except LorelogError:
                self._capture.follow_later(transcripts)
                spool.leave(self._paths.spool, call)
                raise

    def _deliver(
        self, call: HookCall, answer: HookResponse, notice: Notice, reply: Reply
    ) -> HookResponse:
        """Send the response, and return what the agent got, since only that counts as served."""
        shown = "\n".join(filter(None, (self._warning(call, answer), notice.text)))
        output = hook_output(call, answer.text, shown)
        try:
            reply(output)
        except OSError:
            with self._responder_lock:
                return answer.take_back()
        return answer.followed_by(HookResponse(remember=notice.shown))

    def _settings_with(self, variables: dict[str, str]) -> Settings:
        """The settings under a hook's variables. The last are kept, as most hooks repeat them."""
        given, last = (self._settings.read()[0], variables), self._overridden
        if last is None or last[0] != given:
            last = self._overridden = given, overridden_where_valid(*given)
        return last[1]

    def _about_tool(self, call: HookCall, settings: Settings, hold: Hold) -> HookResponse:
        """Respond to a tool's hook. The agent is busy, so no capture or index repair is awaited."""
        began = time.monotonic()
        from lorelog.app.tool_hooks import question_in  # A frame need not wait for its patterns.

        if question := question_in(call, settings):
            allowed = ANSWER_SECONDS
            if call.event == "PreToolUse":
                allowed = seconds_in(settings.search_context.deadline)
                if allowed > BEFORE_TOOL_SECONDS:
                    hold(math.ceil(allowed) - 1)  # The hook adds a second.
            deadline = began + allowed - min(_TIME_TO_DELIVER, allowed / 5)
            with self._responder_lock, suppress(NotReady), tracing.span("recall.tool") as span:
                answer = self._responder.respond_to_tool(call, question, settings, deadline)
                span.note(characters=len(answer.text))
                return answer
        return HookResponse()

    def _answer(self, call: HookCall, settings: Settings, queries: list[str]) -> HookResponse:
        self._capture.await_last_turn(_WAIT_FOR_LAST_TURN)
        if (answer := self._from_index(call, settings, queries)) is None:
            self._capture.request_round()
            self._capture.await_last_turn(_WAIT_FOR_INDEX)
            answer = self._from_index(call, settings, queries)
        return answer or HookResponse()

    def _from_index(
        self, call: HookCall, settings: Settings, queries: list[str]
    ) -> HookResponse | None:
        with (
            self._responder_lock,
            self._embedder.paused(),
            suppress(NotReady),
            tracing.span("recall.context") as span,
        ):
            answer = self._responder.respond(call, settings, queries)
            span.note(characters=len(answer.text))
            return answer
        return None

    def _warning(self, call: HookCall, answer: HookResponse) -> str:
        if call.event != "SessionStart" or call.event not in dialect_for(call.agent).notice_events:
            return ""
        settings, problem = self._settings.read()
        work, code = failure_log.CAPTURE, problem.code if problem else self._capture.failure
        if code is None:
            with self._responder_lock, suppress(LorelogError, NotReady):
                reported = (failure_log.EXTRACTION, failure_log.FORMAT)
                lasting = [p for p in self._responder.state.problems() if p.work in reported]
                work, code = (lasting[0].work, lasting[0].code) if lasting else (work, None)
                if code is None:
                    return (
                        self._responder.sync_warning(settings)
                        or model_offer.take(self._responder.state, settings.provider, call.agent)
                        or self._responder.former_project_notice(call, answer, settings)
                    )
        stopped = "making memories" if work == failure_log.EXTRACTION else "recording"
        warning = f"lorelog is not {stopped} ({code}); nothing is lost. Run `lorelog doctor`."
        return warning if code else ""
