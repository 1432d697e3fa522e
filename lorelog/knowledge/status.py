"""How far each base has been built, and what is wrong with it. Looking changes nothing."""

from collections import Counter
from contextlib import closing
from typing import Any, Literal

import msgspec

from ledger.errors import DamagedDatabase, LorelogError, explained
from lorelog.knowledge import file_walk, indexing
from lorelog.knowledge.bases import Base
from lorelog.recall import vector_files
from lorelog.store import Store
from lorelog.text import times

REASONS = {
    "ignored": "in .gitignore",
    "excluded": "excluded",
    "not_included": "not included",
    "too_large": "too large",
    "binary": "binary",
    "secret": "keys or .env files",
    "restricted": "folders of projects that are off or local",
    "link_outside": "links that leave the folder",
    "link_within": "links within the folder",
    "unreadable": "unreadable",
    "not_a_file": "not regular files",
    "name_not_utf8": "with a name that is not UTF-8",
    "erased": "with an erased name",
}


class BaseStatus(msgspec.Struct, kw_only=True):
    id: str
    name: str
    description: str
    root: str
    project: str | None
    """The base's project, or None if every project has the base."""
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    max_file_bytes: int
    state: Literal["ready", "building", "unusable"] = "building"
    files: int = 0
    chunks: int = 0
    vectors: int = 0
    vectors_wanted: int = 0
    skipped: dict[str, int] = {}
    """The number skipped for each key of `REASONS`. A folder counts as one."""
    unreadable: list[str] = []
    changed: str | None = None
    problem: dict[str, str] | None = None

    @property
    def is_unfinished(self) -> bool:
        return self.state == "building" or self.vectors < self.vectors_wanted


def status_of(store: Store, base: Base, failure: LorelogError | None = None) -> BaseStatus:
    """The state and counts of a base's index. `failure` is the error of a build that just ran."""
    fields: dict[str, Any] = msgspec.structs.asdict(base) | {"project": base.project or None}
    status, problem = BaseStatus(**fields), file_walk.root_problem(base)
    if failure and failure.code != "busy":
        problem = failure
    try:
        with closing(vector_files.knowledge_index_of(store.paths, base.id)) as index:
            about = index.about()
            if index.exists:
                status.files, status.chunks = index.counts()
                status.skipped = dict(Counter(about.skipped) + index.skipped())
                status.unreadable = [
                    *about.unreadable_folders,
                    *index.unreadable(indexing.MOST_NAMED),
                ]
                if store.settings.recall_search.provider:
                    status.vectors_wanted = index.count_texts()
                status.vectors = min(status.vectors_wanted, index.vectors.count())
            status.changed = times.iso(about.changed_at) if about.changed_at else None
    except DamagedDatabase:
        hint = "`lorelog knowledge refresh` makes it afresh."
        problem = problem or LorelogError("index_damaged", "Its index is damaged.", hint)
    except (LorelogError, OSError) as error:
        problem = problem or explained(error)
    else:
        status.state = "ready" if about.complete else "building"
        if about.has_too_many:
            problem = problem or indexing.too_many_files(base)
        elif about.complete and not status.chunks:
            hint = "Check the folder and the patterns. `lorelog knowledge status` shows skips."
            problem = problem or LorelogError("empty", f"{base.root} has no text to search.", hint)
    if problem:
        status.state, status.problem = "unusable", problem.as_json()
    return status
