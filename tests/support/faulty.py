"""Runs a command again and again, in a new process each time, with a fault at its next commit.

The processes are forked from this file, run as a script, so that lorelog is imported only once.
"""

import gc
import importlib
import itertools
import json
import os
import resource
import signal
import subprocess
import sys

from ledger.database import Database
from lorelog.cli.main import COMMANDS, run

NO_MORE_COMMITS = 77
IMPORTED_LATE = (
    "ledger.signing",
    "lorelog.agents.claude.transcript",
    "lorelog.redaction.redactor",
    "lorelog.cli.agent",
    "lorelog.extract.rule_extractor",
)


def failing_at_each_commit(machine, fault, prepare):
    """Yields the status and the output of each attempt. `prepare` gives it its arguments.

    `fault` is `kill`, or `full` for a disk that takes no more.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-P", __file__, fault]
    with subprocess.Popen(command, env=machine.environment, cwd=machine.project, **pipes) as parent:
        for point in itertools.count(1):
            print(json.dumps([point, *map(str, prepare())]), file=parent.stdin, flush=True)
            status, output = json.loads(parent.stdout.readline())
            if status == NO_MORE_COMMITS:
                assert point > 2, output
                return
            assert fault != "kill" or status == -signal.SIGKILL, output
            yield status, output


def run_with_fault(fault, remaining, arguments):
    execute = Database.execute

    def strike():
        """Called before and after each commit."""
        nonlocal remaining
        remaining -= 1
        if remaining == 0 and fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if remaining == 0:  # From here on the kernel refuses every write.
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    def faulty_execute(self, sql, parameters=()):
        if sql == "COMMIT":
            strike()
        rows = execute(self, sql, parameters)
        if sql == "COMMIT":
            strike()
        return rows

    Database.execute = faulty_execute
    status = run(arguments)
    return NO_MORE_COMMITS if remaining > 0 else status


def in_a_child(*attempt):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(writing, 1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        status = run_with_fault(*attempt)
        sys.stdout.flush()
        os._exit(status)
    os.close(writing)
    with open(reading) as pipe:
        output = pipe.read()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), output


def main(fault):
    for line in sys.stdin:
        point, *arguments = json.loads(line)
        for module in (f"lorelog.cli.{COMMANDS.get(arguments[0], 'agent')}", *IMPORTED_LATE):
            importlib.import_module(module)
        gc.freeze()
        print(json.dumps(in_a_child(fault, point, arguments)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
