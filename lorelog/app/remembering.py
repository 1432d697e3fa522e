"""Saves a memory from plain words, and finds and drops one by plain words."""

import re

from ledger.errors import LorelogError
from lorelog.app.search import MemorySelection, search_memories
from lorelog.extract.rules.claims import title_of
from lorelog.extract.rules.remember_requests import kind_of
from lorelog.memory.consolidation.retraction_reasons import UNWANTED
from lorelog.memory.saving import SaveRequest
from lorelog.recall import memory_search
from lorelog.recall.backends import FULL_TEXT
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Memory, MemoryFilter

_MOST_CHOICES = 9
_AN_ID = re.compile(r"\[?mem_\w+\]?", re.IGNORECASE)


def request_for(text: str, *, everywhere: bool, private: bool) -> SaveRequest:
    """Make a memory of what a person typed. Its wording decides whether it is a rule or a fact."""
    text = re.sub(r"(?i)^that,? ", "", text.strip())
    title = title_of(" ".join(text.partition("\n")[0].split()))
    body = "" if " ".join(text.split()).removesuffix(".") == title else text
    return SaveRequest(
        kind=kind_of(text), title=title, body=body, everywhere=everywhere, private=private
    )


def is_an_id(words: str) -> bool:
    return bool(_AN_ID.fullmatch(words.strip()))


def matching(store: Store, words: str, project: str | None) -> tuple[list[Memory], bool]:
    """Return the memories that words may mean, best first, and whether they hold every word."""
    selection = MemorySelection(project=project)
    found = search_memories(FULL_TEXT, store, words, selection, _MOST_CHOICES)
    if not found.hits:
        hint = "`lorelog recall list` shows what there is."
        raise LorelogError("not_found", "No memory here has those words.", hint)
    hits = sorted(found.hits, key=lambda hit: hit.kind == "summary")
    return [memory_search.find(store.index, hit.id) for hit in hits], found.match == "all"


def last_dropped(store: Store) -> Memory:
    only = MemoryFilter(states=("retracted",))
    for memory in memory_queries.last_retracted(store.index, only, UNWANTED, 1):
        return memory
    hint = "`lorelog recall list --all` shows retracted memories."
    raise LorelogError("not_found", "No memory has been forgotten.", hint)
