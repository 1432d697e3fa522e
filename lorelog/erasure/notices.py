"""Notices of an erasure for other devices, whose sessions do not sync and may hold the text too."""

import os
from collections.abc import Sequence

import msgspec

from ledger.event import PERSONAL, Draft
from ledger.kinds import ErasureNoticed, NoticesHeeded
from ledger.labels import digest
from lorelog.store import Store, identity_file
from lorelog.text import times
from projections import erasure_notices

ADVICE = "Run `lorelog erase --text` here with the same text, or `lorelog erase --dismiss`."

_SALT_BYTES = 8


class OpenNotice(msgspec.Struct, frozen=True):
    event: str
    time: str
    sender: str | None
    """The device that erased a text."""
    memories: tuple[str, ...]
    summary: str


def of_text(store: Store, spellings: Sequence[str], others: Sequence[bytes]) -> list[Draft]:
    """Return drafts that close the notices about an erased text, or else notify other devices."""
    waiting, identity = _open(store), identity_file.load(store.paths)
    same = [id for id, _, n in waiting if n.check == _check(n.check[:_SALT_BYTES], spellings)]
    drafts = _heeding([*same, *(id for id, _, notice in waiting if not notice.sender)])
    if identity and others and not same:
        check = _check(os.urandom(_SALT_BYTES), spellings)
        notice = ErasureNoticed(devices=tuple(others), sender=identity.device, check=check)
        drafts.append(Draft(notice, PERSONAL))
    return drafts


def of_overruling(store: Store, memories: Sequence[str]) -> list[Draft]:
    """Return a notice, for this device alone, that an admin erased memories which we had shared."""
    if (identity := identity_file.load(store.paths)) is None:
        return []
    return [Draft(ErasureNoticed(devices=(identity.device,), memories=tuple(memories)))]


def dismiss(store: Store) -> int:
    waiting = [id for id, _, _ in _open(store)]
    store.append(_heeding(waiting))
    return len(waiting)


def open_notices(store: Store) -> list[OpenNotice]:
    return [_described(store, id, times.iso(at), notice) for id, at, notice in _open(store)]


def _open(store: Store) -> list[tuple[bytes, int, ErasureNoticed]]:
    unheeded = erasure_notices.unheeded(store.index)
    if not unheeded or (identity := identity_file.load(store.paths)) is None:
        return []
    return [(id, at, notice) for id, at, notice in unheeded if identity.device in notice.devices]


def _heeding(notices: Sequence[bytes]) -> list[Draft]:
    return [Draft(NoticesHeeded(notices=tuple(notices)))] if notices else []


def _check(salt: bytes, spellings: Sequence[str]) -> bytes:
    return salt + digest(b"notice", salt + min(spellings).encode(errors="replace"))[:1]


def _described(store: Store, event: bytes, time: str, notice: ErasureNoticed) -> OpenNotice:
    if not notice.sender:
        some = ", ".join(notice.memories[:3])
        if len(notice.memories) > 3:
            some += " and more"
        summary = (
            f"An admin erased {some or 'a memory'}, which you had shared. If that was for a "
            "secret, this device may still hold it."
        )
        return OpenNotice(event.hex(), time, None, notice.memories, summary)
    sender = identity_file.device_names(store).get(notice.sender, notice.sender.hex()[:12])
    day = times.shown(time)
    summary = f"`{sender}` erased a text on {day}, which this device's sessions may hold too."
    return OpenNotice(event.hex(), time, sender, (), summary)
