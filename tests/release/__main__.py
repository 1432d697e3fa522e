"""`make surface` adds what is new to `surface.txt`. `make release-fixtures` keeps files too."""

import shutil
import sys
import tempfile
from pathlib import Path

import lorelog
from tests.release import keepsakes, surface
from tests.release.tour import Tour

with tempfile.TemporaryDirectory(prefix="lorelog-", dir="/tmp") as scratch:
    made, gathered = Path(scratch, "made"), Path(scratch, "gathered")
    made.mkdir()
    is_release = "--keep" in sys.argv
    tour = Tour(made, relay_port=keepsakes.RELAY_PORT if is_release else 0)
    offered = surface.declared() | tour.take(lambda office: keepsakes.gather(office, gathered))
    if broken := surface.breaks(surface.read(), offered):
        sys.exit("\n".join(broken))
    surface.write(offered)
    if is_release:
        shutil.rmtree(made)
        keepsakes.pack(gathered, keepsakes.KEPT / f"{lorelog.__version__}.tar.xz")
