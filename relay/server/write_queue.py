"""The queue of writers who keep losing the race for a pool's head.

Left to race, a writer far from the relay loses to any who writes more often than its round trip.
The queue decides only who goes next. It is compare-and-swap that keeps the chain whole.
"""

import msgspec

TURN_SECONDS = 3.0
"""The time for the first in the queue to pull, sign and append, or that a dead writer wastes."""


class Queue(msgspec.Struct, frozen=True, array_like=True):
    keys: tuple[bytes, ...] = ()
    ends: float = 0
    """The time at which the first writer's turn ends."""

    def at(self, now: float) -> "Queue":
        """Return the queue without the turns that have passed. A clock set back ends them all."""
        if self.ends > now + 2 * TURN_SECONDS:
            return Queue()
        passed = max(0, int((now - self.ends) // TURN_SECONDS) + 1)
        return Queue(self.keys[passed:], self.ends + passed * TURN_SECONDS)

    def lets_in(self, key: bytes) -> bool:
        return self.keys[:1] in ((), (key,))

    def joined_by(self, key: bytes, now: float) -> "Queue":
        if key in self.keys:
            return self
        return Queue((*self.keys, key), self.ends if self.keys else now + TURN_SECONDS)

    def left_by(self, key: bytes, now: float) -> "Queue":
        ends = now + TURN_SECONDS if self.lets_in(key) else self.ends
        return Queue(tuple(other for other in self.keys if other != key), ends)


def encode_queue(queue: Queue) -> bytes | None:
    return msgspec.msgpack.encode(queue) if queue.keys else None


def decode_queue(stored: bytes | None) -> Queue:
    return msgspec.msgpack.decode(stored, type=Queue) if stored else Queue()
