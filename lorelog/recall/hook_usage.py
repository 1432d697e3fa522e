"""How often hooks were called, how quickly they were answered, and how much they injected.

Kept by the day as counts, so it stays small however busy the agents are.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ledger.event import now
from lorelog.recall.served import KEPT_DAYS
from lorelog.store.state import State
from lorelog.text.times import DAY

_OCCASIONS = {
    "SessionStart": "frame",
    "SubagentStart": "frame",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "search",
}
_STEPS_TO_DOUBLE = 4


class HookUsage(NamedTuple):
    day: int
    """In UTC, counted from 1970."""
    occasion: str
    """`frame`, `prompt`, `search` or `fix`."""
    step: int
    """How long the answer took, on a scale on which each step is 19% longer."""
    calls: int
    injections: int
    tokens: int


def record(state: State, event: str, seconds: float, tokens: int) -> None:
    step = round(_STEPS_TO_DOUBLE * math.log2(max(seconds * 1e3, 0.1)))
    state.execute(
        """INSERT INTO usage VALUES (?1, ?2, ?3, 1, ?4 > 0, ?4) ON CONFLICT DO UPDATE
           SET calls = calls + 1, injections = injections + (?4 > 0), tokens = tokens + ?4""",
        (now() // DAY, _OCCASIONS.get(event, "fix"), step, tokens),
    )


def since(state: State, day: int) -> list[HookUsage]:
    return [HookUsage(*row) for row in state.execute("SELECT * FROM usage WHERE day >= ?", (day,))]


def milliseconds(calls_by_step: Mapping[int, int], share: float) -> float | None:
    """The time within which that share of the calls was answered."""
    left = share * Counter(calls_by_step).total()
    for step, calls in sorted(calls_by_step.items()):
        if (left := left - calls) <= 0:
            return duration_of(step)
    return None


def duration_of(step: int) -> float:
    """In milliseconds."""
    return float(2 ** (step / _STEPS_TO_DOUBLE))


def forget_old(state: State) -> None:
    state.execute("DELETE FROM usage WHERE day < ?", (now() // DAY - KEPT_DAYS,))
