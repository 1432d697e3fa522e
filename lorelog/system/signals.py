"""The signals that lorelog listens for, or holds back."""

import faulthandler
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

RELOAD = signal.SIGHUP


def on_reload(action: Callable[[], None]) -> None:
    signal.signal(RELOAD, lambda *_: action())


def write_stacks_on_request(descriptor: int) -> None:
    """Have SIGUSR1 write every thread's stack, without values, even if all are stuck."""
    faulthandler.register(signal.SIGUSR1, descriptor)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back SIGINT and SIGTERM for the block, such as an erasure that the index must see."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
