"""Runs an agent in a tmux window, types at it, and prints the screen.

The first argument is a JSON list of pairs: a text to wait for, and a line to type then.
"""

import json
import os
import shlex
import subprocess
import sys
import time

PATIENCE_SECONDS = 80


def tmux(*arguments):
    command = ["tmux", "-u", "-S", f"{os.environ['TMPDIR']}/window", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


def await_text(text, deadline):
    while text not in (screen := tmux("capture-pane", "-p", "-J", "-S", "-")):
        if time.monotonic() > deadline:
            sys.exit(f"{text!r} never came:\n{screen}")
        time.sleep(0.1)
    return screen


def main(steps, *command):
    tmux("new-session", "-d", "-x", "160", "-y", "60", f"{shlex.join(command)}; sleep 100")
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        for awaited, line in json.loads(steps):
            screen = await_text(awaited, deadline)
            if line:
                tmux("send-keys", "-l", line)
                await_text(line, deadline)
                time.sleep(1)  # An Enter that comes at once is taken as part of a paste.
                tmux("send-keys", "Enter")
        print(screen)
    finally:
        tmux("kill-server")


if __name__ == "__main__":
    main(*sys.argv[1:])
