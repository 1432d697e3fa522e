"""Why a search ranked each hit as it did, and what the prompt hook would do with it."""

import math

import msgspec

from lorelog.embedding.errors import NoVectors
from lorelog.recall import feedback, gate, injection, memories
from lorelog.recall.backends import Backend
from lorelog.recall.gate import Verdict
from lorelog.recall.injection import Choice
from lorelog.recall.prompts import cue_of
from lorelog.recall.query import parse
from lorelog.recall.shelf import Shelf
from lorelog.recall.vantage import Vantage
from lorelog.recall.views import Explanation, Gate, Signals
from lorelog.store import Store
from projections.memory_queries import Filter, Memory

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
    vantage: Vantage,
    backend: Backend,
    also: tuple[int, ...] = (),
    shelf: Shelf | None = None,
) -> tuple[Choice, dict[str, str] | None]:
    """What the hook would choose in a new context, and why the backend fell back if it did."""
    limits, settings, fallback = store.settings.prompt_context, backend.settings, None
    cue = cue_of(prompt, settings.method)
    if settings.provider and not gate.is_everyday(cue.terms):
        try:
            backend.require_may_send(vantage.projects)
            model = backend.own.ready("memories")
            sensed = (
                backend.own.library.neighbours(settings, "memories", model),
                model.query(cue.gist, hurried=not settings.server),
            )
            cue = msgspec.structs.replace(cue, sense=lambda: sensed)
        except NoVectors as why:
            fallback = why.as_json()
    if shelf is None:
        shelf = Shelf(store.index, vantage.projects, limits.trusted)
    return injection.choose(shelf, cue, limits, vantage, also), fallback


def search(
    store: Store,
    text: str,
    only: Filter,
    limit: int,
    offset: int,
    vantage: Vantage,
    backend: Backend,
) -> memories.Results:
    """As `memories.search`, with an explanation in each hit."""
    query = parse(text)
    found, matches = memories.ranked(store.index, query, only, offset + limit, vantage, backend)
    results = memories.results_of(found[offset:], matches, query, vantage)
    positions = tuple(memory.position for memory, _ in found[offset:])
    choice = prompt_choice(store, query.text, vantage, backend, positions)[0]
    hits = []
    for hit, (memory, _) in zip(results.hits, found[offset:], strict=True):
        signals = Signals(
            words=round(matches.words.get(memory.position, 0), 3),
            every_word=memory.position in matches.complete,
            meaning=_rounded((matches.meanings or {}).get(memory.position)),
            factors=vantage.factors(memory),
        )
        explanation = Explanation(signals, _gate(memory, choice))
        hits.append(msgspec.structs.replace(hit, explain=explanation))
    return msgspec.structs.replace(results, hits=hits)


def _gate(memory: Memory, choice: Choice) -> Gate:
    verdict = next((v for v in choice.verdicts if v.memory.position == memory.position), None)
    passed = any(fact.memory.position == memory.position for fact in choice.facts)
    code = _outcome(memory, verdict, choice, passed)
    if verdict is None:
        return Gate(passed, code, _REASONS[code])
    figures = _rounded(verdict.relevance), _rounded(verdict.needed)
    return Gate(passed, code, _REASONS[code], *figures, verdict.terms)


def _outcome(memory: Memory, verdict: Verdict | None, choice: Choice, passed: bool) -> str:
    if passed:
        return verdict.outcome if verdict and verdict.passed else "changes_another"
    if verdict is None:
        return "everyday" if gate.is_everyday(choice.cue.terms) else "not_injected"
    if not verdict.passed:
        return "too_few_words" if verdict.needed == math.inf else verdict.outcome
    if feedback.is_muted(memory):
        return "muted"
    return "rewording" if any(memory in fact.rewordings for fact in choice.facts) else "no_room"


def _rounded(figure: float | None) -> float | None:
    return None if figure is None or figure == math.inf else round(figure, 3)
