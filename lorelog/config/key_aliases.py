"""Other names that the settings file may give a key."""

from copy import deepcopy
from typing import Any, NamedTuple

Key = tuple[str, ...]


class Spelling(NamedTuple):
    written: Key
    is_negated: bool = False


OTHER_SPELLINGS: dict[Key, Spelling] = {
    ("recall_search", "embeddings"): Spelling(("embeddings",)),
    ("agent_feedback", "enabled"): Spelling(("agent_feedback", "disabled"), is_negated=True),
    ("recall_comparison", "enabled"): Spelling(("recall_comparison", "disabled"), is_negated=True),
    ("recall_comparison", "embeddings"): Spelling(
        ("recall_comparison", "embeddings_disabled"), is_negated=True
    ),
    ("service", "idle_seconds"): Spelling(("service", "idle_timeout")),
}
INSTEAD = {
    "database": "The store is SQLite; a relay's PostgreSQL is named by `remote_database_file`.",
    "metrics": "A relay serves metrics at `remote_metrics_listen`.",
    "hosts": "`lorelog pause --agent NAME` switches one agent off.",
}
"""Hints for keys that people may look for, and that do not exist."""


def with_usual_keys(values: object) -> object:
    """The settings with each key under its usual name. A `ValueError` names the key as written."""
    for key, (written, is_negated) in OTHER_SPELLINGS.items():
        if written[-1] not in _section(values, written):
            continue
        values = deepcopy(values)
        value, name = _section(values, written).pop(written[-1]), ".".join(written)
        if is_negated and not isinstance(value, bool):
            raise ValueError(f"`{name}` is wrong. It is true or false")
        _section(values, key[:1]).setdefault(key[0], {})
        if key[-1] in (section := _section(values, key)):
            raise ValueError(f"`{name}` and `{'.'.join(key)}` are one setting; keep only one")
        section[key[-1]] = not value if is_negated else value
    return values


def _section(values: object, key: Key) -> dict[str, Any]:
    """The object that holds a key. A value of another type is left for validation to report."""
    for part in key[:-1]:
        values = values.get(part) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}
