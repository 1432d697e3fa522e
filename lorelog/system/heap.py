"""Has glibc return the service's freed memory to the system. Without glibc it does nothing.

Loading the model, a large import or a search frees tens of megabytes, which would stay resident.
"""

import ctypes
import time

_LIBRARY = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBRARY, "gnu_get_libc_version")
_M_ARENA_MAX = -8

_QUIET_SECONDS = 0.02  # Less processor time than this between two calls counts as quiet.
_WORK_SECONDS = 0.2


class Heap:
    def __init__(self) -> None:
        """Limit glibc to one arena, before any thread gets its own, which cannot be trimmed."""
        if _IS_GLIBC:
            _LIBRARY.mallopt(_M_ARENA_MAX, 1)
        self._looked = self._trimmed = 0.0

    def trim_after_work(self) -> None:
        """Release free pages once a burst of work is over. Doing so more often slows prompts."""
        spent = time.process_time()
        is_quiet, self._looked = spent - self._looked < _QUIET_SECONDS, spent
        if is_quiet and spent - self._trimmed > _WORK_SECONDS:
            self.trim()

    def trim(self) -> None:
        if _IS_GLIBC:
            _LIBRARY.malloc_trim(0)
        self._trimmed = time.process_time()
