"""The signals that lorelog listens for, or holds back."""

import faulthandler
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

RELOAD = signal.SIGHUP


def on_reload(action: Callable[[], None]) -> None:
    signal.signal(RELOAD, lambda *_: action())


def write_stacks_on_request(descriptor: int) -> None:
    """SIGUSR1 then writes every thread's stack, even if all are stuck. No values are shown."""
    faulthandler.register(signal.SIGUSR1, descriptor)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """An index that missed an erasure must be replayed, so Ctrl-C waits for the step's end."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
