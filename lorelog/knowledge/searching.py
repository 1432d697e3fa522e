"""Searches bases, and gives verbatim fragments with their lines, within a budget."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

import msgspec
from msgspec.structs import replace

from ledger.errors import DamagedDatabase, LorelogError, explained
from lorelog.knowledge import building, walking
from lorelog.knowledge.bases import Base
from lorelog.knowledge.masking import Masker
from lorelog.knowledge.walking import Skipped
from lorelog.recall import fusion
from lorelog.recall.backends import Backend, Question
from lorelog.recall.matching import matches_of
from lorelog.recall.query import Query, parse
from lorelog.store import Store
from projections.knowledge import Passage

BYTES_IN_A_TOKEN = 3
"""It errs towards too many tokens."""

_SECONDS_TO_BUILD = 3.0
_WORDS_WEIGHT = fusion.WORDS_WEIGHT
_PARTIAL = 0.6
_LEAST_ROOM = 240
_FRAME_OF_A_HIT = 90


class Hit(msgspec.Struct, frozen=True, kw_only=True):
    base: str
    path: str
    """From the base's root."""
    start_line: int
    end_line: int
    heading: str
    text: str
    stale: bool = False
    """The file has changed or gone since, so the lines may have too."""
    truncated: bool = False
    """Its one line was longer than the budget."""
    score: float


class Group(msgspec.Struct, kw_only=True):
    name: str
    description: str
    root: str
    hits: int = 0
    backend: str = "fts"
    fallback: dict[str, str] | None = None
    problem: dict[str, str] | None = None


class Results(msgspec.Struct, frozen=True):
    hits: list[Hit]
    """Base by base, the best first."""
    bases: list[Group]
    omitted: int
    """Further hits, for which the budget had no room."""


