"""Answers a hook from the index as it stands. It takes no lock that a writer may hold."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Protocol

import msgspec

from ledger.errors import StorageError
from lorelog.agents.hook_call import HookCall, dialect_for
from lorelog.agents.registry import format_of
from lorelog.app.branch_watcher import BranchWatcher
from lorelog.app.project_notes import ProjectNotes
from lorelog.app.tool_hooks import narrowed
from lorelog.config.paths import Paths
from lorelog.config.providers import seconds_in
from lorelog.config.settings import RecallSearch, Settings
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.model import EmbeddingModel
from lorelog.extract.filter.filtering import worth_recalling
from lorelog.policy import agent_pauses
from lorelog.policy.project_context import ProjectContext, context_at, context_of
from lorelog.recall import (
    branches,
    earlier_fixes,
    prompt_digest,
    search_context,
    served,
    suggestions,
)
from lorelog.recall.branches import BranchRef
from lorelog.recall.candidate_cache import CandidateCache
from lorelog.recall.code_searches import CodeSearch
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.prompt_text import query_of
from lorelog.recall.ranking_context import ProjectRankingContext
from lorelog.recall.relevance_gate import PromptQuery, is_everyday
from lorelog.recall.search_context import TurnBudgets
from lorelog.recall.semantic_search import VectorSearch
from lorelog.recall.served import Recipient
from lorelog.sessions import handoffs
from lorelog.shell.error_signatures import Signature
from lorelog.store import Store
from lorelog.store.state import State
from projections import memory_queries, projects, session_queries
from projections.index import Index
from projections.memory_queries import MemoryFilter
from projections.nearest_vectors import Neighbours, Vectors

INJECTING_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit")

_MOST_CONTEXTS = 1_000
_SECONDS_FOR_FILES = 0.15
_SECONDS_TO_LOAD = 0.5
_RECENT_MEMORIES = 30


class HookResponse(msgspec.Struct, frozen=True):
    text: str = ""
    remember: Callable[[State], None] = lambda state: None
    """Records what was served. It runs after the hook has its answer."""
    take_back: Callable[[], "HookResponse"] = lambda: HookResponse()
    """For when the hook has gone: all of it is due again. Returns what is left to record."""

    def followed_by(self, other: "HookResponse") -> "HookResponse":
        def remember(state: State) -> None:
            self.remember(state)
            other.remember(state)

        text = "\n\n".join(filter(None, (self.text, other.text)))
        return HookResponse(text, remember, lambda: self.take_back().followed_by(other.take_back()))


class ModelHolder(Protocol):
    """Whoever keeps the embedding model loaded."""

    def model_for(self, settings: RecallSearch, patience: float) -> EmbeddingModel | None: ...

    def distrust(self, model: EmbeddingModel, error: NoVectors) -> None: ...


class HookResponder:
    """For one thread at a time. Raises `NotReady` if the index must be mended first."""

    def __init__(self, paths: Paths, embedder: ModelHolder | None = None) -> None:
        self._paths = paths
        self._index = Index(paths.index, None)
        self._embedder, self._library = embedder, VectorSearch(paths, self._index)
        self._embedding = ThreadPoolExecutor(1, "prompts")
        self.state = State(paths)
        self._contexts: dict[Recipient, set[str]] = {}
        self._candidate_cache = CandidateCache(self._index)
        self._notes = ProjectNotes(paths, self._index, self.state)
        self._turns = TurnBudgets()
        self._handoff_delivery = handoffs.HandoffDelivery(self._index, self.state)
        self.branches = BranchWatcher()

    def close(self) -> None:
        self._embedding.shutdown()
        self.branches.close()
        self._library.close()
        self._index.close()
        self.state.close()

    def prepare(self) -> bool:
        """One step of what can be done before the next prompt. Returns whether there are more."""
        self._index.refresh()
        return self._candidate_cache.prepare()

    def to(self, call: HookCall, settings: Settings, queries: Sequence[str] = ()) -> HookResponse:
        """`queries` are what a planner would search for, beside the prompt itself."""
        if dialect_for(call.agent).frames_at_start:
            return self._to(call, settings, queries)
        if call.event != "UserPromptSubmit":
            return HookResponse()
        seen = self._seen(Recipient(call.session, call.agent, call.subagent), afresh=False)
        start = call._replace(event="SessionStart", source="resume")
        first = HookResponse() if served.FRAME in seen else self._to(start, settings, ())
        return first.followed_by(self._to(call, settings, queries))

    def _to(self, call: HookCall, settings: Settings, queries: Sequence[str]) -> HookResponse:
        is_prompt = call.event == "UserPromptSubmit"
        typed = format_of(call.agent).typed_part(call.prompt, call.cwd) if is_prompt else ""
        prompt = typed and worth_recalling(self._paths, settings, typed)
        early = self._early_query(prompt, settings)
        if (context := self._open_site(call, settings)) is None:
            return HookResponse()
        recipient = Recipient(call.session, call.agent, call.subagent)
        afresh = not is_prompt and call.source != "resume"
        seen = self._seen(recipient, afresh)
        handed: dict[bytes, str] = {}
        ranking, asked = self._ranking(context, settings), Injection()
        if is_prompt:
            is_first = not self._turns.has_begun(recipient)
            if prompt or call.subagent:
                self._turns.begin(recipient, prompt)
            if prompt and call.session and not call.subagent:
                handed = self._handoff_delivery.take(call.session, context.project.members)
            given = Injection()
            if prompt and settings.prompt_context.enabled:
                late = self._notes.late(recipient, context, settings, ranking, seen)
                known = seen.union(late.memories) if late.memories else seen
                prompt_queries = self._prompt_queries(
                    prompt, early, queries, call, context, settings
                )
                digest = self._digest(
                    prompt_queries, is_first, call.session, settings, ranking, known
                )
                if not digest.text:
                    digest = self._notes.for_request(prompt, context, settings, ranking, known)
                given, asked = late + digest, self._notes.suggestion(recipient, prompt)
            if not handoffs.fit(*handed.values(), given.text):
                given = Injection()
        else:
            self._candidate_cache.expect((ranking.projects, settings.prompt_context.trusted))
            given = self._notes.at_start(recipient, context, settings, ranking, seen)
        new = set(given.memories) - seen
        seen.update(new)
        expected = self._recent_branches(context) if call.event == "SessionStart" else []

        def begin(state: State) -> None:
            self.branches.catch_up(expected)
            if afresh:
                served.reset(state, recipient)

        def take_back() -> HookResponse:
            seen.difference_update(new)
            self._handoff_delivery.take_back(handed)
            return HookResponse("", begin)

        def remember(state: State) -> None:
            handoffs.note_delivered(state, handed)
            begin(state)
            served.record(state, recipient, given.memories, "prompt" if is_prompt else "frame")
            served.record(state, recipient, asked.memories, suggestions.VIA)

        text = "\n".join(filter(None, [*handed.values(), given.text, asked.text]))
        return HookResponse(text, remember, take_back)

    def about_tool(
        self, call: HookCall, question: CodeSearch | Signature, settings: Settings, deadline: float
    ) -> HookResponse:
        """Past the monotonic `deadline` the hook has gone, so nothing counts as served."""
        if (context := self._open_site(call, settings)) is None:
            return HookResponse()
        recipient = Recipient(call.session, call.agent, call.subagent)
        seen, index = self._seen(recipient, afresh=False), self._index
        context = (
            narrowed(context, call.cwd, question) if isinstance(question, CodeSearch) else context
        )
        ranking = self._ranking(context, settings)
        trusted = settings.prompt_context.trusted
        only = MemoryFilter(projects=ranking.projects, unfinished=True, trusted=trusted)
        if isinstance(question, CodeSearch):
            via, limits = "search", settings.search_context
            turn = self._turns.of(recipient, seconds_in(limits.retention))
            given = search_context.digest(index, question, turn, limits, only, ranking, seen)
        else:  # An error that has come back is just what an old fix was kept for.
            only = msgspec.structs.replace(only, archived_too=True)
            via = "fix"
            line = earlier_fixes.error_line(call.output, call.cwd)
            arose = self._notes.for_error(line, context, settings)
            given = earlier_fixes.digest(index, question, only, ranking, seen, arose)
        if not given.memories or time.monotonic() > deadline:
            return HookResponse()
        new = served.marks_of(given.memories, via) - seen
        seen.update(new)

        def take_back() -> HookResponse:
            seen.difference_update(new)
            return HookResponse()

        def remember(state: State) -> None:
            served.record(state, recipient, given.memories, via)

        return HookResponse(given.text, remember, take_back)

    def _open_site(self, call: HookCall, settings: Settings) -> ProjectContext | None:
        """None where nothing may be recalled."""
        self._index.refresh()
        context = self._context(call, settings)
        return context if context and context.mode != "off" else None

    def _ranking(self, context: ProjectContext, settings: Settings) -> ProjectRankingContext:
        judge = self.branches.is_merged
        return ProjectRankingContext(
            self._index, settings, context, judge=judge, patience=_SECONDS_FOR_FILES
        )

    def _recent_branches(self, context: ProjectContext) -> list[BranchRef]:
        if not (context.checkout and context.checkout.git_dir):
            return []
        only = MemoryFilter(projects=context.project.members)
        recent = memory_queries.newest(self._index, only, _RECENT_MEMORIES)
        return branches.branch_refs(context.checkout, recent)

    def _context(self, call: HookCall, settings: Settings) -> ProjectContext | None:
        if not call.cwd.startswith("/"):
            return None
        context = context_at(self._index, settings, call.cwd)
        if context.unrecorded and context.checkout and context.checkout.loose:
            # The agent has stepped into a mere folder, and is still at work on its project.
            for session in session_queries.starting_with(self._index, call.session or "\0"):
                if session.id == call.session and (
                    project := projects.get(self._index, session.project)
                ):
                    return context_of(self._index, settings, project)
        return context

    def _seen(self, recipient: Recipient, afresh: bool) -> set[str]:
        if not recipient.session:
            return set()
        if afresh or recipient not in self._contexts:
            if len(self._contexts) >= _MOST_CONTEXTS:
                del self._contexts[next(iter(self._contexts))]
            self._contexts[recipient] = (
                set() if afresh else served.in_context(self.state, recipient)
            )
        return self._contexts[recipient]

    def _prompt_queries(
        self,
        prompt: str,
        early: PromptQuery | None,
        queries: Sequence[str],
        call: HookCall,
        context: ProjectContext,
        settings: Settings,
    ) -> list[PromptQuery]:
        """The prompt's, and then those of a planner's queries."""
        if settings.recall_search.is_remote and self._stays_here(call, context, settings):
            settings = msgspec.structs.replace(settings, recall_search=RecallSearch(backend="fts"))
        planned = [self._query(text, settings) for text in queries]
        return [early or self._query(prompt, settings), *planned]

    def _digest(
        self,
        prompt_queries: list[PromptQuery],
        is_first: bool,
        session: str,
        settings: Settings,
        ranking: ProjectRankingContext,
        seen: set[str],
    ) -> Injection:
        limits = settings.prompt_context
        prompt_query = msgspec.structs.replace(prompt_queries[0], is_follow_up=not is_first)
        candidates = self._candidate_cache.of((ranking.projects, limits.trusted))
        return prompt_digest.digest(
            candidates, prompt_query, limits, seen, session, ranking, prompt_queries[1:]
        )

    def _stays_here(self, call: HookCall, context: ProjectContext, settings: Settings) -> bool:
        if context.mode == "local" or projects.is_paused(self._index, context.project):
            return True
        with Store(self._paths, settings) as store:
            return agent_pauses.is_paused(store, call.agent, call.session)

    def _early_query(self, prompt: str, settings: Settings) -> PromptQuery | None:
        """The model takes longest, so it starts first. For a server the mode must be known."""
        is_wanted = prompt and settings.prompt_context.enabled and not settings.recall_search.server
        return self._query(prompt, settings) if is_wanted else None

    def _query(self, prompt: str, settings: Settings) -> PromptQuery:
        """The model reads the prompt on another core, while this one looks up its words."""
        search, embedder = settings.recall_search, self._embedder
        prompt_query = query_of(prompt, search.method)
        if not (embedder and search.provider) or is_everyday(prompt_query.terms):
            return prompt_query
        if (model := embedder.model_for(search, _SECONDS_TO_LOAD)) is None:
            return prompt_query

        def embed() -> Vectors:
            if not model.is_remote:
                return model.query(prompt_query.gist, hurried=True)
            with Store(self._paths, settings) as store:
                gist = query_of(store.redactor.redact(prompt)).gist
            return model.query(gist, hurried=True)

        vector = self._embedding.submit(embed)

        @cache
        def vector_lookup() -> tuple[Neighbours, Vectors] | None:
            try:
                return self._library.neighbours(search, "memories", model), vector.result()
            except NoVectors as error:
                embedder.distrust(model, error)
            except (StorageError, OSError):
                pass  # The vectoriser meets the same fault, and reports it.
            return None

        return msgspec.structs.replace(prompt_query, vector_lookup=vector_lookup)
