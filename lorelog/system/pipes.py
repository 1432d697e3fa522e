"""Talks to a child process a little at a time, so that its caller can bound time and size."""

import os
import selectors
import subprocess
from collections.abc import Iterator

_TICK_SECONDS = 0.05
_MOST_ERROR_BYTES = 16_384


def exchange(
    process: "subprocess.Popen[bytes]",
    text: bytes,
    output: bytearray,
    errors: bytearray,
    *,
    keep_open: bool = False,
) -> Iterator[None]:
    """Feed the process and read it until it has ended, yielding at least once in each tick.

    Only the end of its errors is kept.
    """
    assert process.stdin
    unsent = memoryview(text)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        for pipe, buffer in ((process.stdout, output), (process.stderr, errors)):
            assert pipe
            selector.register(pipe, selectors.EVENT_READ, buffer)
        selector.register(process.stdin, selectors.EVENT_WRITE)
        while True:
            has_ended, ready = process.poll() is not None, selector.select(_TICK_SECONDS)
            if has_ended and not (ready and selector.get_map()):
                return
            for key, _ in ready:
                if key.data is None:
                    try:
                        unsent = unsent[os.write(key.fd, unsent[:65_536]) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(key.fileobj)
                        if not keep_open:
                            process.stdin.close()
                elif chunk := os.read(key.fd, 65_536):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            del errors[:-_MOST_ERROR_BYTES]
            yield