def search(
    store: Store, bases: Sequence[Base], text: str, limit: int, tokens: int, backend: Backend
) -> Results:
    """A base that cannot answer says why, and the others go on."""
    query, masker = parse(text), Masker(store)
    groups = {
        base.id: Group(name=base.name, description=base.description, root=base.root)
        for base in bases
    }
    found = [
        (base, passage, score)
        for base in bases
        for passage, score in _best_of(store, base, query, limit, backend, groups[base.id])
    ]
    found.sort(key=lambda each: -each[2])
    hits: list[tuple[Base, Hit]] = []
    room, joined = tokens * BYTES_IN_A_TOKEN, list(_joined(found[:limit]))
    for base, passage, score in joined:
        frame = _FRAME_OF_A_HIT + len(f"{base.name}{passage.path}{passage.heading}".encode())
        if hits and room - frame < _LEAST_ROOM:
            break
        # No hit takes all the room while others wait.
        share = max(_LEAST_ROOM, (room - frame) // min(2, len(joined) - len(hits)))
        hit = _fitted(_hit(base, passage, score, masker), query, min(share, max(1, room - frame)))
        hits.append((base, hit))
        room -= frame + len(hit.text.encode())
        groups[base.id].hits += 1
    order = list(dict.fromkeys([*(base.id for base, _ in hits), *groups]))
    hits.sort(key=lambda pair: order.index(pair[0].id))
    return Results([hit for _, hit in hits], [groups[id] for id in order], len(joined) - len(hits))


def _best_of(
    store: Store, base: Base, query: Query, limit: int, backend: Backend, group: Group
) -> list[tuple[Passage, float]]:
    def look() -> list[tuple[Passage, float]]:
        with closing(building.index_of(store.paths, base.id)) as index:
            if not index.about().complete and not problem:
                _build_a_little(store, base, group)
            if not index.exists:
                return []
            question = Question(
                settings=backend.settings, text=query.text, base=base.id, count=limit
            )
            matches = matches_of(query, index.text_search(), backend, question, documents=True)
            group.backend, group.fallback = matches.backend, matches.fallback
            scores = matches.scores(matches.words, _WORDS_WEIGHT)
            if matches.meanings is None and not matches.complete:  # Beside another base's best.
                scores = {chunk: score * _PARTIAL for chunk, score in scores.items()}
            best = fusion.top(
                {chunk: s for chunk, s in scores.items() if matches.admits(chunk)}, limit
            )
            return [(passage, scores[passage.chunk]) for passage in index.passages(best)]

    if problem := building.root_problem(base):
        group.problem = problem.as_json()
    try:
        try:
            return look()
        except DamagedDatabase:
            with building.writing(store.paths, base, _SECONDS_TO_BUILD) as index:
                index.delete()
            damage = LorelogError("index_damaged", "Its index was damaged, and is made afresh.")
            group.problem = group.problem or damage.as_json()
            return look()
    except (LorelogError, OSError) as error:
        group.problem = explained(error).as_json()
        return []


def _build_a_little(store: Store, base: Base, group: Group) -> None:
    try:
        is_whole = not building.refresh(store, base, seconds=_SECONDS_TO_BUILD).remaining
    except LorelogError as error:
        if error.code != "busy":
            raise
        is_whole = False
    if not is_whole:
        hint = "`lorelog knowledge refresh --wait` finishes it."
        group.problem = LorelogError(
            "building", "Not every file has been read yet.", hint
        ).as_json()


def _joined(found: Sequence[tuple[Base, Passage, float]]) -> Iterator[tuple[Base, Passage, float]]:
    """Passages that touch become one, which has the better score, and its heading."""
    runs: list[tuple[Base, Passage, float]] = []
    for base, passage, score in sorted(found, key=lambda f: (f[0].id, f[1].path, f[1].line)):
        if runs and (runs[-1][0], runs[-1][1].path) == (base, passage.path):
            _, before, best = runs[-1]
            if before.line + before.text.count("\n") == passage.line:
                heading = before.heading if best >= score else passage.heading
                runs[-1] = (
                    base,
                    replace(before, text=before.text + passage.text, heading=heading),
                    max(best, score),
                )
                continue
        runs.append((base, passage, score))
    return iter(sorted(runs, key=lambda run: -run[2]))


def _hit(base: Base, passage: Passage, score: float, masker: Masker) -> Hit:
    """It is masked again, in case a pattern has been added since the file was read."""
    return Hit(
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
    with suppress(OSError, Skipped):
        if walking.stamp_of(os.lstat(f"{base.root}/{passage.path}")) == passage.stamp:
            return False
        return building.digest_of(masker.masked(walking.read(base, passage.path))) != passage.digest
    return True


def _fitted(hit: Hit, query: Query, room: int) -> Hit:
    """Whole lines around the one with most of the query's words, less blank ones at the ends."""
    lines, words = hit.text.split("\n"), [word.lower() for word in query.words]
    words += [word[:-3] for word in words if len(word) > 6]  # Another ending counts for less.
    sizes = [len(line.encode()) + 1 for line in lines]
    worth = [(sum(map(line.lower().__contains__, words)), bool(line.strip())) for line in lines]
    first = worth.index(max(worth))
    last, used = first, sizes[first]
    while True:
        after = last + 1 < len(lines) and used + sizes[last + 1] <= room + 1
        last, used = (last + 1, used + sizes[last + 1]) if after else (last, used)
        before = first > 0 and used + sizes[first - 1] <= room + 1
        first, used = (first - 1, used + sizes[first - 1]) if before else (first, used)
        if not (after or before):
            break
    kept = [number for number in range(first, last + 1) if lines[number].strip()] or [first]
    text = "\n".join(lines[kept[0] : kept[-1] + 1])
    return replace(
        hit,
        start_line=hit.start_line + kept[0],
        end_line=hit.start_line + kept[-1],
        text=text.encode()[:room].decode(errors="ignore"),
        truncated=len(text.encode()) > room,
    )
