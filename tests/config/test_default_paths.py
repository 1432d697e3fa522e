"""The cache of the platform's folders spares an import, and never gives other folders."""

import subprocess
import sys

SCRIPT = """import os, sys
from lorelog.config import default_paths
default_paths._runtime_folder = lambda: sys.argv[1]
print(default_paths.locate(os.environ)[1], "platformdirs" in sys.modules, sep="\\n")"""


def test_the_cache_follows_the_variables_and_is_used_only_in_a_private_folder(tmp_path):
    home, runtime = tmp_path.resolve(), tmp_path / "run"

    def locate(name):
        variables = {"HOME": str(home), "XDG_DATA_HOME": str(home / name)}
        command = [sys.executable, "-c", SCRIPT, runtime]
        data, imported = subprocess.check_output(command, env=variables, text=True).splitlines()
        assert data == str(home / name / "lorelog")
        return imported == "True"

    assert locate("one")
    runtime.mkdir(0o700)
    assert [locate(name) for name in ("one", "one", "two", "two")] == [True, False, True, False]
    for cache in runtime.iterdir():
        cache.write_bytes(cache.read_bytes()[:-3])
    assert [locate("one"), locate("one")] == [True, False]
    runtime.chmod(0o777)
    assert locate("one")
