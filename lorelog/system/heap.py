"""Has glibc give back the memory that the service has freed. With another C library, it is idle.

Loading the model, a large import or a search frees tens of megabytes, which would stay resident.
"""

import ctypes
import time

_LIBRARY = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBRARY, "gnu_get_libc_version")
_M_ARENA_MAX = -8

_QUIET_SECONDS = 0.02  # Of the processor, between two looks.
_WORK_SECONDS = 0.2


class Heap:
    def __init__(self) -> None:
        """Make it before any thread: each would get an arena, whose top cannot be trimmed."""
        if _IS_GLIBC:
            _LIBRARY.mallopt(_M_ARENA_MAX, 1)
        self._looked = self._trimmed = 0.0

    def trim_after_work(self) -> None:
        """Not during it, nor after each prompt: pages that are needed again are slow to return."""
        spent = time.process_time()
        is_quiet, self._looked = spent - self._looked < _QUIET_SECONDS, spent
        if _IS_GLIBC and is_quiet and spent - self._trimmed > _WORK_SECONDS:
            _LIBRARY.malloc_trim(0)
            self._trimmed = spent
