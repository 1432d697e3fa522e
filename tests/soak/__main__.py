"""`make soak`: everything at once, with kills, full disks and clock jumps. It needs Linux.

It runs in namespaces of its own, where there is no network but loopback and no process but its
own, and where its disks are mounted.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lorelog.embedding import files
from tests.soak.run import soak
from tests.support import models

NAMESPACES = "--map-current-user --keep-caps --mount --net --pid --fork --kill-child --mount-proc"
# The shell stays as process 1, which has to reap the services that hooks leave behind.
INIT = 'ip link set lo up && "$@"; exit $?'
SLACK_SECONDS = 900


def main():
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1, help="for the choices; timing still varies")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.seconds < 10:
        parser.error("--seconds must be 10 or more")
    if options.inside:
        assert os.getppid() == 1 and os.getpid() < 10, "these are not the soak's own namespaces"
        return 0 if soak(options.inside, options.seconds, options.seed) else 1
    if missing := [name for name in ("unshare", "ip", "cc", "bash") if not shutil.which(name)]:
        return f"The soak needs Linux, with {' and '.join(missing)}."
    files.download(files.ENGLISH, models.MODELS)
    folder = tempfile.mkdtemp(prefix="soak-")
    again = [sys.executable, "-u", "-m", "tests.soak", *sys.argv[1:], "--inside", folder]
    command = ["unshare", *NAMESPACES.split(), "sh", "-c", INIT, "sh", *again]
    status = subprocess.run(command, timeout=options.seconds + SLACK_SECONDS).returncode
    if status:
        print(f"It failed. The machines' files are kept in {folder}.")
    else:
        shutil.rmtree(folder)
    return status


if __name__ == "__main__":
    sys.exit(main())
