"""The record of a background worker's crashes, which `status` and `doctor` read."""

from typing import Literal

import msgspec

from ledger.event import now
from lorelog.store.state import State

SUPERVISED = ("extract", "tidy", "knowledge", "retention", "cache", "installs", "web")
"""The names of the workers that stay down once they have crashed too often."""


class Crashes(msgspec.Struct, frozen=True):
    count: int = 0
    last_at: int | None = None
    standing: Literal["", "restarting", "given_up"] = ""


def of(state: State, worker: str) -> Crashes:
    return msgspec.json.decode(state.milestone(f"crashes {worker}") or b"{}", type=Crashes)


def note(state: State, worker: str, *, gives_up: bool) -> None:
    count = of(state, worker).count + 1
    _save(state, worker, Crashes(count, now(), "given_up" if gives_up else "restarting"))


def restarted(state: State, worker: str) -> None:
    if (before := of(state, worker)).standing:
        _save(state, worker, Crashes(before.count, before.last_at))


def _save(state: State, worker: str, crashes: Crashes) -> None:
    state.set_milestone(f"crashes {worker}", msgspec.json.encode(crashes))
