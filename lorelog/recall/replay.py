"""Puts recorded prompts to a backend again, as the prompt hook would. Nothing is recorded."""

import time
from collections.abc import Sequence
from itertools import groupby

import msgspec
import numpy as np

from ledger.kinds import Prompt
from lorelog.recall.backends import Backend
from lorelog.recall.explaining import prompt_choice
from lorelog.recall.shelf import Shelf
from lorelog.recall.vantage import Vantage
from lorelog.store import Store
from projections import memory_queries, session_queries
from projections.memory_queries import Filter, Memory
from projections.neighbours import Selection

_WARM_UP = "kiwi marmalade"


class Replay(msgspec.Struct, frozen=True):
    """One backend's answers, in the order of the prompts."""

    digests: list[list[Memory]] = []
    seconds: list[float] = []
    fallback: dict[str, str] | None = None
    """Why the backend could not answer. There are no digests then: they would be full text's."""


def recorded_prompts(store: Store, only: session_queries.Filter, limit: int) -> list[Prompt]:
    """The newest that a person typed, each wording once, and those of a session together."""
    found: dict[str, Prompt] = {}
    for event in store.ledger.at(session_queries.newest_prompts(store.index, only, limit)):
        if isinstance(event.body, Prompt) and event.body.text.strip():
            found[event.body.text] = event.body
    return sorted(found.values(), key=lambda prompt: prompt.session)


def replay(store: Store, prompts: Sequence[Prompt], vantage: Vantage, backend: Backend) -> Replay:
    digests, seconds = [], []
    for session, its_prompts in groupby(prompts, lambda prompt: prompt.session):
        shelf = _shelf_without(store, vantage, session)
        # The service has its model and its shelf ready, so readying them is not timed.
        prompt_choice(store, _WARM_UP, vantage, backend, shelf=shelf)
        for prompt in its_prompts:
            started = time.perf_counter()
            choice, fallback = prompt_choice(store, prompt.text, vantage, backend, shelf=shelf)
            if fallback:
                return Replay(fallback=fallback)
            seconds.append(time.perf_counter() - started)
            digests.append([fact.memory for fact in choice.facts])
    return Replay(digests, seconds)


def _shelf_without(store: Store, vantage: Vantage, session: str) -> Shelf:
    """What was drawn from a session quotes its prompts, and any backend would find that."""
    shelf = Shelf(store.index, vantage.projects, store.settings.prompt_context.trusted)
    own = memory_queries.newest(store.index, Filter(session=session), -1)
    keys = shelf.selection.keys
    shelf.selection = Selection(keys[~np.isin(keys, [memory.position for memory in own])])
    return shelf
