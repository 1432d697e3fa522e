"""Searches bases, and gives verbatim fragments with their lines, within a budget."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress

import msgspec
from msgspec.structs import replace

from ledger.errors import DamagedDatabase, LorelogError, explained
from lorelog.knowledge import file_walk, indexing
from lorelog.knowledge.bases import Base
from lorelog.knowledge.budget import Budget, ChunkHit
from lorelog.knowledge.file_walk import Skipped
from lorelog.knowledge.masking import Masker
from lorelog.recall import fusion, vector_files
from lorelog.recall.backends import Backend
from lorelog.recall.matching import matches_of
from lorelog.recall.query_syntax import Query, parse
from lorelog.recall.vector_query import VectorQuery
from lorelog.store import Store
from projections.knowledge import Passage

Found = tuple[Base, Passage, float]

_SECONDS_TO_BUILD = 3.0
_PARTIAL = 0.6


class BaseHits(msgspec.Struct, kw_only=True):
    name: str
    description: str
    root: str
    hits: int = 0
    backend: str = "fts"
    fallback: dict[str, str] | None = None
    problem: dict[str, str] | None = None


class KnowledgeResults(msgspec.Struct, frozen=True):
    hits: list[ChunkHit]
    """The hits, grouped by base, with the best first."""
    bases: list[BaseHits]
    omitted: int
    """The number of further hits, for which the budget had no room."""


def search(
    store: Store, bases: Sequence[Base], text: str, limit: int, tokens: int, backend: Backend
) -> KnowledgeResults:
    """Search several knowledge bases. A base that fails reports why, and the others answer."""
    query, masker = parse(text), Masker(store)
    groups = {
        base.id: BaseHits(name=base.name, description=base.description, root=base.root)
        for base in bases
    }
    found = [
        (base, passage, score)
        for base in bases
        for passage, score in _search_base(store, base, query, limit, backend, groups[base.id])
    ]
    found.sort(key=lambda each: -each[2])
    hits: list[tuple[Base, ChunkHit]] = []
    joined, budget = _join_adjacent(found[:limit]), Budget(tokens, query.words)
    for number, (base, passage, score) in enumerate(joined, 1):
        if budget.is_spent:
            break
        if hit := budget.take(_hit(base, passage, score, masker), is_last=number == len(joined)):
            hits.append((base, hit))
            groups[base.id].hits += 1
    order = list(dict.fromkeys([*(base.id for base, _ in hits), *groups]))
    hits.sort(key=lambda pair: order.index(pair[0].id))
    return KnowledgeResults(
        [hit for _, hit in hits], [groups[id] for id in order], len(joined) - len(hits)
    )


def _search_base(
    store: Store, base: Base, query: Query, limit: int, backend: Backend, group: BaseHits
) -> list[tuple[Passage, float]]:
    def search_index() -> list[tuple[Passage, float]]:
        with closing(vector_files.knowledge_index_of(store.paths, base.id)) as index:
            if (about := index.about()).has_too_many:
                group.problem = group.problem or indexing.too_many_files(base).as_json()
            elif not about.complete and not problem:
                _build_briefly(store, base, group)
            if not index.exists:
                return []
            question = VectorQuery(
                settings=backend.settings,
                text=query.text,
                base=base.id,
                project=base.project,
                count=limit,
            )
            matches = matches_of(query, index.text_search(), backend, question, documents=True)
            group.backend, group.fallback = matches.backend, matches.fallback
            scores = matches.scores(matches.words, fusion.WORDS_WEIGHT)
            # A partial match by words alone must not outrank another base's full match.
            if matches.meanings is None and not matches.complete:
                scores = {chunk: score * _PARTIAL for chunk, score in scores.items()}
            admitted = {chunk: score for chunk, score in scores.items() if matches.admits(chunk)}
            best = fusion.top(admitted, limit)
            return [(passage, scores[passage.chunk]) for passage in index.passages(best)]

    if problem := file_walk.root_problem(base):
        group.problem = problem.as_json()
    try:
        try:
            return search_index()
        except DamagedDatabase:
            with indexing.writing(store.paths, base, _SECONDS_TO_BUILD) as index:
                index.delete()
            damage = LorelogError("index_damaged", "Its index was damaged, and is made afresh.")
            group.problem = group.problem or damage.as_json()
            return search_index()
    except (LorelogError, OSError) as error:
        group.problem = explained(error).as_json()
        return []


def _build_briefly(store: Store, base: Base, group: BaseHits) -> None:
    try:
        if not indexing.refresh(store, base, seconds=_SECONDS_TO_BUILD).remaining:
            return
    except LorelogError as error:
        if error.code != "busy":
            raise
    hint = "`lorelog knowledge refresh --wait` finishes it."
    group.problem = LorelogError("building", "Not every file has been read yet.", hint).as_json()


def _join_adjacent(found: Sequence[Found]) -> list[Found]:
    """Join passages that touch into one, with the score and heading of the better."""
    runs: list[Found] = []
    for base, passage, score in sorted(found, key=lambda f: (f[0].id, f[1].path, f[1].line)):
        if runs and (runs[-1][0], runs[-1][1].path) == (base, passage.path):
            _, before, best = runs[-1]
            if before.line + before.text.count("\n") == passage.line:
                heading = before.heading if best >= score else passage.heading
                joined = replace(before, text=before.text + passage.text, heading=heading)
                runs[-1] = (base, joined, max(best, score))
                continue
        runs.append((base, passage, score))
    return sorted(runs, key=lambda run: -run[2])


def _hit(base: Base, passage: Passage, score: float, masker: Masker) -> ChunkHit:
    """The hit for a passage, masked again in case a pattern was added after the file was read."""
    return ChunkHit(
        base=base.name,
        path=passage.path,
        start_line=passage.line,
        end_line=passage.line,
        heading=masker.masked(passage.heading),
        text=masker.masked(passage.text),
        stale=_is_stale(base, passage, masker),
        score=round(score, 4),
    )


def _is_stale(base: Base, passage: Passage, masker: Masker) -> bool:
    if file_walk.root_problem(base):
        return True
    with suppress(OSError, Skipped):
        if file_walk.stamp_of(os.lstat(file_walk.place_of(base, passage.path))) == passage.stamp:
            return False
        text = masker.masked(file_walk.read(base, passage.path))
        return indexing.digest_of(text) != passage.digest
    return True
