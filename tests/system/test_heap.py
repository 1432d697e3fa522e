import platform
import subprocess
import sys

from tests.support.parts import require

# Blocks too small for a mapping of their own, and a last one that keeps the heap from shrinking.
PROGRAM = """
from pathlib import Path
from lorelog.system import heap

heap._WORK_SECONDS = 0
resident = lambda: int(Path("/proc/self/statm").read_text().split()[1])
ours, start = heap.Heap(), resident()
kept = [b"x" * 20_000 + bytes(number % 2) for number in range(2_000)][::100]
held = resident()
for _ in range(3):
    ours.trim_after_work()
print((resident() - start) / (held - start))
"""


def test_freed_memory_goes_back_to_the_system():
    require(platform.libc_ver()[0] == "glibc", "Only glibc is trimmed.")
    assert float(subprocess.check_output([sys.executable, "-c", PROGRAM])) < 0.2
