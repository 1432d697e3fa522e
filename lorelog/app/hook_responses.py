"""Chooses the text that a hook gives to an agent.

It reads the index as it is, and takes no lock that a writer may hold.
"""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from lorelog.agents.hook_call import HookCall
from lorelog.agents.hook_payloads import dialect_for
from lorelog.agents.registry import format_of
from lorelog.app.branch_watcher import BranchWatcher
from lorelog.app.hook_context import FirstFolders, HookContext, context_of_call
from lorelog.app.notices import Notice, Notices
from lorelog.app.project_notes import ProjectNotes
from lorelog.config.paths import Paths
from lorelog.config.providers import seconds_in
from lorelog.config.settings import Settings
from lorelog.extract.filter.filtering import worth_recalling
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import branches, search_context, served
from lorelog.recall.branches import BranchRef
from lorelog.recall.code_searches import CodeSearch
from lorelog.recall.projects import former_project_hint
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.ranking_context import ProjectRankingContext
from lorelog.recall.search_context import TurnBudgets
from lorelog.recall.served import Recipient
from lorelog.sessions import handoffs
from lorelog.store import identity_file
from lorelog.store.state import State
from lorelog.sync import attempts
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import MemoryFilter

if TYPE_CHECKING:
    from lorelog.app.prompt_recall import EmbeddingModelSource, PromptRecall
    from lorelog.recall.candidate_set import View
    from lorelog.shell.error_signatures import Signature

INJECTING_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit")

_MOST_RECIPIENTS = 1_000
_FILE_CHECK_SECONDS = 0.15
_RECENT_MEMORIES = 30


class HookResponse(msgspec.Struct, frozen=True):
    """The text for the agent, with the callbacks for when it was or was not delivered."""

    text: str = ""
    remember: Callable[[State], None] = lambda state: None
    """Records which memories were served. It runs after the hook has received the text."""
    take_back: Callable[[], "HookResponse"] = lambda: HookResponse()
    """Marks the memories as unseen after a failed delivery. Returns what must still be recorded."""
    memories: tuple[str, ...] = ()
    """The IDs of the memories in the text."""
    context: ProjectContext | None = None
    """The call's project, if it has been looked up."""

    def followed_by(self, other: "HookResponse") -> "HookResponse":
        def remember(state: State) -> None:
            self.remember(state)
            other.remember(state)

        text = "\n\n".join(filter(None, (self.text, other.text)))
        return HookResponse(
            text,
            remember,
            lambda: self.take_back().followed_by(other.take_back()),
            self.memories + other.memories,
            other.context,
        )


