"""A scratch machine's own clock and disk. They need the namespaces that `__main__` makes."""

import os
import shlex
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

DISK_BYTES = 512 << 20


class Clock:
    """It is in the interpreter, since a service drops the environment of whoever starts it."""

    def __init__(self, folder):
        (folder / "bin").mkdir(parents=True)
        self._file, library = folder / "offset", folder / "clock.so"
        self._file.touch()
        self.set(0)
        source = Path(__file__).with_name("clock.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        for name in ("pyvenv.cfg", "lib"):
            (folder / name).symlink_to(Path(sys.prefix, name))
        self.python = folder / "bin" / "python"
        variables = shlex.join([f"SOAK_CLOCK={self._file}", f"LD_PRELOAD={library}"])
        run = f'exec -a "$0" {shlex.quote(sys.executable)} "$@"'
        self.python.write_text(f"#!/bin/bash\nexport {variables}\n{run}\n")
        self.python.chmod(0o755)

    def set(self, seconds):
        self.offset = seconds
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", seconds))

    def now(self):
        return time.time() + self.offset


class Disk:
    def __init__(self, folder):
        folder.mkdir(parents=True)
        options = f"size={DISK_BYTES},mode=700"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "soak", folder], check=True)
        self.folder, self._ballast = folder, folder / "ballast"
        self.changes = 0
        """How often it was filled or freed, so it is odd while the disk is full."""

    def fill(self, leaving):
        self.changes += 1
        with self._ballast.open("wb") as file:
            size = 0
            while (step := min(shutil.disk_usage(self.folder).free - leaving, 16 << 20)) > 0:
                try:
                    os.posix_fallocate(file.fileno(), size, step)
                    size += step
                except OSError:  # A writer took some of the room meanwhile.
                    return

    def free(self):
        self._ballast.unlink()
        self.changes += 1

    def had_room_since(self, changes):
        return changes == self.changes and changes % 2 == 0
