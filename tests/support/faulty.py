"""Runs lorelog with a fault at its Nth commit: `python faulty.py FAULT N ARGUMENT...`."""

import os
import resource
import signal
import sys

from ledger.database import Database
from lorelog.cli.main import run

fault, remaining = sys.argv[1], int(sys.argv[2])
execute = Database.execute


def strike():
    """Called before and after each commit."""
    global remaining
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
status = run(sys.argv[3:])
sys.exit(77 if remaining > 0 else status)
