"""Runs a command on a real terminal, and answers its questions."""

import contextlib
import os
import select
import time


def converse(machine, arguments, answers, ending="\n"):
    """`answers` pairs a part of each question with what to type. Returns status and screen."""
    ours, theirs = os.openpty()
    environment = machine.environment | {"TERM": "xterm", "COLUMNS": "160"}
    process = machine.start(
        *arguments,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=environment,
        start_new_session=True,
    )
    os.close(theirs)
    screen, answered, waiting = b"", 0, list(answers)
    try:
        with contextlib.suppress(OSError):
            while select.select([ours], [], [], 30)[0] and (chunk := os.read(ours, 65536)):
                screen += chunk
                if waiting and waiting[0][0].encode() in screen[answered:]:
                    time.sleep(0.1)  # Turning the echo off discards what was typed before.
                    os.write(ours, f"{waiting.pop(0)[1]}{ending}".encode())
                    answered = len(screen)
        assert not waiting, screen.decode()
        return process.wait(10), screen.decode()
    finally:
        process.kill()
        os.close(ours)
