"""Daily counts of hook calls, their latency and their injected tokens, which take little space."""

import math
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
    """The number of days since 1970, in UTC."""
    occasion: str
    """What the hook was called for: `frame`, `prompt`, `search` or `fix`."""
    step: int
    """The latency bucket. Each bucket is 19% longer than the one before."""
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


def latency_percentile(calls_by_step: Mapping[int, int], share: float) -> float | None:
    """Return a latency percentile: the time within which `share` of the calls were answered."""
    left = share * sum(calls_by_step.values())
    for step, calls in sorted(calls_by_step.items()):
        if (left := left - calls) <= 0:
            return duration_of(step)
    return None


def duration_of(step: int) -> float:
    """Return the milliseconds that a latency bucket stands for."""
    return float(2 ** (step / _STEPS_TO_DOUBLE))


def forget_old(state: State) -> None:
    state.execute("DELETE FROM usage WHERE day < ?", (now() // DAY - KEPT_DAYS,))
