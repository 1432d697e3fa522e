"""The yardstick for a sweep: walk a folder, and `stat` each file."""

import os
import sys

files = (os.path.join(top, name) for top, _, names in os.walk(sys.argv[1]) for name in names)
print(sum(os.stat(file).st_size > 0 for file in files))
