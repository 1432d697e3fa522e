"""Puts recorded prompts to a backend again, as the prompt hook would. Nothing is recorded."""

import time
from collections.abc import Sequence
from itertools import groupby

import msgspec
import numpy as np

from ledger.kinds import Prompt
from lorelog.recall.backends import Backend
from lorelog.recall.candidate_set import CandidateSet
from lorelog.recall.explanations import prompt_choice
from lorelog.recall.ranking_context import RankingContext
from lorelog.store import Store
from projections import memory_queries, session_queries
from projections.memory_queries import Memory, MemoryFilter
from projections.nearest_vectors import Selection

_WARM_UP = "kiwi marmalade"


class PromptReplay(msgspec.Struct, frozen=True):
    """One backend's answers, in the order of the prompts."""

    digests: list[list[Memory]] = []
    seconds: list[float] = []
    fallback: dict[str, str] | None = None
    """Why the backend could not answer, in which case there are no digests."""


def recorded_prompts(store: Store, only: session_queries.SessionFilter, limit: int) -> list[Prompt]:
    """Return the newest distinct prompts that a person typed, grouped by session."""
    found: dict[str, Prompt] = {}
    for event in store.ledger.at(session_queries.newest_prompts(store.index, only, limit)):
        if isinstance(event.body, Prompt) and event.body.text.strip():
            found[event.body.text] = event.body
    return sorted(found.values(), key=lambda prompt: prompt.session)


def replay(
    store: Store, prompts: Sequence[Prompt], ranking: RankingContext, backend: Backend
) -> PromptReplay:
    digests, seconds = [], []
    for session, its_prompts in groupby(prompts, lambda prompt: prompt.session):
        candidates = _candidates_without(store, ranking, session)
        # The service has its model and its candidates loaded, so loading them is not timed.
        prompt_choice(store, _WARM_UP, ranking, backend, candidates)
        for prompt in its_prompts:
            started = time.perf_counter()
            choice, fallback = prompt_choice(store, prompt.text, ranking, backend, candidates)
            if fallback:
                return PromptReplay(fallback=fallback)
            seconds.append(time.perf_counter() - started)
            digests.append([fact.memory for fact in choice.facts])
    return PromptReplay(digests, seconds)


def _candidates_without(store: Store, ranking: RankingContext, session: str) -> CandidateSet:
    """Return the candidates less a session's own memories, which quote its prompts."""
    candidates = CandidateSet(store.index, ranking.projects, store.settings.prompt_context.trusted)
    own = memory_queries.newest(store.index, MemoryFilter(session=session), -1)
    keys = candidates.selection.keys
    candidates.selection = Selection(keys[~np.isin(keys, [memory.position for memory in own])])
    return candidates
