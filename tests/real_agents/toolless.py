"""Runs a command beside a scripted model that answers every request with one step.

The usual model takes a request without tools for a title's. This one also notes the command lines
of all processes as each request arrives. It reads the step and the pages from stdin.
"""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from model import Model


class Toolless(Model):
    def __init__(self, port, step, pages):
        super().__init__(port, {})
        self._step, self._pages = step, pages

    def page(self, path):
        return self._pages.get(path)

    def next_step(self, body, headers):
        processes = ""
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                processes += path.read_text()
        self.requests.append({"body": body, "headers": headers, "processes": processes})
        return self._step


if __name__ == "__main__":
    with Toolless(int(sys.argv[1]), *json.load(sys.stdin)) as model:
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        ended = subprocess.run(sys.argv[2:], stdout=subprocess.PIPE, check=True)
        print(json.dumps([json.loads(ended.stdout), model.requests]))