class HookResponder:
    """Chooses the memories to give an agent at a session's start, a prompt or a tool call.

    Only one thread may use it at a time. It raises `NotReady` if the index needs repair.
    """

    def __init__(self, paths: Paths, embedder: "EmbeddingModelSource | None" = None) -> None:
        self._paths = paths
        self._index = Index(paths.index, None)
        self._embedder = embedder
        self._expected: View | None = None
        self.state = State(paths)
        self._seen_by_recipient: dict[Recipient, set[str]] = {}
        self._notes = ProjectNotes(paths, self._index, self.state)
        self._notices = Notices(self._index, self.state)
        self._turns = TurnBudgets()
        self._handoffs = handoffs.HandoffDelivery(self._index, self.state)
        self.branches = BranchWatcher()
        self.first_folders = FirstFolders()

    @cached_property
    def _prompts(self) -> "PromptRecall":
        from lorelog.app.prompt_recall import PromptRecall  # A frame need not wait for NumPy.

        return PromptRecall(self._paths, self._index, self._embedder)

    def close(self) -> None:
        if "_prompts" in vars(self):
            self._prompts.close()
        self.branches.close()
        self._index.close()
        self.state.close()

    def prepare(self) -> bool:
        """Do one step of the next prompt's work. Returns whether more steps remain."""
        candidates = self._prompts.candidates
        self._index.refresh()
        if self._expected:
            candidates.expect(self._expected)
            self._expected = None
        return self._notes.prepare() or candidates.prepare()

    def respond(
        self, call: HookCall, settings: Settings, queries: Sequence[str] = ()
    ) -> HookResponse:
        """Respond to the start of a session or a subagent, or to a prompt.

        `queries` are a planner's searches, which are run beside the prompt. An agent that cannot be
        given its frame when a session starts gets it with the first prompt.
        """
        injects_at_start = dialect_for(call.agent).injects_at_start
        if call.event != "UserPromptSubmit":
            return self._respond_to_start(call, settings) if injects_at_start else HookResponse()
        frame = HookResponse()
        if not (injects_at_start or served.FRAME in self._seen(_recipient_of(call), reset=False)):
            start = call._replace(event="SessionStart", source="resume")
            frame = self._respond_to_start(start, settings)
        return frame.followed_by(self._respond_to_prompt(call, settings, queries))

    def _respond_to_start(self, call: HookCall, settings: Settings) -> HookResponse:
        if (context := self._recall_context(call, settings)) is None:
            return HookResponse()
        reset = call.source != "resume"
        hook = self._hook_context(call, context, settings, reset=reset)
        self._expected = (hook.ranking.projects, settings.prompt_context.trusted)
        frame = _serving(hook, self._notes.at_start(hook), "frame")
        recent_branches = self._recent_branches(context) if call.event == "SessionStart" else []

        def note_start(state: State) -> None:
            self.branches.catch_up(recent_branches)
            if reset:
                served.reset(state, hook.recipient)

        # The start is recorded even if the frame is not delivered.
        return HookResponse("", note_start, lambda: HookResponse("", note_start)).followed_by(frame)

    def _respond_to_prompt(
        self, call: HookCall, settings: Settings, queries: Sequence[str]
    ) -> HookResponse:
        typed = format_of(call.agent).typed_part(call.prompt, call.cwd)
        prompt = typed and worth_recalling(self._paths, settings, typed)
        early = self._prompts.early_query(prompt, settings) if prompt else None
        if (context := self._recall_context(call, settings)) is None:
            return HookResponse()
        hook = self._hook_context(call, context, settings)
        is_first = not self._turns.has_begun(hook.recipient)
        if prompt or call.subagent:
            self._turns.begin(hook.recipient, prompt)
        handed: dict[bytes, str] = {}
        if prompt and call.session and not call.subagent:
            handed = self._handoffs.take(call.session, context.project.members)
        recalled = suggestion = Injection()
        if prompt and settings.prompt_context.enabled:
            new_notes = self._notes.learned_since(hook)
            told = replace(hook, seen=hook.seen.union(new_notes.memories))
            origin = partial(
                self.first_folders.origin_of_prompt, self._index, settings, call, context
            )
            digest = self._prompts.digest([prompt, *queries], early, told, origin, is_first)
            if not digest.text:
                digest = self._notes.for_request(prompt, told)
            recalled = new_notes + digest
            suggestion = self._notes.suggestion(hook.recipient, prompt)
        if not handoffs.fit_one_prompt(*handed.values(), recalled.text):
            recalled = Injection()
        response = _serving(hook, recalled, "prompt")

        def take_back() -> HookResponse:
            self._handoffs.take_back(handed)
            return response.take_back()

        def remember(state: State) -> None:
            handoffs.note_delivered(state, handed)
            response.remember(state)
            served.record(state, hook.recipient, suggestion.memories, served.SUGGESTION)

        text = "\n".join(filter(None, [*handed.values(), recalled.text, suggestion.text]))
        return replace(response, text=text, remember=remember, take_back=take_back)

    def respond_to_tool(
        self,
        call: HookCall,
        question: "CodeSearch | Signature",
        settings: Settings,
        deadline: float,
    ) -> HookResponse:
        """Respond to a tool call with the memories about its search, or with fixes for its error.

        After the monotonic `deadline` the hook has stopped waiting, so nothing counts as served.
        """
        from lorelog.app.tool_hooks import narrow_to_search
        from lorelog.recall import earlier_fixes

        if (context := self._recall_context(call, settings)) is None:
            return HookResponse()
        if isinstance(question, CodeSearch):
            context = narrow_to_search(context, call.cwd, question)
        hook = self._hook_context(call, context, settings)
        index, ranking, seen = self._index, hook.ranking, hook.seen
        trusted = settings.prompt_context.trusted
        only = MemoryFilter(projects=ranking.projects, unfinished=True, trusted=trusted)
        if isinstance(question, CodeSearch):
            via, limits = "search", settings.search_context
            turn = self._turns.of(hook.recipient, seconds_in(limits.retention))
            recalled = search_context.digest(index, question, turn, limits, only, ranking, seen)
        else:  # Archived fixes count too, since they were kept for an error that comes back.
            only = replace(only, archived_too=True)
            via = "fix"
            line = earlier_fixes.error_line(call.output, call.cwd)
            related_notes = self._notes.for_error(line, hook)
            recalled = earlier_fixes.digest(index, question, only, ranking, seen, related_notes)
        if not recalled.memories or time.monotonic() > deadline:
            return HookResponse()
        if not call.subagent and settings.notices.enabled:
            self._notices.postpone(call.session, recalled.memories)
        return _serving(hook, recalled, via)

    def sync_warning(self, settings: Settings) -> str:
        identity = identity_file.load(self._paths)
        return attempts.warning(self._index, self.state, identity, settings) if identity else ""

    def notice(self, call: HookCall, answer: HookResponse, settings: Settings) -> Notice:
        """What to show the person beside the answer to a session's start, a prompt or a stop."""
        events = dialect_for(call.agent).notice_events if settings.notices.enabled else ()
        if not events or call.subagent:
            return Notice()
        if not (context := answer.context or self._recall_context(call, settings)):
            return Notice()
        if call.event not in events:
            self._notices.postpone(call.session, answer.memories)
            return Notice()
        return self._notices.for_event(call.session, context, answer.memories)

    def former_project_notice(
        self, call: HookCall, answer: HookResponse, settings: Settings
    ) -> str:
        """Tell the person, once, if the folder's earlier memories belong to another project."""
        context = answer.context or self._recall_context(call, settings)
        if not (context and context.former):
            return ""
        told = f"told of {context.former[0]} in {context.project.id}"
        if self.state.milestone(told):
            return ""
        self.state.set_milestone(told, 1)
        return former_project_hint(self._index, context)

    def _recall_context(self, call: HookCall, settings: Settings) -> ProjectContext | None:
        """Refresh the index and find the call's project. None where nothing may be recalled."""
        self._index.refresh()
        if not call.cwd.startswith("/"):
            return None
        context = context_of_call(self._index, self.state, settings, call)
        return None if context.denial(gate.RECALL) else context

    def _hook_context(
        self, call: HookCall, context: ProjectContext, settings: Settings, *, reset: bool = False
    ) -> HookContext:
        recipient, is_merged = _recipient_of(call), self.branches.is_merged
        seen = self._seen(recipient, reset)
        ranking = ProjectRankingContext(
            self._index, settings, context, judge=is_merged, patience=_FILE_CHECK_SECONDS
        )
        return HookContext(recipient, context, settings, ranking, seen)

    def _recent_branches(self, context: ProjectContext) -> list[BranchRef]:
        """The branches on which the project's latest memories were saved."""
        if not (context.checkout and context.checkout.git_dir):
            return []
        only = MemoryFilter(projects=context.project.members)
        recent = memory_queries.newest(self._index, only, _RECENT_MEMORIES)
        return branches.branch_refs(context.checkout, recent)

    def _seen(self, recipient: Recipient, reset: bool) -> set[str]:
        """What the recipient has already been given, as a set that callers update in place."""
        if not recipient.session:
            return set()
        cached = self._seen_by_recipient
        if reset or recipient not in cached:
            if len(cached) >= _MOST_RECIPIENTS:
                del cached[next(iter(cached))]
            cached[recipient] = set() if reset else served.in_context(self.state, recipient)
        return cached[recipient]


def _recipient_of(call: HookCall) -> Recipient:
    return Recipient(call.session, call.agent, call.subagent)


def _serving(hook: HookContext, recalled: Injection, via: str) -> HookResponse:
    """Make a response of recalled memories, which count as seen unless it is taken back."""
    new = served.marks_of(recalled.memories, via) - hook.seen
    hook.seen.update(new)

    def take_back() -> HookResponse:
        hook.seen.difference_update(new)
        return HookResponse()

    def remember(state: State) -> None:
        served.record(state, hook.recipient, recalled.memories, via)

    return HookResponse(recalled.text, remember, take_back, recalled.memories, hook.project)
