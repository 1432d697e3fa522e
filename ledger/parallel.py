"""Spreads the checking of signatures over threads. libsodium works outside Python's lock."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_SMALLEST_SHARE = 100
_MOST_THREADS = 3  # More would only queue for the lock between calls.


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `[work(item) for item in items]`, computed on several threads if there are many."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS, len(items) // _SMALLEST_SHARE)
    if threads < 2:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    size = -(-len(items) // threads)
    shares = [items[start : start + size] for start in range(0, len(items), size)]
    with ThreadPoolExecutor(threads) as pool:
        done = pool.map(lambda share: [work(item) for item in share], shares)
        return [result for share in done for result in share]
