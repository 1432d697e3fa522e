"""Replays a project's prompts through several backends, and keeps the latest scorecards."""

from collections.abc import Callable, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.event import now
from ledger.kinds import Prompt
from lorelog.embedding.errors import NoVectors
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import replay, scorecards
from lorelog.recall.backends import Backend
from lorelog.recall.ranking_context import ProjectRankingContext
from lorelog.recall.replay import PromptReplay
from lorelog.recall.scorecards import Comparison, Scorecard
from lorelog.store import Store
from lorelog.store.state import State

_MILESTONE = "scorecards"


class Latest(msgspec.Struct, frozen=True):
    """The last comparison's scorecards. They hold no prompt, so `state.db` may store them."""

    at: int
    project: str
    prompts: int
    baseline: str | None
    scorecards: list[Scorecard]


def run(
    store: Store,
    context: ProjectContext,
    prompts: Sequence[Prompt],
    names: Sequence[str] = (),
    prepare: Callable[[Backend], None] = lambda backend: None,
) -> tuple[Comparison, dict[str, PromptReplay]]:
    """Replay the prompts through the named backends, or all that are set up, and score each."""
    chosen, allowed = store.settings.recall_search, store.settings.recall_comparison
    backends = [Backend(store, name) for name in names or chosen.backends]
    if not allowed.enabled:
        hint = "Set `recall_comparison.enabled` to true."
        raise LorelogError("not_allowed", "The settings switch comparisons off.", hint)
    if not allowed.embeddings:
        if names and any(backend.settings.provider for backend in backends):
            message = "The settings keep backends with vectors out of comparisons."
            raise LorelogError("not_allowed", message, "Set `recall_comparison.embeddings`.")
        backends = [backend for backend in backends if not backend.settings.provider]
    # Feedback is what the backends are scored by, so it must not also order their answers.
    ranking = ProjectRankingContext(store.index, store.settings, context, past=True)
    replays = {}
    for name, backend in {each.settings.backend: each for each in backends}.items():
        try:
            prepare(backend)
            replays[name] = replay.replay(store, prompts, ranking, backend)
        except NoVectors as why:
            replays[name] = PromptReplay(fallback=why.as_json())
    found = scorecards.compare([prompt.text for prompt in prompts], replays, chosen.backend)
    if prompts:
        kept = Latest(now(), context.project.id, found.prompts, found.baseline, found.scorecards)
        store.state.set_milestone(_MILESTONE, msgspec.msgpack.encode(kept))
    return found, replays


def latest(state: State) -> Latest | None:
    kept = state.milestone(_MILESTONE)
    return msgspec.msgpack.decode(kept, type=Latest) if kept else None
