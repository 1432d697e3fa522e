"""Measures the data directory by part. It reads only files' sizes, so it is always quick."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger.database import files_of
from lorelog.store import Store
from lorelog.text import times
from projections import retention_queries


class Disk(msgspec.Struct, frozen=True, kw_only=True):
    total: int
    parts: dict[str, int]
    """Bytes by what holds them, largest first: `ledger`, `index`, `vectors`, `models`, `knowledge`,
    `replaced ledgers`, `relay` and `other`. An empty one is left out."""
    retention_days: int
    """How long captured text is kept, or 0 if it is kept for ever."""
    removed: int
    """The number of captures whose text retention has removed."""
    last_removed: str | None


def disk_of(store: Store) -> Disk:
    paths, sizes = store.paths, Counter[str]()
    databases = {paths.ledger: "ledger", paths.index: "index", paths.data / "relay.db": "relay"}
    names = {file.name: part for path, part in databases.items() for file in files_of(path)}
    names |= {folder.name: folder.name for folder in (paths.vectors, paths.models, paths.knowledge)}
    names[paths.replaced_ledgers.name] = "replaced ledgers"
    for path in paths.data.iterdir():
        sizes[names.get(path.name, "other")] += sum(_sizes_under(path))
    latest = store.ledger.at([retention_queries.latest_note(store.index)])
    return Disk(
        total=sizes.total(),
        parts={part: size for part, size in sizes.most_common() if size},
        retention_days=store.settings.retention.event_payload_days,
        removed=retention_queries.count_removed(store.index),
        last_removed=times.iso(latest[0].header.at) if latest else None,
    )


def _sizes_under(path: Path) -> Iterator[int]:
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in below if path.is_dir() else [path]:
        with suppress(OSError):  # Logs and notes come and go meanwhile.
            yield file.lstat().st_size
