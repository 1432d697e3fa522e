"""The first process of a test's namespaces: runs commands there, each beside a scripted model.

It reads one job for each line of stdin and prints one result. When stdin closes it exits, and
the kernel ends whatever the agents left running.
"""

import json
import socket
import subprocess
import sys
import tempfile
import threading

from model import Model

PATIENCE_SECONDS = 90


def run(port, command, cwd, environment, script, stdin, until):
    """With `until`, stdin stays open until a line of output holds that text."""
    with Model(port, script) as model, tempfile.TemporaryFile() as errors:
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(command, cwd=cwd, env=environment, text=True, **pipes) as process:
            deadline = threading.Timer(PATIENCE_SECONDS, process.kill)
            deadline.start()
            if stdin:
                process.stdin.write(stdin)
                process.stdin.flush()
            wanted = next((line for line in process.stdout if until in line), "") if until else ""
            output, _ = process.communicate()
            deadline.cancel()
        model.shutdown()
        errors.seek(0)
        return {
            "status": process.returncode,
            "stdout": wanted or output,
            "stderr": errors.read().decode(errors="replace"),
            "requests": model.requests,
        }


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Refusing to run an agent where it could reach a network.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
