"""Why a search ranked each hit as it did, and what the prompt hook would do with it."""

import math

import msgspec

from lorelog.embedding.errors import NoVectors
from lorelog.recall import feedback, memory_search, prompt_digest, relevance_gate
from lorelog.recall.backends import Backend
from lorelog.recall.candidate_set import CandidateSet
from lorelog.recall.prompt_digest import DigestChoice
from lorelog.recall.prompt_text import query_of
from lorelog.recall.query_syntax import parse
from lorelog.recall.ranking_context import RankingContext
from lorelog.recall.relevance_gate import GateVerdict
from lorelog.recall.views import Explanation, GateView, Signals
from lorelog.store import Store
from projections.memory_queries import Memory, MemoryFilter

_REASONS = {
    "convincing": "it is relevant enough by itself",
    "runner_up": "it ranks close to a memory that is relevant enough",
    "changes_another": "it is newer than a memory that passed, and may replace it",
    "too_weak": "it is not relevant enough",
    "too_few_words": "it has neither an identifier of the prompt nor two of its words",
    "far_behind": "another memory matches far better",
    "below_minimum": "it holds less of the prompt than `prompt_context.min_relevance` asks",
    "everyday": "the prompt has only everyday words",
    "not_injected": "it is hidden, done, of another project, or of a pool that is not trusted",
    "muted": "feedback has silenced it",
    "rewording": "another line says the same",
    "no_room": "the digest is full",
}


def prompt_choice(
    store: Store,
    prompt: str,
    ranking: RankingContext,
    backend: Backend,
    candidates: CandidateSet,
    also: tuple[int, ...] = (),
) -> tuple[DigestChoice, dict[str, str] | None]:
    """Return the digest that the hook would choose for a prompt, and why vectors failed, if so."""
    limits, settings, fallback = store.settings.prompt_context, backend.settings, None
    prompt_query = query_of(prompt, settings.method)
    if settings.provider and not relevance_gate.is_everyday(prompt_query.terms):
        try:
            permit = backend.permit_for(ranking.projects)
            gist = query_of(permit.redact(prompt)).gist if permit else prompt_query.gist
            model = backend.local.ready("memories")
            vectors = (
                backend.local.vector_search.neighbours(settings, "memories", model),
                model.query(gist, permit, hurried=not settings.server),
            )
            prompt_query = msgspec.structs.replace(prompt_query, vector_lookup=lambda: vectors)
        except NoVectors as why:
            fallback = why.as_json()
    return prompt_digest.choose(candidates, prompt_query, limits, ranking, also), fallback


def search(
    store: Store,
    text: str,
    only: MemoryFilter,
    limit: int,
    offset: int,
    ranking: RankingContext,
    backend: Backend,
) -> memory_search.MemoryResults:
    """Search memories as `memory_search.search` does, and add an explanation to each hit."""
    query = parse(text)
    found, matches = memory_search.ranked(
        store.index, query, only, offset + limit, ranking, backend
    )
    results = memory_search.results_of(found[offset:], matches, query, ranking)
    positions = tuple(memory.position for memory, _ in found[offset:])
    candidates = CandidateSet(store.index, ranking.projects, store.settings.prompt_context.trusted)
    choice, _ = prompt_choice(store, query.text, ranking, backend, candidates, positions)
    hits = []
    for hit, (memory, _) in zip(results.hits, found[offset:], strict=True):
        signals = Signals(
            words=round(matches.words.get(memory.position, 0), 3),
            every_word=memory.position in matches.complete,
            meaning=_rounded((matches.meanings or {}).get(memory.position)),
            factors=ranking.factors(memory),
        )
        explanation = Explanation(signals, _gate(memory, choice))
        hits.append(msgspec.structs.replace(hit, explain=explanation))
    return msgspec.structs.replace(results, hits=hits)


def _gate(memory: Memory, choice: DigestChoice) -> GateView:
    verdict = next((v for v in choice.verdicts if v.memory.position == memory.position), None)
    passed = any(fact.memory.position == memory.position for fact in choice.facts)
    code = _outcome(memory, verdict, choice, passed)
    if verdict is None:
        return GateView(passed, code, _REASONS[code])
    figures = _rounded(verdict.relevance), _rounded(verdict.needed)
    return GateView(passed, code, _REASONS[code], *figures, verdict.terms)


def _outcome(
    memory: Memory, verdict: GateVerdict | None, choice: DigestChoice, passed: bool
) -> str:
    if passed:
        return verdict.outcome if verdict and verdict.passed else "changes_another"
    if verdict is None:
        return "everyday" if relevance_gate.is_everyday(choice.query.terms) else "not_injected"
    if not verdict.passed:
        return "too_few_words" if verdict.needed == math.inf else verdict.outcome
    if feedback.is_muted(memory):
        return "muted"
    return "rewording" if any(memory in fact.rewordings for fact in choice.facts) else "no_room"


def _rounded(figure: float | None) -> float | None:
    return None if figure is None or figure == math.inf else round(figure, 3)
