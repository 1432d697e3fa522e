"""Spots the second hook of one event, in an agent that has both the plugin and an install."""

import threading
import time

from lorelog.agents.hook_call import HookCall

_MOST_CALLS = 64
_SECONDS_APART = 20.0
"""An agent may run the two in turn, and the first may wait for a planner."""


class RepeatedCalls:
    """It is thread-safe. Whichever hook comes first is answered, so either works alone."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: dict[HookCall, float] = {}

    def is_repeat(self, call: HookCall) -> bool:
        with self._lock:
            now, twin = time.monotonic(), call._replace(by_plugin=not call.by_plugin)
            if twin in self._recent and now - self._recent.pop(twin) < _SECONDS_APART:
                return True
            if len(self._recent) >= _MOST_CALLS:
                del self._recent[next(iter(self._recent))]
            self._recent[call] = now
            return False
