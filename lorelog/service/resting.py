"""How a background thread waits."""

import threading
import time
from collections.abc import Callable

_TICK_SECONDS = 0.5


def rest(
    seconds: float, until: threading.Event, is_unchanged: Callable[[], bool] = lambda: True
) -> None:
    """It goes by the wall clock, which runs on while the machine sleeps, and may be set back."""
    start = time.time()
    while (remaining := seconds - abs(time.time() - start)) > 0:
        if until.wait(min(remaining, _TICK_SECONDS)) or not is_unchanged():
            return
