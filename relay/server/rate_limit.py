"""A token bucket for each caller."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

from relay.errors import RateLimited

MOST_CALLERS = 50_000


class RateLimit:
    """Limits each caller's rate, with bursts of a minute's worth. Idle callers are forgotten."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, caller: Hashable) -> None:
        now, per_second = self._clock(), self.per_minute / 60
        left, then = self._buckets.pop(caller, (self.per_minute, now))
        left = min(self.per_minute, left + (now - then) * per_second)
        self._buckets[caller] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > MOST_CALLERS:
            self._buckets.popitem(last=False)
        if left < 1:
            raise RateLimited(math.ceil((1 - left) / per_second))
