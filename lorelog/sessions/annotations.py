"""Hints and tags: what a person or an agent says a session was for, and how it ended."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import SessionAnnotated
from lorelog.sessions import catalogue
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import label_queries
from projections.label_queries import Label
from projections.labels import TAG
from projections.session_queries import Session

OUTCOMES = ("worked", "partial", "failed")
LONGEST_HINT = 8_192
LONGEST_TAG = 64
MOST_LABELS = 64

_NAME = re.compile(r"[a-z][a-z0-9_.-]{0,63}")


class AnnotationChanges(msgspec.Struct, frozen=True, kw_only=True):
    hints: dict[str, str] = {}
    unset: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    removed_tags: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return any(msgspec.structs.astuple(self))


def annotate(store: Store, parts: Sequence[Session], changes: AnnotationChanges) -> bool:
    """Apply all the changes to a session's hints and tags, or none. Return whether any was new.

    New values go to the first of the session's parts, and removals apply to every part.
    """
    catalogue.require_recorded(store.index, parts)
    redact = store.redactor.redact
    wanted = [(hint_name(name), redact(_hint(name, text))) for name, text in changes.hints.items()]
    wanted += [(TAG, redact(tag_name(tag))) for tag in changes.tags]
    unwanted = {_slot(hint_name(name), "") for name in changes.unset}
    unwanted |= {_slot(TAG, tag_name(tag)) for tag in changes.removed_tags}
    slots = {_slot(name, value): (name, value) for name, value in wanted}
    if both := slots.keys() & unwanted:
        name, tag = min(both)
        raise _invalid(f"`{tag or name}` is both set and removed.")
    with store.writing():
        existing = label_queries.labels_of(store.index, [part.key for part in parts])
        kept = {_slot(label.name, label.value) for label in existing} - unwanted
        if len(kept | slots.keys()) > MOST_LABELS:
            raise _invalid(f"A session has at most {MOST_LABELS} hints and tags.")
        bodies = [*_removals(parts, existing, unwanted, slots)]
        known = {(label.name, label.value) for label in existing}
        bodies += [_body(parts[0], *label) for label in slots.values() if label not in known]
        return bool(store.append([Draft(body) for body in bodies]))


def hint_name(name: str) -> str:
    name = well_formed(name).strip().lower()
    if not _NAME.fullmatch(name) or name == TAG:
        raise _invalid(
            f"`{name[:80]}` cannot name a hint. A name is not `{TAG}`, begins with a letter, and "
            "has at most 64 letters, digits, dots, dashes and underscores."
        )
    return name


def tag_name(tag: str) -> str:
    tag = " ".join(well_formed(tag).split())
    if not 0 < len(tag) <= LONGEST_TAG:
        raise _invalid(f"A tag has 1 to {LONGEST_TAG} characters.")
    return tag


def _hint(name: str, text: str) -> str:
    text = well_formed(text).replace("\r\n", "\n").replace("\0", "").strip()
    if not text:
        raise _invalid(f"The hint `{name}` is empty. To remove it, use --unset.")
    if len(text.encode()) > LONGEST_HINT:
        raise _invalid(f"The hint `{name}` is larger than {LONGEST_HINT // 1024} KiB.")
    return text


def _slot(name: str, value: str) -> tuple[str, str]:
    """Return the key under which a label is unique: a hint's name, or a tag's folded value."""
    return name, value.casefold() if name == TAG else ""


def _removals(
    parts: Sequence[Session],
    existing: Sequence[Label],
    unwanted: set[tuple[str, str]],
    wanted: dict[tuple[str, str], tuple[str, str]],
) -> Iterator[SessionAnnotated]:
    """Yield the removals of unwanted labels, and of replaced values in parts after the first."""
    by_key = {part.key: part for part in parts}
    for key, name, value, _ in existing:
        slot = _slot(name, value)
        is_replaced = key != parts[0].key and wanted.get(slot, (name, value)) != (name, value)
        if slot in unwanted or is_replaced:
            yield _body(by_key[key], name, value if name == TAG else "", removed=True)


def _body(part: Session, name: str, value: str, *, removed: bool = False) -> SessionAnnotated:
    return SessionAnnotated(
        agent=part.agent,
        session=part.id,
        project=part.project,
        name=name,
        value=value,
        removed=removed,
    )


def _invalid(message: str) -> LorelogError:
    return LorelogError("invalid_annotation", message, "Nothing was changed.")
