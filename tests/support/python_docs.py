"""The sources of Python's documentation, from Debian's `python3-doc`."""

from pathlib import Path

SOURCES = (Path("/usr/share/doc/python3/html") / "_sources").resolve()
MISSING = "Python's documentation is not installed: `apt-get install python3-doc`."
