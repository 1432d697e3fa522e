"""The yardstick for a sweep: walk a folder, and `stat` each file."""

import os
import sys


def walk(folder):
    files = (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)
    return sum(os.stat(file).st_size > 0 for file in files)


if __name__ == "__main__":
    print(walk(sys.argv[1]))
